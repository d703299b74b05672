package home

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// fate is what becomes of the files of a deleted workspace.
type fate int

const (
	// leave is for files that are not this deletion's to remove, or that go with their namespace or claim.
	leave fate = iota
	retain
	discard
)

func erasing(ws *member.AssignedWorkspace) bool {
	return ws.DeletionTimestamp != nil && ws.Annotations[member.AnnotationErase] == "true"
}

func (h *Home) fate(namespaceGoing bool) fate {
	r, recorded := h.record()
	keep := r.Retained || h.ws.Spec.Storage.Retain != nil && *h.ws.Spec.Storage.Retain
	switch {
	case !erasing(h.ws) || namespaceGoing || h.claim == nil:
		return leave
	case keep && recorded && (h.claim.Spec.VolumeName != "" || h.held()):
		return retain
	case keep && h.held():
		return leave // the claim may still be the one with the files
	default:
		return discard
	}
}

// settle decides the files' fate, marks them if they are retained, and reports whether they are to go.
func (h *Home) settle(ctx context.Context) (bool, error) {
	var namespace corev1.Namespace
	err := h.member.Live.Get(ctx, client.ObjectKey{Name: h.ws.Spec.Namespace}, &namespace)
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("reading namespace %q: %w", h.ws.Spec.Namespace, err)
	}
	decided := h.fate(err != nil || namespace.DeletionTimestamp != nil)
	if decided != retain {
		return decided == discard, nil
	}
	r, _ := h.record()
	r.Retained = true
	return false, h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) { h.setRecord(claim, r) })
}

// deleteClaim fails if the claim has changed since it was read, as it does when a new home comes.
func (h *Home) deleteClaim(ctx context.Context) error {
	if h.claim.DeletionTimestamp != nil {
		return nil
	}
	err := h.member.Client.Delete(ctx, h.claim, client.Preconditions{UID: &h.claim.UID, ResourceVersion: &h.claim.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting claim %q: %w", h.claim.Name, err)
	}
	return nil
}

// perWorkspace is a home with a claim of its own, Async or not.
type perWorkspace struct{ home *Home }

func (s perWorkspace) Provision(ctx context.Context) error { return s.home.provision(ctx) }

func (s perWorkspace) NeedsCleanUp() bool {
	h := s.home
	_, recorded := h.record()
	return erasing(h.ws) && h.claim != nil && (recorded || isInternal(h.claim) && h.claim.Labels[berth.LabelWorkspaceID] == h.ws.Name)
}

func (s perWorkspace) CleanUp(ctx context.Context) error {
	h := s.home
	if goes, err := h.settle(ctx); !goes {
		return err
	}
	if h.claim.DeletionTimestamp != nil {
		return wait(berth.ReasonCleaningUp, "waiting for claim %q to go; it is held by %s, and stays while any pod mounts it",
			h.claim.Name, strings.Join(h.claim.Finalizers, ", "))
	}
	if err := h.deleteClaim(ctx); err != nil {
		return err
	}
	return wait(berth.ReasonCleaningUp, "deleting claim %q", h.claim.Name)
}

// common is a home in a directory of a claim that a namespace shares.
type common struct{ home *Home }

func (s common) Provision(ctx context.Context) error { return s.home.provision(ctx) }

// NeedsCleanUp is true even without a claim or an order to erase, since a Job may be left from before.
func (common) NeedsCleanUp() bool { return true }

func (s common) CleanUp(ctx context.Context) error {
	h := s.home
	goes, err := h.settle(ctx)
	if err != nil {
		return err
	}
	if !goes || h.claim.DeletionTimestamp != nil {
		return h.removeJob(ctx) // even a pod that has ended would hold the claim
	}
	if _, recorded := h.record(); recorded && isBound(h.claim) {
		if err := h.runJob(ctx); err != nil {
			return err
		}
	}
	if err := h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) { delete(claim.Annotations, recordPrefix+h.ws.Name) }); err != nil {
		return err
	}
	if err := h.removeJob(ctx); err != nil {
		return err
	}
	return s.deleteClaimIfLast(ctx)
}

func (s common) deleteClaimIfLast(ctx context.Context) error {
	h := s.home
	if h.want.Provided || !isInternal(h.claim) || countHomes(h.claim) > 0 {
		return nil
	}
	// Someone may have removed the record of a home that is still there.
	neighbours, err := h.neighbours(ctx)
	for i := range neighbours {
		if ws := &neighbours[i]; heldBy(ws) == h.claim.Name && !erasing(ws) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	return h.deleteClaim(ctx)
}
