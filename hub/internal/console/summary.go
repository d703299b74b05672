package console

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// summary is a workspace as one user sees it. The workspace and its kind are read-only.
type summary struct {
	*berth.Workspace

	// kind is nil if there is none, or the user may not read it.
	kind                *berth.WorkspaceKind
	Own                 bool
	MayEnter, MayChange bool
	// Token and Back go into its forms.
	Token, Back string
}

func pathOf(namespace, name string) string {
	return root + "workspaces/" + url.PathEscape(namespace) + "/" + url.PathEscape(name)
}

func (s summary) Path() string  { return pathOf(s.Namespace, s.Name) }
func (s summary) Title() string { return cmp.Or(s.Spec.DisplayName, s.Name) }
func (s summary) Badge() badge  { return badgeOf(s.Workspace) }

func (s summary) Deleting() bool { return !s.DeletionTimestamp.IsZero() }
func (s summary) Editable() bool { return s.MayChange && !s.Deleting() }
func (s summary) Openable() bool { return s.MayEnter && s.Status.URL != "" && isReady(s.Workspace) }

// Volatile is true if stopping the pod loses its files.
func (s summary) Volatile() bool {
	return !s.Spec.Storage.Persistent() && s.Spec.PodTemplate.Volumes.Home == ""
}

// FateOfFiles says what deleting the workspace does to its home.
func (s summary) FateOfFiles() string {
	switch home := s.Spec.Storage; {
	case s.Spec.PodTemplate.Volumes.Home != "":
		return "Its files are on a claim, which is kept."
	case home.InHubStore() && s.Status.Snapshots.Head != nil:
		return "For a while you can undelete it, as it was at its last snapshot. Take one first to keep the latest changes."
	case home.Persistent() && home.Retain != nil && *home.Retain:
		return "Its files stay on its cluster, where an admin can reach them."
	default:
		return "Its files are erased for good."
	}
}

func (s summary) KindTitle() string {
	if s.kind == nil {
		return string(s.Spec.Kind)
	}
	return s.kind.Spec.Spawner.DisplayName
}

func (s summary) ImageTitle() string {
	return s.titleOf(kind.Images, s.Spec.PodTemplate.Options.ImageConfig)
}
func (s summary) SizeTitle() string {
	return s.titleOf(kind.Sizes, s.Spec.PodTemplate.Options.PodConfig)
}

func (s summary) titleOf(menu func(*berth.WorkspaceKind) kind.Menu, id berth.OptionID) string {
	if s.kind != nil {
		if option := menu(s.kind).Find(id); option != nil {
			return option.Spawner.DisplayName
		}
	}
	return string(id)
}

// Disk is nil until the home has been measured.
func (s summary) Disk() *gauge {
	if home := s.Status.Storage; home.Used != nil && home.Capacity != nil {
		return new(gaugeOf("storage", *home.Used, *home.Capacity))
	}
	return nil
}

func readiness(ws *berth.Workspace) metav1.Condition {
	if ready := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}

func isReady(ws *berth.Workspace) bool {
	return readiness(ws).Status == metav1.ConditionTrue && !ws.Spec.Paused && ws.DeletionTimestamp.IsZero()
}

// badgeOf also shows what was asked for and is not yet in the status.
func badgeOf(ws *berth.Workspace) badge {
	switch state := ws.Status.State; {
	case state == berth.WorkspaceError:
		return badge{"Error", toneBad}
	case state == berth.WorkspaceUnknown:
		return badge{"Unreachable", toneWarn}
	case !ws.DeletionTimestamp.IsZero():
		return badge{"Deleting", toneBusy}
	case state == berth.WorkspaceMoving:
		return badge{"Moving", toneBusy}
	case ws.Spec.Paused && state == berth.WorkspacePaused:
		return badge{"Paused", toneQuiet}
	case ws.Spec.Paused:
		return badge{"Pausing", toneBusy}
	case state == berth.WorkspaceRunning:
		return badge{"Running", toneGood}
	case state == berth.WorkspaceTerminating:
		return badge{"Restarting", toneBusy}
	case state == berth.WorkspacePending && meta.IsStatusConditionFalse(ws.Status.Conditions, berth.ConditionScheduled):
		return badge{"Waiting", toneWarn}
	default:
		return badge{"Starting", toneBusy}
	}
}

// plainWords say what a reason means for someone who does not know Kubernetes.
var plainWords = map[string]string{
	berth.ReasonNoMemberFits:       "No cluster has room for it now. It starts by itself when one does; a smaller size may start sooner.",
	berth.ReasonOverQuota:          "The quota is used up. It starts by itself when another workspace is paused or deleted.",
	berth.ReasonAwaitingMembers:    "The hub has just started, and is waiting to hear from its clusters.",
	berth.ReasonKindNotFound:       "Its kind does not exist. An admin must create it.",
	berth.ReasonInvalidOptions:     "Its image or size is not on offer. Pick another in its settings.",
	berth.ReasonClaimUnavailable:   "A disk that it needs cannot be found or reached.",
	berth.ReasonVolumeNotAvailable: "A disk that it needs cannot be attached.",
	berth.ReasonMissingObject:      "Something that it needs, such as a secret, does not exist yet.",
	berth.ReasonUnschedulable:      "Its cluster has no machine free for it yet.",
	berth.ReasonImagePullFailed:    "Its image cannot be downloaded.",
	berth.ReasonContainerFailed:    "Its program keeps stopping. The logs may say why.",
	berth.ReasonRefusedByMember:    "Its cluster will not run it as it is.",
	berth.ReasonMemberSilent:       "The hub has lost touch with its cluster. It is probably still running there.",
	berth.ReasonNodeLost:           "The machine that it ran on has stopped answering.",
	berth.ReasonStoreUnavailable:   "Its snapshots cannot be reached, and it will not start without its files.",
	berth.ReasonHomeLost:           "The disk with its files is gone, and it will not start with an empty one.",
	berth.ReasonSaving:             "It is saving your files.",
}

// Why is the zero notice if the state speaks for itself.
func (s summary) Why() notice {
	b := s.Badge()
	if b.Tone == toneGood || b.Tone == toneQuiet || s.Status.ObservedGeneration != s.Generation {
		return notice{}
	}
	reason := readiness(s.Workspace).Reason
	if home := s.Status.Storage; reason == berth.ReasonUnschedulable && home.ClaimName == "" && home.Message != "" {
		return notice{toneWarn, "Its cluster cannot give it a disk. An admin must set up storage there.", s.Status.StateMessage}
	}
	return notice{b.Tone, plainWords[reason], s.Status.StateMessage}
}

// Notices are what the owner should know whatever the state.
func (s summary) Notices() (notices []notice) {
	if s.Deleting() {
		return nil
	}
	if s.Status.PendingRestart {
		notices = s.redirects()
		if len(notices) == 0 {
			notices = append(notices, notice{toneBusy, "Restart to update.", "Its settings have changed since it started."})
		}
	}
	if s.cloneFailed() {
		why := meta.FindStatusCondition(s.Status.Conditions, berth.ConditionCloned).Message
		if s.Editable() {
			why = strings.TrimSuffix(why, ".") + ". You can change or remove the repository in Settings."
		}
		notices = append(notices, notice{toneWarn, "The repository was not cloned.", why})
	}
	if next := s.Status.Activity.NextPause; next != nil && s.Volatile() && !s.Spec.Paused {
		notices = append(notices, notice{toneWarn, "Its files will be erased when it pauses by itself.", next.Message})
	}
	if saved := meta.FindStatusCondition(s.Status.Conditions, berth.ConditionSaved); saved != nil && saved.Status == metav1.ConditionFalse && saved.Reason != berth.ReasonNoSnapshot {
		notices = append(notices, notice{toneWarn, "Recent changes are not in a snapshot.", saved.Message})
	}
	if s.Status.Storage.NearlyFull {
		notices = append(notices, notice{toneWarn, "The disk is nearly full.", s.Status.Storage.Message})
	}
	if pause := s.Status.Activity.Pause; pause != nil && s.Spec.Paused {
		notices = append(notices, notice{toneQuiet, "Paused automatically.", pause.Message})
	}
	return notices
}

func (s summary) cloneFailed() bool {
	return meta.IsStatusConditionFalse(s.Status.Conditions, berth.ConditionCloned)
}

var redirectTones = map[berth.RedirectLevel]tone{"Warning": toneWarn, "Danger": toneBad}

// redirects has the admin's message for each hop from the chosen options.
func (s summary) redirects() (notices []notice) {
	if s.kind == nil {
		return nil
	}
	add := func(what string, menu kind.Menu, resolved berth.ResolvedOption) {
		for _, hop := range resolved.RedirectChain {
			from, to := menu.Find(hop.Source), menu.Find(hop.Target)
			if from == nil || from.Redirect == nil || to == nil {
				continue
			}
			how := "Pause and resume to switch."
			if s.Spec.DeferUpdates {
				how = "Switch in its settings."
			}
			n := notice{Tone: toneBusy, Lead: fmt.Sprintf("The %s “%s” is replaced by “%s”. %s", what, from.Spawner.DisplayName, to.Spawner.DisplayName, how)}
			if message := from.Redirect.Message; message != nil {
				n.Tone, n.Text = cmp.Or(redirectTones[message.Level], toneBusy), message.Text
			}
			notices = append(notices, n)
		}
	}
	add("image", kind.Images(s.kind), s.Status.PodTemplateOptions.ImageConfig)
	add("size", kind.Sizes(s.kind), s.Status.PodTemplateOptions.PodConfig)
	return notices
}

// step is one stage of a start.
type step struct {
	Label         string
	Done, Current bool
}

// Steps is nil unless the workspace is on its way to running.
func (s summary) Steps() []step {
	if label := s.Badge().Label; label != "Starting" && label != "Waiting" {
		return nil
	}
	steps, at := []step{{Label: "Placing"}, {Label: "Restoring"}, {Label: "Pulling"}, {Label: "Starting"}}, 0
	switch readiness(s.Workspace).Reason {
	case berth.ReasonRestoring, berth.ReasonInitializing, berth.ReasonCloning:
		at = 1
	case berth.ReasonPulling:
		at = 2
	case berth.ReasonNotReady:
		at = 3
	}
	for i := range steps {
		steps[i].Done, steps[i].Current = i < at, i == at
	}
	return steps
}
