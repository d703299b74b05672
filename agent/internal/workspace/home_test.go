package workspace_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/home"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (s *subject) awaitStorage(words string) {
	s.t.Helper()
	s.awaitStatus("the storage saying "+words, func(status *member.AssignedWorkspaceStatus) bool {
		return strings.Contains(status.Storage.Message, words) && (words != "" || status.Storage.Message == "")
	})
}

func TestAHomeOfItsOwnIsMadeGrownAndErased(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace).assign()
	s.await(berth.WorkspacePending, berth.ReasonUnschedulable) // so the pod does not wait for the claim to bind
	if got := s.ws.Status.Storage.ClaimName; got != "" {
		t.Errorf("the status names claim %q before it is bound", got)
	}
	s.offerVolume(s.class().Name, "two")
	uid := s.atHome().running()
	if claim := read(s, s.homeClaim()); claim.Labels[berth.LabelInternal] != "true" || claim.OwnerReferences != nil {
		t.Errorf("the claim has the labels %v and the owners %v", claim.Labels, claim.OwnerReferences)
	}

	s.change(func(s *spec) { s.Storage.Size = new(resource.MustParse("2Gi")) })
	s.awaitStorage("does not allow volume expansion")
	edit(s, s.class(), func(class *storagev1.StorageClass) { class.AllowVolumeExpansion = new(true) })
	s.change(func(s *spec) { s.Storage.Size = new(resource.MustParse("3Gi")) })
	s.awaitStorage("is growing to 3Gi")
	editStatus(s, s.homeClaim(), func(claim *corev1.PersistentVolumeClaim) { claim.Status.Capacity = claim.Spec.Resources.Requests })
	s.awaitStorage("")
	if diff := cmp.Diff(berth.StorageStatus{ClaimName: "berth-home-" + s.ws.Name, Capacity: new(resource.MustParse("3Gi"))}, s.ws.Status.Storage); diff != "" {
		t.Errorf("storage (-want +got):\n%s", diff)
	}
	s.keeps(uid)

	edit(s, s.homeClaim(), func(claim *corev1.PersistentVolumeClaim) {
		claim.Finalizers = append(claim.Finalizers, "example.com/slow")
	})
	s.hold(func(*corev1.Pod) bool { return true })
	s.erase()
	s.await(berth.WorkspaceTerminating, berth.ReasonStopping)
	if read(s, s.homeClaim()).DeletionTimestamp != nil {
		t.Error("the claim was deleted before the pod had gone")
	}
	s.release()
	s.await(berth.WorkspaceTerminating, berth.ReasonCleaningUp, s.homeClaim().Name, "example.com/slow")
	edit(s, s.homeClaim(), func(claim *corev1.PersistentVolumeClaim) { claim.Finalizers = nil })
	s.awaitGone(s.ws)
}

func TestALostHomeIsNeverMadeAgain(t *testing.T) {
	t.Parallel()
	for _, kind := range []berth.StorageType{berth.StoragePerWorkspace, berth.StorageCommon} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newSubject(t).withHome(kind).runningOnAVolume()
			uid := s.running()
			s.delete(s.homeClaim())
			s.await(berth.WorkspaceRunning, berth.ReasonRunning, "is being deleted")
			s.keeps(uid)
			s.delete(s.pod())
			s.await(berth.WorkspaceError, berth.ReasonHomeLost, s.homeClaim().Name, "is gone")
			s.awaitGone(s.pod())
			s.hasNoPod()

			s.reassign(func() {})
			s.await(berth.WorkspaceError, berth.ReasonHomeLost, "is gone")
			s.change(pause)
			s.await(berth.WorkspaceError, berth.ReasonHomeLost, "is gone")
			if s.exists(s.homeClaim()) {
				t.Error("the claim was made again")
			}
			s.erase()
			s.awaitGone(s.ws)
		})
	}
}

func TestAClaimThatLosesItsVolume(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace).runningOnAVolume()
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: read(s, s.homeClaim()).Spec.VolumeName}}
	edit(s, volume, func(volume *corev1.PersistentVolume) { volume.Finalizers = nil })
	s.delete(volume)
	s.await(berth.WorkspaceError, berth.ReasonHomeLost, volume.Name, "keeps running")
}

func TestACommonHomeDoesNotRestartOnANeighboursNewClaim(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageCommon).runningOnAVolume()
	s.reassign(func() {
		s.delete(s.homeClaim())
		s.awaitGone(s.homeClaim())
		s.neighbour("newcomer").runningOnAVolume()
	})
	key := "home.berth.dev/" + s.ws.Name
	s.await(berth.WorkspaceError, berth.ReasonHomeLost, "not the one that held the home", key+"={}")
	s.hasNoPod()
	edit(s, s.homeClaim(), func(claim *corev1.PersistentVolumeClaim) { claim.Annotations[key] = "{}" })
	s.atHome()
}

func TestAClaimLostWhileTheAgentWasAway(t *testing.T) {
	s := newSubject(t).withHome(berth.StorageCommon).runningOnAVolume()
	newcomer := s.neighbour("newcomer")
	s.whileAgentIsAway(func() {
		s.delete(s.homeClaim())
		s.delete(s.pod())
		s.awaitGone(s.homeClaim())
		s.eventually("a pod that waits for the claim", func() bool { return s.exists(s.pod()) })
		s.offerVolume(s.class().Name, "two")
		newcomer.assign()
	})
	newcomer.atHome()
	s.await(berth.WorkspaceError, berth.ReasonHomeLost)
	s.hasNoPod()
}

func TestDeletingTheMembersCopyErasesNothing(t *testing.T) {
	t.Parallel()
	for _, kind := range []berth.StorageType{berth.StoragePerWorkspace, berth.StorageCommon} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newSubject(t).withHome(kind).runningOnAVolume()
			before := read(s, s.homeClaim())
			s.reassign(func() {})
			if after := read(s.atHome(), s.homeClaim()); after.UID != before.UID || after.DeletionTimestamp != nil {
				t.Errorf("claim %s did not stay", before.UID)
			}
			if writes := strings.Join(s.writes(), "\n"); strings.Contains(writes, "/jobs") {
				t.Errorf("there was a Job:\n%s", writes)
			}
		})
	}
}

func TestWorkspacesThatShareNamedClaimsShareANode(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.create(s.namespace(), s.claim("a"), s.claim("b"), s.claim("c"))
	uid := s.assign(mountData("a")).running()
	apart := s.neighbour("apart").assign(mountData("c"))
	waiting := s.neighbour("waiting").assign(mountData("b"), func(s *spec) { s.Template.Size.NodeSelector = map[string]string{"absent": "yes"} })
	waiting.await(berth.WorkspacePending, berth.ReasonUnschedulable)
	bridge := s.neighbour("bridge").assign(mountData("a", "b"))
	bridge.running()
	apart.running()
	first := read(s, s.pod())
	if pod := read(s, bridge.pod()); !follows(pod, first) || !follows(pod, pod) || follows(read(s, apart.pod()), first) {
		t.Errorf("the affinity of the pod that shares a claim is %v", pod.Spec.Affinity)
	}
	s.eventually("the waiting pod tied to the first", func() bool { pod := waiting.pod(); return s.exists(pod) && follows(pod, first) })
	s.settle()
	s.keeps(uid)
	if s.ws.Status.PendingRestart {
		t.Error("a neighbour has made the pod outdated")
	}
}

func TestNoWorkspaceMountsOthersHomesByName(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.create(s.namespace(), s.claim("team"))
	reader := s.neighbour("reader").assign(mountData("team"))
	reader.running()
	s.assign(func(s *spec) { s.Storage = &berth.WorkspaceStorage{Type: berth.StorageCommon, CommonClaimName: "team"} })
	s.await(berth.WorkspacePending, berth.ReasonVolumeNotAvailable, `workspace "reader" mounts claim "team"`)
	reader.change(pause)
	s.atHome()
	reader.change(resume)
	reader.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "holds the homes")
	reader.hasNoPod()
}

func TestTheStorageNamespaceIsRefused(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(func(s *spec) { s.Namespace = "berth-storage" })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "berth-storage")
	if s.exists(s.namespace()) {
		t.Error("the namespace was made")
	}
}

func TestDiskUseIsShownAndAFullHomeStarts(t *testing.T) {
	var used, reads atomic.Int64
	used.Store(1000 << 20)
	sidecar := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now := used.Load() + reads.Add(1) // a little more each time, as from a log
		if err := json.NewEncoder(w).Encode(home.Usage{Used: now, Size: 1 << 30, Free: 1<<30 - now}); err != nil {
			t.Error(err)
		}
	}))
	defer sidecar.Close()
	bed.gauge.Store(new(sidecar.Listener.Addr().String()))
	defer bed.gauge.Store(nil)

	s := newSubject(t).withHome(berth.StoragePerWorkspace).runningOnAVolume()
	s.awaitStorage("little space")
	if got := s.ws.Status.Storage; !got.NearlyFull || got.Used.String() != "1000Mi" {
		t.Errorf("the storage is %+v", got)
	}
	before, readBefore := s.writes(), reads.Load()
	s.eventually("two more reads", func() bool { return reads.Load() >= readBefore+2 })
	if diff := cmp.Diff(before, s.writes()); diff != "" {
		t.Errorf("writes at rest (+):\n%s", diff)
	}
	uid := s.running()
	s.delete(s.pod())
	s.replaced(uid)
	used.Store(100 << 20)
	s.awaitStorage("")
}
