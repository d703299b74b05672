package hub

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/join"
)

// Invite returns a token with which one cluster can join, once and until the time is up, as the
// MemberCluster of that name. It replaces any earlier token for the name. The client must be able to
// write Secrets in the namespace of a hub that has started.
func Invite(ctx context.Context, c client.Client, hubNamespace, memberName string, ttl time.Duration) (string, error) {
	return join.Invite(ctx, c, hubNamespace, memberName, ttl)
}
