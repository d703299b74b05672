package hub

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/gateway"
	"github.com/berth-project/berth/hub/internal/gateway/origin"
	"github.com/berth-project/berth/hub/internal/server"
)

// Defaults of [GatewayOptions] and [OIDCOptions].
const (
	DefaultSessionLifetime = 12 * time.Hour
	DefaultLinkLifetime    = 2 * time.Minute
	DefaultUsernameClaim   = "email"
	DefaultGroupsClaim     = "groups"
)

// GatewayOptions say how browsers reach workspaces.
type GatewayOptions struct {
	// URL is the address at which browsers reach the hub's port. It defaults to the members' URL. With
	// neither, only the CLI reaches workspaces.
	URL string
	// Domain gives each workspace a host name of its own below it. If it is empty, all share one origin.
	Domain string
	// CertFile and KeyFile, if set, are served to browsers in place of a certificate from the hub's own
	// CA. They are read again when they change.
	CertFile, KeyFile string
	// SessionLifetime is how long a browser stays signed in, and LinkLifetime how long an unused link works.
	SessionLifetime, LinkLifetime time.Duration
	OIDC                          OIDCOptions
}

// OIDCOptions name the provider that browsers sign in with. Without an issuer they need a link.
type OIDCOptions struct {
	Issuer                 string
	ClientID, ClientSecret string
	// CAs, in PEM, replace the system's authorities for the issuer.
	CAs []byte
	// Scopes are asked for besides openid. They default to email and profile.
	Scopes []string
	// The claims that name a user and their groups, and what is put before each name.
	UsernameClaim, UsernamePrefix string
	GroupsClaim, GroupsPrefix     string
}

// layout checks the gateway's options.
func (o *Options) layout() (origin.Layout, error) {
	g := &o.Gateway
	members, _ := url.Parse(o.URL) // validated
	address := g.URL
	if address == "" && o.URL != "" {
		address = "https://" + members.Host
	}
	layout, err := origin.NewLayout(address, g.Domain)
	switch {
	case err != nil:
		return layout, err
	case g.SessionLifetime < 0 || g.LinkLifetime < 0:
		return layout, errors.New("the lifetimes of sessions and links cannot be negative")
	case (g.CertFile == "") != (g.KeyFile == ""):
		return layout, errors.New("a certificate for browsers needs both its own file and its key's")
	case !layout.Known() && (g.OIDC.Issuer != "" || g.CertFile != ""):
		return layout, errors.New("OIDC, and a certificate for browsers, need the URL at which browsers reach the hub")
	case g.CertFile != "" && layout.Serves(members.Hostname()):
		return layout, fmt.Errorf("members trust only the hub's own CA at %s, so a certificate for browsers needs another host name; "+
			"set the gateway's URL to one, and keep the members' out of its domain", strings.ToLower(members.Hostname()))
	default:
		return layout, nil
	}
}

func (r *replica) newGateway(mgr manager.Manager) (*gateway.Gateway, error) {
	options := r.Gateway
	sealer, err := access.NewSealer(r.keys.Derive("sessions"))
	if err != nil {
		return nil, err
	}
	config := gateway.Config{
		Layout: r.origins, Cache: mgr.GetCache(), Writer: mgr.GetClient(), Tunnels: r.dialer,
		Guard:      access.NewGuard(mgr.GetCache(), access.ReviewWith(mgr.GetClient())),
		Sessions:   access.Sessions{Sealer: sealer, Lifetime: cmp.Or(options.SessionLifetime, DefaultSessionLifetime)},
		Links:      access.NewLinks(cmp.Or(options.LinkLifetime, DefaultLinkLifetime)),
		FrontProxy: access.NewFrontProxy(mgr.GetAPIReader()),
		HasConsole: r.Console.Enabled,
		Explain:    r.explain, Elected: mgr.Elected(),
		Registry: r.registry, Log: r.Log.WithName("gateway"),
	}
	if oidc := options.OIDC; oidc.Issuer != "" {
		if oidc.Scopes == nil {
			oidc.Scopes = []string{"email", "profile"}
		}
		config.OIDC, err = access.NewOIDC(access.OIDCConfig{
			Issuer: oidc.Issuer, ClientID: oidc.ClientID, ClientSecret: oidc.ClientSecret, CAs: oidc.CAs, Scopes: oidc.Scopes,
			RedirectURL: r.origins.Hub() + gateway.CallbackPath,
			Claims: access.Claims{
				Username: cmp.Or(oidc.UsernameClaim, DefaultUsernameClaim), UsernamePrefix: oidc.UsernamePrefix,
				Groups: cmp.Or(oidc.GroupsClaim, DefaultGroupsClaim), GroupsPrefix: oidc.GroupsPrefix,
			},
		}, sealer)
	}
	return gateway.New(config), err
}

// portTLS gives browsers, which are known by the name that they ask for, the admin's certificate if there is one.
func (r *replica) portTLS(mgr manager.Manager) (server.TLS, error) {
	if r.Gateway.CertFile == "" {
		return server.TLS{}, nil
	}
	files, err := certwatcher.New(r.Gateway.CertFile, r.Gateway.KeyFile)
	if err != nil {
		return server.TLS{}, fmt.Errorf("loading the certificate for browsers: %w", err)
	}
	return server.TLS{Prefer: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if !r.origins.Serves(hello.ServerName) {
			return nil, nil
		}
		return files.GetCertificate(hello)
	}}, mgr.Add(files)
}
