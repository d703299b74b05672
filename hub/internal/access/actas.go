package access

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

type userKey struct{}

// As returns a context in which the clients of an [Impersonating] config act as the user.
func As(ctx context.Context, user User) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// Impersonating returns a config whose every request is made as the user of its context, so that RBAC,
// admission and the audit log all see that user. A request without one fails.
func Impersonating(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	return config
}

type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(r *http.Request) (*http.Response, error) {
	user, _ := r.Context().Value(userKey{}).(User)
	if user.Name == "" || r.Header.Get(transport.ImpersonateUserHeader) != "" {
		return nil, errors.New("a request on a user's behalf must name exactly one")
	}
	as := transport.ImpersonationConfig{UserName: user.Name, UID: user.UID, Groups: user.Groups, Extra: user.Extra}
	return transport.NewImpersonatingRoundTripper(as, i.next).RoundTrip(r)
}
