package main

import (
	"flag"
	"os"
	"strings"

	"github.com/berth-project/berth/hub"
)

func addGatewayFlags(gateway *hub.GatewayOptions) {
	flag.StringVar(&gateway.URL, "gateway-url", "", "the https address at which browsers reach the port (default: that of --url)")
	flag.StringVar(&gateway.Domain, "gateway-domain", "", "a wildcard domain under which each workspace gets an origin of its own")
	flag.StringVar(&gateway.CertFile, "gateway-cert-file", "", "a PEM certificate chain to serve to browsers")
	flag.StringVar(&gateway.KeyFile, "gateway-key-file", "", "the key of --gateway-cert-file")
	flag.DurationVar(&gateway.SessionLifetime, "session-lifetime", hub.DefaultSessionLifetime, "how long a browser stays signed in")
	flag.DurationVar(&gateway.LinkLifetime, "link-lifetime", hub.DefaultLinkLifetime, "how long an unused one-time link works")

	oidc := &gateway.OIDC
	flag.StringVar(&oidc.Issuer, "oidc-issuer", "", "the https address of the provider that browsers sign in with")
	flag.StringVar(&oidc.ClientID, "oidc-client-id", "", "the hub's client id at the provider")
	flag.Func("oidc-client-secret-file", "a file with the hub's client secret, unless it is a public client", func(path string) error {
		secret, err := os.ReadFile(path) //nolint:gosec // The admin chooses the path.
		oidc.ClientSecret = strings.TrimSpace(string(secret))
		return err
	})
	flag.Func("oidc-ca-file", "a PEM bundle of the CAs to trust for the provider", func(path string) (err error) {
		oidc.CAs, err = os.ReadFile(path) //nolint:gosec // The admin chooses the path.
		return err
	})
	flag.Func("oidc-scopes", `the scopes to ask for besides openid, with spaces between (default "email profile")`, func(list string) error {
		oidc.Scopes = append([]string{}, strings.Fields(list)...)
		return nil
	})
	flag.StringVar(&oidc.UsernameClaim, "oidc-username-claim", hub.DefaultUsernameClaim, "the claim that names the user")
	flag.StringVar(&oidc.UsernamePrefix, "oidc-username-prefix", "", "what to put before a user's name, or - for nothing (default ISSUER#, unless the claim is email)")
	flag.StringVar(&oidc.GroupsClaim, "oidc-groups-claim", hub.DefaultGroupsClaim, "the claim that lists the user's groups")
	flag.StringVar(&oidc.GroupsPrefix, "oidc-groups-prefix", "", "what to put before a group's name")
}
