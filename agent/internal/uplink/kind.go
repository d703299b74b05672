// Package uplink is one member's end of the link: it joins the hub, stores the items that come down,
// and streams reports up. It knows no kind; each is an entry of a table.
package uplink

import (
	"context"
	"errors"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/link"
)

// Source reports the member's objects of one kind.
type Source interface {
	// Watch calls changed for every object that exists, returns, and from then on calls it whenever
	// a report may have changed. Calling it too often is harmless.
	Watch(ctx context.Context, changed func(link.Key)) error
	// Report returns the object's present report, or nil if there is no such object. It reads caches only.
	Report(ctx context.Context, key link.Key) (*link.Report, error)
}

// Store is a Source whose objects the hub can also deliver. Both methods may be repeated, and their
// errors are shown to people on the hub.
type Store interface {
	Source
	// Apply stores the item.
	Apply(ctx context.Context, item link.Item) error
	// Remove starts to delete the object, and returns true if the API server no longer has it.
	Remove(ctx context.Context, item link.Item) (absent bool, err error)
}

// Watch calls changed with each cached object of one type, returns, and from then on calls it with
// both sides of every change. It is the usual way to write [Source.Watch].
func Watch[Object client.Object](ctx context.Context, informers cache.Informers, example Object, changed func(Object)) error {
	informer, err := informers.GetInformer(ctx, example)
	if err != nil {
		return fmt.Errorf("watching %T: %w", example, err)
	}
	notify := func(object any) {
		if tombstone, missed := object.(toolscache.DeletedFinalStateUnknown); missed {
			object = tombstone.Obj
		}
		if typed, ok := object.(Object); ok {
			changed(typed)
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(old, current any) { notify(old); notify(current) },
		DeleteFunc: notify,
	})
	if err != nil {
		return fmt.Errorf("watching %T: %w", example, err)
	}
	if !toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
		return errors.Join(fmt.Errorf("listing %T", example), ctx.Err())
	}
	return nil
}
