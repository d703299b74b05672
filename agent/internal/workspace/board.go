package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// settleTimeout keeps a workspace whose passes fail from holding up the link of an agent that has just started.
const settleTimeout = 10 * time.Second

// Board shows each workspace's latest status before the cache does, and the news that it runs even
// before that is stored. Its zero value is ready for use, and a nil Board shows only what is stored.
type Board struct {
	mu sync.Mutex
	// posts has an entry for each workspace that this process has worked out a status for.
	posts   map[types.UID]post
	changed []func(*member.AssignedWorkspace)
}

type post struct {
	// status is nil once the cache has caught up.
	status *member.AssignedWorkspaceStatus
	// storedAt is the resource version that has the status, or empty if none has yet.
	storedAt string
}

// mayGoAhead reports whether a status may be shown before it is stored. All that it adds must follow
// from the pod, so that an agent which dies before the write arrives at it again.
func mayGoAhead(ws *member.AssignedWorkspace, status *member.AssignedWorkspaceStatus) bool {
	return status.State == berth.WorkspaceRunning && mayBeAhead(ws) && status.Storage.ClaimName == ws.Status.Storage.ClaimName
}

func mayBeAhead(ws *member.AssignedWorkspace) bool {
	return ws.Spec.Copy == nil && !ws.Spec.Paused && (ws.Status.State == "" || ws.Status.State == berth.WorkspacePending)
}

func (b *Board) post(ws *member.AssignedWorkspace, p post) {
	if b == nil {
		return
	}
	b.mu.Lock()
	if b.posts == nil {
		b.posts = map[types.UID]post{}
	}
	listeners := b.changed
	if shown := b.posts[ws.UID].status; shown == p.status {
		listeners = nil
	}
	b.posts[ws.UID] = p
	b.mu.Unlock()
	for _, changed := range listeners {
		changed(ws)
	}
}

// confirm notes that the stored status is the latest.
func (b *Board) confirm(ws *member.AssignedWorkspace) {
	if b == nil {
		return
	}
	b.mu.Lock()
	p, known := b.posts[ws.UID]
	b.mu.Unlock()
	if !known || p.status != nil && p.storedAt == "" {
		b.post(ws, post{&ws.Status, ws.ResourceVersion})
	}
}

// Status returns the latest status of a workspace from the cache. The caller must not change it, and must
// never pass an older copy of the workspace than it has passed before.
func (b *Board) Status(ws *member.AssignedWorkspace) *member.AssignedWorkspaceStatus {
	if b == nil {
		return &ws.Status
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.posts[ws.UID]
	if p.status == nil {
		return &ws.Status
	}
	if order, err := resourceversion.CompareResourceVersion(ws.ResourceVersion, p.storedAt); err != nil || order < 0 {
		return p.status
	}
	b.posts[ws.UID] = post{}
	return &ws.Status
}

// Watch calls changed whenever a workspace's status may have changed. It returns once the reconciler has
// looked at each workspace whose stored status may be older than what an earlier agent has shown.
func (b *Board) Watch(ctx context.Context, members cache.Cache, changed func(*member.AssignedWorkspace)) error {
	if b == nil {
		return nil
	}
	b.mu.Lock()
	b.changed = append(b.changed, changed)
	b.mu.Unlock()
	informer, err := members.GetInformer(ctx, &member.AssignedWorkspace{})
	if err == nil {
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: b.forget})
	}
	var all member.AssignedWorkspaceList
	if err := errors.Join(err, members.List(ctx, &all, client.UnsafeDisableDeepCopy)); err != nil {
		return fmt.Errorf("watching AssignedWorkspaces: %w", err)
	}
	waiting := all.Items
	_ = wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, settleTimeout, true, func(context.Context) (bool, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		waiting = slices.DeleteFunc(waiting, func(ws member.AssignedWorkspace) bool {
			_, known := b.posts[ws.UID]
			return known || !mayBeAhead(&ws) || ws.DeletionTimestamp != nil
		})
		return len(waiting) == 0, nil
	})
	return ctx.Err()
}

func (b *Board) forget(deleted any) {
	if tombstone, missed := deleted.(toolscache.DeletedFinalStateUnknown); missed {
		deleted = tombstone.Obj
	}
	if ws, ok := deleted.(*member.AssignedWorkspace); ok {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.posts, ws.UID)
	}
}
