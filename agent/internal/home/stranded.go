package home

import (
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// AnnotationStranded on a claim is when the agent first found that its volume or its node was gone.
	AnnotationStranded = "berth.dev/stranded-since"
	// strandedPatience lets a Node that was deleted by mistake register again, with its unsaved changes.
	strandedPatience = 5 * time.Minute
	// remadeNotice is how long the status says that a claim was made anew.
	remadeNotice = 24 * time.Hour
)

// Stranded reports whether the home's claim can never be mounted again. Unless the store is known to
// have all its files, it first returns a [BlockedError] for some minutes.
func (h *Home) Stranded(ctx context.Context, saved bool) (bool, error) {
	if _, recorded := h.record(); !recorded || h.shared() {
		return false, nil
	}
	cause, err := h.whyStranded(ctx)
	if err != nil {
		return false, err
	}
	if cause == "" {
		return false, h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) { delete(claim.Annotations, AnnotationStranded) })
	}
	since, err := time.Parse(time.RFC3339, h.claim.Annotations[AnnotationStranded])
	if saved || h.claim.DeletionTimestamp != nil || err == nil && time.Since(since) >= strandedPatience {
		return true, nil
	}
	if err != nil {
		since = time.Now()
		err = h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, AnnotationStranded, since.UTC().Format(time.RFC3339))
		})
		if err != nil {
			return false, err
		}
	}
	return false, wait(berth.ReasonVolumeNotAvailable, "%s; unless it is back by %s, the changes since the last snapshot are given up",
		cause, since.Add(strandedPatience).UTC().Format(time.RFC3339))
}

func (h *Home) whyStranded(ctx context.Context) (string, error) {
	if h.claim.Status.Phase == corev1.ClaimLost {
		return fmt.Sprintf("volume %q of claim %q is gone", h.claim.Spec.VolumeName, h.claim.Name), nil
	}
	if !isBound(h.claim) {
		return "", nil
	}
	var volume corev1.PersistentVolume
	if err := h.member.Client.Get(ctx, client.ObjectKey{Name: h.claim.Spec.VolumeName}, &volume); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading PersistentVolume %q: %w", h.claim.Spec.VolumeName, err)
	}
	if !onOneNode(&volume.Spec) {
		return "", nil
	}
	var nodes corev1.NodeList
	if err := h.member.Client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("listing nodes: %w", err)
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required)
	for i := range nodes.Items {
		if matches, err := selector.Match(&nodes.Items[i]); matches || err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("the node of claim %q is gone", h.claim.Name), nil
}

// onOneNode tells a node's own disk from a zone's, which outlasts a time in which the zone has no nodes.
func onOneNode(volume *corev1.PersistentVolumeSpec) bool {
	if volume.NodeAffinity == nil || volume.NodeAffinity.Required == nil {
		return false
	}
	return volume.Local != nil || volume.HostPath != nil ||
		slices.ContainsFunc(volume.NodeAffinity.Required.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return len(term.MatchFields) > 0 || slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
				return slices.Contains([]string{"hostname", "node", "nodename"}, path.Base(r.Key))
			})
		})
}

// Replace deletes the stranded claim of an Async home. Once it has gone, Provision makes another.
func (h *Home) Replace(ctx context.Context) error {
	if err := h.deleteClaim(ctx); err != nil {
		return err
	}
	return wait(berth.ReasonRestoring, "claim %q has lost its volume or its node; once it is deleted, the home is restored from its last snapshot to a new one",
		h.claim.Name)
}

func (h *Home) remadeNote() string {
	r, _ := h.record()
	if time.Since(r.Remade) >= remadeNotice {
		return ""
	}
	return fmt.Sprintf("the home's volume or its node was gone, so at %s it got a new one and started from its last snapshot; any later changes are lost",
		r.Remade.Format(time.RFC3339))
}
