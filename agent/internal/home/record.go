package home

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Annotations on a claim that holds homes.
const (
	// recordPrefix and a workspace's id are the key of its record.
	recordPrefix = "home.berth.dev/"
	// annotationGroup is the one fsGroup that the claim is mounted with, or noGroup.
	annotationGroup = "berth.dev/fs-group"
	noGroup         = "none"
)

// record says that a claim may hold a workspace's files. It is written before the first pod is made and
// removed after they are erased. Since it lives on the claim, it outlasts the AssignedWorkspace, a new
// claim of the same name lacks it, and the claim's resource version orders all who come and go.
type record struct {
	Workspace string `json:"workspace,omitempty"`
	Owner     string `json:"owner,omitempty"`
	// Volume is the PersistentVolume that the claim was bound to.
	Volume string `json:"volume,omitempty"`
	// User is the uid that the node last ran the main container as.
	User *int64 `json:"user,omitempty"`
	// Retained is true if the workspace is gone and its files are to stay.
	Retained bool `json:"retained,omitempty"`
	// Critical is true once a node has turned the clean-up Job's pod away.
	Critical bool `json:"critical,omitempty"`
	// Remade is when this claim took the place of one that had held an Async home.
	Remade time.Time `json:"remade,omitzero"`
}

// recordOf takes a record that cannot be read for an empty one: the files may be there all the same.
func recordOf(claim *corev1.PersistentVolumeClaim, id string) (r record, found bool) {
	if claim == nil {
		return r, false
	}
	text, found := claim.Annotations[recordPrefix+id]
	if json.Unmarshal([]byte(text), &r) != nil {
		return record{}, found
	}
	return r, found
}

func (h *Home) record() (record, bool) { return recordOf(h.claim, h.ws.Name) }

// LastUser returns the uid that the workspace last ran as on this claim, or nil if that is not known.
func (h *Home) LastUser() *int64 {
	r, _ := h.record()
	return r.User
}

func (h *Home) setRecord(claim *corev1.PersistentVolumeClaim, r record) {
	r.Workspace, r.Owner = h.ws.Spec.Name, h.ws.Spec.Owner
	text, _ := json.Marshal(r) //nolint:errchkjson // Strings and numbers always encode.
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, recordPrefix+h.ws.Name, string(text))
}

func countHomes(claim metav1.Object) (n int) {
	for key := range claim.GetAnnotations() {
		if strings.HasPrefix(key, recordPrefix) {
			n++
		}
	}
	return n
}

func isInternal(claim metav1.Object) bool {
	_, internal := claim.GetLabels()[berth.LabelInternal]
	return internal
}

func isBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim != nil && claim.Status.Phase == corev1.ClaimBound
}

// editClaim writes a change, if it is one, to the claim as it was read and to no later version.
func (h *Home) editClaim(ctx context.Context, change func(*corev1.PersistentVolumeClaim)) error {
	claim := h.claim.DeepCopy()
	change(claim)
	if equality.Semantic.DeepEqual(claim, h.claim) {
		return nil
	}
	if err := h.member.Client.Patch(ctx, claim, client.MergeFromWithOptions(h.claim, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing claim %q: %w", claim.Name, err)
	}
	h.claim = claim
	return nil
}

// group returns the fsGroup of the home's claim. The first home decides it for good.
func (h *Home) group() *int64 {
	if h.groupIsFixed() {
		if group, err := strconv.ParseInt(h.claim.Annotations[annotationGroup], 10, 32); err == nil {
			return &group
		}
		return nil
	}
	// A new volume may be writable by root alone. But Berth adds no group that would change others' files.
	if own := h.kindGroup(); own != nil || h.want.Provided || render.MountsOtherClaims(&h.ws.Spec.Template) {
		return own
	}
	return new(render.DefaultUser)
}

func (h *Home) groupIsFixed() bool {
	if h.claim == nil || !metav1.HasAnnotation(h.claim.ObjectMeta, annotationGroup) {
		return false
	}
	_, mine := h.record()
	unused := mine && countHomes(h.claim) == 1 && h.claim.Spec.VolumeName == "" && h.pod == nil && !h.want.Provided
	return !unused
}

func (h *Home) kindGroup() *int64 {
	if security := h.ws.Spec.Template.SecurityContext; security != nil {
		return security.FSGroup
	}
	return nil
}

func groupText(group *int64) string {
	if group == nil {
		return noGroup
	}
	return strconv.FormatInt(*group, 10)
}
