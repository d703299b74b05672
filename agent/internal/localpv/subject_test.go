package localpv_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/node"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
)

// diskSize is what each node offers.
const diskSize = 100 << 20

var subjects atomic.Int64

// subject is a storage with a class, a namespace and nodes of its own, all by one name.
type subject struct {
	*testing.T

	name, scratch string
	storage       *member.AssignedLocalStorage
	nodes         []string
	daemons       map[string]*program
}

func newSubject(t *testing.T, nodes int) *subject {
	s := &subject{T: t, name: fmt.Sprintf("s%d", subjects.Add(1)), scratch: t.TempDir(), daemons: map[string]*program{}}
	s.storage = &member.AssignedLocalStorage{ObjectMeta: metav1.ObjectMeta{Name: s.name}}
	s.storage.Spec.LocalStorageSettings = berth.LocalStorageSettings{
		StorageClass: berth.LocalStorageClass{Name: s.name}, LocalPath: []string{"/mnt/" + s.name}, NodeSelector: map[string]string{"subject": s.name},
	}
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}}) // not one of Berth's
	for i := range nodes {
		s.nodes = append(s.nodes, fmt.Sprintf("%s-%d", s.name, i))
		s.must(standin.AddNodes(t.Context(), bed.config, standin.Node{Name: s.nodes[i], Labels: s.storage.Spec.NodeSelector}))
		s.must(os.MkdirAll(filepath.Join(s.scratch, s.nodes[i], "mnt", s.name), 0o755))
	}
	return s
}

func (s *subject) run() *subject {
	s.create(s.storage)
	for _, name := range s.nodes {
		s.startDaemon(name, false)
	}
	s.awaitState(berth.LocalStorageRunning, "Ready", "")
	return s
}

func (s *subject) daemonSet() *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: member.StorageNamespace, Name: "berth-node-" + s.name}}
	s.until("the DaemonSet", func() bool { return s.get(set) })
	return set
}

// startDaemon runs a daemon with its DaemonSet's arguments, in the node's scratch directory.
func (s *subject) startDaemon(name string, frail bool) {
	options := node.Options{Log: logr.Discard()}
	flags := flag.NewFlagSet("node", flag.ContinueOnError)
	options.AddFlags(flags)
	flags.String("metrics-listen", "", "")
	s.must(flags.Parse(s.daemonSet().Spec.Template.Spec.Containers[0].Args))
	options.Node, options.Prefix, options.MaxCapacity = name, filepath.Join(s.scratch, name), diskSize
	daemon := start(bed.daemonsUser, frail, func(ctx context.Context, config *rest.Config) error { return node.Run(ctx, config, options) })
	s.daemons[name] = daemon
	s.Cleanup(func() { s.must(daemon.stop()) })
}

func (s *subject) restartAgent(frail bool) {
	s.must(bed.agent.stop())
	bed.agent = start(bed.agentUser, frail, runAgent)
}

func (s *subject) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *subject) create(object client.Object) {
	s.Helper()
	s.must(bed.admin.Create(s.Context(), object))
}
func (s *subject) delete(object client.Object) {
	s.Helper()
	s.must(bed.admin.Delete(s.Context(), object))
}

func (s *subject) patch(object client.Object, format string, args ...any) {
	s.Helper()
	s.must(bed.admin.Patch(s.Context(), object, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))))
}

func (s *subject) get(object client.Object) bool {
	s.Helper()
	object.SetAnnotations(nil) // decoding merges
	err := bed.admin.Get(s.Context(), client.ObjectKeyFromObject(object), object)
	s.must(client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (s *subject) until(what string, done func() bool) {
	s.Helper()
	if wait.PollUntilContextTimeout(s.Context(), 25*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		s.get(s.storage)
		s.Fatalf("gave up waiting for %s; the status is %+v", what, s.storage.Status)
	}
}

func (s *subject) awaitState(state berth.LocalStorageState, reason, text string) {
	s.Helper()
	s.until(fmt.Sprint(state, " ", reason, " ", text), func() bool {
		status := &s.storage.Status
		return s.get(s.storage) && status.State == state && status.Reason == reason && strings.Contains(status.Message, text)
	})
}

func (s *subject) awaitEvent(claim *corev1.PersistentVolumeClaim, reason string) {
	s.Helper()
	s.until("the Event "+reason, func() bool {
		var events corev1.EventList
		s.must(bed.admin.List(s.Context(), &events, client.InNamespace(s.name)))
		return slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return e.InvolvedObject.UID == claim.UID && e.Reason == reason })
	})
}

// claim makes a claim, on a node if one is given. Further annotations come as keys and values.
func (s *subject) claim(size, node string, annotations ...string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, GenerateName: "claim-", Annotations: map[string]string{}},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(s.name), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}},
		},
	}
	for pair := range slices.Chunk(append(annotations, volume.AnnSelectedNode, node), 2) {
		if pair[1] != "" {
			claim.Annotations[pair[0]] = pair[1]
		}
	}
	s.create(claim)
	return claim
}

func (s *subject) consume(claim *corev1.PersistentVolumeClaim, scheduler string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: claim.Name}, Spec: corev1.PodSpec{
		SchedulerName: scheduler, NodeSelector: map[string]string{"subject": s.name},
		Containers: []corev1.Container{{Name: "main", Image: "shell"}},
		Volumes:    []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}}},
	}}
	if scheduler != "" { // gated, so that only the test chooses its node
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: scheduler}}
	}
	s.create(pod)
	return pod
}

// insist is a scheduler that picks the same node whenever the claim has none, until done.
func (s *subject) insist(claim *corev1.PersistentVolumeClaim, node string, done func() bool) {
	s.Helper()
	s.until("the claim to settle", func() bool {
		if s.get(claim); claim.Annotations[volume.AnnSelectedNode] == "" {
			s.patch(claim, `{"metadata":{"annotations":{%q:%q}}}`, volume.AnnSelectedNode, node)
		}
		return done()
	})
}

// bound waits for a claim's volume, and returns it with its node and its directory.
func (s *subject) bound(claim *corev1.PersistentVolumeClaim) (pv *corev1.PersistentVolume, node, dir string) {
	s.Helper()
	s.until(claim.Name+" to be bound", func() bool { return s.get(claim) && claim.Status.Phase == corev1.ClaimBound })
	pv = &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: claim.Spec.VolumeName}}
	s.get(pv)
	node = pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
	dir = filepath.Join(s.scratch, node, pv.Spec.Local.Path)
	s.must(os.WriteFile(filepath.Join(dir, claim.Name), nil, 0o600))
	return pv, node, dir
}

func record(pv *corev1.PersistentVolume) *member.LocalVolume {
	return &member.LocalVolume{ObjectMeta: metav1.ObjectMeta{Name: pv.Name}}
}

func (s *subject) awaitGone(pv *corev1.PersistentVolume) {
	s.Helper()
	s.until(pv.Name+" to go", func() bool { return !s.get(pv) && !s.get(record(pv)) })
}

func (s *subject) wantDirectories(want int) {
	s.Helper()
	if got, _ := filepath.Glob(s.scratch + "/*/mnt/*/pvc-*"); len(got) != want {
		s.Fatalf("the nodes have the directories %v, want %d", got, want)
	}
}
