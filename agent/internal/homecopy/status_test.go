package homecopy

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func pausedCopy(kind berth.StorageType) *state.Facts {
	return &state.Facts{Workspace: &member.AssignedWorkspace{Spec: member.AssignedWorkspaceSpec{
		Paused: true, Storage: &berth.WorkspaceStorage{Type: kind}, Copy: &member.HomeCopy{Role: berth.PlacementActive, Epoch: 1},
	}}}
}

func TestCarry(t *testing.T) {
	type (
		spec   = member.AssignedWorkspaceSpec
		status = member.HomeCopyStatus
	)
	settled := status{Epoch: 1, Holds: "a", InPlace: true, Settled: true, Witness: Witness(pausedCopy(berth.StorageAsync))}
	for name, tc := range map[string]struct {
		kind   berth.StorageType
		change func(*spec)
		want   status
	}{
		"a paused copy stays settled":      {berth.StorageAsync, func(*spec) {}, settled},
		"a retired one asks the store":     {berth.StorageAsync, func(s *spec) { s.Copy.Role = berth.PlacementRetired }, status{Epoch: 1, Holds: "a", InPlace: true}},
		"other excluded paths unsettle it": {berth.StorageAsync, func(s *spec) { s.Storage.Snapshots.Exclude = []string{"data"} }, status{Epoch: 1, Holds: "a", InPlace: true}},
		"a resume unsettles it":            {berth.StorageAsync, func(s *spec) { s.Paused = false }, status{Epoch: 1, Holds: "a", InPlace: true}},
		"a new epoch knows nothing":        {berth.StorageAsync, func(s *spec) { s.Copy.Epoch = 2 }, status{Epoch: 2}},
		"a move saves it again":            {berth.StorageAsync, func(s *spec) { s.Copy.LeavingFor = 2 }, status{Epoch: 1, LeavingFor: 2, Holds: "a", InPlace: true}},
		"a transit snapshot is dropped":    {berth.StorageCommon, func(s *spec) { s.Copy.LeavingFor = 2 }, status{Epoch: 1, LeavingFor: 2, InPlace: true}},
	} {
		t.Run(name, func(t *testing.T) {
			f := pausedCopy(tc.kind)
			f.Workspace.Status.Copy = settled
			tc.change(&f.Workspace.Spec)
			if diff := cmp.Diff(tc.want, Carry(f)); diff != "" {
				t.Errorf("Carry() (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAbsorb(t *testing.T) {
	for name, tc := range map[string]struct {
		told mover.Status
		want member.HomeCopyStatus
	}{
		"another epoch's report is ignored": {mover.Status{Epoch: 2, InPlace: true, Problem: "old"}, member.HomeCopyStatus{Epoch: 1}},
		"a malformed id is dropped":         {mover.Status{Epoch: 1, Holds: "../x"}, member.HomeCopyStatus{Epoch: 1}},
		"a routine snapshot shows nothing":  {mover.Status{Epoch: 1, Task: mover.TaskWatch, Progress: "1Mi"}, member.HomeCopyStatus{Epoch: 1}},
		"a restore shows its progress":      {mover.Status{Epoch: 1, Task: mover.TaskRestore, Progress: "1Mi"}, member.HomeCopyStatus{Epoch: 1, Progress: "1Mi"}},
		"a report alone settles nothing":    {mover.Status{Epoch: 1, Settled: true, Stale: true}, member.HomeCopyStatus{Epoch: 1, Stale: true}},
	} {
		t.Run(name, func(t *testing.T) {
			got := member.HomeCopyStatus{Epoch: 1}
			Absorb(&got, &Report{Status: tc.told}, false)
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("Absorb() (-want +got):\n%s", diff)
			}
		})
	}
}

func TestASidecarsLastSnapshotCountsOnlyWithinTheGracePeriod(t *testing.T) {
	f, now := pausedCopy(berth.StorageAsync), time.Now()
	for left, want := range map[time.Duration]bool{2 * time.Second: true, time.Second: false, -time.Second: false} {
		f.Pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.NewTime(now.Add(left)))}}
		if got := Finished(f, &Report{Status: mover.Status{Epoch: 1, Settled: true}}, now); got != want {
			t.Errorf("with %s left, Finished() = %t", left, got)
		}
	}
}

func TestASidecarsLastSnapshotCountsOnlyWithThePresentExcludedPaths(t *testing.T) {
	f, now := pausedCopy(berth.StorageAsync), time.Now()
	f.Workspace.Spec.Storage.Snapshots.Exclude = []string{"b", "a"}
	f.Pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: new(metav1.NewTime(now.Add(time.Minute)))}}
	for used, want := range map[string]bool{"a b": true, "a b data": false, "": false} {
		told := mover.Status{Epoch: 1, Settled: true, Excludes: mover.ExcludeDigest(strings.Fields(used))}
		if got := Finished(f, &Report{Status: told}, now); got != want {
			t.Errorf("without %q, Finished() = %t", used, got)
		}
	}
}

func TestFilesOfAnotherUserAreRefused(t *testing.T) {
	for uid, stuck := range map[int64]bool{1000: false, 0: false, 1001: true} {
		var got member.HomeCopyStatus
		CheckPod(&got, pausedCopy(berth.StorageAsync).Workspace, &corev1.Pod{Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{
			{Name: member.MainContainer, User: &corev1.ContainerUser{Linux: &corev1.LinuxContainerUser{UID: uid}}},
		}}})
		if got.Stuck != stuck || strings.Contains(got.Problem, "set runAsUser") != stuck {
			t.Errorf("for uid %d, the status is %+v", uid, got)
		}
	}
}
