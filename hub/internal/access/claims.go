package access

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

const (
	reservedPrefix     = "system:"
	groupAuthenticated = "system:authenticated"
)

// Claims say how an ID token names a user. They should match the API server's, so that one RoleBinding
// and one spec.owner cover both the browser and the CLI.
type Claims struct {
	Username, UsernamePrefix string
	Groups, GroupsPrefix     string
}

// withDefaults reads UsernamePrefix as the API server does, so that a name which a person can choose is
// never that of a user from elsewhere.
func (c Claims) withDefaults(issuer string) Claims {
	switch {
	case c.UsernamePrefix == "-":
		c.UsernamePrefix = ""
	case c.UsernamePrefix == "" && c.Username != "email":
		c.UsernamePrefix = issuer + "#"
	}
	return c
}

// user reads a verified token. A provider can never name one of Kubernetes' own users or groups.
func (c Claims) user(token map[string]json.RawMessage) (User, error) {
	var name string
	if json.Unmarshal(token[c.Username], &name) != nil || name == "" {
		return User{}, fmt.Errorf("the provider's token has no text in the claim %q, which names the user", c.Username)
	}
	if verified, stated := token["email_verified"]; c.Username == "email" && stated && strings.Trim(string(verified), `"`) != "true" {
		return User{}, errors.New("the provider has not verified your email address")
	}
	user := User{Name: c.UsernamePrefix + name}
	if strings.HasPrefix(user.Name, reservedPrefix) {
		return User{}, fmt.Errorf("the name %q is reserved for Kubernetes", user.Name)
	}
	var groups []string
	if raw, stated := token[c.Groups]; stated && json.Unmarshal(raw, &groups) != nil {
		groups = []string{""}
		if json.Unmarshal(raw, &groups[0]) != nil {
			return User{}, fmt.Errorf("the claim %q of the provider's token is neither a group nor a list of groups", c.Groups)
		}
	}
	for _, group := range groups {
		if group != "" && !strings.HasPrefix(c.GroupsPrefix+group, reservedPrefix) {
			user.Groups = append(user.Groups, c.GroupsPrefix+group)
		}
	}
	user.Groups = append(user.Groups, groupAuthenticated)
	return user, nil
}
