//go:build e2e

package kind_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// The subject goes through every fault and is deleted. The neighbour outlasts it, and is retained.
	subject   = "subject"
	neighbour = "neighbour"

	onWorker = "on-worker"

	// noteStart records what each start of a container finds, in an emptyDir, which outlasts a restart of the node.
	noteStart = `trap 'exit 0' TERM; echo "found $(cat /home/user/secret)" >>/scratch/starts; httpd -p 8080; sleep 86400 & wait`
	// A new directory inherits the set-group-id bit, which is no concern here.
	writeFiles = `cd /home/user; umask 077; mkdir private; chmod g-s private; for f in secret private/key /opt/envs/lib; do echo %s >$f; done; sync -f .`
	showFiles  = `cd /home/user; stat -c '%n %u %a' secret private private/key /opt/envs/lib; cat secret private/key /opt/envs/lib`
	wantFiles  = "secret 1000 600\nprivate 1000 700\nprivate/key 1000 600\n/opt/envs/lib 1000 600\n%[1]s\n%[1]s\n%[1]s"
)

// home is a namespace whose two workspaces have one type of storage on one class.
type home struct {
	team

	storageType berth.StorageType
	class       string
}

// token is the content of a workspace's files, and of no others.
func (m team) token(workspace string) string { return "bytes-of-" + m.namespace + "-" + workspace }

func (st *storage) eachHome(t *testing.T, test func(*testing.T, home)) {
	for _, h := range st.homes {
		t.Run(string(h.storageType)+"-"+h.class, func(t *testing.T) { test(t, h) })
	}
}

func (m team) newHomeKind(t *testing.T) string {
	return m.newKind(t, func(p *berth.KindPodTemplate) {
		p.Command = []string{"sh", "-c", noteStart}
		menu := &p.Options.PodConfig
		pinned := *menu.Values[0].DeepCopy()
		pinned.ID, pinned.Spec.NodeSelector = onWorker, map[string]string{corev1.LabelHostname: m.Worker(east)}
		menu.Values = append(menu.Values, pinned)
	}).Name
}

func (st *storage) newWorkspace(t *testing.T, h home, name, size string) {
	t.Helper()
	must(t, kindstack.Apply(t.Context(), st.clients[hub], h.namespace, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata: {name: %s}
spec:
  kind: %s
  podTemplate: {options: {podConfig: %s}}
  storage:
    type: %s
    storageClassName: %s
    size: 32Mi
    directories:
      - {name: envs, mountPath: /opt/envs}
      - {name: scratch, mountPath: /scratch, ephemeral: true}
`, name, st.kind, size, h.storageType, h.class)))
}

func hasClaim(status berth.WorkspaceStatus) bool { return status.Storage.ClaimName != "" }

// create puts every home on the worker, which is the node that restarts.
func (st *storage) create(t *testing.T) {
	for _, h := range st.homes {
		st.newWorkspace(t, h, subject, onWorker)
	}
	st.newWorkspace(t, home{st.apps, berth.StoragePerWorkspace, enforcedClass}, hoarder, onWorker)
	for _, h := range st.homes {
		h.await(t, subject, berth.WorkspaceRunning, hasClaim)
		if h.storageType == berth.StorageCommon {
			st.newWorkspace(t, h, neighbour, "small") // only the shared claim draws it to the busier node
		} else {
			st.newWorkspace(t, h, neighbour, onWorker)
		}
	}
	st.apps.await(t, hoarder, berth.WorkspaceRunning, hasClaim)
	st.eachHome(t, func(t *testing.T, h home) {
		claims := map[string]bool{}
		for _, name := range []string{subject, neighbour} {
			w := h.await(t, name, berth.WorkspaceRunning, hasClaim)
			claims[w.Status.Storage.ClaimName] = true
			if node := h.pod(t, w).Spec.NodeName; node != st.Worker(east) {
				t.Errorf("%s runs on %s, want %s", name, node, st.Worker(east))
			}
			h.wantOutput(t, w, "ls -A /home/user; touch /scratch/note; "+fmt.Sprintf(writeFiles, h.token(name)), "")
			h.wantFiles(t, w)
		}
		if shared := len(claims) == 1; shared != (h.storageType == berth.StorageCommon) {
			t.Errorf("the claims are %v", claims)
		}
	})
}

func (h home) wantFiles(t *testing.T, w *berth.Workspace) {
	t.Helper()
	h.wantOutput(t, w, showFiles, fmt.Sprintf(wantFiles, h.token(w.Name)))
}

// testPause stops both workspaces, since the kubelet sets a local volume's group only on its first mount.
func (st *storage) testPause(t *testing.T) {
	st.setPaused(t, true)
	for _, h := range st.homes {
		h.await(t, subject, berth.WorkspacePaused)
		h.await(t, neighbour, berth.WorkspacePaused)
	}
	st.setPaused(t, false)
	st.eachHome(t, func(t *testing.T, h home) {
		for _, name := range []string{subject, neighbour} {
			w := h.await(t, name, berth.WorkspaceRunning)
			h.wantFiles(t, w)
			h.wantOutput(t, w, "ls /scratch", "starts")
		}
	})
}

func (st *storage) setPaused(t *testing.T, paused bool) {
	for _, h := range st.homes {
		for _, name := range []string{subject, neighbour} {
			w := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: name}}
			must(t, st.patch(t.Context(), hub, w, fmt.Sprintf(`{"spec": {"paused": %t}}`, paused)))
		}
	}
}

func (st *storage) testPodDeleted(t *testing.T) {
	old := map[string]types.UID{}
	for _, h := range st.homes {
		pod := h.pod(t, h.await(t, subject, berth.WorkspaceRunning))
		old[h.namespace] = pod.UID
		must(t, st.clients[east].Delete(t.Context(), pod))
	}
	st.eachHome(t, func(t *testing.T, h home) {
		h.wantFiles(t, h.await(t, subject, berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool {
			return status.PodTemplatePod.UID != old[h.namespace]
		}))
	})
}

// testAgentRestart replaces the node daemons too, whose mounts must outlive them.
func (st *storage) testAgentRestart(t *testing.T) {
	before := map[string]podIdentity{}
	for _, h := range st.homes {
		before[h.namespace] = identify(h.pod(t, h.await(t, subject, berth.WorkspaceRunning)))
	}
	daemons := st.nodeDaemons(t)
	for i := range daemons {
		must(t, st.clients[east].Delete(t.Context(), &daemons[i]))
	}
	o := outage{team: st.apps}
	agent := o.awaitProgram(t, east, nil)
	o.deletePod(t, east, agent)
	o.awaitProgram(t, east, agent)
	for _, old := range append(daemons, *agent) {
		eventually(t, old.Name+" to go", func(ctx context.Context) error {
			return gone(ctx, st.clients[east], client.ObjectKeyFromObject(&old), &corev1.Pod{})
		})
	}
	// A change that comes back in status shows that the new agent has dealt with the workspace.
	st.growHomes(t, plainClass, "40Mi")
	st.eachHome(t, func(t *testing.T, h home) {
		w := h.await(t, subject, berth.WorkspaceRunning)
		if h.class == plainClass {
			w = h.await(t, subject, berth.WorkspaceRunning, hasCapacity("40Mi"))
		}
		h.wantFiles(t, w)
		if got := identify(h.pod(t, w)); got != before[h.namespace] {
			t.Errorf("the pod is %+v, want %+v", got, before[h.namespace])
		}
	})
}

func (st *storage) growHomes(t *testing.T, class, size string) {
	for _, h := range st.homes {
		if h.class == class {
			h.berth(t, "set", subject, "--storage-size", size, "--wait=false")
		}
	}
}

func hasCapacity(size string) func(berth.WorkspaceStatus) bool {
	return func(status berth.WorkspaceStatus) bool {
		return status.Storage.Capacity != nil && status.Storage.Capacity.Equal(resource.MustParse(size))
	}
}

func (st *storage) nodeDaemons(t *testing.T) []corev1.Pod {
	var pods corev1.PodList
	must(t, st.clients[east].List(t.Context(), &pods, client.HasLabels{member.LabelLocalStorage}))
	if len(pods.Items) != 2*len(classes()) {
		t.Fatalf("there are %d node daemons, want one for each class and node", len(pods.Items))
	}
	return pods.Items
}

func (st *storage) testNodeRestart(t *testing.T) {
	var volumes corev1.PersistentVolumeList
	must(t, st.clients[east].List(t.Context(), &volumes))
	for _, volume := range volumes.Items {
		if volume.Spec.StorageClassName == enforcedClass {
			st.enforced = append(st.enforced, volume.Name)
		}
	}
	_, err := kindstack.Docker(t.Context(), "restart", "--time=1", st.Worker(east))
	must(t, err)
	st.eachHome(t, func(t *testing.T, h home) {
		for _, name := range []string{subject, neighbour} {
			h.wantEveryStartToFind(t, podName(name), h.token(name))
			h.wantFiles(t, h.await(t, name, berth.WorkspaceRunning))
		}
	})
	st.apps.wantEveryStartToFind(t, st.replicaOn(t, st.Worker(east)), st.apps.token(database))
	st.apps.wantEveryStartToFind(t, podName(hoarder), st.apps.token(hoarder))
	if devices := st.loopDevices(t); len(devices) != len(st.enforced) {
		t.Errorf("%d enforced volumes have the loop devices %q, want one each", len(st.enforced), devices)
	}
	eventually(t, "the node daemons to be ready", func(context.Context) error {
		for _, pod := range st.nodeDaemons(t) {
			if statuses := pod.Status.ContainerStatuses; len(statuses) == 0 || !statuses[0].Ready {
				return fmt.Errorf("%s is not", pod.Name)
			}
		}
		return nil
	})
	st.awaitClasses(t)
}

// wantEveryStartToFind waits for a second start of the pod's container.
func (m team) wantEveryStartToFind(t *testing.T, pod, token string) {
	t.Helper()
	var starts []string
	eventually(t, pod+" to start again", func(ctx context.Context) error {
		out, err := m.inPod(ctx, east, pod, "cat /scratch/starts")
		if starts = strings.Split(out, "\n"); err == nil && len(starts) < 2 {
			return fmt.Errorf("its starts are %q", starts)
		}
		return err
	})
	if want := slices.Repeat([]string{"found " + token}, len(starts)); !slices.Equal(starts, want) {
		t.Errorf("the starts of %s are %q, want %q", pod, starts, want)
	}
}

// checkOnNode looks for a workspace's three files among all the worker's volumes. An image counts only
// if no home is left in it: as on any disk, a file system's free blocks keep what was last there.
func (h home) checkOnNode(ctx context.Context, workspace string, present bool) error {
	exclude := "--exclude=image"
	if !present && h.storageType == berth.StoragePerWorkspace {
		exclude = "--exclude="
	}
	out, err := onNode(ctx, h.Worker(east), `grep -rlF "$1" "$2" "$3" || [ $? = 1 ]`, exclude, h.token(workspace), volumesRoot)
	if files := strings.Fields(out); err == nil && (present && len(files) != 3 || !present && len(files) > 0) {
		return fmt.Errorf("the files of %s on the node are %q", workspace, files)
	}
	return err
}

func (st *storage) testDelete(t *testing.T) {
	st.eachHome(t, func(t *testing.T, h home) {
		w := h.await(t, subject, berth.WorkspaceRunning)
		must(t, h.checkOnNode(t.Context(), subject, true))
		if h.storageType == berth.StorageCommon {
			h.deleteByJob(t, w)
			must(t, h.checkOnNode(t.Context(), subject, false))
		} else {
			h.deleteWithClaim(t, w)
			eventually(t, "the volume to be wiped", func(ctx context.Context) error { return h.checkOnNode(ctx, subject, false) })
		}
		h.wantFiles(t, h.workspace(t, neighbour, berth.WorkspaceRunning))
	})
}

func cleaningUp(status berth.WorkspaceStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, berth.ConditionReady)
	return ready != nil && ready.Reason == berth.ReasonCleaningUp
}

func (h home) awaitGone(t *testing.T, name string) {
	t.Helper()
	eventually(t, name+" to go", func(ctx context.Context) error { return gone(ctx, h.clients[hub], h.key(name), &berth.Workspace{}) })
}

// deleteWithClaim holds the claim for a while, as its step is otherwise too short to be seen.
func (h home) deleteWithClaim(t *testing.T, w *berth.Workspace) {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: h.namespace, Name: w.Status.Storage.ClaimName}}
	release := h.holdClaim(t, east, claim)
	h.berth(t, "delete", w.Name, "--wait=false")
	wantInMessage(t, h.await(t, w.Name, berth.WorkspaceTerminating, cleaningUp), claim.Name)
	release()
	h.awaitGone(t, w.Name)
}

func (h home) deleteByJob(t *testing.T, w *berth.Workspace) {
	var namespace corev1.Namespace
	must(t, h.clients[east].Get(t.Context(), client.ObjectKey{Name: h.namespace}, &namespace))
	if level := namespace.Labels["pod-security.kubernetes.io/enforce"]; level != "restricted" {
		t.Fatalf("the namespace enforces %q, so a pod that runs there proves nothing", level)
	}
	watcher, err := client.NewWithWatch(h.Cluster(east).Config(), client.Options{Scheme: operator.NewScheme()})
	must(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	pods, err := watcher.Watch(ctx, &corev1.PodList{}, client.InNamespace(h.namespace), client.HasLabels{batchv1.JobNameLabel})
	must(t, err)
	defer pods.Stop()

	h.berth(t, "delete", w.Name, "--wait=false")
	wantInMessage(t, h.await(t, w.Name, berth.WorkspaceTerminating, cleaningUp), "Job")
	h.awaitGone(t, w.Name)
	for event := range pods.ResultChan() {
		if pod, ok := event.Object.(*corev1.Pod); ok && pod.Status.Phase == corev1.PodSucceeded {
			if pod.Spec.NodeName != h.Worker(east) {
				t.Errorf("the Job ran on %s, want %s", pod.Spec.NodeName, h.Worker(east))
			}
			return
		}
	}
	t.Error("no Job's pod succeeded")
}

func (st *storage) testRetain(t *testing.T) {
	claims := map[string]string{}
	for _, h := range st.homes {
		claims[h.namespace] = h.await(t, neighbour, berth.WorkspaceRunning).Status.Storage.ClaimName
		h.berth(t, "set", neighbour, "--retain", "--wait=false")
		h.berth(t, "delete", neighbour, "--wait=false")
	}
	st.eachHome(t, func(t *testing.T, h home) {
		h.awaitGone(t, neighbour)
		var claim corev1.PersistentVolumeClaim
		must(t, st.clients[east].Get(t.Context(), h.key(claims[h.namespace]), &claim))
		if claim.DeletionTimestamp != nil {
			t.Errorf("claim %s is being deleted", claim.Name)
		}
		must(t, h.checkOnNode(t.Context(), neighbour, true))
	})
}
