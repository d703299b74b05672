package join

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nkeys"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Anyone who can reach the hub's port can post here, so requests are small and few.
const (
	maxRequestBytes   = 4 << 10
	requestsPerSecond = 50
	requestTimeout    = 10 * time.Second
)

// refusalError is a reason to tell the joining agent.
type refusalError struct {
	status int
	reason string
}

func (e *refusalError) Error() string { return e.reason }

// JoinHandler serves [link.JoinPath].
func (r *Registry) JoinHandler() http.Handler {
	return serveRequests("join", maxRequestBytes, func(ctx context.Context, request link.JoinRequest) error {
		err := r.join(ctx, request)
		if err == nil {
			logr.FromContextOrDiscard(ctx).Info("A member joined", "member", request.Member, "clusterID", request.ClusterID)
		}
		return err
	})
}

func serveRequests[Request link.JoinRequest | link.RenewRequest](what string, maxBytes int64, grant func(context.Context, Request) error) http.Handler {
	limiter := rate.NewLimiter(requestsPerSecond, requestsPerSecond)
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if !limiter.Allow() {
			http.Error(w, fmt.Sprintf("the hub takes %d %s requests a second; try again", requestsPerSecond, what), http.StatusTooManyRequests)
			return
		}
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(requestTimeout))
		var request Request
		if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxBytes)).Decode(&request); err != nil {
			http.Error(w, fmt.Sprintf("a %s request is JSON of at most %d bytes: %v", what, maxBytes, err), http.StatusBadRequest)
			return
		}
		log := logr.FromContextOrDiscard(req.Context()).WithValues("from", req.RemoteAddr)
		err := grant(logr.NewContext(req.Context(), log), request)
		if refusal, refused := errors.AsType[*refusalError](err); refused {
			log.Info("Refused a "+what, "reason", refusal.reason)
			http.Error(w, refusal.reason, refusal.status)
		} else if err != nil {
			log.Error(err, "Could not process a "+what)
			http.Error(w, "the hub could not use its API server; see its log", http.StatusServiceUnavailable)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	})
}

func (r *Registry) join(ctx context.Context, request link.JoinRequest) error {
	if len(validation.IsDNS1123Label(request.Member)) > 0 || !nkeys.IsValidPublicUserKey(request.PublicKey) ||
		request.ClusterID == "" || len(request.ClusterID) > 128 {
		return &refusalError{http.StatusBadRequest, "a join request needs a member's name, a NATS user's public key and a cluster id"}
	}
	var invitation corev1.Secret
	err := r.live.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: invitationPrefix + request.Member}, &invitation)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the invitation: %w", err)
	}
	if err := checkInvitation(invitation.Data, request, time.Now()); err != nil {
		return err
	}

	r.joining.Lock()
	defer r.joining.Unlock()
	if err := r.checkUnique(ctx, request); err != nil {
		return err
	}
	// The update's resource version lets only one of two racing agents spend the token.
	invitation.Data[keyUsedBy] = []byte(user(request))
	if err := r.client.Update(ctx, &invitation); err != nil {
		return fmt.Errorf("spending the token: %w", err)
	}
	return store(ctx, r.client, r.namespace, bindingPrefix+request.Member, map[string][]byte{
		keyPublicKey: []byte(request.PublicKey),
		keyClusterID: []byte(request.ClusterID),
	})
}

func user(request link.JoinRequest) string { return request.PublicKey + " " + request.ClusterID }

func checkInvitation(invitation map[string][]byte, request link.JoinRequest, now time.Time) error {
	refuse := func(why string) error {
		return &refusalError{http.StatusForbidden, fmt.Sprintf("the join token %s; get a new one with `berth join %s`", why, request.Member)}
	}
	if subtle.ConstantTimeCompare(invitation[keySecretHash], hashSecret(request.Secret)) != 1 {
		return refuse("is unknown to this hub, or was replaced by a newer one")
	}
	switch string(invitation[keyUsedBy]) {
	case user(request):
		return nil // the same agent again, which missed the answer
	case "":
	default:
		return refuse("has already been used")
	}
	if expires, err := time.Parse(time.RFC3339, string(invitation[keyExpires])); err != nil || now.After(expires) {
		return refuse("expired at " + string(invitation[keyExpires]))
	}
	return nil
}

// checkUnique keeps names and clusters one to one.
func (r *Registry) checkUnique(ctx context.Context, request link.JoinRequest) error {
	var cluster berth.MemberCluster
	err := r.live.Get(ctx, client.ObjectKey{Name: request.Member}, &cluster)
	if apierrors.IsNotFound(err) {
		return &refusalError{http.StatusConflict, fmt.Sprintf("the hub has no MemberCluster %q; create it, or run `berth join %[1]s`", request.Member)}
	} else if err != nil {
		return fmt.Errorf("reading the MemberCluster: %w", err)
	}
	var secrets corev1.SecretList
	if err := r.live.List(ctx, &secrets, client.InNamespace(r.namespace), client.HasLabels{berth.LabelInternal}); err != nil {
		return fmt.Errorf("listing bindings: %w", err)
	}
	for i := range secrets.Items {
		member, isBinding := r.MemberOf(&secrets.Items[i])
		sameName, sameCluster := member == request.Member, bindingIn(&secrets.Items[i]).ClusterID == request.ClusterID
		switch {
		case !isBinding || sameName == sameCluster:
		case sameName:
			return &refusalError{http.StatusConflict, fmt.Sprintf(
				"the name %q belongs to another cluster; choose another name, or free this one with `berth leave %[1]s`", member)}
		default:
			return &refusalError{http.StatusConflict, fmt.Sprintf(
				"this cluster has already joined as %q; run `berth leave %[1]s` first", member)}
		}
	}
	return nil
}
