package localpv_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const growTo = `{"spec":{"resources":{"requests":{"storage":%q}}}}`

// It comes first, while no other test's claims are there to wake the agent.
func TestAPodGetsAVolumeAndThenNothingIsWritten(t *testing.T) {
	s := newSubject(t, 1).run()
	claim := s.claim("30Mi", "")
	pod := s.consume(claim, "")
	s.bound(claim)
	s.until("the pod to run", func() bool { return s.get(pod) && pod.Status.Phase == corev1.PodRunning })
	s.awaitEvent(claim, "Provisioned")
	s.until("the room to be counted", func() bool { return s.get(s.storage) && s.storage.Status.Free.String() == "70Mi" })
	report, err := bed.room.Load().Report(t.Context(), link.Key{Kind: link.KindNodeStorage, Name: s.nodes[0]})
	if want := `{"free":{"` + s.name + `":73400320}}`; err != nil || string(report.Body) != want {
		t.Errorf("the hub is told %+v, %v; want %s", report, err, want)
	}
	before, began := bed.writes.Load(), time.Now()
	s.restartAgent(false)
	s.must(s.daemons[s.nodes[0]].stop())
	s.startDaemon(s.nodes[0], false)
	s.until("a while to pass", func() bool { return bed.writes.Load() != before || time.Since(began) > 3*time.Second })
	if writes := bed.writes.Load() - before; writes != 0 {
		t.Errorf("%d writes at rest", writes)
	}
}

func TestACrashAtEveryWriteLeaksNothing(t *testing.T) {
	s := newSubject(t, 1).run()
	s.must(s.daemons[s.nodes[0]].stop())
	s.startDaemon(s.nodes[0], true)
	s.restartAgent(true)
	defer s.restartAgent(false)
	claim := s.claim("10Mi", s.nodes[0])
	pv, _, dir := s.bound(claim)
	s.patch(claim, growTo, "20Mi")
	s.until("growth", func() bool { return s.get(claim) && claim.Status.Capacity.Storage().String() == "20Mi" })
	_, err := os.Stat(filepath.Join(dir, claim.Name))
	s.must(err)
	s.wantDirectories(1)
	s.delete(claim)
	s.awaitGone(pv)
	s.wantDirectories(0)
	if agent, daemon := bed.agent.crashes.Load(), s.daemons[s.nodes[0]].crashes.Load(); agent < 20 || daemon < 6 {
		t.Errorf("the agent crashed only %d times, and the daemon %d", agent, daemon)
	}
}

func TestClaimsAtOnceNeverOverCommit(t *testing.T) {
	s := newSubject(t, 1).run()
	var took []time.Duration
	for range 5 {
		began := time.Now()
		s.bound(s.claim("1Mi", s.nodes[0]))
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	t.Logf("Bound after %s (median)", took[2])
	for i := range 105 {
		if s.claim("1Mi", s.nodes[0]); i == 60 {
			s.restartAgent(false)
		}
	}
	var bound, returned int
	s.until("every claim to have an answer", func() bool {
		var claims corev1.PersistentVolumeClaimList
		s.must(bed.admin.List(t.Context(), &claims, client.InNamespace(s.name)))
		bound, returned = 0, 0
		for _, claim := range claims.Items {
			if claim.Status.Phase == corev1.ClaimBound {
				bound++
			} else if claim.Annotations[volume.AnnSelectedNode] == "" {
				returned++
			}
		}
		return bound+returned == 110
	})
	if s.wantDirectories(100); bound != 100 {
		t.Errorf("%d claims of 1Mi are bound on a disk of 100Mi", bound)
	}
}

func TestTheSecondClaimOfAWholeDiskWaits(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1).run()
	first, second := s.claim("100Mi", s.nodes[0]), s.claim("100Mi", "")
	s.bound(first)
	s.consume(second, "")
	s.awaitEvent(second, plan.ReasonNoRoom)
	s.wantDirectories(1)
	s.delete(first)
	s.bound(second)
	s.wantDirectories(1)
}

func TestGrowthWaitsForRoom(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1).run()
	claim, neighbour := s.claim("40Mi", s.nodes[0]), s.claim("40Mi", s.nodes[0])
	pv, _, _ := s.bound(claim)
	s.bound(neighbour)
	s.patch(claim, growTo, "61Mi")
	s.awaitEvent(claim, plan.ReasonNoRoom)
	s.delete(neighbour)
	s.until("growth", func() bool {
		return s.get(claim) && s.get(pv) && claim.Status.Capacity.Storage().String() == "61Mi" && pv.Spec.Capacity.Storage().String() == "61Mi"
	})
}

func TestAStubbornSchedulerCannotCrowdANode(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 3).run()
	place := func(size string, annotations ...string) string {
		claim := s.claim(size, "", annotations...)
		s.consume(claim, "stubborn")
		s.insist(claim, s.nodes[0], func() bool { return claim.Spec.VolumeName != "" })
		_, node, _ := s.bound(claim)
		return node
	}
	soft, strict := []string{plan.AnnotationGroup, "db"}, []string{plan.AnnotationGroup, "db", plan.AnnotationSpread, "Strict"}
	got := []string{place("1Mi", strict...), place("1Mi", soft...), place("1Mi", strict...), place("1Mi", soft...), place("99Mi")}
	if want := []string{s.nodes[0], s.nodes[1], s.nodes[2], s.nodes[0], s.nodes[1]}; !slices.Equal(got, want) {
		t.Errorf("the volumes are on %v, want %v", got, want)
	}
	last := s.claim("1Mi", s.nodes[0], strict...)
	s.consume(last, "stubborn")
	s.awaitEvent(last, plan.ReasonGroupConflict)
	s.wantDirectories(5)
}

func TestRetainedVolumesAreReusedAndOutliveEverything(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1).run()
	release := func(claim *corev1.PersistentVolumeClaim, pv *corev1.PersistentVolume) {
		s.delete(claim)
		s.until("release", func() bool { return s.get(pv) && pv.Status.Phase == corev1.VolumeReleased })
	}
	first := s.claim("10Mi", s.nodes[0])
	pv, _, dir := s.bound(first)
	s.patch(pv, `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
	release(first, pv)
	s.patch(pv, `{"spec":{"claimRef":null}}`)
	s.until("the agent to see it Available", func() bool {
		var cached corev1.PersistentVolume
		return bed.room.Load().Cache.Get(t.Context(), client.ObjectKeyFromObject(pv), &cached) == nil && cached.Status.Phase == corev1.VolumeAvailable
	})
	second := s.claim("5Mi", s.nodes[0])
	if reused, _, _ := s.bound(second); reused.Name != pv.Name {
		t.Fatalf("got the new volume %s although %s was Available", reused.Name, pv.Name)
	}
	release(second, pv)
	s.delete(pv)
	s.delete(s.storage)
	s.until("the storage to go", func() bool { return !s.get(pv) && !s.get(s.storage) })
	s.delete(record(pv))
	s.awaitGone(pv)
	_, err := os.Stat(filepath.Join(dir, first.Name))
	s.must(err)
}

func TestADeadNodeHoldsUpOnlyItsOwnVolumes(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 2).run()
	lost, kept, other := s.claim("1Mi", s.nodes[0]), s.claim("1Mi", s.nodes[0]), s.claim("1Mi", s.nodes[1])
	lostPV, _, _ := s.bound(lost)
	keptPV, _, _ := s.bound(kept)
	otherPV, _, _ := s.bound(other)
	s.must(s.daemons[s.nodes[0]].stop())
	dead := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.nodes[0]}}
	s.get(dead)
	dead.Status.Conditions[0].Status = corev1.ConditionUnknown
	s.must(bed.admin.Status().Update(t.Context(), dead))
	s.awaitState(berth.LocalStorageRunning, plan.ReasonNodeNotReady, dead.Name)
	s.delete(lost)
	s.delete(other)
	s.awaitGone(otherPV)
	if !s.get(lostPV) {
		t.Fatal("a volume went although its files are still there")
	}
	s.delete(dead)
	s.awaitGone(lostPV)
	if !s.get(keptPV) || keptPV.DeletionTimestamp != nil {
		t.Fatal("a volume went before its claim")
	}
	s.delete(kept)
	s.awaitGone(keptPV)
}

func TestDeletionWaitsForBoundVolumes(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1).run()
	claim := s.claim("1Mi", s.nodes[0])
	s.bound(claim)
	s.delete(s.storage)
	s.awaitState(berth.LocalStorageDeleting, plan.ReasonVolumesBound, s.name+"/"+claim.Name)
	s.awaitEvent(s.claim("1Mi", s.nodes[0]), plan.ReasonDeleting)
	set := s.daemonSet()
	s.delete(claim)
	s.until("the storage to go", func() bool { return !s.get(s.storage) })
	s.wantDirectories(0)
	if s.get(set) || s.get(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: s.name}}) ||
		s.get(&member.LocalNode{ObjectMeta: metav1.ObjectMeta{Name: member.LocalNodeName(s.name, s.nodes[0])}}) {
		t.Error("the DaemonSet, the class or the report is left")
	}
}

func TestEveryFailureIsNamedAndNoneIsFinal(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1)
	theirs := &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: s.name}, Provisioner: "example.com/theirs"}
	s.create(theirs)
	s.create(s.storage)
	s.awaitState(berth.LocalStorageFailed, plan.ReasonClassTaken, s.name)
	agent, err := client.New(bed.agentUser, client.Options{Scheme: operator.NewScheme()})
	s.must(err)
	if err := agent.Delete(t.Context(), theirs, client.DryRunAll); !apierrors.IsForbidden(err) {
		t.Errorf("the chart lets the agent delete another's class: %v", err)
	}
	s.delete(theirs)
	s.awaitState(berth.LocalStorageCreating, plan.ReasonDaemonNotReady, s.nodes[0])
	path := filepath.Join(s.scratch, s.nodes[0], "mnt", s.name)
	s.must(os.Remove(path))
	s.startDaemon(s.nodes[0], false)
	s.awaitState(berth.LocalStorageFailed, plan.ReasonPathUnusable, s.nodes[0])
	s.must(os.Mkdir(path, 0o755))
	s.awaitState(berth.LocalStorageRunning, plan.ReasonReady, "")

	for _, path := range []string{"/etc/berth", "/mnt/" + s.name + "/inner"} {
		rival := newSubject(t, 0)
		rival.storage.Spec.LocalPath = []string{path}
		rival.create(rival.storage)
		rival.awaitState(berth.LocalStorageFailed, plan.ReasonPathRefused, path)
	}
}

func TestTheDaemonSet(t *testing.T) {
	t.Parallel()
	s := newSubject(t, 1)
	s.storage.Spec.Defaults = berth.MemberDefaults{RegistryMirror: "mirror.example.com", ImagePullSecrets: []string{"key"}}
	s.run()
	set := s.daemonSet()
	pod, daemon := set.Spec.Template.Spec, set.Spec.Template.Spec.Containers[0]
	if daemon.Image != "mirror.example.com/berth:dev" || pod.ImagePullSecrets[0].Name != "berth-pull-key" || daemon.SecurityContext.Privileged != nil ||
		len(pod.Volumes) != 1 || pod.PriorityClassName != "system-node-critical" || pod.Tolerations[0].Key != corev1.TaintNodeDiskPressure {
		t.Errorf("the daemon's pod is %+v", pod)
	}

	s.bound(s.claim("1Mi", s.nodes[0]))
	s.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.nodes[0]}}, `{"metadata":{"labels":{"subject":null}}}`)
	s.until("the daemon to stay with its volume", func() bool {
		terms := s.daemonSet().Spec.Template.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		return len(terms) == 2 && terms[1].MatchFields[0].Values[0] == s.nodes[0]
	})

	set = s.daemonSet()
	set.Status.NumberUnavailable, set.ResourceVersion = 1, ""
	s.must(bed.admin.Status().Update(t.Context(), set))
	s.awaitState(berth.LocalStorageCreating, plan.ReasonDaemonNotReady, s.nodes[0])
}
