package assignment

import (
	"context"
	"errors"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/namespace"
	"github.com/berth-project/berth/agent/internal/uplink"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Claims creates claims from the hub's templates, and reports every claim in the agent's namespaces,
// since each ties its workspaces to this member. It never changes or deletes one.
type Claims struct{ Cluster cluster.Cluster }

var _ uplink.Store = Claims{}

// Watch implements [uplink.Source].
func (c Claims) Watch(ctx context.Context, changed func(link.Key)) error {
	informers := c.Cluster.GetCache()
	return errors.Join(
		uplink.Watch(ctx, informers, &corev1.PersistentVolumeClaim{}, func(claim *corev1.PersistentVolumeClaim) {
			changed(keyOf(link.KindClaim, claim))
		}),
		uplink.Watch(ctx, informers, &corev1.PersistentVolume{}, func(volume *corev1.PersistentVolume) {
			if ref := volume.Spec.ClaimRef; ref != nil {
				changed(link.Key{Kind: link.KindClaim, Namespace: ref.Namespace, Name: ref.Name})
			}
		}),
		uplink.Watch(ctx, informers, &corev1.Namespace{}, func(ns *corev1.Namespace) {
			var claims corev1.PersistentVolumeClaimList
			_ = informers.List(ctx, &claims, client.InNamespace(ns.Name), client.UnsafeDisableDeepCopy) // a synced cache cannot fail
			for i := range claims.Items {
				changed(keyOf(link.KindClaim, &claims.Items[i]))
			}
		}),
	)
}

// Report implements [uplink.Source].
func (c Claims) Report(ctx context.Context, key link.Key) (*link.Report, error) {
	reader := c.Cluster.GetCache()
	var ns corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: key.Namespace}, &ns); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var claim corev1.PersistentVolumeClaim
	if err := reader.Get(ctx, objectKey(key), &claim); err != nil || !namespace.Managed(&ns) {
		return nil, client.IgnoreNotFound(err)
	}
	facts := link.ClaimFacts{Bound: claim.Status.Phase == corev1.ClaimBound}
	var volume corev1.PersistentVolume
	if facts.Bound && reader.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume) == nil && volume.Spec.NodeAffinity != nil {
		facts.Nodes = volume.Spec.NodeAffinity.Required
	}
	return link.WithBody(&link.Report{Key: key}, facts)
}

// Apply implements [uplink.Store].
func (c Claims) Apply(ctx context.Context, item link.Item) error {
	template, err := link.Decode[link.ClaimTemplate](item.Key, item.Body)
	if err != nil {
		return err
	}
	if err := namespace.Ensure(ctx, c.Cluster.GetClient(), item.Namespace, namespace.Labels{}); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.Cluster.GetClient().Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: item.Namespace, Name: item.Name, Labels: with(maps.Clone(template.Labels), berth.LabelManaged, "true")},
		Spec:       template.Spec,
	}))
}

// Remove implements [uplink.Store].
func (Claims) Remove(context.Context, link.Item) (bool, error) {
	return false, errors.New("the agent does not delete named claims")
}
