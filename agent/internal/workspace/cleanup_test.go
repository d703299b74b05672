package workspace_test

import (
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/assignment"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

func (s *subject) keepsClaim() *corev1.PersistentVolumeClaim {
	s.t.Helper()
	claim := read(s, s.homeClaim())
	if claim.DeletionTimestamp != nil {
		s.t.Fatalf("claim %q was deleted", claim.Name)
	}
	return claim
}

func (s *subject) eraseByJob() {
	s.t.Helper()
	s.erase()
	s.endJob(s.startJob(), "")
	s.awaitGone(s.ws)
}

func TestCommonHomesAndTheirJobRunWhereTheVolumeIs(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageCommon)
	s.ws.Spec.PreferredNode = "one"
	group := func(id int64) func(*spec) {
		return func(s *spec) {
			s.Template.SecurityContext = &corev1.PodSecurityContext{
				FSGroup: &id, RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			}
			s.Template.ContainerSecurityContext = &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			}
		}
	}
	other := s.neighbour("other").assign(group(100))
	uid := s.runningOnAVolume(group(200)).running()
	mine, theirs := read(s, s.pod()), read(other.atHome(), other.pod())
	if *mine.Spec.SecurityContext.FSGroup != *theirs.Spec.SecurityContext.FSGroup {
		t.Error("the pods mount one claim with two fsGroups")
	}

	editStatus(s, theirs, func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].User = &corev1.ContainerUser{Linux: &corev1.LinuxContainerUser{UID: 1234}}
	})
	s.eventually("the user recorded", func() bool {
		return strings.Contains(read(s, s.homeClaim()).Annotations["home.berth.dev/"+other.ws.Name], "1234")
	})
	other.erase()
	eraser := other.startJob()
	for _, pod := range []*corev1.Pod{mine, theirs, eraser} {
		if pod.Spec.NodeName != "two" || !follows(pod, mine) || !follows(pod, theirs) {
			t.Errorf("pod %q is on node %q with the affinity %v", pod.Name, pod.Spec.NodeName, pod.Spec.Affinity)
		}
	}
	if user := *eraser.Spec.Containers[0].SecurityContext.RunAsUser; user != 1234 || s.exists(other.pod()) {
		t.Errorf("the Job runs as %d, or beside the workspace's pod", user)
	}
	other.endJob(eraser, "")
	other.awaitGone(other.ws)
	s.awaitGone(other.job())
	s.awaitGone(eraser)
	s.keepsClaim()
	s.running()
	s.keeps(uid)
	if s.ws.Status.PendingRestart {
		t.Error("a neighbour has made the pod outdated")
	}

	s.eraseByJob()
	s.awaitGone(s.homeClaim())
}

func TestAFailedCleanUpHoldsTheWorkspaceUntilTheClaimGoes(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageCommon).runningOnAVolume()
	s.erase()
	s.endJob(s.startJob(), "permission denied")
	s.await(berth.WorkspaceError, berth.ReasonCleanUpFailed, s.job().Name, "permission denied")
	s.keepsClaim()

	s.delete(s.homeClaim())
	s.awaitGone(s.ws)
	s.awaitGone(s.homeClaim())
	s.awaitGone(s.job())
}

func TestTheJobIsReplaced(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageCommon).runningOnAVolume()
	s.erase()
	s.startJob()
	edit(s, s.job(), func(job *batchv1.Job) { job.Spec.Parallelism = new(int32(0)) })
	s.eventually("a Job without the edit", func() bool { job := s.job(); return s.exists(job) && *job.Spec.Parallelism == 1 })

	editStatus(s, s.startJob(), func(pod *corev1.Pod) { pod.Status.Phase, pod.Status.Reason = corev1.PodFailed, "Evicted" })
	s.eventually("a Job that a node under disk pressure admits", func() bool {
		job := s.job()
		return s.exists(job) && job.Spec.Template.Spec.PriorityClassName == "system-cluster-critical"
	})
	s.delete(s.namespace())
	s.awaitGone(s.ws)
}

func TestAHomeThatNeverRanNeedsNoJob(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageCommon).assign()
	s.await(berth.WorkspacePending, berth.ReasonUnschedulable)
	read(s, s.homeClaim())
	s.erase()
	s.awaitGone(s.ws)
	s.awaitGone(s.homeClaim())

	s.neighbour("runs").runningOnAVolume()
	paused := s.neighbour("paused").assign(pause)
	paused.await(berth.WorkspacePaused, berth.ReasonPaused)
	paused.erase()
	paused.awaitGone(paused.ws)
	s.keepsClaim()
}

func TestRetainedAndUnerasedHomesKeepTheirClaim(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		kind   berth.StorageType
		retain bool
	}{
		"a retained home of its own": {berth.StoragePerWorkspace, true},
		"a retained common home":     {berth.StorageCommon, true},
		"an unerased common home":    {berth.StorageCommon, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSubject(t).withHome(tc.kind).runningOnAVolume(func(s *spec) { s.Owner = "user@example.com" })
			last := s.neighbour("last")
			want := `{"workspace":"thesis","owner":"user@example.com","volume":"` + read(s, s.homeClaim()).Spec.VolumeName + `"`
			if tc.retain {
				want += `,"retained":true`
				s.change(retained)
				s.erase()
			} else {
				s.delete(s.ws)
			}
			s.awaitGone(s.ws)
			if tc.kind == berth.StorageCommon {
				last.assign().atHome().eraseByJob()
			}
			if got := s.keepsClaim().Annotations["home.berth.dev/"+s.ws.Name]; got != want+"}" {
				t.Errorf("the claim says %s, want %s}", got, want)
			}
		})
	}
}

func TestAnAdminsClaimIsNeverCreatedGrownOrDeleted(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(func(s *spec) {
		s.Storage, s.Defaults.CommonClaimName = &berth.WorkspaceStorage{Type: berth.StorageCommon, Size: new(gigabytes(5)[corev1.ResourceStorage])}, "team"
	})
	s.await(berth.WorkspacePending, berth.ReasonMissingObject, `claim "team"`)
	s.create(s.claim("team"))
	s.atHome().eraseByJob()
	if claim := s.keepsClaim(); claim.Spec.Resources.Requests.Storage().String() != "1Gi" || len(claim.Labels) > 0 {
		t.Errorf("the claim was changed: %v, %v", claim.Spec.Resources, claim.Labels)
	}
}

func TestTheHubsOrderReachesACopyThatIsAlreadyGoing(t *testing.T) {
	t.Parallel()
	for name, retain := range map[string]bool{"to erase": false, "to retain": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSubject(t).withHome(berth.StoragePerWorkspace).runningOnAVolume()
			s.hold(func(*corev1.Pod) bool { return true })
			s.delete(s.ws)
			s.await(berth.WorkspaceTerminating, berth.ReasonStopping)

			east, err := cluster.New(bed.cluster.UserConfig(agentUser), func(o *cluster.Options) { o.Scheme = operator.NewScheme() })
			s.must(err)
			key := link.Key{Kind: link.KindWorkspace, Namespace: s.ws.Spec.Namespace, Name: s.ws.Spec.Name, ID: s.ws.Name}
			order, err := link.NewItem(key, 1, nil, link.WorkspaceOrder{Retain: retain})
			s.must(err)
			_, err = assignment.Workspaces{Cluster: east}.Remove(t.Context(), order)
			s.must(err)
			s.release()
			s.awaitGone(s.ws)
			if kept := s.exists(s.homeClaim()); kept != retain {
				t.Errorf("the claim is there: %v", kept)
			}
		})
	}
}
