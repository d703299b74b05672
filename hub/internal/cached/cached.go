// Package cached reads workspaces from the hub's cache in place. A client's List copies each, even when it
// is told not to deep-copy, which in a large fleet is tens of megabytes a call.
package cached

import (
	"context"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	byKind   = "cached.kind"
	byMember = "cached.member"
)

// Workspaces returns the cache's own objects, in no order. They must not be changed.
type Workspaces struct{ indexer toolscache.Indexer }

// Index prepares a cache that has yet to start. What it returns is whole once that has synced.
func Index(ctx context.Context, informers cache.Informers) (Workspaces, error) {
	for name, keysOf := range map[string]client.IndexerFunc{byKind: KindOf, byMember: MembersOf} {
		if err := informers.IndexField(ctx, &berth.Workspace{}, name, keysOf); err != nil {
			return Workspaces{}, fmt.Errorf("indexing workspaces (are Berth's CRDs installed?): %w", err)
		}
	}
	informer, err := informers.GetInformer(ctx, &berth.Workspace{})
	if err != nil {
		return Workspaces{}, fmt.Errorf("watching workspaces: %w", err)
	}
	shared, ok := informer.(toolscache.SharedIndexInformer)
	if !ok {
		return Workspaces{}, fmt.Errorf("the cache keeps workspaces in a %T, which cannot be read in place", informer)
	}
	return Workspaces{shared.GetIndexer()}, nil
}

// KindOf returns the name of a workspace's kind.
func KindOf(object client.Object) []string {
	if ws, ok := object.(*berth.Workspace); ok {
		return []string{string(ws.Spec.Kind)}
	}
	return nil
}

// MembersOf returns the members on which a workspace has a placement.
func MembersOf(object client.Object) (members []string) {
	if ws, ok := object.(*berth.Workspace); ok {
		for _, placement := range ws.Status.Placements {
			members = append(members, placement.Cluster)
		}
	}
	return members
}

// PlacedOn selects what [Workspaces.On] returns, for a List from the same cache.
func PlacedOn(member string) client.ListOption { return client.MatchingFields{byMember: member} }

// All returns every workspace.
func (w Workspaces) All() []*berth.Workspace { return typed(w.indexer.List()) }

// In returns the workspaces of a namespace.
func (w Workspaces) In(namespace string) []*berth.Workspace {
	return w.byIndex(toolscache.NamespaceIndex, namespace)
}

// OfKind returns the workspaces of a WorkspaceKind.
func (w Workspaces) OfKind(name string) []*berth.Workspace { return w.indexed(byKind, name) }

// On returns the workspaces that have a placement on the member.
func (w Workspaces) On(member string) []*berth.Workspace { return w.indexed(byMember, member) }

// indexed spells the index and the key as controller-runtime does, which a test checks.
func (w Workspaces) indexed(field, value string) []*berth.Workspace {
	return w.byIndex("field:"+field, "__all_namespaces/"+value)
}

func (w Workspaces) byIndex(name, key string) []*berth.Workspace {
	found, err := w.indexer.ByIndex(name, key)
	if err != nil {
		panic(err) // to go on would count every member as empty
	}
	return typed(found)
}

func typed(objects []any) []*berth.Workspace {
	workspaces := make([]*berth.Workspace, len(objects))
	for i, object := range objects {
		workspaces[i], _ = object.(*berth.Workspace)
	}
	return workspaces
}
