package access

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// headerVouched holds the user whom another replica of the hub has identified.
const headerVouched = "Berth-User"

type fromReplicaKey struct{}

// Vouch returns a copy of the request that names its user to a replica that it may be passed on to.
func Vouch(r *http.Request, user User) *http.Request {
	encoded, err := json.Marshal(user)
	utilruntime.Must(err) // it holds only strings
	r = r.Clone(r.Context())
	r.Header.Del("Connection") // with which a client could have a proxy drop the header
	r.Header.Set(headerVouched, base64.StdEncoding.EncodeToString(encoded))
	return r
}

// FromReplicas wraps a handler that only other replicas can reach, so that [FrontProxy] believes them.
func FromReplicas(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), fromReplicaKey{}, true)))
	})
}

func vouchedFor(r *http.Request) (user User, _ error) {
	encoded, err := base64.StdEncoding.DecodeString(r.Header.Get(headerVouched))
	if err != nil || json.Unmarshal(encoded, &user) != nil || user.Name == "" {
		return User{}, ErrNotFromAPIServer
	}
	return user, nil
}
