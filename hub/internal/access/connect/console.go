package connect

import (
	"path"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConsoleLinks answers a POST, with no body, with a [Link] to the console. It is in a namespace only so
// that a role which is bound in one can allow it.
const ConsoleLinks = "consolelinks"

// ConsoleLinkPath returns the path of [ConsoleLinks] on the hub's API server.
func ConsoleLinkPath(namespace string) string {
	return path.Join(Root, "namespaces", namespace, ConsoleLinks)
}

// Paths on the hub's own origin.
const (
	// ConsolePath is above all the console's pages.
	ConsolePath = "/console/"
	// EnterPath redeems a link to the console, and CallbackPath finishes a sign-in to it.
	EnterPath    = ConsolePath + "enter"
	CallbackPath = ConsolePath + "callback"
	// ApprovePath asks a person whether the CLI may act for them. It takes [ParamChallenge] and [ParamLoopback].
	ApprovePath = ConsolePath + "cli"
	// TokenPath answers a POST of [ParamCode] and [ParamVerifier] with a [Login].
	TokenPath = "/cli/token"
	// KubePath serves Berth's part of the hub's Kubernetes API to those who bear a [Login]'s token.
	KubePath = "/cli/kube"
)

// Parameters of a sign-in. The challenge and the verifier are those of PKCE.
const (
	ParamToken     = "token"
	ParamChallenge = "challenge"
	// ParamLoopback is the port of 127.0.0.1 that takes the code. Without it, the page shows the code.
	ParamLoopback = "loopback"
	ParamCode     = "code"
	ParamVerifier = "verifier"
)

// Login is what the CLI needs to act as a user of the console.
type Login struct {
	Token   string      `json:"token"`
	Expires metav1.Time `json:"expires"`
	User    string      `json:"user"`
	// Namespace is one in which the user may create workspaces, if there is any.
	Namespace string `json:"namespace,omitempty"`
}
