//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

const (
	// hoarder is the workspace that fills its home.
	hoarder = "hoarder"
	// database is a StatefulSet whose claims must be on different nodes.
	database = "database"
)

// pair is a StatefulSet of two pods. They run as uid 1000 with no fsGroup, so only a volume that anyone
// may write will do.
type pair struct {
	name, class, size string
	// claimMetadata and affinity are YAML: further fields of the claims' metadata, and the pods' node affinity.
	claimMetadata, affinity string
}

func (m team) startPair(t *testing.T, p pair) {
	t.Helper()
	must(t, kindstack.Apply(t.Context(), m.clients[east], m.namespace, fmt.Appendf(nil, `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %[1]s}
spec:
  replicas: 2
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      affinity: {nodeAffinity: %[5]s}
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      volumes: [{name: scratch, emptyDir: {}}]
      containers:
        - name: main
          image: %[6]s
          command: [sh, -c, %[7]q]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /home/user}, {name: scratch, mountPath: /scratch}]
  volumeClaimTemplates:
    - metadata: {name: data, %[4]s}
      spec: {accessModes: [ReadWriteOnce], storageClassName: %[2]s, resources: {requests: {storage: "%[3]s"}}}
`, p.name, p.class, p.size, p.claimMetadata, p.affinity, kindstack.ShellImage, noteStart)))
}

// awaitPair waits until so many of a pair's pods run, and returns those and the others.
func (m team) awaitPair(t *testing.T, name string, want int) (running, waiting []corev1.Pod) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d pods of %s to run", want, name), func(ctx context.Context) error {
		var pods corev1.PodList
		if err := m.clients[east].List(ctx, &pods, client.InNamespace(m.namespace), client.MatchingLabels{"app": name}); err != nil {
			return err
		}
		running, waiting = nil, nil
		for _, pod := range pods.Items {
			if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				running = append(running, pod)
			} else {
				waiting = append(waiting, pod)
			}
		}
		if len(running) != want || len(pods.Items) != 2 {
			return fmt.Errorf("%d of %d run", len(running), len(pods.Items))
		}
		return nil
	})
	return running, waiting
}

func (st *storage) replicaOn(t *testing.T, node string) string {
	t.Helper()
	pods, _ := st.apps.awaitPair(t, database, 2)
	for _, pod := range pods {
		if pod.Spec.NodeName == node {
			return pod.Name
		}
	}
	t.Fatalf("neither pod of %s runs on %s", database, node)
	return ""
}

// testStatefulSet has pods that both prefer one node, so that only the group can part them.
func (st *storage) testStatefulSet(t *testing.T) {
	st.apps.startPair(t, pair{
		name: database, class: enforcedClass, size: "16Mi",
		claimMetadata: `annotations: {berth.dev/volume-group: database, berth.dev/volume-spread: Strict}`,
		affinity:      `{preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: ` + nodeTerm(st.Node(east)) + `}]}`,
	})
	for _, node := range []string{st.Node(east), st.Worker(east)} {
		_, err := st.apps.inPod(t.Context(), east, st.replicaOn(t, node), "echo "+st.apps.token(database)+" >/home/user/secret; sync -f /home/user; echo found $(cat /home/user/secret) >/scratch/starts")
		must(t, err)
	}
}

func nodeTerm(node string) string {
	return fmt.Sprintf(`{matchExpressions: [{key: %s, operator: In, values: [%s]}]}`, corev1.LabelHostname, node)
}

// testReservation allocates nothing: the class is plain. Its claims leave a tenth of the disk, whose free
// space moves with whatever else the machine does.
func (st *storage) testReservation(t *testing.T) {
	const name = "greedy"
	m, node := st.apps, st.Node(east)
	var report member.LocalNode
	must(t, st.clients[east].Get(t.Context(), client.ObjectKey{Name: member.LocalNodeName(plainClass, node)}, &report))
	m.startPair(t, pair{
		name: name, class: plainClass, size: fmt.Sprintf("%dMi", report.Status.Paths[0].Capacity.Value()>>20*9/10),
		affinity: `{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [` + nodeTerm(node) + `]}}`,
	})
	t.Cleanup(func() {
		must(t, st.clients[east].Delete(context.WithoutCancel(t.Context()), &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: name}}))
	})
	_, waiting := m.awaitPair(t, name, 1)
	var claim corev1.PersistentVolumeClaim
	eventually(t, "the second claim to say why it waits", func(ctx context.Context) error {
		var events corev1.EventList
		key := m.key("data-" + waiting[0].Name)
		if err := errors.Join(st.clients[east].Get(ctx, key, &claim),
			st.clients[east].List(ctx, &events, client.InNamespace(m.namespace), client.MatchingFields{"involvedObject.name": key.Name})); err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			if event.Type == corev1.EventTypeWarning && strings.Contains(event.Message, node) && event.Reason == "NoRoom" {
				t.Log(event.Message)
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("its events are %q", messages)
	})
	if claim.Status.Phase != corev1.ClaimPending {
		t.Errorf("the second claim is %s, want Pending", claim.Status.Phase)
	}
}

func (st *storage) testFullHome(t *testing.T) {
	m := st.apps
	w := m.await(t, hoarder, berth.WorkspaceRunning)
	if w.Status.Storage.NearlyFull {
		t.Errorf("an empty home is nearly full: %+v", w.Status.Storage)
	}
	m.wantOutput(t, w, "cd /home/user; echo "+m.token(hoarder)+` >secret
		dd if=/dev/zero of=hoard bs=4096 count=16384 2>&1 | grep -o 'No space left on device'; sync -f .`, "No space left on device")

	m.berth(t, "pause", hoarder)
	m.berth(t, "resume", hoarder)
	w = m.await(t, hoarder, berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool { return status.Storage.NearlyFull })
	out, err := m.trySh(t.Context(), w, "wc -c </home/user/hoard")
	must(t, err)
	written, err := strconv.ParseInt(out, 10, 64)
	must(t, err)
	status := w.Status.Storage
	t.Logf("%d bytes fit; %s of %s used: %s", written, status.Used, status.Capacity, status.Message)
	const mebibyte = 1 << 20
	if status.Used == nil || max(status.Used.Value()-written, written-status.Used.Value()) > mebibyte || !status.Capacity.Equal(resource.MustParse("32Mi")) {
		t.Errorf("want the use to be within 1Mi of what was written, and a capacity of 32Mi")
	}
}

// testGrow grows the full home. Linux grows a mounted ext4 only for CAP_SYS_RESOURCE, so on a node
// without that the workspace must say that it has to stop, and grow once it does.
func (st *storage) testGrow(t *testing.T) {
	m := st.apps
	before := identify(m.pod(t, m.await(t, hoarder, berth.WorkspaceRunning)))
	m.berth(t, "set", hoarder, "--storage-size", "64Mi")
	if !st.hasSysResource(t) {
		w := m.await(t, hoarder, berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool {
			return strings.Contains(status.Storage.Message, "stopped")
		})
		t.Logf("the node lacks CAP_SYS_RESOURCE, so growth in use is not tested: %s", w.Status.Storage.Message)
		if got := identify(m.pod(t, w)); got != before {
			t.Errorf("the pod is %+v, want %+v", got, before)
		}
		m.berth(t, "pause", hoarder)
		m.await(t, hoarder, berth.WorkspacePaused, hasCapacity("64Mi"))
		m.berth(t, "resume", hoarder)
		before = identify(m.pod(t, m.workspace(t, hoarder, berth.WorkspaceRunning)))
	}
	w := m.await(t, hoarder, berth.WorkspaceRunning, hasCapacity("64Mi"), func(status berth.WorkspaceStatus) bool { return !status.Storage.NearlyFull })
	m.wantOutput(t, w, "cd /home/user; dd if=/dev/zero of=more bs=1048576 count=16; cat secret", m.token(hoarder))
	if got := identify(m.pod(t, w)); got != before {
		t.Errorf("the pod is %+v, want %+v", got, before)
	}
}

func (st *storage) hasSysResource(t *testing.T) bool {
	const capSysResource = 24
	out, err := onNode(t.Context(), st.Worker(east), `sed -n 's/^CapBnd:\s*//p' /proc/1/status`)
	must(t, err)
	capabilities, err := strconv.ParseUint(out, 16, 64)
	must(t, err)
	return capabilities&(1<<capSysResource) != 0
}
