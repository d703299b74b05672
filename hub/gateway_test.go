package hub

import (
	"strings"
	"testing"
)

func TestGatewayOptionsThatCannotWorkAreRefused(t *testing.T) {
	const members = "https://members.berth.test"
	for phrase, options := range map[string]Options{
		"needs the URL":      {Gateway: GatewayOptions{Domain: "berth.test"}},
		"need the URL":       {Gateway: GatewayOptions{OIDC: OIDCOptions{Issuer: "https://id.test"}}},
		"and its key's":      {URL: members, Gateway: GatewayOptions{CertFile: "tls.crt"}},
		"another host name":  {URL: members, Gateway: GatewayOptions{CertFile: "tls.crt", KeyFile: "tls.key"}},
		"out of its domain":  {URL: members, Gateway: GatewayOptions{URL: "https://berth.test", Domain: "berth.test", CertFile: "tls.crt", KeyFile: "tls.key"}},
		"cannot be negative": {Gateway: GatewayOptions{SessionLifetime: -1}},
	} {
		if _, err := options.layout(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}
