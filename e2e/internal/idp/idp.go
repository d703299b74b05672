// Package idp is an OIDC provider for tests. It signs in whoever types a name, with the groups that they
// type, and is as strict with its one client as a real provider.
package idp

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"
	certutil "k8s.io/client-go/util/cert"
)

// The one client.
const (
	ClientID     = "berth"
	ClientSecret = "berth-test-secret"
)

// The names of the sign-in form's fields. Groups have spaces between them.
const (
	FieldEmail  = "email"
	FieldGroups = "groups"
)

// The form posts to its own address, query included.
const form = `<!doctype html><title>Sign in</title>
<form method="post">
<label>Email <input name="email" autofocus></label> <label>Groups <input name="groups"></label> <button>Sign in</button>
</form>`

// Claims are what an ID token says.
type Claims struct {
	jwt.Claims

	Nonce    string   `json:"nonce"`
	Email    string   `json:"email"`
	Verified bool     `json:"email_verified"`
	Groups   []string `json:"groups"`
}

// Provider is a running provider.
type Provider struct {
	Issuer string
	// CA, in PEM, is what its certificate is trusted by.
	CA []byte

	redirectURL string
	key         *ecdsa.PrivateKey
	server      *http.Server

	mu     sync.Mutex
	grants map[string]grant
	alter  func(*Claims)
}

type grant struct {
	claims    Claims
	challenge string
}

// Start serves on a free port of the IP address, which both the hub and the browser must reach: for a
// hub on kind, the Docker network's gateway. It sends browsers back to redirectURL only.
func Start(ctx context.Context, ip, redirectURL string) (*Provider, error) {
	chain, servingKey, err := certutil.GenerateSelfSignedCertKey(ip, nil, nil)
	certificate, pairErr := tls.X509KeyPair(chain, servingKey)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(err, pairErr, keyErr); err != nil {
		return nil, fmt.Errorf("making the provider's keys: %w", err)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, "0"))
	if err != nil {
		return nil, err
	}
	p := &Provider{Issuer: "https://" + listener.Addr().String(), CA: chain, redirectURL: redirectURL, key: key, grants: map[string]grant{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /.well-known/openid-configuration", p.describe)
	mux.HandleFunc("GET /keys", func(w http.ResponseWriter, _ *http.Request) {
		reply(w, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public(), Algorithm: string(jose.ES256), Use: "sig"}}})
	})
	mux.HandleFunc("/authorize", p.authorize)
	mux.HandleFunc("POST /token", p.token)
	p.server = &http.Server{Handler: mux, ErrorLog: log.New(io.Discard, "", 0), TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}}}
	go func() { _ = p.server.ServeTLS(listener, "", "") }()
	return p, nil
}

// Close stops the provider.
func (p *Provider) Close() { _ = p.server.Close() }

// Alter has later tokens changed before they are signed. Nil ends that.
func (p *Provider) Alter(change func(*Claims)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.alter = change
}

func reply[T any](w http.ResponseWriter, body T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body)
}

func (p *Provider) describe(w http.ResponseWriter, _ *http.Request) {
	reply(w, struct {
		Issuer     string   `json:"issuer"`
		Authorize  string   `json:"authorization_endpoint"`
		Token      string   `json:"token_endpoint"`
		Keys       string   `json:"jwks_uri"`
		Algorithms []string `json:"id_token_signing_alg_values_supported"`
	}{p.Issuer, p.Issuer + "/authorize", p.Issuer + "/token", p.Issuer + "/keys", []string{string(jose.ES256)}})
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Get("client_id") != ClientID || query.Get("redirect_uri") != p.redirectURL ||
		query.Get("response_type") != "code" || query.Get("code_challenge_method") != "S256" {
		http.Error(w, "want a code flow with PKCE for the client "+ClientID+" at "+p.redirectURL, http.StatusBadRequest)
		return
	}
	email := r.PostFormValue(FieldEmail)
	if email == "" {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, form)
		return
	}
	code := rand.Text()
	claims := Claims{
		Claims: jwt.Claims{Issuer: p.Issuer, Subject: email, Audience: jwt.Audience{ClientID}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))},
		Nonce:  query.Get("nonce"), Email: email, Verified: true, Groups: strings.Fields(r.PostFormValue(FieldGroups)),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.alter != nil {
		p.alter(&claims)
	}
	p.grants[code] = grant{claims, query.Get("code_challenge")}
	http.Redirect(w, r, p.redirectURL+"?"+url.Values{"code": {code}, "state": {query.Get("state")}}.Encode(), http.StatusSeeOther)
}

func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	if id, secret, _ := r.BasicAuth(); id != ClientID || secret != ClientSecret {
		http.Error(w, "invalid_client", http.StatusUnauthorized)
		return
	}
	p.mu.Lock()
	granted, found := p.grants[r.PostFormValue("code")]
	delete(p.grants, r.PostFormValue("code"))
	p.mu.Unlock()
	if !found || granted.challenge != oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier")) {
		http.Error(w, "invalid_grant", http.StatusBadRequest)
		return
	}
	var signed string
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil)
	if err == nil {
		signed, err = jwt.Signed(signer).Claims(granted.claims).Serialize()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	reply(w, struct {
		Type   string `json:"token_type"`
		Access string `json:"access_token"`
		ID     string `json:"id_token"`
	}{"Bearer", rand.Text(), signed})
}
