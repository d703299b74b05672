package access

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
)

const (
	providerTimeout = 10 * time.Second
	// attemptLifetime is how long someone may take at the provider.
	attemptLifetime = 15 * time.Minute
	attemptPurpose  = "sign-in"
	browserCookie   = "sign-in"
)

// ErrStaleSignIn is for an answer from the provider that this browser did not ask for lately.
var ErrStaleSignIn = errors.New("this sign-in has expired, or was begun in another browser")

// OIDCConfig describes the provider, and the hub as its client.
type OIDCConfig struct {
	Issuer                 string
	ClientID, ClientSecret string
	// CAs, in PEM, replace the system's authorities for the provider.
	CAs []byte
	// Scopes are asked for besides openid.
	Scopes      []string
	Claims      Claims
	RedirectURL string
}

// OIDC signs browsers in with the authorization code flow and PKCE.
type OIDC struct {
	config OIDCConfig
	sealer Sealer
	client *http.Client

	discovery singleflight.Group
	provider  atomic.Pointer[oidc.Provider]
}

// attempt travels through the provider, sealed, as the state.
type attempt struct {
	Workspace types.NamespacedName `json:"w"`
	// Return is the path and query that the browser asked for.
	Return string `json:"r"`
	// Browser is also in a cookie, so that nobody can finish their sign-in in another's browser.
	Browser  string `json:"b"`
	Nonce    string `json:"n"`
	Verifier string `json:"v"`
}

// NewOIDC does not call the provider: a hub must start while that is down.
func NewOIDC(config OIDCConfig, sealer Sealer) (*OIDC, error) {
	config.Claims = config.Claims.withDefaults(config.Issuer)
	if issuer, err := url.Parse(config.Issuer); err != nil || issuer.Scheme != "https" || issuer.Host == "" {
		return nil, fmt.Errorf("the OIDC issuer must be an https URL, not %q", config.Issuer)
	}
	if config.ClientID == "" {
		return nil, errors.New("an OIDC issuer needs a client id")
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if len(config.CAs) > 0 {
		if trust.RootCAs = x509.NewCertPool(); !trust.RootCAs.AppendCertsFromPEM(config.CAs) {
			return nil, errors.New("the OIDC provider's CA bundle holds no PEM certificate")
		}
	}
	transport := utilnet.SetTransportDefaults(&http.Transport{TLSClientConfig: trust})
	return &OIDC{config: config, sealer: sealer, client: &http.Client{Transport: transport, Timeout: providerTimeout}}, nil
}

func (o *OIDC) discover(ctx context.Context) (*oidc.Provider, error) {
	if provider := o.provider.Load(); provider != nil {
		return provider, nil
	}
	_, err, _ := o.discovery.Do("", func() (any, error) {
		provider, err := oidc.NewProvider(oidc.ClientContext(context.WithoutCancel(ctx), o.client), o.config.Issuer)
		if err != nil {
			return nil, fmt.Errorf("the hub cannot use the sign-in provider %s: %w", o.config.Issuer, err)
		}
		o.provider.Store(provider)
		return provider, nil
	})
	return o.provider.Load(), err
}

func (o *OIDC) oauth(provider *oidc.Provider) *oauth2.Config {
	return &oauth2.Config{
		ClientID: o.config.ClientID, ClientSecret: o.config.ClientSecret, Endpoint: provider.Endpoint(),
		RedirectURL: o.config.RedirectURL, Scopes: append([]string{oidc.ScopeOpenID}, o.config.Scopes...),
	}
}

// Begin marks the browser, and returns the address at the provider to send it to.
func (o *OIDC) Begin(w http.ResponseWriter, r *http.Request, scope Scope, returnTo string) (string, error) {
	provider, err := o.discover(r.Context())
	if err != nil {
		return "", err
	}
	a := attempt{Workspace: scope.Workspace, Return: returnTo, Browser: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	if earlier, err := r.Cookie(scope.cookieName(browserCookie)); err == nil && len(earlier.Value) == len(a.Browser) {
		a.Browser = earlier.Value // another tab may be signing in too
	}
	scope.setCookie(w, scope.cookieName(browserCookie), a.Browser, attemptLifetime)
	state := seal(o.sealer, attemptPurpose, a, time.Now().Add(attemptLifetime))
	return o.oauth(provider).AuthCodeURL(state, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)), nil
}

// Destination returns the workspace that the provider's answer is for. The answer comes to the hub's
// origin, and must be passed on to the workspace's, which has the browser's mark.
func (o *OIDC) Destination(r *http.Request) (types.NamespacedName, bool) {
	a, _, ok := unseal[attempt](o.sealer, attemptPurpose, r.URL.Query().Get("state"))
	return a.Workspace, ok
}

// Finish checks the provider's answer, and returns the user and what was given to Begin as returnTo.
func (o *OIDC) Finish(r *http.Request, scope Scope) (user User, returnTo string, err error) {
	query := r.URL.Query()
	a, _, ok := unseal[attempt](o.sealer, attemptPurpose, query.Get("state"))
	mark, err := r.Cookie(scope.cookieName(browserCookie))
	if !ok || err != nil || a.Workspace != scope.Workspace || subtle.ConstantTimeCompare([]byte(mark.Value), []byte(a.Browser)) != 1 {
		return User{}, "", ErrStaleSignIn
	}
	if refusal := query.Get("error"); refusal != "" {
		return User{}, "", fmt.Errorf("the provider answered %.64q: %.256q", refusal, query.Get("error_description"))
	}
	user, err = o.exchange(oidc.ClientContext(r.Context(), o.client), query.Get("code"), a)
	return user, a.Return, err
}

func (o *OIDC) exchange(ctx context.Context, code string, a attempt) (User, error) {
	provider, err := o.discover(ctx)
	if err != nil {
		return User{}, err
	}
	tokens, err := o.oauth(provider).Exchange(ctx, code, oauth2.VerifierOption(a.Verifier))
	if err != nil {
		return User{}, fmt.Errorf("the provider gave no token: %w", err)
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: o.config.ClientID}).Verify(ctx, signed)
	if err != nil {
		return User{}, fmt.Errorf("the provider's token is not valid: %w", err)
	}
	if token.Nonce != a.Nonce {
		return User{}, errors.New("the provider's token is for another sign-in")
	}
	var claims map[string]json.RawMessage
	if err := token.Claims(&claims); err != nil {
		return User{}, fmt.Errorf("reading the provider's token: %w", err)
	}
	return o.config.Claims.user(claims)
}
