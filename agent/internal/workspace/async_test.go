package workspace_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/pkg/store"
)

func TestAsyncHomeIsPausedOnlyOnceItIsStored(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	secret, granted := read(s, s.moverSecret()), store.Grant{}
	s.must(json.Unmarshal(secret.Data[mover.GrantFile], &granted))
	want := store.Grant{Home: s.ws.Name, Holder: store.Holder{Member: "east", Epoch: 1}, Token: "token-1", Password: s.ws.Name}
	if granted != want || string(secret.Data[mover.CAFile]) != "PEM" || string(secret.Data[render.ProxyKey]) != "http://proxy.example.com" {
		t.Errorf("the mover's Secret holds %q", secret.Data)
	}

	// The pod goes without a word, as when it is killed at the end of its grace period.
	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	m.say(mover.Status{Task: mover.TaskSave, Epoch: 1, Phase: mover.PhaseIdle, Problem: "the store is full", Stuck: true})
	s.await(berth.WorkspaceTerminating, berth.ReasonSaving, "the store is full")
	if files := s.ws.Status.Copy; files.Settled || !files.Stuck {
		t.Errorf("with the last snapshot failing, the copy is %+v", files)
	}
	m.say(saved(1, snapshot("2")))
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.awaitFiles(snapshot("2"), true)
	s.awaitGone(s.keeper())

	m.say(watching(1, snapshot("2")))
	s.change(resume)
	s.running()
	s.awaitFiles(snapshot("2"), false)

	claim := read(s, s.homeClaim())
	s.erase()
	s.awaitGone(s.ws)
	if s.exists(claim) || s.exists(secret) || s.exists(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "berth-grant-" + s.ws.Name}}) {
		t.Error("the claim or a credential outlived the workspace")
	}
}

func TestSettledSurvivesARestartButNotAnotherPod(t *testing.T) {
	s, _ := newSubject(t).runningAsync()
	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	s.whileAgentIsAway(func() { s.endKeeper(saved(1, snapshot("2"))) })
	s.awaitFiles(snapshot("2"), true)
	s.awaitGone(s.keeper())

	s.whileAgentIsAway(func() { s.change(addEnv("A")) })
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	if s.exists(s.keeper()) || !s.ws.Status.Copy.Settled {
		t.Fatal("a restarted agent saves a settled home again")
	}

	s.whileAgentIsAway(func() {
		for _, replicas := range []int32{1, 0} {
			edit(s, s.set(), func(set *appsv1.StatefulSet) { set.Spec.Replicas = &replicas })
		}
	})
	s.awaitKeeper(mover.TaskSave)
	s.await(berth.WorkspaceTerminating, berth.ReasonSaving)
}

func TestResumeWaitsForTheKeeper(t *testing.T) {
	t.Parallel()
	s, _ := newSubject(t).runningAsync()
	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	s.hold(func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	s.change(resume)
	s.await(berth.WorkspacePending, berth.ReasonStarting, "to let go of the home")
	s.hasNoPod()
	s.release()
	s.running()
}

func TestNewEpochReplacesThePodAndRestoresWhilePaused(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	first := s.running()
	s.change(s.order(active(2)))
	s.replaced(first)
	if files := s.ws.Status.Copy; files.InPlace || files.Holds != "" || s.movers(read(s, s.pod()))[0].Epoch != 2 {
		t.Errorf("epoch 2 begins with %+v, which a mover of epoch 1 has told", files)
	}

	next := s.order(active(3))
	s.change(func(s *spec) { pause(s); next(s) })
	s.awaitKeeper(mover.TaskRestore, mover.TaskSave)
	m.say(mover.Status{Task: mover.TaskRestore, Epoch: 3, Phase: mover.PhaseRestoring, Progress: "1Mi of 2Mi restored"})
	s.await(berth.WorkspacePending, berth.ReasonRestoring, "1Mi of 2Mi restored")
	m.say(saved(3, snapshot("3")))
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
}

func TestAsyncHomeMadePausedHasNoClaim(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageAsync)
	s.assign(pause, s.order(active(1))).await(berth.WorkspacePaused, berth.ReasonPaused)
	if s.exists(s.homeClaim()) || s.exists(s.keeper()) {
		t.Error("there is a claim or a keeper")
	}
}

func TestEmptyDirHomeIsSavedByItsSidecar(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.ws.Spec.Storage = &berth.WorkspaceStorage{
		Type: berth.StorageAsync, Volume: berth.HomeVolumeEmptyDir, Directories: []berth.StorageDirectory{{Name: "envs", MountPath: "/envs"}},
	}
	m := s.assign(s.order(active(1))).mover()
	s.running()
	pod := read(s, s.pod())
	mounts := pod.Spec.Containers[0].VolumeMounts
	if pod.Spec.Volumes[0].EmptyDir == nil || !s.movers(pod)[1].Transient ||
		!slices.Contains(mounts, corev1.VolumeMount{Name: member.HomeVolume, MountPath: "/envs", SubPath: s.ws.Name + "/envs"}) {
		t.Errorf("the pod is %+v", pod.Spec)
	}
	s.holdDeletion()
	s.change(pause)
	s.eventually("the pod stopping", func() bool { return read(s, s.pod()).DeletionTimestamp != nil })
	m.say(saved(1, snapshot("1")))
	s.awaitFiles(snapshot("1"), true)
	s.release()
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.awaitStatus("no files in place", settledWithoutFiles)
}

func settledWithoutFiles(status *member.AssignedWorkspaceStatus) bool {
	return status.Copy.Settled && status.Copy.Holds != "" && !status.Copy.InPlace
}

func TestPausedHomeIsNotInPlaceWithoutItsClaim(t *testing.T) {
	t.Parallel()
	s, m := newSubject(t).runningAsync()
	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	m.say(saved(1, snapshot("2")))
	s.awaitFiles(snapshot("2"), true)
	s.awaitGone(s.keeper())
	s.delete(s.homeClaim())
	s.awaitStatus("no files in place", settledWithoutFiles)
}

func TestExcludedPathsReachTheSidecarAndTheKeeper(t *testing.T) {
	t.Parallel()
	exclude := func(paths ...string) func(*spec) { return func(s *spec) { s.Storage.Snapshots.Exclude = paths } }
	s, _ := newSubject(t).runningAsync(exclude("data"))
	uid := s.running()
	s.change(exclude(".cache"))
	s.eventually("the list in the Secret", func() bool { return string(read(s, s.moverSecret()).Data[mover.ExcludeFile]) == `[".cache"]` })
	s.keeps(uid)

	s.change(pause)
	s.awaitKeeper(mover.TaskSave)
	s.change(exclude("unreadable"))
	s.eventually("a keeper with the list", func() bool {
		return slices.Equal(s.movers(s.awaitKeeper(mover.TaskSave))[0].Exclude, []string{"unreadable"})
	})
}

func TestCopyFromMountsOnlyAClaimThatAWorkspaceMayName(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageAsync)
	original := &corev1.PersistentVolumeClaim{ObjectMeta: s.meta("old"), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: &s.class().Name, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources: corev1.VolumeResourceRequirements{Requests: gigabytes(1)},
	}}
	original.Labels = map[string]string{berth.LabelInternal: "true"}
	s.create(s.namespace(), original)
	s.offerVolume(s.class().Name, "two")
	s.offerVolume(s.class().Name, "two")
	s.assign(s.order(active(1)), func(s *spec) { s.Storage.CopyFrom = "old" })
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "copyFrom", "belongs to Berth")
	s.hasNoPod()

	edit(s, original, func(claim *corev1.PersistentVolumeClaim) { claim.Labels = nil })
	uid := s.running()
	mountsIt := func(pod *corev1.PodSpec) bool {
		return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && *v.PersistentVolumeClaim == corev1.PersistentVolumeClaimVolumeSource{ClaimName: "old", ReadOnly: true}
		})
	}
	if !mountsIt(&read(s, s.pod()).Spec) {
		t.Error("the pod does not mount the original read-only")
	}
	s.mover().say(watching(1, snapshot("1")))
	s.awaitFiles(snapshot("1"), false)
	s.change(func(s *spec) { s.Owner = "user@example.com" })
	s.running()
	if s.keeps(uid); mountsIt(&read(s, s.set()).Spec.Template.Spec) || s.ws.Status.PendingRestart {
		t.Error("once there is a snapshot, the next pod still needs the original, or a restart is pending")
	}
}

func TestNoWorkspaceCanNameAMoversSecret(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(func(s *spec) {
		s.Template.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{
			LocalObjectReference: corev1.LocalObjectReference{Name: render.MoverSecretPrefix + "to-come"}, Optional: new(true),
		}}}
	})
	s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, "belongs to Berth")
	s.hasNoPod()
}

// It is not parallel, since any pod could land on its node.
func TestAsyncHomeOutlivesItsNode(t *testing.T) {
	s := newSubject(t).withHome(berth.StorageAsync)
	s.must(standin.AddNodes(t.Context(), bed.cluster.Config(), standin.Node{Name: s.ws.Name}))
	s.offerVolume(s.class().Name, s.ws.Name)
	s.assign(s.order(active(1))).atHome()
	first := read(s, s.homeClaim())
	s.offerVolume(s.class().Name, "two")
	s.delete(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name}})
	s.delete(s.pod())
	s.await(berth.WorkspacePending, berth.ReasonVolumeNotAvailable, "is gone; unless it is back by")
	if claim := read(s, s.homeClaim()); claim.UID != first.UID || claim.DeletionTimestamp != nil {
		t.Fatal("the claim was given up at once")
	}

	edit(s, s.homeClaim(), func(claim *corev1.PersistentVolumeClaim) {
		claim.Annotations[home.AnnotationStranded] = time.Now().Add(-time.Hour).Format(time.RFC3339)
	})
	s.awaitStatus("a new claim", func(status *member.AssignedWorkspaceStatus) bool {
		return status.State == berth.WorkspaceRunning && strings.Contains(status.Storage.Message, "started from its last snapshot")
	})
	if read(s, s.homeClaim()).UID == first.UID {
		t.Error("the claim is still the first")
	}
}
