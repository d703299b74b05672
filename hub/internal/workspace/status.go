package workspace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/move"
	"github.com/berth-project/berth/pkg/operator"
)

const maxMessageBytes = 4096

// verdict is a state with its cause. The zero verdict means that nothing new is known yet.
type verdict struct {
	state           berth.WorkspaceState
	reason, message string
}

// nextStatus changes only what the plan knows, so a hub that has just started rewrites nothing, and a
// report of an older order never shows.
func nextStatus(p *plan, now metav1.Time) berth.WorkspaceStatus {
	ws := p.workspace
	status := *ws.Status.DeepCopy()
	if p.placement != nil {
		status.ID, status.Cluster, status.Placements = p.id, p.placement.Cluster, p.state().Placements
		status.Move = p.move
	}
	if p.storage > 0 {
		status.ReservedStorage = resource.NewQuantity(p.storage, resource.BinarySI)
	}
	if status.Cluster != ws.Status.Cluster {
		status.Storage, status.PodTemplatePod = berth.StorageStatus{}, berth.PodDetails{}
	}
	status.Snapshots = p.snapshots()
	if p.current && ws.Spec.Storage.Async() {
		setCondition(&status, saved(p, status.Snapshots.Head), ws.Generation, now)
	} else if p.newEpoch() {
		meta.RemoveStatusCondition(&status.Conditions, berth.ConditionSaved)
	}
	if ws.Spec.Git == nil {
		meta.RemoveStatusCondition(&status.Conditions, berth.ConditionCloned)
	} else if p.current && p.reported.Status.Git != nil {
		setCondition(&status, cloned(p.reported.Status.Git), ws.Generation, now)
	}
	if p.current {
		status.Storage = p.reported.Status.Storage
	}
	status.Storage.ClaimName = p.homeClaim
	if p.resolution != nil {
		status.URL = p.origins.StatusURL(types.NamespacedName{Namespace: ws.Namespace, Name: ws.Name}, p.resolution.Template.Image.Ports)
	}
	if !ws.Spec.Paused {
		status.PauseTime = 0
	} else if status.PauseTime == 0 {
		status.PauseTime = now.UnixMilli()
	}
	v := judge(p)
	if v == (verdict{}) {
		return status
	}

	if p.resolution != nil {
		status.PodTemplateOptions = p.resolution.Options
	}
	if p.current {
		status.PodTemplatePod = p.reported.Status.Pod
		status.PendingRestart = p.reported.Status.PendingRestart || (p.resolution != nil && p.resolution.Redirected())
	} else if p.placement == nil {
		status.PendingRestart = p.resolution != nil && p.resolution.Redirected()
	}
	status.PendingRestart = status.PendingRestart || (p.outgrown() && !p.homeOverQuota)
	// Coming back from Unknown, or from a move that failed, with the same pod is not a new start.
	samePod := (ws.Status.State == berth.WorkspaceUnknown || (ws.Status.State == berth.WorkspaceMoving && p.move != nil && p.move.Step == berth.MoveFailed)) &&
		ws.Status.PodTemplatePod.UID == status.PodTemplatePod.UID && status.LastRunningTime != 0
	if v.state == berth.WorkspaceRunning && (ws.Status.State != berth.WorkspaceRunning || ws.Status.PodTemplatePod.UID != status.PodTemplatePod.UID) && !samePod {
		status.LastRunningTime = now.UnixMilli()
	}
	if ws.DeletionTimestamp.IsZero() {
		v.message = sentences(v.message, p.note, standingNote(p.standing), moveOutcome(p.move, ws.Generation), savedWarning(&status, v))
	}
	status.ObservedGeneration, status.Overtaken = ws.Generation, p.standing.Overtaken
	status.State, status.StateMessage = v.state, operator.Truncate(v.message, maxMessageBytes)
	for _, condition := range conditions(p, v) {
		setCondition(&status, condition, ws.Generation, now)
	}
	return status
}

func setCondition(status *berth.WorkspaceStatus, condition metav1.Condition, generation int64, now metav1.Time) {
	condition.ObservedGeneration, condition.LastTransitionTime = generation, now
	condition.Message = operator.Truncate(condition.Message, maxMessageBytes)
	meta.SetStatusCondition(&status.Conditions, condition)
}

func cloned(git *member.GitStatus) metav1.Condition {
	if git.Cloned {
		return metav1.Condition{Type: berth.ConditionCloned, Status: metav1.ConditionTrue, Reason: berth.ReasonCloned, Message: git.Message}
	}
	return metav1.Condition{Type: berth.ConditionCloned, Status: metav1.ConditionFalse, Reason: berth.ReasonCloneFailed, Message: git.Message}
}

// savedWarning is what a person who reads only the state should know of the snapshots.
func savedWarning(status *berth.WorkspaceStatus, v verdict) string {
	c := meta.FindStatusCondition(status.Conditions, berth.ConditionSaved)
	if c == nil || c.Status == metav1.ConditionTrue || c.Reason == berth.ReasonNoSnapshot || strings.Contains(v.message, c.Message) {
		return ""
	}
	return c.Message
}

// judge is an ordered table: the first case that holds decides.
func judge(p *plan) verdict {
	ws, member := p.workspace, p.site().member
	switch {
	case !ws.DeletionTimestamp.IsZero():
		return judgeDeletion(p)
	case p.placement == nil:
		return judgeUnplaced(p)
	case p.move.UnderWay():
		return judgeMove(p)
	case p.cluster == nil:
		return verdict{berth.WorkspaceError, berth.ReasonMemberRemoved, fmt.Sprintf(
			"Its member %s has left the fleet; run `berth join %[1]s` to carry on there, or delete the workspace", member)}
	case (p.link == delivery.Awaited || p.queued) && ws.Status.State != "":
		return verdict{}
	case !p.connected():
		return verdict{berth.WorkspaceUnknown, berth.ReasonMemberSilent, fmt.Sprintf(
			"Its member %s is silent, and the workspace may well be running; check that cluster's agent and its way to the hub", member)}
	case p.failure != "":
		return verdict{berth.WorkspaceError, berth.ReasonDeliveryFailed, fmt.Sprintf("Its member %s could not take it: %s", member, p.failure)}
	case p.blocked != nil && (!ws.Spec.Paused || p.order() == nil):
		return judgeBlocked(p)
	case p.current:
		return judgeReport(p)
	case p.overdue || p.id != ws.Status.ID || p.newEpoch() || resumes(p) || ws.Status.State == "":
		return verdict{berth.WorkspacePending, berth.ReasonDelivering, fmt.Sprintf("Waiting for the agent on %s to take it up", member)}
	default:
		return verdict{}
	}
}

// outgrown is true for a running workspace whose owner changed nothing, but whose kind now needs more room.
func (p *plan) outgrown() bool {
	return (p.lacksRoom() || p.awaitsTurn() || p.blockedBy(berth.ReasonOverQuota)) && p.sameIntent && p.reported.Status.State == berth.WorkspaceRunning
}

// newEpoch is true in the pass that changes the active copy.
func (p *plan) newEpoch() bool {
	before := move.Of(&p.workspace.Status).With(berth.PlacementActive)
	return before != nil && before.Epoch != p.placement.Epoch
}

// resumes is true in the pass that gives a placed workspace room.
func resumes(p *plan) bool {
	before := move.Of(&p.workspace.Status).With(berth.PlacementActive)
	return before != nil && len(before.Reserved) == 0 && len(p.placement.Reserved) > 0
}

func judgeUnplaced(p *plan) verdict {
	switch awaiting := p.blocked != nil && p.blocked.reason == berth.ReasonAwaitingMembers; {
	case awaiting && p.workspace.Status.ObservedGeneration == p.workspace.Generation:
		return verdict{}
	case p.workspace.Spec.Paused && !awaiting:
		return judgeBlocked(p)
	default:
		return verdict(*p.blocked)
	}
}

// judgeBlocked is for a workspace that cannot start as specified, or has nothing to stop.
func judgeBlocked(p *plan) verdict {
	switch {
	case p.workspace.Spec.Paused && p.blocked == nil:
		return verdict{berth.WorkspacePaused, berth.ReasonPaused, "Paused; it gets a member when it is resumed"}
	case p.workspace.Spec.Paused:
		return verdict{berth.WorkspacePaused, berth.ReasonPaused, "Paused. Before it can resume: " + p.blocked.message}
	case p.reported == nil || p.reported.Status.State != berth.WorkspaceRunning:
		return verdict(*p.blocked)
	case p.outgrown() && p.homeOverQuota:
		return verdict{berth.WorkspaceRunning, berth.ReasonRunning, "Running. " + p.blocked.message}
	case p.outgrown():
		return verdict{berth.WorkspaceRunning, berth.ReasonRunning, "Running, but its kind has grown. " + p.blocked.message}
	default:
		return verdict{p.blocked.state, p.blocked.reason, p.blocked.message + ". The present pod runs on unchanged"}
	}
}

var reasonForm = regexp.MustCompile(`^[A-Za-z]{1,63}$`)

func judgeReport(p *plan) verdict {
	reported := p.reported.Status
	v := verdict{berth.WorkspaceState(operator.Truncate(string(reported.State), 32)), reported.Reason, reported.StateMessage}
	if v.state == "" || !reasonForm.MatchString(v.reason) {
		v.state, v.reason = berth.WorkspaceUnknown, berth.ReasonNotReady
	}
	switch {
	case !p.workspace.DeletionTimestamp.IsZero():
	case p.blocked != nil:
		v.message += ". Before it can resume: " + p.blocked.message
	case p.dependencyFailure == "" && reported.Storage.Message != "":
		v.message += "; " + reported.Storage.Message
	case p.dependencyFailure == "" || p.workspace.Spec.Paused:
	case v.state == berth.WorkspaceRunning:
		v.message += ". But " + p.dependencyFailure
	case v.reason == berth.ReasonMissingObject || v.reason == berth.ReasonImagePullFailed:
		v = verdict{berth.WorkspaceError, berth.ReasonDeliveryFailed, p.dependencyFailure}
	}
	return v
}

func conditions(p *plan, v verdict) []metav1.Condition {
	ready := metav1.Condition{Type: berth.ConditionReady, Status: metav1.ConditionFalse, Reason: v.reason, Message: v.message}
	if v.state == berth.WorkspaceRunning || (v.state == berth.WorkspaceMoving && p.serves()) {
		ready.Status = metav1.ConditionTrue
	} else if v.state == berth.WorkspaceUnknown {
		ready.Status = metav1.ConditionUnknown
	}
	all := []metav1.Condition{scheduled(p, v), ready}
	storage := metav1.Condition{Type: berth.ConditionStorageReady, Status: metav1.ConditionFalse}
	switch {
	case v.reason == berth.ReasonClaimUnavailable || v.reason == berth.ReasonHomeLost:
		storage.Reason, storage.Message = v.reason, v.message
	case p.order() == nil || p.order().Deleted || p.blocked != nil:
		return all
	case len(p.unboundClaims) > 0:
		storage.Reason, storage.Message = berth.ReasonClaimsPending, "Not bound yet: "+strings.Join(p.unboundClaims, ", ")
	default:
		storage.Status, storage.Reason, storage.Message = metav1.ConditionTrue, berth.ReasonClaimsBound, "No claim is waiting for a volume"
	}
	return append(all, storage)
}

func scheduled(p *plan, v verdict) metav1.Condition {
	condition := metav1.Condition{Type: berth.ConditionScheduled, Status: metav1.ConditionTrue, Reason: berth.ReasonPlaced}
	before := meta.FindStatusCondition(p.workspace.Status.Conditions, berth.ConditionScheduled)
	switch {
	case p.placement == nil || v.reason == berth.ReasonNoMemberFits || v.reason == berth.ReasonOverQuota:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v.reason, v.message
	case p.adopted || (before != nil && before.Reason == berth.ReasonAdopted && p.workspace.Status.Cluster == p.placement.Cluster):
		condition.Reason, condition.Message = berth.ReasonAdopted, "Adopted the copy on "+p.placement.Cluster
	default:
		condition.Message = "Placed on " + p.placement.Cluster
	}
	return condition
}

// onlyProgress is true if the new status is just one more ordinary step on the way to Running, which
// records no decision and can therefore be skipped.
func onlyProgress(before, after *berth.WorkspaceStatus) bool {
	if !equality.Semantic.DeepEqual(before.ReservedStorage, after.ReservedStorage) {
		return false
	}
	ready := meta.FindStatusCondition(after.Conditions, berth.ConditionReady)
	was := meta.FindStatusCondition(before.Conditions, berth.ConditionReady)
	if was != nil && ready != nil && was.Reason == ready.Reason && was.Status == ready.Status && before.ObservedGeneration == after.ObservedGeneration &&
		slices.Contains([]string{berth.ReasonMoving, berth.ReasonRestoring, berth.ReasonSaving}, ready.Reason) {
		return equality.Semantic.DeepEqual(move.Of(before), move.Of(after)) && before.Storage.ClaimName == after.Storage.ClaimName
	}
	return before.State == berth.WorkspacePending && after.State == berth.WorkspacePending &&
		before.ID == after.ID && before.Storage.ClaimName == after.Storage.ClaimName && before.ObservedGeneration == after.ObservedGeneration &&
		equality.Semantic.DeepEqual(move.Of(before), move.Of(after)) && ready != nil &&
		(member.IsStartingStep(ready.Reason) || slices.Contains([]string{berth.ReasonDelivering, berth.ReasonNotReady, berth.ReasonMissingObject}, ready.Reason))
}
