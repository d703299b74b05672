//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// Each class has a LocalStorage, and a directory in volumesRoot, of the same name.
const (
	plainClass    = "plain"
	enforcedClass = "enforced"
	volumesRoot   = "/var/lib/berth"
)

func classes() []string { return []string{plainClass, enforcedClass} }

// storage runs on east's two nodes. Each step takes all the homes at once, so that they share its waits.
type storage struct {
	*suite

	homes []home
	// apps has the pods that know nothing of Berth, and the home that is filled.
	apps team
	kind string
	// enforced names every volume that has had a loop device.
	enforced []string
}

func (s *suite) testStorage(t *testing.T) {
	must(t, s.cordonWorker(t.Context(), false))
	s.offerClasses(t)
	st := &storage{suite: s, apps: s.newTeam(t)}
	st.kind = st.apps.newHomeKind(t)
	for _, class := range classes() {
		for _, storageType := range []berth.StorageType{berth.StoragePerWorkspace, berth.StorageCommon} {
			st.homes = append(st.homes, home{s.newTeam(t), storageType, class})
		}
	}
	t.Cleanup(func() { st.deleteNamespaces(t) })
	if !t.Run("Create", st.create) {
		return
	}
	t.Run("StatefulSet", st.testStatefulSet)
	t.Run("TwoClaimsTheSizeOfTheDisk", st.testReservation)
	t.Run("Pause", st.testPause)
	t.Run("PodDeleted", st.testPodDeleted)
	t.Run("AgentRestart", st.testAgentRestart)
	t.Run("FullHome", st.testFullHome)
	t.Run("Grow", st.testGrow)
	t.Run("NodeRestart", st.testNodeRestart)
	t.Run("Delete", st.testDelete)
	t.Run("Retain", st.testRetain)
	t.Run("DeleteLocalStorage", st.testDeleteLocalStorage)
}

func (s *suite) offerClasses(t *testing.T) {
	must(t, s.patch(t.Context(), hub, named(&berth.MemberCluster{}, east), `{"metadata": {"labels": {"disks": "local"}}}`))
	for _, class := range classes() {
		must(t, kindstack.Apply(t.Context(), s.clients[hub], metav1.NamespaceNone, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: LocalStorage
metadata: {name: %[1]s}
spec:
  clusterSelector: {matchLabels: {disks: local}}
  storageClass: {name: %[1]s}
  localPath: [%[2]s/%[1]s]
  enforceSize: %[3]t
`, class, volumesRoot, class == enforcedClass)))
	}
	s.awaitClasses(t)
}

func (s *suite) awaitClasses(t *testing.T) {
	for _, class := range classes() {
		s.awaitStorage(t, class, func(m berth.LocalStorageMember) bool { return m.State == berth.LocalStorageRunning && m.Nodes == 2 })
	}
}

// awaitStorage waits until the hub shows a LocalStorage on east alone, meeting the condition.
func (s *suite) awaitStorage(t *testing.T, name string, condition func(berth.LocalStorageMember) bool) berth.LocalStorageStatus {
	t.Helper()
	var local berth.LocalStorage
	eventually(t, "LocalStorage "+name, func(ctx context.Context) error {
		if err := s.clients[hub].Get(ctx, client.ObjectKey{Name: name}, &local); err != nil {
			return err
		}
		if members := local.Status.Members; len(members) != 1 || members[0].Cluster != east || !condition(members[0]) {
			return fmt.Errorf("its status is %+v", local.Status)
		}
		return nil
	})
	return local.Status
}

func (st *storage) teams() []team {
	teams := []team{st.apps}
	for _, h := range st.homes {
		teams = append(teams, h.team)
	}
	return teams
}

// deleteNamespaces takes with it the claims that outlive workspaces.
func (st *storage) deleteNamespaces(t *testing.T) {
	for _, m := range st.teams() {
		m.deleteWorkspaces(t)
		must(t, client.IgnoreNotFound(st.clients[east].Delete(context.WithoutCancel(t.Context()), named(&corev1.Namespace{}, m.namespace))))
	}
}

// onNode runs a script as root on a node.
func onNode(ctx context.Context, node, script string, args ...string) (string, error) {
	return kindstack.Docker(ctx, append([]string{"exec", node, "sh", "-ec", script, "sh"}, args...)...)
}

// testDeleteLocalStorage starts with the retained homes' claims still bound.
func (st *storage) testDeleteLocalStorage(t *testing.T) {
	for _, class := range classes() {
		must(t, st.clients[hub].Delete(t.Context(), named(&berth.LocalStorage{}, class)))
	}
	for _, class := range classes() {
		status := st.awaitStorage(t, class, func(m berth.LocalStorageMember) bool {
			return m.State == berth.LocalStorageDeleting && m.BoundVolumes > 0 && strings.Contains(m.Message, "bound")
		})
		t.Log(status.StateMessage)
		if status.State != berth.LocalStorageDeleting || !strings.Contains(status.StateMessage, "bound") {
			t.Errorf("%s is %s, want it to be Deleting and to name its bound volumes", class, status.State)
		}
	}
	for _, h := range st.homes {
		must(t, h.checkOnNode(t.Context(), neighbour, true))
	}

	st.deleteNamespaces(t)
	for _, class := range classes() {
		eventually(t, "LocalStorage "+class+" to go", func(ctx context.Context) error {
			key := client.ObjectKey{Name: class}
			return errors.Join(gone(ctx, st.clients[hub], key, &berth.LocalStorage{}), gone(ctx, st.clients[east], key, &storagev1.StorageClass{}))
		})
	}
	var volumes corev1.PersistentVolumeList
	var records member.LocalVolumeList
	must(t, errors.Join(st.clients[east].List(t.Context(), &volumes), st.clients[east].List(t.Context(), &records)))
	if len(volumes.Items)+len(records.Items) > 0 {
		t.Errorf("%d PersistentVolumes and %d LocalVolumes remain", len(volumes.Items), len(records.Items))
	}
	for _, node := range []string{st.Node(east), st.Worker(east)} {
		left, err := onNode(t.Context(), node, `find "$1" -mindepth 2 ! -name .berth-storage`, volumesRoot)
		must(t, err)
		if left != "" {
			t.Errorf("%s still has:\n%s", node, left)
		}
	}
	if left := st.loopDevices(t); len(left) > 0 {
		t.Errorf("loop devices remain: %q", left)
	}
}

// loopDevices returns the loop devices of the whole machine that hold one of the enforced volumes.
func (st *storage) loopDevices(t *testing.T) []string {
	t.Helper()
	out, err := onNode(t.Context(), st.Node(east), `grep -H . /sys/block/loop*/loop/backing_file || true`)
	must(t, err)
	return slices.DeleteFunc(strings.Split(out, "\n"), func(line string) bool {
		return !slices.ContainsFunc(st.enforced, func(volume string) bool { return strings.Contains(line, "/"+volume+"/") })
	})
}
