// Package origin says at which address a browser finds each workspace.
package origin

import (
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

const (
	// A workspace's label is the start of its name and 100 bits of a hash, so nobody can pick a name
	// that shares another's origin.
	hashLength = 20
	nameLength = validation.DNS1123LabelMaxLength - hashLength - 1
	maxDomain  = validation.DNS1123SubdomainMaxLength - validation.DNS1123LabelMaxLength - 1
)

// Layout maps workspaces to origins. The zero Layout is that of a hub which does not know its address.
type Layout struct {
	hostname string
	// port is empty for 443, which browsers leave out.
	port   string
	domain string
}

// NewLayout takes the hub's address as browsers see it. With a domain, each workspace has a host under
// it, at the same port. Without, all share the hub's origin.
func NewLayout(address, domain string) (Layout, error) {
	if address == "" && domain != "" {
		return Layout{}, errors.New("a domain for workspaces needs the URL at which browsers reach the hub")
	} else if address == "" {
		return Layout{}, nil
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || !strings.EqualFold(strings.TrimSuffix(address, "/"), "https://"+parsed.Host) {
		return Layout{}, fmt.Errorf("the URL for browsers must look like https://berth.example.com:443, with no path, not %q", address)
	}
	l := Layout{hostname: strings.ToLower(parsed.Hostname()), domain: strings.ToLower(strings.TrimPrefix(domain, "*."))}
	if parsed.Port() != "443" {
		l.port = parsed.Port()
	}
	if domain != "" && (len(validation.IsDNS1123Subdomain(l.domain)) > 0 || len(l.domain) > maxDomain || net.ParseIP(l.domain) != nil) {
		return Layout{}, fmt.Errorf("the domain for workspaces must be a DNS name of at most %d characters, such as berth.example.com, not %q", maxDomain, domain)
	}
	return l, nil
}

// Known reports whether the hub has an address.
func (l Layout) Known() bool { return l.hostname != "" }

// Isolated reports whether each workspace has an origin of its own.
func (l Layout) Isolated() bool { return l.domain != "" }

// Names returns what a certificate for browsers must cover, the hub's own name first.
func (l Layout) Names() []string {
	if l.Isolated() {
		return []string{l.hostname, "*." + l.domain}
	}
	return []string{l.hostname}
}

// Serves reports whether the name is the hub's own, or one that a workspace could have.
func (l Layout) Serves(hostname string) bool {
	hostname = strings.ToLower(hostname)
	label, parent, _ := strings.Cut(hostname, ".")
	return l.Known() && (hostname == l.hostname || (l.Isolated() && label != "" && parent == l.domain))
}

// Hub returns the hub's own origin.
func (l Layout) Hub() string { return l.origin(l.hostname) }

// Of returns a workspace's origin, as a browser would write it.
func (l Layout) Of(workspace types.NamespacedName) string {
	if !l.Isolated() {
		return l.Hub()
	}
	sum := sha256.Sum256([]byte(workspace.String()))
	hash := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:hashLength])
	// Browsers read "xn--" as the start of an international name, so hyphens never come in pairs.
	name := strings.Join(strings.FieldsFunc(workspace.Name, func(r rune) bool { return r == '.' || r == '-' }), "-")
	return l.origin(strings.TrimSuffix(name[:min(len(name), nameLength)], "-") + "-" + hash + "." + l.domain)
}

// URL returns the address of one of a workspace's ports.
func (l Layout) URL(workspace types.NamespacedName, port berth.PortID) string {
	return l.Of(workspace) + kind.PathPrefix(workspace.Namespace, workspace.Name, port)
}

// StatusURL returns the address of the first of the ports, or "" if there is none.
func (l Layout) StatusURL(workspace types.NamespacedName, ports []berth.ImagePort) string {
	if !l.Known() || len(ports) == 0 {
		return ""
	}
	return l.URL(workspace, ports[0].ID)
}

func (l Layout) origin(hostname string) string {
	if strings.Contains(hostname, ":") {
		hostname = "[" + hostname + "]"
	}
	if l.port != "" {
		hostname += ":" + l.port
	}
	return "https://" + hostname
}

// FromHost returns the origin that a request's Host header names.
func FromHost(host string) string {
	return "https://" + strings.TrimSuffix(strings.ToLower(host), ":443")
}
