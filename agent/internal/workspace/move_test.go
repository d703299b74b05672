package workspace_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

var (
	leaving  = member.HomeCopy{Role: berth.PlacementActive, Epoch: 1, LeavingFor: 2}
	stopping = member.HomeCopy{Role: berth.PlacementActive, Epoch: 1, LeavingFor: 2, Stop: true}
	retired  = member.HomeCopy{Role: berth.PlacementRetired, Epoch: 1}
	incoming = member.HomeCopy{Role: berth.PlacementIncoming, Epoch: 2}
)

func noCopy(s *spec) { s.Copy = nil }

func TestAsyncSourceIsSettledBeforeItsPodHasGone(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	uid := s.running()
	s.change(s.order(leaving))
	m.say(watching(1, snapshot("2")))
	s.awaitFiles(snapshot("2"), false)
	s.keeps(uid)

	s.holdDeletion()
	s.change(s.order(stopping))
	s.eventually("the pod stopping", func() bool { return read(s, s.pod()).DeletionTimestamp != nil })
	m.say(saved(1, snapshot("3")))
	s.awaitFiles(snapshot("3"), true)
	s.release()
	s.change(s.order(retired))
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	if !s.ws.Status.Copy.Settled || strings.Contains(strings.Join(s.writes(), "\n")+"\n", "/pods\n") {
		t.Errorf("the copy is %+v after the writes %q, which should make no keeper", s.ws.Status.Copy, s.writes())
	}
}

func TestSourceWithoutASidecarIsCopiedByAKeeper(t *testing.T) {
	t.Parallel()
	for _, kind := range []berth.StorageType{berth.StoragePerWorkspace, berth.StorageCommon} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			s := newSubject(t).withHome(kind).runningOnAVolume()
			uid, generation := s.running(), read(s, s.set()).Generation
			s.change(s.order(leaving))
			keeper, m := s.awaitKeeper(mover.TaskWatch), s.mover()
			m.say(watching(1, snapshot("1")))
			s.awaitFiles(snapshot("1"), false)
			if s.keeps(uid); !s.movers(keeper)[0].Authoritative || keeper.Spec.NodeName != "two" || read(s, s.set()).Generation != generation {
				t.Errorf("the StatefulSet has changed, or the keeper is %+v", keeper.Spec)
			}

			s.holdDeletion()
			s.change(s.order(stopping))
			s.await(berth.WorkspaceTerminating, berth.ReasonStopping)
			if m.wasFinished() {
				t.Fatal("the last snapshot was asked for while the pod ran")
			}
			s.release()
			s.eventually("the last snapshot asked for", m.wasFinished)
			if read(s, s.keeper()).UID != keeper.UID {
				t.Error("the last snapshot has to wait for another keeper")
			}
			m.say(saved(1, snapshot("2")))
			s.awaitFiles(snapshot("2"), true)

			s.change(noCopy) // the move has failed
			s.replaced(uid)
			s.awaitGone(s.keeper())
			s.awaitGone(s.moverSecret())
		})
	}
}

func TestTargetWaitsAndThenKeepsItsPod(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace)
	s.offerVolume(s.class().Name, "two")
	puller := s.puller().Name
	s.hold(func(pod *corev1.Pod) bool { return pod.Name == puller || stayInRestorer(pod) })
	m := s.assign(s.order(incoming)).mover()
	m.say(mover.Status{Task: mover.TaskRestore, Epoch: 2, Phase: mover.PhaseFollowing, Holds: snapshot("1"), Problem: "heard"})
	s.awaitStatus("the mover heard", func(status *member.AssignedWorkspaceStatus) bool { return status.Copy.Problem == "heard" })
	if pod := read(s, s.puller()); s.ws.Status.Copy.Holds != "" || pod.Spec.NodeName != "two" || pod.Spec.Containers[0].Image != "lab:1" {
		t.Fatalf("before the image is there, the copy is %+v and the puller %+v", s.ws.Status.Copy, pod.Spec)
	}
	s.hold(stayInRestorer)
	m.say(mover.Status{Task: mover.TaskRestore, Epoch: 2, Phase: mover.PhaseFollowing, Holds: snapshot("1")})
	s.awaitFiles(snapshot("1"), false)
	s.await(berth.WorkspacePending, berth.ReasonRestoring, "to move here")
	uid := s.ws.Status.Pod.UID

	s.change(s.order(active(2)))
	m.say(mover.Status{Task: mover.TaskRestore, Epoch: 2, Phase: mover.PhaseDone, Holds: snapshot("2"), InPlace: true})
	s.awaitFiles(snapshot("2"), false)
	s.release()
	s.running()
	if !s.ws.Status.Copy.InPlace {
		t.Error("the files are not in place")
	}
	s.change(noCopy)
	s.running()
	s.awaitGone(s.puller())
	if s.keeps(uid); s.ws.Status.PendingRestart || len(read(s, s.set()).Spec.Template.Spec.InitContainers) > 0 {
		t.Error("a restart is pending, or the next pod would restore again")
	}
}

func TestPausedTargetReceivesItsFilesWithAKeeper(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace)
	s.offerVolume(s.class().Name, "two")
	m := s.assign(pause, s.order(incoming)).mover()
	keeper := s.awaitKeeper(mover.TaskRestore, mover.TaskSave)
	m.say(mover.Status{Task: mover.TaskRestore, Epoch: 2, Phase: mover.PhaseFollowing, Holds: snapshot("1")})
	s.awaitFiles(snapshot("1"), false)
	s.change(s.order(active(2)))
	s.await(berth.WorkspacePending, berth.ReasonRestoring)
	if read(s, s.keeper()).UID != keeper.UID || s.movers(keeper)[1].Authoritative {
		t.Error("the keeper was replaced, or takes its files for the real ones")
	}
	m.say(saved(2, snapshot("1")))
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
}

func TestSourceThatNeverRanCanLeave(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace) // with no volume to be had
	s.assign().await(berth.WorkspacePending, berth.ReasonUnschedulable)
	s.change(s.order(leaving))
	if keeper := s.awaitKeeper(mover.TaskSave); keeper.Spec.Volumes[0].EmptyDir == nil {
		t.Errorf("the keeper has the volumes %+v", keeper.Spec.Volumes)
	}
	s.mover().say(saved(1, snapshot("1")))
	s.awaitFiles(snapshot("1"), true)
}

func TestLostHomeIsNotSavedAsEmpty(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace)
	s.assign(s.order(leaving), func(spec *spec) { spec.HomeClaim = "berth-home-" + s.ws.Name })
	s.await(berth.WorkspaceError, berth.ReasonHomeLost)
	if s.exists(s.keeper()) || s.ws.Status.Copy.Settled {
		t.Error("there is a keeper, or the copy is settled")
	}
}

func TestRetiredCopyStopsAndRescues(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	s.change(s.order(retired))
	s.awaitKeeper(mover.TaskRescue)
	s.hasNoPod()
	s.await(berth.WorkspaceTerminating, berth.ReasonSaving, render.KeeperName(s.ws))
	m.say(mover.Status{Task: mover.TaskRescue, Epoch: 1, Phase: mover.PhaseDone, Settled: true})
	s.awaitFiles(snapshot("1"), true)
}

func TestSavedCopyAsksTheStoreOnceItIsRetired(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	s.endKeeper(saved(1, snapshot("2")))
	s.awaitFiles(snapshot("2"), true)
	m.say(mover.Status{Task: mover.TaskRescue, Epoch: 1, Phase: mover.PhaseSaving}) // or the next keeper would say what the sidecar did
	s.change(s.order(retired))
	s.awaitKeeper(mover.TaskRescue)
	s.awaitFiles(snapshot("2"), false)
	m.say(mover.Status{Task: mover.TaskRescue, Epoch: 1, Phase: mover.PhaseDone, Settled: true})
	s.awaitFiles(snapshot("2"), true)
}

func TestPausedHomeOfAnotherUserDoesNotMove(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StoragePerWorkspace).runningOnAVolume()
	s.hold(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	editStatus(s, s.pod(), func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses[0].User = &corev1.ContainerUser{Linux: &corev1.LinuxContainerUser{UID: 1001}}
	})
	s.eventually("the uid on the claim", func() bool {
		return strings.Contains(read(s, s.homeClaim()).Annotations["home.berth.dev/"+s.ws.Name], `"user":1001`)
	})
	s.release()
	s.change(pause)
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.change(s.order(leaving))
	s.awaitStatus("a refusal", func(status *member.AssignedWorkspaceStatus) bool {
		return status.Copy.Stuck && strings.Contains(status.Copy.Problem, "runs as uid 1001")
	})
	if s.exists(s.keeper()) || s.ws.Status.Copy.Settled {
		t.Error("there is a keeper, or the copy is settled")
	}
}

func TestMoveWithoutFiles(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.assign(func(s *spec) { s.Copy, s.PreferredNode = &incoming, "two" }).await(berth.WorkspacePending, berth.ReasonRestoring, "to move here")
	s.hasNoPod()
	read(s, s.puller())
	s.change(noCopy)
	uid := s.running()
	s.change(func(s *spec) { s.Copy = &leaving })
	s.running()
	s.keeps(uid)
	s.change(func(s *spec) { s.Copy = &stopping })
	s.awaitFiles("", true)
	s.hasNoPod()
}
