package access

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

const (
	// An answer is used again for this long.
	allowedFor = 5 * time.Second
	deniedFor  = time.Second
	// outageGrace is how long a yes outlasts an API server that does not answer. No role can be revoked
	// meanwhile, and an upgrade of the control plane should not interrupt everyone's work.
	outageGrace = 5 * time.Minute

	reviewTimeout = 3 * time.Second
	maxAnswers    = 20_000
)

// ReviewFunc puts a SubjectAccessReview to the hub's API server.
type ReviewFunc func(context.Context, authorizationv1.SubjectAccessReviewSpec) (allowed bool, err error)

type answer struct {
	allowed bool
	// given is when the API server answered, and stale when to ask again.
	given, stale time.Time
}

// reviewer asks RBAC, and remembers its answers briefly.
type reviewer struct {
	review  ReviewFunc
	answers *cache.LRUExpireCache
	asking  singleflight.Group
}

func (r *reviewer) may(ctx context.Context, user User, action authorizationv1.ResourceAttributes) (bool, error) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: user.Name, UID: user.UID, Groups: user.Groups, ResourceAttributes: &action}
	spec.Extra = make(map[string]authorizationv1.ExtraValue, len(user.Extra))
	for key, values := range user.Extra {
		spec.Extra[key] = values
	}
	question, err := json.Marshal(spec)
	utilruntime.Must(err) // it holds only strings
	key := sha256.Sum256(question)
	remembered, _ := r.answers.Get(key)
	last, _ := remembered.(answer)
	if time.Now().Before(last.stale) {
		return last.allowed, nil
	}
	result, err, _ := r.asking.Do(string(key[:]), func() (any, error) {
		next, err := r.ask(ctx, spec, last)
		if err == nil {
			r.answers.Add(key, next, outageGrace)
		}
		return next.allowed, err
	})
	allowed, _ := result.(bool)
	return allowed, err
}

func (r *reviewer) ask(ctx context.Context, spec authorizationv1.SubjectAccessReviewSpec, last answer) (answer, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reviewTimeout) // others wait for the same answer
	defer cancel()
	allowed, err := r.review(ctx, spec)
	switch now := time.Now(); {
	case err == nil && allowed:
		return answer{true, now, now.Add(allowedFor)}, nil
	case err == nil:
		return answer{false, now, now.Add(deniedFor)}, nil
	case last.allowed && now.Sub(last.given) < outageGrace:
		return answer{true, last.given, now.Add(allowedFor)}, nil
	default:
		return answer{}, fmt.Errorf("asking the hub's API server what user %q may do: %w", spec.User, err)
	}
}
