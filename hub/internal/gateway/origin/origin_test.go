package origin

import (
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestOrigins(t *testing.T) {
	thesis := types.NamespacedName{Namespace: "research", Name: "thesis"}
	for name, tc := range map[string]struct{ address, domain, want string }{
		"no domain":                   {"https://Hub.test:8443/", "", "https://hub.test:8443"},
		"the default port is dropped": {"https://hub.test:443", "", "https://hub.test"},
		"an IPv6 address":             {"https://[2001:db8::1]", "", "https://[2001:db8::1]"},
		// People keep these addresses, so no release may give another.
		"a domain": {"https://hub.test:8443", "*.ws.test", "https://thesis-fkhwzi35l2zostpg2o34.ws.test:8443"},
	} {
		if l, err := NewLayout(tc.address, tc.domain); err != nil || l.Of(thesis) != tc.want {
			t.Errorf("%s: got %s, %v; want %s", name, l.Of(thesis), err, tc.want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, tc := range [][2]string{
		{"", "ws.test"}, {"http://hub.test", ""}, {"https://hub.test/path", ""}, {"https://user@hub.test", ""}, {"https://hub.test?x", ""},
		{"https://hub.test", "ws.test:443"}, {"https://hub.test", "192.0.2.1"}, {"https://hub.test", strings.Repeat("a.", 95) + "a"},
	} {
		if _, err := NewLayout(tc[0], tc[1]); err == nil {
			t.Errorf("%q was accepted", tc)
		}
	}
}

func TestEveryWorkspaceHasALabelOfItsOwn(t *testing.T) {
	l, _ := NewLayout("https://hub.test", "ws.test")
	seen := map[string]bool{}
	for _, namespace := range []string{"a", "a-b"} {
		for _, name := range []string{"c", "b-c", "b.c", "xn--c", strings.Repeat("a", 253), strings.Repeat("a", 252), strings.Repeat("a", 41) + "-b"} {
			parsed, _ := url.Parse(l.Of(types.NamespacedName{Namespace: namespace, Name: name}))
			label := strings.TrimSuffix(parsed.Host, ".ws.test")
			if seen[label] || len(validation.IsDNS1123Label(label)) > 0 || strings.Contains(label, "--") || !l.Serves(parsed.Host) {
				t.Errorf("%s/%s has the label %q", namespace, name, label)
			}
			seen[label] = true
		}
	}
}
