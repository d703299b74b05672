package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// disks is a LocalStorage, named as the test's namespace, with 1Gi on the one node of each member.
type disks struct {
	*scenario

	roots map[string]string
}

func (s *scenario) offerDisks(members ...*stack.Member) *disks {
	d, selector := &disks{s, map[string]string{}}, map[string]string{"disks": "yes"}
	for _, m := range members {
		s.setMember(m, func(c *berth.MemberCluster) { c.Labels = selector })
	}
	storage := &berth.LocalStorage{ObjectMeta: clusterMeta(s.namespace), Spec: berth.LocalStorageSpec{
		ClusterSelector:      &metav1.LabelSelector{MatchLabels: selector},
		LocalStorageSettings: berth.LocalStorageSettings{StorageClass: berth.LocalStorageClass{Name: s.namespace}, LocalPath: []string{"/srv/volumes"}},
	}}
	s.must(hub.Client.Create(s.ctx, storage))
	for _, m := range members {
		d.roots[m.Name] = s.TempDir()
		stop, err := clusters.StartNodeDaemon(s.ctx, m, s.namespace, stack.Disk{Node: m.Name + "-1", Root: d.roots[m.Name], Capacity: 1 << 30})
		s.must(err)
		s.Cleanup(func() { s.must(stop()) })
	}
	s.Cleanup(func() {
		s.deleteWorkspaces()
		s.must(client.IgnoreNotFound(hub.Client.Delete(s.ctx, storage)))
		for _, m := range members {
			s.must(m.Client.DeleteAllOf(s.ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace(s.namespace)))
		}
		s.awaitGone(hub.Client, client.ObjectKeyFromObject(storage), storage)
	})
	d.awaitStorage(berth.LocalStorageRunning, fmt.Sprint(len(members), " members"))
	return d
}

func (d *disks) awaitStorage(state berth.LocalStorageState, phrases ...string) {
	d.Helper()
	d.eventually(fmt.Sprintf("the LocalStorage to be %s %q", state, phrases), func() error {
		var storage berth.LocalStorage
		d.must(hub.Client.Get(d.ctx, client.ObjectKey{Name: d.namespace}, &storage))
		if storage.Status.State != state || !containsAll(storage.Status.StateMessage, phrases) {
			return fmt.Errorf("its status is %+v", storage.Status)
		}
		return nil
	})
}

func (d *disks) home(size string) option {
	return func(spec *berth.WorkspaceSpec) {
		spec.Storage = &berth.WorkspaceStorage{Type: berth.StoragePerWorkspace, StorageClassName: berth.ObjectName(d.namespace), Size: new(resource.MustParse(size))}
	}
}

// write puts a file on the workspace's volume, and returns its path.
func (d *disks) write(name string) string {
	d.Helper()
	var ws *berth.Workspace
	d.eventually("the hub to know the claim", func() error {
		if ws = d.get(name); ws.Status.Storage.ClaimName == "" {
			return errors.New("it does not")
		}
		return nil
	})
	var claim corev1.PersistentVolumeClaim
	var volume corev1.PersistentVolume
	c := clusters.Members[ws.Status.Cluster].Client
	d.must(c.Get(d.ctx, d.key(ws.Status.Storage.ClaimName), &claim))
	d.must(c.Get(d.ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume))
	path := filepath.Join(d.roots[ws.Status.Cluster], volume.Spec.Local.Path, "thesis.tex")
	d.must(os.WriteFile(path, []byte(name), 0o600))
	return path
}

func (d *disks) expectFiles(paths ...string) {
	d.Helper()
	for _, path := range paths {
		_, err := os.Stat(path)
		d.must(err)
	}
}

func TestHomesTakeAndFreeExactlyTheirRoom(t *testing.T) {
	d := newScenario(t).offerDisks(east, west)
	d.create("a", d.home("1Gi"))
	b, a := d.run("b", d.home("1Gi")), d.await("a", berth.WorkspaceRunning)
	d.create("c", d.home("1Gi"))
	d.await("c", berth.WorkspacePending, "east, west: no node has 1Gi of storage class")
	doomed, neighbour := d.write("a"), d.write("b")

	d.set("a", paused(true))
	d.await("a", berth.WorkspacePaused)
	d.restartHub()
	d.set("a", paused(false))
	d.await("a", berth.WorkspaceRunning)
	d.await("c", berth.WorkspacePending, "1Gi of storage class")
	d.expectFiles(doomed)

	d.delete("a")
	if c := d.await("c", berth.WorkspaceRunning); c.Status.Cluster != a.Status.Cluster {
		t.Errorf("c is on %s, although room was freed on %s", c.Status.Cluster, a.Status.Cluster)
	}
	if _, err := os.Stat(doomed); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the deleted workspace's file gives %v", err)
	}
	d.expectFiles(neighbour)
	d.must(d.untouched(b))
}

// Invariants 3 and 4.
func TestHomeSurvivesAllButTheOrderToEraseIt(t *testing.T) {
	d := newScenario(t).offerDisks(east)
	ws := d.run("a", on(east), d.home("128Mi"))
	file := d.write("a")

	d.set("a", d.home("256Mi"))
	d.eventually("the home to grow", func() error {
		if got := d.get("a").Status.Storage.Capacity; got == nil || got.String() != "256Mi" {
			return fmt.Errorf("its capacity is %v", got)
		}
		return nil
	})
	d.must(hub.Stop())
	backup := d.get("a")
	d.forceDelete(backup.DeepCopy())
	d.restartHub()
	// A workspace of another type does not get the home, so deleting that one erases nothing.
	mistaken := &berth.Workspace{ObjectMeta: d.meta("a"), Spec: *backup.Spec.DeepCopy()}
	mistaken.Spec.Storage.Type = berth.StorageCommon
	d.must(hub.Client.Create(d.ctx, mistaken))
	d.await("a", berth.WorkspaceError, "storage.type is PerWorkspace")
	d.delete("a")
	d.awaitGone(hub.Client, d.key("a"), &berth.Workspace{})
	d.must(hub.Client.Create(d.ctx, &berth.Workspace{ObjectMeta: d.meta("a"), Spec: backup.Spec}))
	d.must(d.untouched(d.await("a", berth.WorkspaceRunning), ws))

	d.must(east.Client.Delete(d.ctx, &member.AssignedWorkspace{ObjectMeta: clusterMeta(ws.Status.ID)}))
	if d.awaitNewPod(ws); d.write("a") != file {
		t.Error("it came back on another volume")
	}

	// The member never sees the spec that sets retain.
	east.Link.Cut()
	d.set("a", func(spec *berth.WorkspaceSpec) { spec.Storage.Retain = new(true) })
	d.delete("a")
	d.await("a", berth.WorkspaceTerminating)
	east.Link.Heal()
	d.awaitGone(hub.Client, d.key("a"), &berth.Workspace{})
	d.run("a", on(east), d.home("128Mi"))
	if d.write("a") == file {
		t.Error("a deleted workspace's home passed to a new one of the same name")
	}
	d.expectFiles(file)
}

// Invariant 4: the member has lost both the claim and its own record of it.
func TestLostHomeIsNotMadeAgain(t *testing.T) {
	d := newScenario(t).offerDisks(east)
	ws := d.run("a", on(east), d.home("128Mi"))
	d.write("a")
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: d.meta(d.get("a").Status.Storage.ClaimName)}
	d.must(hub.Stop())
	for _, object := range []client.Object{&member.AssignedWorkspace{ObjectMeta: clusterMeta(ws.Status.ID)}, claim} {
		d.must(east.Client.Delete(d.ctx, object))
		d.awaitGone(east.Client, client.ObjectKeyFromObject(object), object)
	}
	d.restartHub()
	d.await("a", berth.WorkspaceError, claim.Name)
	d.must(d.absent(east.Client, client.ObjectKeyFromObject(claim), claim))
}

func TestLocalStorageWaitsForItsVolumes(t *testing.T) {
	d := newScenario(t).offerDisks(east)
	d.run("a", on(east), d.home("128Mi"))
	file, key := d.write("a"), client.ObjectKey{Name: d.namespace}
	d.awaitRest()

	edit(d.scenario, hub.Client, client.ObjectKey{Name: east.Name}, func(c *berth.MemberCluster) { c.Labels = nil })
	d.awaitStorage(berth.LocalStorageDeleting, "east: waiting", d.namespace+"/berth-home-")
	d.create("b", on(east), d.home("128Mi"))
	d.await("b", berth.WorkspacePending, "128Mi of storage class")
	d.setMember(east, func(c *berth.MemberCluster) { c.Labels = map[string]string{"disks": "yes"} })
	d.awaitStorage(berth.LocalStorageRunning)
	d.await("b", berth.WorkspaceRunning)

	d.must(hub.Client.Delete(d.ctx, &berth.LocalStorage{ObjectMeta: clusterMeta(d.namespace)}))
	d.awaitStorage(berth.LocalStorageDeleting, "east: waiting", d.namespace+"/berth-home-")
	d.expectFiles(file)
	d.deleteWorkspaces()
	d.awaitGone(hub.Client, key, &berth.LocalStorage{})
	d.must(d.absent(east.Client, key, &storagev1.StorageClass{}))
}

func TestWorkspaceCreatedBeforeItsKindGetsTheKindsHome(t *testing.T) {
	d := newScenario(t).offerDisks(east)
	d.create("a", on(east), ofKind(d.namespace))
	d.await("a", berth.WorkspaceError, "does not exist")
	var shell berth.WorkspaceKind
	d.must(hub.Client.Get(d.ctx, client.ObjectKey{Name: "shell"}, &shell))
	shell.Spec.Storage = d.newWorkspace("", d.home("128Mi")).Spec.Storage
	d.must(hub.Client.Create(d.ctx, &berth.WorkspaceKind{ObjectMeta: clusterMeta(d.namespace), Spec: shell.Spec}))
	d.await("a", berth.WorkspaceRunning)
	d.expectFiles(d.write("a"))
}
