// Package home makes, measures and removes the homes that Berth manages on a member. It needs nothing
// but the member's API server, and works on any StorageClass.
package home

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Strategy is one type of home. A step returns nil when it is done, a [BlockedError] when it has to
// wait or needs a person, and any other error when a request failed. Each may be repeated at any point.
type Strategy interface {
	// Provision makes what a pod needs, without waiting for a claim to bind, and keeps it as specified.
	// It is called only once [Home.Check] has passed.
	Provision(ctx context.Context) error
	// NeedsCleanUp reports whether the deleted workspace may have left anything to act on.
	NeedsCleanUp() bool
	// CleanUp does with the files what the deletion asks for. It is called only once the pod is gone.
	CleanUp(ctx context.Context) error
}

// BlockedError is an expected stop.
type BlockedError struct {
	Reason, Message string
	// Failed is true if a person has to act, and false if waiting will do.
	Failed bool
}

func (e *BlockedError) Error() string { return e.Message }

func wait(reason, format string, args ...any) error {
	return &BlockedError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func fail(reason, format string, args ...any) error {
	return &BlockedError{Reason: reason, Message: fmt.Sprintf(format, args...), Failed: true}
}

// Member is the cluster that the homes are on. Its cache must have [IndexNamespace].
type Member struct {
	Client client.Client
	// Live reads past the cache.
	Live  client.Reader
	Image render.OwnImage
}

// IndexNamespace is the field index of AssignedWorkspaces by spec.namespace.
const IndexNamespace = "home.namespace"

// Home is one look at the storage of one workspace.
type Home struct {
	member Member
	ws     *member.AssignedWorkspace
	// pod is the workspace's, or nil.
	pod *corev1.Pod
	// want has no name unless a claim holds the home.
	want member.HomeClaim
	// claim is the one of that name, or nil.
	claim *corev1.PersistentVolumeClaim
	// note says why the claim is not yet as it was asked for.
	note string
}

// Observe finds the claim of a workspace's home.
func Observe(ctx context.Context, m Member, ws *member.AssignedWorkspace, pod *corev1.Pod) (*Home, error) {
	h := &Home{member: m, ws: ws, pod: pod}
	if !ws.Spec.Storage.OnClaim() {
		return h, nil
	}
	name, err := h.lastClaim(ctx)
	if err != nil {
		return nil, err
	}
	h.want = member.HomeClaimFor(ws.Name, ws.Spec.Storage, ws.Spec.Defaults, name)
	if ws.DeletionTimestamp == nil {
		if h.claim, err = h.findClaim(ctx, m.Client, h.want.Name); err != nil {
			return nil, err
		}
	}
	// Neither a loss nor a clean-up is decided on a cache that may be behind.
	if ws.DeletionTimestamp != nil || h.held() && h.checkStillThere() != nil {
		h.claim, err = h.findClaim(ctx, m.Live, h.want.Name)
	}
	return h, err
}

// Strategy returns the strategy of the workspace's type of home.
func (h *Home) Strategy() Strategy {
	switch {
	case !h.ws.Spec.Storage.OnClaim():
		return ephemeral{}
	case h.shared():
		return common{h}
	default:
		return perWorkspace{h}
	}
}

// Plan returns what the workspace's pod is to be rendered with.
func (h *Home) Plan(ctx context.Context) (render.Storage, error) {
	plan := render.Storage{Image: h.member.Image}
	claims := namedClaims(h.ws)
	if h.want.Name != "" {
		plan.Claim, plan.Group, plan.Unbound = h.want.Name, h.group(), !h.Bound()
	}
	if h.shared() {
		claims = append([]string{h.want.Name}, claims...)
	}
	var err error
	plan.Peers, err = h.findPeers(ctx, claims)
	return plan, err
}

// Bound reports whether the home's claim has a volume.
func (h *Home) Bound() bool { return h.claim != nil && h.claim.Spec.VolumeName != "" }

// Recorded reports whether the home has its place on a claim.
func (h *Home) Recorded() bool {
	_, recorded := h.record()
	return recorded
}

// Blank reports whether a stopped copy has no volume with files. The Active copy of a home that was lost
// is not blank, unless the store has its files.
func (h *Home) Blank(ctx context.Context) (bool, error) {
	blank := func() bool { return !h.Bound() || h.shared() && !h.Recorded() }
	spec := &h.ws.Spec
	switch {
	case h.want.Name == "":
		return true, nil
	case !blank(), h.held() && !spec.Storage.Async() && spec.Copy.Role == berth.PlacementActive:
		return false, nil
	}
	claim, err := h.findClaim(ctx, h.member.Live, h.want.Name)
	if err != nil {
		return false, err
	}
	h.claim = claim
	return blank(), nil
}

// ClaimName returns the name of the claim that holds, or is to hold, a workspace's persistent home.
func ClaimName(ws *member.AssignedWorkspace) string {
	if !ws.Spec.Storage.OnClaim() {
		return ""
	}
	return member.HomeClaimFor(ws.Name, ws.Spec.Storage, ws.Spec.Defaults, heldBy(ws)).Name
}

func heldBy(ws *member.AssignedWorkspace) string {
	return cmp.Or(ws.Status.Storage.ClaimName, ws.Spec.HomeClaim)
}

// held reports whether the home is known to have had a volume.
func (h *Home) held() bool { return heldBy(h.ws) != "" }

func (h *Home) shared() bool { return isCommon(h.ws) }

func isCommon(ws *member.AssignedWorkspace) bool {
	return ws.Spec.Storage != nil && ws.Spec.Storage.Type == berth.StorageCommon
}

// lastClaim names the claim that has the home already, even if the status has not come to say so.
func (h *Home) lastClaim(ctx context.Context) (string, error) {
	if h.held() || !h.shared() {
		return heldBy(h.ws), nil
	}
	var claims corev1.PersistentVolumeClaimList
	if err := h.member.Client.List(ctx, &claims, client.InNamespace(h.ws.Spec.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return "", fmt.Errorf("listing claims: %w", err)
	}
	for i := range claims.Items {
		if _, found := recordOf(&claims.Items[i], h.ws.Name); found {
			return claims.Items[i].Name, nil
		}
	}
	return "", nil
}

func (h *Home) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: h.ws.Spec.Namespace, Name: name}
}

// findClaim returns nil if there is none.
func (h *Home) findClaim(ctx context.Context, from client.Reader, name string) (claim *corev1.PersistentVolumeClaim, err error) {
	found := &corev1.PersistentVolumeClaim{}
	switch err = from.Get(ctx, h.key(name), found); {
	case err == nil:
		claim = found
	case apierrors.IsNotFound(err):
		err = nil
	default:
		err = fmt.Errorf("reading claim %q: %w", name, err)
	}
	return claim, err
}

// ephemeral is the strategy of any workspace whose home has no claim. The pod's spec is all of it.
type ephemeral struct{}

func (ephemeral) Provision(context.Context) error { return nil }
func (ephemeral) NeedsCleanUp() bool              { return false }
func (ephemeral) CleanUp(context.Context) error   { return nil }
