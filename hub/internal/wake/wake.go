// Package wake lets a controller be woken by what happens in the hub's memory, as it is by a watch.
package wake

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Queue is a controller's queue.
type Queue[Request comparable] = workqueue.TypedRateLimitingInterface[Request]

// Source returns a source that calls subscribe with the controller's queue when it starts. The context
// ends when the controller stops.
func Source[Request comparable](subscribe func(context.Context, Queue[Request])) source.TypedSource[Request] {
	return source.TypedFunc[Request](func(ctx context.Context, queue Queue[Request]) error {
		subscribe(ctx, queue)
		return nil
	})
}

// NotAtStart passes over the objects that exist when a controller starts, for a watch that only wakes the
// controller's own objects: each of those gets a pass then anyway.
func NotAtStart() predicate.Predicate {
	return predicate.Funcs{CreateFunc: func(e event.CreateEvent) bool { return !e.IsInInitialList }}
}
