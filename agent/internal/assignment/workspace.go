package assignment

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/grant"
	"github.com/berth-project/berth/agent/internal/uplink"
	"github.com/berth-project/berth/agent/internal/workspace"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// storedDelay is well within the time after which the hub delivers an unreported item again.
const storedDelay = 200 * time.Millisecond

// Workspaces stores workspaces as AssignedWorkspaces, named by their ids.
type Workspaces struct {
	Cluster cluster.Cluster
	// Namespace is the agent's own, which holds the orders' credentials for the hub's store.
	Namespace string
	// Hub is the hub that the link is with. It holds nil until there has been one.
	Hub *atomic.Pointer[uplink.Peer]
	// Board, if set, has statuses that the cache lacks.
	Board *workspace.Board
}

func (w Workspaces) grants() grant.Vault {
	return grant.Vault{Client: w.Cluster.GetClient(), Namespace: w.Namespace}
}

func (w Workspaces) keepGrant(ctx context.Context, item link.Item, access link.StoreAccess) error {
	hub := w.Hub.Load()
	if hub == nil {
		return errors.New("credentials for the store came before the link to the hub")
	}
	return w.grants().Put(ctx, item.ID, item.Epoch, grant.Grant{StoreAccess: access, Member: hub.Member, Authority: hub.Authority})
}

var _ uplink.Store = Workspaces{}

func workspaceKey(assigned *member.AssignedWorkspace) link.Key {
	return link.Key{Kind: link.KindWorkspace, Namespace: assigned.Spec.Namespace, Name: assigned.Spec.Name, ID: assigned.Name}
}

// Epoch returns the epoch that the workspace was last delivered under, or false if the hub did not deliver it.
func Epoch(assigned *member.AssignedWorkspace) (int64, bool) {
	held, delivered := stampOf(assigned, workspaceKey(assigned))
	return held.Epoch, delivered
}

// Watch implements [uplink.Source].
func (w Workspaces) Watch(ctx context.Context, changed func(link.Key)) error {
	cache := w.Cluster.GetCache()
	// A copy that has only been stored is no urgent news, so its report waits to share a message.
	var listed atomic.Bool
	defer listed.Store(true)
	return errors.Join(
		uplink.Watch(ctx, cache, &member.AssignedWorkspace{}, func(assigned *member.AssignedWorkspace) {
			if key := workspaceKey(assigned); listed.Load() && assigned.Generation == 1 && assigned.Status.ObservedGeneration == 0 {
				time.AfterFunc(storedDelay, func() { changed(key) })
			} else {
				changed(key)
			}
		}),
		w.Board.Watch(ctx, cache, func(assigned *member.AssignedWorkspace) { changed(workspaceKey(assigned)) }),
		uplink.Watch(ctx, cache, &corev1.Secret{}, func(secret *corev1.Secret) {
			var assigned member.AssignedWorkspace
			id := secret.Labels[berth.LabelWorkspaceID]
			if id != "" && secret.Namespace == w.Namespace && cache.Get(ctx, client.ObjectKey{Name: id}, &assigned, client.UnsafeDisableDeepCopy) == nil {
				changed(workspaceKey(&assigned))
			}
		}))
}

// Report implements [uplink.Source].
func (w Workspaces) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	var assigned member.AssignedWorkspace
	err := w.Cluster.GetCache().Get(ctx, client.ObjectKey{Name: key.ID}, &assigned, client.UnsafeDisableDeepCopy)
	if err != nil || workspaceKey(&assigned) != key {
		return nil, client.IgnoreNotFound(err)
	}
	stamped, _ := stampOf(&assigned, key)
	if stamped.Granted && assigned.DeletionTimestamp.IsZero() {
		held, found, err := w.grants().Get(ctx, assigned.Name, stamped.Epoch)
		if err != nil {
			return nil, err
		}
		if hub := w.Hub.Load(); !found || hub != nil && hub.Authority != held.Authority {
			stamped.Revision = "" // so that the hub delivers it again
		}
	}
	return link.WithBody(stamped.report(key, checksum(&assigned.Spec)), link.WorkspaceFacts{
		Owner:      assigned.Spec.Owner,
		Intent:     assigned.Spec.Intent,
		Origin:     link.Origin{Kind: assigned.Spec.Kind, Options: assigned.Spec.Options, Storage: assigned.Spec.Storage, Paused: assigned.Spec.Paused},
		Deleting:   !assigned.DeletionTimestamp.IsZero(),
		Copy:       assigned.Spec.Copy,
		Generation: assigned.Generation,
		Status:     *w.Board.Status(&assigned),
	})
}

// Apply implements [uplink.Store].
func (w Workspaces) Apply(ctx context.Context, item link.Item) error {
	order, err := link.Decode[link.WorkspaceOrder](item.Key, item.Body)
	if err != nil {
		return err
	}
	assigned := &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: item.ID}}
	err = w.Cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(assigned), assigned)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading AssignedWorkspace %s: %w", item.ID, err)
	}
	exists, before := err == nil, checksum(&assigned.Spec)
	if err := checkFence(assigned, item); exists && err != nil {
		return err
	}
	held, _ := stampOf(assigned, item.Key)
	switch {
	case !assigned.DeletionTimestamp.IsZero():
		return nil // the hub delivers it again once it is reported gone
	case !exists && order.Spec == nil:
		return nil // there is nothing to hold still
	case order.Store != nil:
		// First, so that no copy is ever without the credentials of its epoch.
		if err := w.keepGrant(ctx, item, *order.Store); err != nil {
			return err
		}
	case held.Granted && order.Copy == nil:
		if err := w.grants().Remove(ctx, item.ID); err != nil {
			return err
		}
	}
	switch {
	case exists && held.report(item.Key, before).Revision == item.Revision:
		return nil
	case order.Spec != nil:
		assigned.Spec = *order.Spec
	default:
		assigned.Spec.Paused = assigned.Spec.Paused || order.Pause
		assigned.Spec.ReplacePods, item.Uses = order.ReplacePods, held.Uses
	}
	assigned.Spec.Copy = order.Copy
	if workspaceKey(assigned) != item.Key {
		return errors.New("the order's body is for another workspace than its key")
	}
	stamped := newStamp(item, checksum(&assigned.Spec))
	stamped.Granted = order.Store != nil
	if err := stamped.writeTo(assigned); err != nil {
		return err
	}
	if exists {
		return w.Cluster.GetClient().Update(ctx, assigned)
	}
	assigned.Finalizers = []string{workspace.Finalizer}
	return w.Cluster.GetClient().Create(ctx, assigned)
}

// Remove implements [uplink.Store]. The workspace's finalizer holds it until its pod is gone and
// its home is erased. Only here is that asked for, since only the hub knows that a workspace is deleted.
func (w Workspaces) Remove(ctx context.Context, item link.Item) (bool, error) {
	var assigned member.AssignedWorkspace
	if err := w.Cluster.GetAPIReader().Get(ctx, client.ObjectKey{Name: item.ID}, &assigned); err != nil {
		return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
	if err := checkFence(&assigned, item); err != nil {
		return false, err
	}
	if err := w.markForErasure(ctx, &assigned, item); err != nil || !assigned.DeletionTimestamp.IsZero() {
		return false, client.IgnoreNotFound(err)
	}
	return false, client.IgnoreNotFound(w.Cluster.GetClient().Delete(ctx, &assigned, client.Preconditions{UID: &assigned.UID}))
}

// markForErasure stores the order's wish to retain the files in the same write, so that neither is seen
// without the other. The files stay if the order or the copy says so, unless they have moved.
func (w Workspaces) markForErasure(ctx context.Context, assigned *member.AssignedWorkspace, item link.Item) error {
	before := assigned.DeepCopy()
	if len(item.Body) > 0 && assigned.Spec.Storage.Persistent() {
		order, err := link.Decode[link.WorkspaceOrder](item.Key, item.Body)
		if err != nil {
			return err
		}
		if order.Retain || order.Moved {
			assigned.Spec.Storage.Retain = new(!order.Moved)
		}
	}
	metav1.SetMetaDataAnnotation(&assigned.ObjectMeta, member.AnnotationErase, "true")
	if equality.Semantic.DeepEqual(before, assigned) {
		return nil
	}
	if err := w.Cluster.GetClient().Patch(ctx, assigned, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("marking AssignedWorkspace %s for erasure: %w", item.ID, err)
	}
	return nil
}

func checkFence(assigned *member.AssignedWorkspace, item link.Item) error {
	if key := workspaceKey(assigned); key != item.Key {
		return fmt.Errorf("the id %s belongs to %s here", item.ID, key)
	}
	if held, _ := stampOf(assigned, item.Key); item.Epoch < held.Epoch {
		return fmt.Errorf("the order is of epoch %d, but the member holds epoch %d", item.Epoch, held.Epoch)
	}
	return nil
}
