package moves

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/homestack"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// patience bounds a wait. It is no speed limit: those are in the benchmark.
const patience = 90 * time.Second

// desk is a workspace in a namespace of its own, and a person at work in it.
type desk struct {
	*testing.T

	// ctx outlives the test, for its clean-up.
	ctx context.Context
	key client.ObjectKey

	mu sync.Mutex
	// homes has the directory of each member on which the main container runs.
	homes map[string]string
	// left is the tree as the last container left it. The next must find that, unless free is set.
	left        map[string]string
	free        bool
	start, stop sync.RWMutex
	faults      []string
}

type option = func(*berth.WorkspaceSpec)

func ofType(t berth.StorageType) option {
	return func(spec *berth.WorkspaceSpec) { spec.Storage.Type = t }
}

func paused(is bool) option { return func(spec *berth.WorkspaceSpec) { spec.Paused = is } }

func newDesk(t *testing.T, options ...option) *desk {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "team-"}}
	if err := fleet.Hub.Client.Create(t.Context(), namespace); err != nil {
		t.Fatal(err)
	}
	d := deskFor(t, client.ObjectKey{Namespace: namespace.Name, Name: "thesis"})
	d.create(options...)
	d.await(berth.WorkspaceRunning)
	d.furnish()
	return d
}

func deskFor(t *testing.T, key client.ObjectKey) *desk {
	d := &desk{T: t, ctx: context.WithoutCancel(t.Context()), key: key, homes: map[string]string{}}
	workloads.Set(key, d.work)
	t.Cleanup(func() {
		d.delete()
		for _, fault := range d.faults {
			t.Error(fault)
		}
	})
	return d
}

func (d *desk) create(options ...option) {
	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: d.key.Namespace, Name: d.key.Name}, Spec: berth.WorkspaceSpec{
		Kind: homestack.Kind, Storage: &berth.WorkspaceStorage{Type: berth.StorageAsync, StorageClassName: homestack.Class, Size: new(resource.MustParse("100Mi"))},
	}}
	for _, apply := range options {
		apply(&ws.Spec)
	}
	d.must(fleet.Hub.Client.Create(d.ctx, ws))
}

// work appends to a journal until it is stopped. It is the judge of invariants 4 and 5: no other copy
// runs, and the tree is as the last one left it.
func (d *desk) work(ctx context.Context, memberName, home string, ready func()) {
	passGate(&d.start)
	d.mu.Lock()
	found, err := homestack.Describe(home)
	if diff := cmp.Diff(d.left, found); !d.free && d.left != nil && diff != "" {
		err = errors.Join(err, fmt.Errorf("it starts on %s with other files than it left:\n%s", memberName, diff))
	}
	if !d.free && len(d.homes) > 0 {
		err = errors.Join(err, fmt.Errorf("it starts on %s while it runs in %v", memberName, d.homes))
	}
	d.homes[memberName] = home
	d.mu.Unlock()
	ready()
	for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
		err = errors.Join(err, appendTo(filepath.Join(home, "journal"), "written on "+memberName+"\n"))
	}
	passGate(&d.stop)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.homes, memberName)
	lastWords := appendTo(filepath.Join(home, "journal"), "stopped on "+memberName+"\n")
	left, failure := homestack.Describe(home)
	if d.left, err = left, errors.Join(err, lastWords, failure); err != nil {
		d.faults = append(d.faults, err.Error())
	}
}

func passGate(gate *sync.RWMutex) {
	gate.RLock()
	defer gate.RUnlock()
}

// shut holds the main container at a gate until open is called, or the test ends.
func (d *desk) shut(gate *sync.RWMutex) (open func()) {
	gate.Lock()
	open = sync.OnceFunc(gate.Unlock)
	d.Cleanup(open)
	return open
}

// expectOtherFiles is for a test in which a start on an older tree is right.
func (d *desk) expectOtherFiles() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.free = true
}

func appendTo(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}

// furnish adds what a careless copy would get wrong.
func (d *desk) furnish() {
	d.write("notes", "first")
	d.write("odd \n$(name)", "odd")
	d.write("sparse", "")
	d.must(errors.Join(appendTo(d.path("journal"), ""), os.Link(d.path("journal"), d.path("same-journal")), os.Symlink("/nowhere", d.path("dangling")),
		os.Mkdir(d.path("empty"), 0o500), os.Truncate(d.path("sparse"), 4<<20), os.Chtimes(d.path("notes"), time.Time{}, time.Unix(1e9, 1))))
}

func (d *desk) runningOn() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.homes))
}

func (d *desk) pathOn(memberName, name string) string {
	d.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.homes[memberName] == "" {
		d.Fatalf("it does not run on %s", memberName)
	}
	return filepath.Join(d.homes[memberName], name)
}

func (d *desk) path(name string) string {
	d.Helper()
	return d.pathOn(d.get().Status.Cluster, name)
}

func (d *desk) write(name, text string) {
	d.Helper()
	d.must(os.WriteFile(d.path(name), []byte(text), 0o640))
}

// expect takes "" for a file that is absent.
func (d *desk) expect(name, want string) {
	d.Helper()
	if got, err := os.ReadFile(d.path(name)); string(got) != want {
		d.Fatalf("%s holds %q (%v), want %q", name, got, err, want)
	}
}

func (d *desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) get() *berth.Workspace {
	d.Helper()
	var ws berth.Workspace
	d.must(fleet.Hub.Client.Get(d.ctx, d.key, &ws))
	return &ws
}

func (d *desk) set(change option) {
	d.Helper()
	d.must(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		ws := d.get()
		change(&ws.Spec)
		return fleet.Hub.Client.Update(d.ctx, ws)
	}))
}

func (d *desk) until(what string, holds func(*berth.WorkspaceStatus) bool) (status *berth.WorkspaceStatus) {
	d.Helper()
	if err := stack.Until(d.ctx, patience, func() error {
		ws := d.get()
		if status = &ws.Status; status.ObservedGeneration != ws.Generation || !holds(status) {
			return fmt.Errorf("it is %s: %s\nplacements: %+v\nmove: %+v", status.State, status.StateMessage, status.Placements, status.Move)
		}
		return nil
	}); err != nil {
		d.Fatalf("waiting for %s: %v\n%s", what, err, d.copies())
	}
	return status
}

// copies describes what the members hold.
func (d *desk) copies() (text string) {
	for name, m := range fleet.Members {
		var all member.AssignedWorkspaceList
		d.must(m.Client.List(d.ctx, &all))
		for _, held := range all.Items {
			if held.Spec.Namespace == d.key.Namespace && held.Spec.Name == d.key.Name {
				text += fmt.Sprintf("%s has %+v, which is %s: %s; %+v\n", name, held.Spec.Copy, held.Status.State, held.Status.StateMessage, held.Status.Copy)
			}
		}
	}
	return text
}

func (d *desk) await(state berth.WorkspaceState, phrase ...string) *berth.WorkspaceStatus {
	d.Helper()
	return d.until(fmt.Sprint(state, phrase), func(s *berth.WorkspaceStatus) bool {
		return s.State == state && strings.Contains(s.StateMessage, strings.Join(phrase, ""))
	})
}

// awaitRest waits until there is just one copy, which runs, and returns its member.
func (d *desk) awaitRest() string {
	d.Helper()
	status := d.until("one running copy", func(s *berth.WorkspaceStatus) bool {
		return s.State == berth.WorkspaceRunning && len(s.Placements) == 1 && !s.Placements[0].Arriving
	})
	if running := d.runningOn(); !slices.Equal(running, []string{status.Cluster}) || strings.Count(d.copies(), "\n") != 1 {
		d.Fatalf("the hub has it on %s, but it runs on %v:\n%s", status.Cluster, running, d.copies())
	}
	return status.Cluster
}

func (d *desk) ask(spec berth.WorkspaceOperationSpec) *berth.WorkspaceOperation {
	d.Helper()
	spec.Workspace = berth.ObjectName(d.key.Name)
	op := &berth.WorkspaceOperation{ObjectMeta: metav1.ObjectMeta{Namespace: d.key.Namespace, GenerateName: "op-"}, Spec: spec}
	d.must(fleet.Hub.Client.Create(d.ctx, op))
	return op
}

func (d *desk) askToMove() *berth.WorkspaceOperation {
	d.Helper()
	return d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationMove})
}

func (d *desk) outcome(op *berth.WorkspaceOperation) berth.WorkspaceOperationStatus {
	d.Helper()
	if err := stack.Until(d.ctx, patience, func() error {
		if d.must(fleet.Hub.Client.Get(d.ctx, client.ObjectKeyFromObject(op), op)); op.Status.CompletionTime == nil {
			return errors.New(op.Status.StateMessage)
		}
		return nil
	}); err != nil {
		d.Fatalf("waiting for the %s: %v\n%s", op.Spec.Type, err, d.copies())
	}
	return op.Status
}

func (d *desk) succeeds(op *berth.WorkspaceOperation) berth.SnapshotID {
	d.Helper()
	if status := d.outcome(op); status.State != berth.OperationSucceeded {
		d.Fatalf("the %s failed: %s", op.Spec.Type, status.StateMessage)
	}
	return op.Status.Snapshot
}

func (d *desk) fails(op *berth.WorkspaceOperation, phrase string) {
	d.Helper()
	if status := d.outcome(op); status.State != berth.OperationFailed || !strings.Contains(status.StateMessage, phrase) {
		d.Fatalf("the %s has %s, and does not say %q: %s", op.Spec.Type, status.State, phrase, status.StateMessage)
	}
}

func (d *desk) snapshot() berth.SnapshotID {
	d.Helper()
	return d.succeeds(d.ask(berth.WorkspaceOperationSpec{Type: berth.OperationSnapshot}))
}

// delete checks that no member keeps a copy.
func (d *desk) delete() {
	d.Helper()
	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: d.key.Namespace, Name: d.key.Name}}
	d.must(client.IgnoreNotFound(fleet.Hub.Client.Delete(d.ctx, ws)))
	d.must(stack.Until(d.ctx, patience, func() error {
		if err := fleet.Hub.Client.Get(d.ctx, d.key, ws); !apierrors.IsNotFound(err) || d.copies() != "" {
			return fmt.Errorf("it is not gone: %s\n%s", ws.Status.StateMessage, d.copies())
		}
		return nil
	}))
}

// cordon lasts until the test ends.
func (d *desk) cordon(name string) {
	set := func(cordoned bool) {
		cluster := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}
		d.must(fleet.Hub.Client.Patch(d.ctx, cluster, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned))))
		d.must(stack.Until(d.ctx, patience, func() error {
			d.must(fleet.Hub.Client.Get(d.ctx, client.ObjectKey{Name: name}, cluster))
			if meta.FindStatusCondition(cluster.Status.Conditions, berth.ConditionReady).ObservedGeneration != cluster.Generation {
				return errors.New("the hub has not seen the cordon")
			}
			return nil
		}))
	}
	set(true)
	d.Cleanup(func() { set(false) })
}

// partition cuts a member off from the hub and its store until heal is called, or the test ends.
func (d *desk) partition(name string) (heal func()) {
	fleet.Members[name].Link.Cut()
	heal = sync.OnceFunc(func() {
		fleet.Members[name].Link.Heal()
		d.must(fleet.Hub.AwaitReady(d.ctx, name))
	})
	d.Cleanup(heal)
	return heal
}
