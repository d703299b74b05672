package inventory

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/namespace"
	"github.com/berth-project/berth/agent/internal/uplink"
	"github.com/berth-project/berth/pkg/link"
)

// ClosedNamespaces reports the namespaces that the agent may not work in, so that the hub places no
// workspace of theirs here.
type ClosedNamespaces struct{ Cache cache.Cache }

var _ uplink.Source = ClosedNamespaces{}

// Watch implements [uplink.Source].
func (c ClosedNamespaces) Watch(ctx context.Context, changed func(link.Key)) error {
	return uplink.Watch(ctx, c.Cache, &corev1.Namespace{}, func(ns *corev1.Namespace) {
		changed(link.Key{Kind: link.KindClosedNamespace, Name: ns.Name})
	})
}

// Report implements [uplink.Source].
func (c ClosedNamespaces) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	var ns corev1.Namespace
	if err := c.Cache.Get(ctx, client.ObjectKey{Name: key.Name}, &ns); err != nil || namespace.Managed(&ns) {
		return nil, client.IgnoreNotFound(err)
	}
	return &link.Report{Key: key}, nil
}
