package cli

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// checkIdentity fails if the hub has bound the name to another cluster, or the cluster to another name.
func checkIdentity(ctx context.Context, hub, member *cluster, name string) error {
	id, err := member.id(ctx)
	if err != nil {
		return err
	}
	var members berth.MemberClusterList
	if err := hub.List(ctx, &members); err != nil {
		return fmt.Errorf("listing members: %w", err)
	}
	for i := range members.Items {
		switch known := &members.Items[i]; {
		case known.Name != name && known.Status.ClusterID == id:
			return fmt.Errorf("the cluster at %s has joined as %q, not %q; use that name, or check --member-context", member.config.Host, known.Name, name)
		case known.Name == name && known.Status.ClusterID != "" && known.Status.ClusterID != id:
			return fmt.Errorf("the name %q is bound to another cluster than the one at %s; use another name, or check --member-context", name, member.config.Host)
		}
	}
	return nil
}

// ensureMember creates the MemberCluster, or adds the labels to the one that exists.
func ensureMember(ctx context.Context, hub *cluster, name string, labels map[string]string) (_ *berth.MemberCluster, created bool, _ error) {
	member := &berth.MemberCluster{}
	switch err := hub.Get(ctx, client.ObjectKey{Name: name}, member); {
	case apierrors.IsNotFound(err):
		member.Name, member.Labels = name, labels
		return member, true, hub.Create(ctx, member)
	case err != nil:
		return nil, false, fmt.Errorf("reading MemberCluster %q: %w", name, err)
	case !member.DeletionTimestamp.IsZero():
		return nil, false, fmt.Errorf("member %q is leaving; wait until it is gone, or end that with leave --abandon", name)
	}
	return member, false, mergeMetadata(ctx, hub, member, metav1.ObjectMeta{Labels: labels})
}

// mergeMetadata adds labels and annotations to an object, and keeps those that it has.
func mergeMetadata(ctx context.Context, c *cluster, object client.Object, metadata metav1.ObjectMeta) error {
	patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metadata})
	if err != nil {
		return fmt.Errorf("encoding a patch: %w", err)
	}
	return c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}
