package join

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/link"
)

const maxRenewalBytes = 16 << 10

// RenewHandler serves [link.RenewPath].
func (r *Registry) RenewHandler() http.Handler {
	return serveRequests("renewal", maxRenewalBytes, r.renew)
}

func (r *Registry) renew(ctx context.Context, request link.RenewRequest) error {
	if len(validation.IsDNS1123Label(request.Member)) > 0 || len(request.Handovers) > link.MaxHandovers {
		return &refusalError{http.StatusBadRequest, fmt.Sprintf("a renewal needs a member's name, and at most %d handovers", link.MaxHandovers)}
	}
	var binding corev1.Secret
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: bindingPrefix + request.Member}, &binding); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the binding: %w", err)
	}
	bound := bindingIn(&binding).PublicKey
	switch next, ok := request.Successor(bound); {
	case !ok || bound == "":
		return &refusalError{http.StatusForbidden, fmt.Sprintf("member %q is bound to none of this agent's keys; run `berth join %[1]s`", request.Member)}
	case next == bound:
		return nil // the same agent again, which missed the answer
	default:
		binding.Data[keyPublicKey] = []byte(next)
	}
	if err := r.client.Update(ctx, &binding); err != nil {
		return fmt.Errorf("binding the new key: %w", err)
	}
	logr.FromContextOrDiscard(ctx).Info("A member renewed its key", "member", request.Member)
	return nil
}
