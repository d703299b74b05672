package home

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	mebibyte   = 1 << 20
	maxMessage = 1024
	// A home is nearly full with less than lowRoom of it left, until there is safeRoom again.
	lowRoom  = 0.10
	safeRoom = 0.15
)

// Status describes the home. Without a new usage, what was last measured stands.
func (h *Home) Status(usage *Usage) berth.StorageStatus {
	if h.want.Name == "" {
		return berth.StorageStatus{}
	}
	status := *h.ws.Status.Storage.DeepCopy()
	status.ClaimName = heldBy(h.ws)
	if _, recorded := h.record(); recorded && isBound(h.claim) && h.checkStillThere() == nil {
		capacity := h.claim.Status.Capacity.Storage()
		if status.Capacity != nil && capacity.Cmp(*status.Capacity) > 0 {
			status.NearlyFull = false
		}
		status.ClaimName, status.Capacity = h.claim.Name, capacity
		if usage != nil {
			measure(&status, usage, h.want.Provided)
		}
	}
	var notes []string
	if status.NearlyFull {
		fix := "raise spec.storage.size"
		if h.want.Provided {
			fix = "ask the member's admin for more"
		}
		notes = append(notes, fmt.Sprintf("claim %q or its disk has little space or few inodes left; delete files, or %s", h.want.Name, fix))
	}
	notes = slices.DeleteFunc(append(notes, h.remadeNote(), h.note), func(note string) bool { return note == "" })
	status.Message = operator.Truncate(strings.Join(notes, "; "), maxMessage)
	return status
}

// measure moves the status only for a change of a hundredth of the capacity, so that a workspace at rest
// writes none. The capacity of an admin's claim may be nominal, as on NFS, and is not taken for a limit.
func measure(status *berth.StorageStatus, usage *Usage, nominal bool) {
	size, free := usage.Size, usage.Free
	if capacity := status.Capacity.Value(); !nominal && (capacity < size || size == 0) {
		if free = capacity - max(usage.Used, 0); size > 0 {
			free = min(free, usage.Free)
		}
		size = capacity
	}
	step := max(mebibyte, min(size, status.Capacity.Value())/100)
	if used := usage.Used; used >= 0 && (status.Used == nil || max(used-status.Used.Value(), status.Used.Value()-used) >= step) {
		status.Used = resource.NewQuantity((used+mebibyte/2)/mebibyte*mebibyte, resource.BinarySI)
	}
	room := 1.0
	if size > 0 {
		room = float64(free) / float64(size)
	}
	if usage.Inodes > 0 {
		room = min(room, float64(usage.FreeInodes)/float64(usage.Inodes))
	}
	status.NearlyFull = room < lowRoom || status.NearlyFull && (room < safeRoom || usage.Used < 0)
}
