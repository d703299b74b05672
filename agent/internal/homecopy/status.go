// Package homecopy decides what a member does with its copy of a home, follows the movers that do it, and
// says what has become of the files. Only [Follower] is not pure.
package homecopy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	"github.com/berth-project/berth/agent/internal/workspace/state"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// Limits of the status's schema.
const (
	maxProgress = 256
	maxProblem  = 1024
)

var snapshotID = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Witness stands for what would unsettle a copy: a further pod, which cannot be made unless the StatefulSet
// changes; other excluded paths; and being retired, as the store may have lost its snapshot by then.
func Witness(f *state.Facts) string { return witness(f, Retired(f.Workspace.Spec.Copy.Role)) }

func witness(f *state.Facts, retired bool) string {
	spec := &f.Workspace.Spec
	text := fmt.Sprintf("%d/%t", spec.Copy.Epoch, retired)
	if f.Set != nil {
		text += fmt.Sprintf("/%s/%d", f.Set.UID, f.Set.Generation)
	}
	if spec.Storage.OnClaim() {
		text += "/" + mover.ExcludeDigest(spec.Storage.Snapshots.Exclude)
	}
	return operator.Fingerprint([]byte(text))[:16]
}

// Saved reports whether the copy was settled, and has had no pod since.
func Saved(f *state.Facts) bool {
	before := &f.Workspace.Status.Copy
	return before.Settled && before.Witness == Witness(f)
}

// Carry returns what still holds of the last status.
func Carry(f *state.Facts) member.HomeCopyStatus {
	home, before := f.Workspace.Spec.Copy, &f.Workspace.Status.Copy
	if home == nil {
		return member.HomeCopyStatus{}
	}
	status := member.HomeCopyStatus{Epoch: home.Epoch, LeavingFor: home.LeavingFor, Answer: before.Answer, Snapshots: before.Snapshots}
	if before.Epoch != home.Epoch {
		return status
	}
	status.InPlace = before.InPlace
	// Each move needs a snapshot of its own: the store drops those of a home that is not Async.
	newMove := home.LeavingFor != 0 && home.LeavingFor != before.LeavingFor
	if !newMove || f.Workspace.Spec.Storage.Async() {
		status.Holds = before.Holds
	}
	// A move retires its source only once it has seen that head has the files.
	movedOn := Retired(home.Role) && before.LeavingFor != 0 && before.Settled && before.Witness == witness(f, false)
	if !newMove && f.Stopped() && (Saved(f) || movedOn) {
		status.Settled, status.Witness = true, Witness(f)
	}
	return status
}

// Report is the latest that a pod's movers have told.
type Report struct {
	mover.Status

	// Unreachable is true if one runs, but has not answered for a while.
	Unreachable bool
}

func moverState(pod *corev1.Pod, name string) corev1.ContainerState {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if c.Name == name {
			return c.State
		}
	}
	return corev1.ContainerState{}
}

func lastWords(pod *corev1.Pod, name string) (status mover.Status, found bool) {
	exit := moverState(pod, name).Terminated
	if exit == nil || exit.ExitCode != 0 || json.Unmarshal([]byte(exit.Message), &status) != nil {
		return mover.Status{}, false
	}
	return status, true
}

// Latest adds to what was heard from a pod the results that its movers left as they ended. Those outlast
// the agent, and do not need the network.
func Latest(pod *corev1.Pod, heard *Report) Report {
	report := *heard
	restored, inPlace := lastWords(pod, render.RestoreContainer)
	if saved, found := lastWords(pod, render.SaveContainer); found {
		report.Status = saved
	} else if inPlace && (heard.Task == "" || heard.Task == mover.TaskRestore) {
		report.Status = restored
	}
	report.InPlace = report.InPlace || restored.InPlace
	report.Unreachable = heard.Unreachable &&
		(moverState(pod, render.RestoreContainer).Running != nil || moverState(pod, render.SaveContainer).Running != nil)
	return report
}

// Absorb copies a report into the status, but for whether it is settled. It trusts the report's form no
// more than the workspace's owner, who could have given it.
func Absorb(status *member.HomeCopyStatus, report *Report, atWork bool) {
	if report.Unreachable {
		Complain(status, fmt.Sprintf("the member's agent cannot reach port %d of the workspace's pods; ask its admin to check the network policies", render.MoverPort))
	}
	if report.Epoch != status.Epoch {
		return
	}
	if snapshotID.MatchString(string(report.Holds)) {
		status.Holds = berth.SnapshotID(report.Holds)
	}
	status.InPlace = status.InPlace || report.InPlace
	status.Stuck, status.Stale = status.Stuck || report.Stuck && report.Problem != "", report.Stale
	Complain(status, report.Problem)
	// A routine snapshot shows nothing, so that a workspace at rest writes no status.
	if !atWork && report.Task != mover.TaskRestore {
		return
	}
	status.Progress = operator.Truncate(report.Progress, maxProgress)
}

// Complain sets the problem, unless there is one already.
func Complain(status *member.HomeCopyStatus, problem string) {
	status.Problem = cmp.Or(status.Problem, operator.Truncate(problem, maxProblem))
}

// Finished reports whether the sidecar's report is that of a last snapshot. When the grace period ends
// the kubelet signals the sidecar without waiting for the workspace, and it is slow to pass on a change of the
// excluded paths. In both cases a later one is taken, if there is a claim to take it from.
func Finished(f *state.Facts, report *Report, now time.Time) bool {
	spec, deadline := &f.Workspace.Spec, f.Pod.DeletionTimestamp
	if !report.Settled || report.Epoch != spec.Copy.Epoch || deadline == nil {
		return false
	}
	return !spec.Storage.OnClaim() ||
		now.Add(time.Second).Before(deadline.Time) && report.Excludes == mover.ExcludeDigest(spec.Storage.Snapshots.Exclude)
}

// CheckUser reports whether a workspace that runs as the uid could use its files once movers have restored
// them. If not, the copy is stuck.
func CheckUser(status *member.HomeCopyStatus, ws *member.AssignedWorkspace, uid int64) bool {
	user := render.MoverUser(ws)
	if uid == user || uid == 0 {
		return true
	}
	status.Problem = fmt.Sprintf("the workspace runs as uid %d, but its files are saved and restored as uid %d; set runAsUser in its kind", uid, user)
	status.Stuck = true
	return false
}

// CheckPod notes what keeps the files of the workspace's own pod from being saved, or restored as its user's.
func CheckPod(status *member.HomeCopyStatus, ws *member.AssignedWorkspace, pod *corev1.Pod) {
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == render.MainContainer && c.User != nil && c.User.Linux != nil {
			CheckUser(status, ws, c.User.Linux.UID)
		}
	}
	if waiting := moverState(pod, render.SaveContainer).Waiting; waiting != nil && !state.NeverRan(pod) {
		Complain(status, fmt.Sprintf("container %q, which takes snapshots, is not running (%s); on the member, see: kubectl logs -n %s %s -c %[1]s --previous",
			render.SaveContainer, waiting.Reason, pod.Namespace, pod.Name))
		status.Stale = true
	}
}
