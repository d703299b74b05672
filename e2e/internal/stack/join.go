package stack

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub"
)

// Invite creates the MemberCluster if it is missing, and returns a token for it.
func (h *Hub) Invite(ctx context.Context, name string, ttl time.Duration) (string, error) {
	if err := h.Client.Create(ctx, &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: name}}); client.IgnoreAlreadyExists(err) != nil {
		return "", err
	}
	return hub.Invite(ctx, h.Client, Namespace, name, ttl)
}

// Offer invites the member under its own name, and gives it the token.
func (h *Hub) Offer(ctx context.Context, m *Member) error {
	token, err := h.Invite(ctx, m.Name, time.Hour)
	if err != nil {
		return err
	}
	return m.GiveToken(ctx, token)
}

// AwaitReady waits until the named member is Ready on the hub.
func (h *Hub) AwaitReady(ctx context.Context, name string) error {
	return Until(ctx, startTimeout, func() error {
		var cluster berth.MemberCluster
		if err := h.Client.Get(ctx, client.ObjectKey{Name: name}, &cluster); err != nil {
			return err
		}
		if !meta.IsStatusConditionTrue(cluster.Status.Conditions, berth.ConditionReady) {
			return fmt.Errorf("member %s is not ready: %v", name, cluster.Status.Conditions)
		}
		return nil
	})
}
