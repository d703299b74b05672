package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// UnclaimedFor is how long a volume whose policy is Delete may stay Available.
const UnclaimedFor = 24 * time.Hour

// Step is the next thing to do about a volume.
type Step string

// The steps of a volume's life.
const (
	Rest Step = "Rest"
	// Publish makes the PersistentVolume.
	Publish Step = "Publish"
	// MarkPublished records that it has been made.
	MarkPublished Step = "MarkPublished"
	// Retire deletes the PersistentVolume, after which nothing can bind it. Its finalizer keeps it in view.
	Retire Step = "Retire"
	// Wipe orders the files removed.
	Wipe Step = "Wipe"
	// LetGo lets a PersistentVolume that is being deleted go.
	LetGo Step = "LetGo"
	// Forget removes the LocalVolume.
	Forget Step = "Forget"
)

// Life is all that decides a volume's next step.
type Life struct {
	Volume *member.LocalVolume
	// PV is nil if there is none.
	PV *corev1.PersistentVolume
	// Claim is the one that has the name in PV's claimRef or, without a PV, in Volume. It may be nil.
	Claim           *corev1.PersistentVolumeClaim
	NodeGone        bool
	StorageDeleting bool
	Now             time.Time
}

// InUse reports whether a claim has the volume, or waits for it.
func (l Life) InUse() bool {
	claim := l.Claim
	switch {
	case claim == nil || l.Volume.Spec.Wipe:
		return false
	case claim.Spec.VolumeName != "":
		// A new claim that names a Released volume is someone's attempt to get its files back.
		return claim.Spec.VolumeName == l.Volume.Name
	case l.PV != nil:
		return volume.IsVolumeBoundToClaim(l.PV, claim)
	default:
		return claim.UID == l.Volume.Spec.Claim.UID && claim.DeletionTimestamp.IsZero() &&
			claim.Annotations[volume.AnnSelectedNode] == l.Volume.Spec.Node && !l.NodeGone
	}
}

// Retained reports whether the volume's files are to stay although no claim has them.
func (l Life) Retained() bool {
	if l.Volume.Spec.Wipe || l.InUse() {
		return false
	}
	if l.PV == nil {
		return l.Volume.Spec.Published
	}
	return l.PV.Spec.PersistentVolumeReclaimPolicy != corev1.PersistentVolumeReclaimDelete
}

// Next returns the next step and, for Rest, how long that lasts if nothing changes. Files that were
// ever published are wiped only on the word of a PersistentVolume that is there to be read.
func (l Life) Next() (Step, time.Duration) {
	spec := &l.Volume.Spec
	switch {
	case spec.Wipe && !l.Volume.Status.Wiped && !l.NodeGone:
		return Rest, 0
	case spec.Wipe && l.PV == nil:
		return Forget, 0
	case spec.Wipe && l.PV.DeletionTimestamp.IsZero():
		return Retire, 0
	case spec.Wipe:
		return LetGo, 0
	case l.PV == nil:
		return l.withoutPV(), 0
	case !spec.Published:
		return MarkPublished, 0
	default:
		return l.withPV()
	}
}

func (l Life) withoutPV() Step {
	switch inUse := l.InUse(); {
	case inUse && l.Volume.Made() && !l.NodeGone:
		return Publish
	case inUse:
		return Rest
	case !l.Volume.Spec.Published:
		return Wipe
	case !l.Volume.DeletionTimestamp.IsZero():
		return Forget
	default:
		return Rest
	}
}

func (l Life) withPV() (Step, time.Duration) {
	status, deleting := &l.PV.Status, !l.PV.DeletionTimestamp.IsZero()
	switch {
	case l.InUse() || status.Phase == corev1.VolumeBound:
		return Rest, 0
	case deleting && l.Retained():
		return LetGo, 0
	case deleting:
		return Wipe, 0
	case l.Retained():
		return Rest, 0
	case status.Phase == corev1.VolumeReleased && l.PV.Spec.ClaimRef != nil && l.PV.Spec.ClaimRef.UID != "":
		return Retire, 0
	case status.Phase != corev1.VolumeAvailable || status.LastPhaseTransitionTime == nil:
		return Rest, 0
	}
	if left := status.LastPhaseTransitionTime.Add(UnclaimedFor).Sub(l.Now); left > 0 && !l.StorageDeleting {
		return Rest, left
	}
	return Retire, 0
}
