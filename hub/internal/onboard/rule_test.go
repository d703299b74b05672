package onboard

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEachUserGetsAValidNamespaceOfTheirOwn(t *testing.T) {
	rule, seen := Rule{Group: "g", Prefix: strings.Repeat("p", maxPrefix)}, map[string]bool{}
	for _, user := range []string{"a.b@example.com", "a-b@example.com", "A.B@example.com", "a.b@example.org", "https://id.test#7", "论文", "@", "--", strings.Repeat("x.", 200)} {
		name := rule.namespaceFor(user)
		if problems := validation.IsDNS1123Label(name); len(problems) > 0 || seen[name] {
			t.Errorf("%q gets %q: %v", user, name, problems)
		}
		seen[name] = true
	}
	// People's files are in namespaces of these names, so no release may change them.
	if got, want := new(Rule).namespaceFor("user@example.com"), "user-user-b4c9a289"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRulesThatCannotWorkAreRefused(t *testing.T) {
	for phrase, rule := range map[string]Rule{
		"needs a group":       {},
		"not both":            {Group: "g", Namespace: "a", Prefix: "b"},
		"cannot be":           {Group: "g", Prefix: "User_"},
		`"berth-system" is`:   {Group: "g", Namespace: "berth-system"},
		"kept for Kubernetes": {Group: "g", Prefix: "kube-"},
		"labels":              {Group: "g", Labels: map[string]string{"a": "b c"}},
	} {
		if err := rule.Validate("berth-system"); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}
