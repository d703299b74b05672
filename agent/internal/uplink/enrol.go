package uplink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	identitySecret = "berth-agent-identity" //nolint:gosec // The Secret's name.
	keySeed        = "seed"
	keyMember      = "member"
	keyPin         = "pin"
	// keyToken holds the token in the token Secret, and the fingerprint of the spent one in the identity.
	keyToken = "token"

	tokenPollInterval = 2 * time.Second
	refusedJoinRetry  = 15 * time.Second
	joinTimeout       = 15 * time.Second
)

// identity is what the agent signs in with.
type identity struct {
	seed, member, token string
	pin                 link.Pin
}

// enroller joins the hub whenever there is a token that has not been spent. A bad token leaves an
// identity that works alone.
type enroller struct {
	config    Config
	clusterID string
	status    *status

	refusedToken string
	refusedUntil time.Time
	// renewalPause ends the wait after a renewal has failed.
	renewalPause time.Time
}

func (e *enroller) run(ctx context.Context, identities chan<- identity) {
	var current identity
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		id := e.enrol(ctx)
		if id.member == "" || id == current {
			return
		}
		select {
		case identities <- id:
			current = id
		case <-ctx.Done():
		}
	}, tokenPollInterval)
}

// enrol returns the identity to use, which has no member if there is none yet.
func (e *enroller) enrol(ctx context.Context) identity {
	stored, identityErr := e.secret(ctx, identitySecret)
	offered, tokenErr := e.secret(ctx, e.config.TokenSecret)
	if identityErr != nil || tokenErr != nil {
		return identity{}
	}
	id, text := identityIn(stored), strings.TrimSpace(string(offered.Data[keyToken]))
	fingerprint := operator.Fingerprint([]byte(text))
	switch {
	case text == "" && id.member == "":
		e.status.joining("", fmt.Errorf("waiting for a join token under the key %q of Secret %s/%s; `berth join` makes one",
			keyToken, e.config.Namespace, e.config.TokenSecret), false)
	case text == "" || fingerprint == id.token:
		e.status.joining(id.token, nil, false)
	case fingerprint != e.refusedToken || time.Now().After(e.refusedUntil):
		final, err := e.join(ctx, stored, text, fingerprint)
		e.status.joining(fingerprint, err, final)
		if err == nil {
			return identityIn(stored)
		}
		if final {
			e.refusedToken, e.refusedUntil = fingerprint, time.Now().Add(refusedJoinRetry)
		}
		return id
	}
	e.renew(ctx, stored)
	return identityIn(stored)
}

func identityIn(secret *corev1.Secret) identity {
	return identity{
		seed:   string(secret.Data[keySeed]),
		member: string(secret.Data[keyMember]),
		token:  string(secret.Data[keyToken]),
		pin:    link.Pin(secret.Data[keyPin]),
	}
}

// secret returns an empty Secret of that name if there is none.
func (e *enroller) secret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: e.config.Namespace, Name: name}}
	err := client.IgnoreNotFound(e.config.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret))
	if err != nil && ctx.Err() == nil {
		e.config.Log.Error(err, "Could not read a Secret", "name", name)
	}
	return secret, err
}

// join spends the token and records the result in the identity Secret. It returns true with an error
// that trying again soon will not mend.
func (e *enroller) join(ctx context.Context, stored *corev1.Secret, text, fingerprint string) (final bool, err error) {
	token, err := link.ParseToken(text)
	if err != nil {
		return true, err
	}
	publicKey, err := e.ensureKey(ctx, stored)
	if err != nil {
		return false, err
	}
	request := link.JoinRequest{Member: token.Member, Secret: token.Secret, PublicKey: publicKey, ClusterID: e.clusterID}
	if final, err := post(ctx, e.config.Route, token.Pin, link.JoinPath, request); err != nil {
		return final, err
	}
	if string(stored.Data[keyMember]) != token.Member { // they are signed for one name
		delete(stored.Data, keyHandovers)
		delete(stored.Data, keyNextSeed)
	}
	stored.Data[keyMember], stored.Data[keyPin], stored.Data[keyToken] = []byte(token.Member), []byte(token.Pin), []byte(fingerprint)
	if err := e.config.Client.Update(ctx, stored); err != nil {
		return false, fmt.Errorf("storing Secret %s: %w", identitySecret, err)
	}
	e.config.Log.Info("Joined the hub", "member", token.Member)
	return false, nil
}

// ensureKey stores the key before it is used, so that an agent killed while joining can ask again.
func (e *enroller) ensureKey(ctx context.Context, stored *corev1.Secret) (string, error) {
	if key, err := nkeys.FromSeed(stored.Data[keySeed]); err == nil {
		return key.PublicKey()
	}
	key, err := nkeys.CreateUser()
	if err != nil {
		return "", fmt.Errorf("making a key: %w", err)
	}
	seed, err := key.Seed()
	if err != nil {
		return "", fmt.Errorf("making a key: %w", err)
	}
	stored.Labels = map[string]string{berth.LabelInternal: "true"}
	stored.Data = map[string][]byte{keySeed: seed}
	if stored.ResourceVersion == "" {
		err = e.config.Client.Create(ctx, stored)
	} else {
		err = e.config.Client.Update(ctx, stored)
	}
	if err != nil {
		return "", fmt.Errorf("storing Secret %s: %w", identitySecret, err)
	}
	return key.PublicKey()
}

// post returns true with an error that trying again soon will not mend.
func post[Request link.JoinRequest | link.RenewRequest](ctx context.Context, route link.Route, pin link.Pin, path string, request Request) (final bool, err error) {
	transport, err := route.Transport(pin)
	if err != nil {
		return true, err
	}
	defer transport.CloseIdleConnections()
	body, err := json.Marshal(request)
	if err != nil {
		return true, fmt.Errorf("encoding the request: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	sent, err := http.NewRequestWithContext(ctx, http.MethodPost, route.HubURL.JoinPath(path).String(), bytes.NewReader(body))
	if err != nil {
		return true, fmt.Errorf("making the request: %w", err)
	}
	sent.Header.Set("Content-Type", "application/json")
	response, err := transport.RoundTrip(sent)
	if err != nil {
		return false, fmt.Errorf("cannot reach the hub at %s: %w", route.HubURL, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusNoContent {
		return false, nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024)) // the status alone still says something
	final = response.StatusCode < http.StatusInternalServerError && response.StatusCode != http.StatusTooManyRequests
	return final, fmt.Errorf("the hub refused (%s): %s", response.Status, bytes.TrimSpace(reason))
}
