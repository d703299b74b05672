package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/kind"
)

// vouchingHeaders start the names of headers that servers believe because a proxy usually sets them.
var vouchingHeaders = []string{"x-forwarded-", "x-real-ip", "x-remote-", "x-auth-request-", "remote-user", "impersonate-", "kubeflow-userid", "kubeflow-groups"}

// cleanRequest removes the hub's cookies, and what a client could use to pose as someone else.
func cleanRequest(header http.Header) {
	for name := range header {
		plain := strings.ReplaceAll(strings.ToLower(name), "_", "-") // some servers read both alike
		if slices.ContainsFunc(vouchingHeaders, func(prefix string) bool { return strings.HasPrefix(plain, prefix) }) {
			delete(header, name)
		}
	}
	// The text of other cookies is kept as it is: net/http's parser would drop those that it finds odd.
	var kept []string
	for _, line := range header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			if cookie = strings.TrimSpace(cookie); cookie != "" && !access.IsOwnCookie(cookie) {
				kept = append(kept, cookie)
			}
		}
	}
	if header.Del("Cookie"); len(kept) > 0 {
		header.Set("Cookie", strings.Join(kept, "; "))
	}
}

// cleanResponse keeps a workspace's answer from affecting more than the workspace.
func cleanResponse(header http.Header, r route) {
	for _, name := range []string{"Clear-Site-Data", "Strict-Transport-Security", "Alt-Svc", "Nel", "Report-To"} {
		header.Del(name)
	}
	cookies := header["Set-Cookie"]
	header.Del("Set-Cookie")
	for _, line := range cookies {
		// Browsers send a cookie with no name as its value alone.
		if !access.IsOwnCookie(strings.TrimLeft(line, "= \t")) {
			header.Add("Set-Cookie", withoutDomain(line))
		}
	}
	// A service worker above the port's path would see sign-ins, and on a shared origin other workspaces.
	if header["Service-Worker-Allowed"] != nil {
		header.Set("Service-Worker-Allowed", r.prefix())
	}
	// With this, pages cannot join one another by setting document.domain.
	header.Set("Origin-Agent-Cluster", "?1")
	// Siblings share the browser's cache, and what it or a service worker answers never meets origin.IsForeign.
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Add("Content-Security-Policy", "frame-ancestors 'self'")
	// A shared cache in front of the hub must not hand one user's answer to another.
	if !strings.Contains(strings.Join(header["Cache-Control"], ","), "private") {
		header.Add("Cache-Control", "private")
	}

	location := header.Get("Location")
	if r.rules.RemovePathPrefix && strings.HasPrefix(location, "/") && !strings.HasPrefix(location, "//") && !strings.HasPrefix(location, connectPath) {
		header.Set("Location", r.prefix()+location[1:])
	}
}

func withoutDomain(setCookie string) string {
	parts := strings.Split(setCookie, ";")
	attributes := slices.DeleteFunc(parts[1:], func(attribute string) bool {
		name, _, _ := strings.Cut(attribute, "=")
		return strings.EqualFold(strings.TrimSpace(name), "domain")
	})
	return strings.Join(parts[:1+len(attributes)], ";")
}

// expandEdits returns the port's requestHeaders with their templates run.
func expandEdits(r route) (berth.HeaderEdits, error) {
	if r.rules.RequestHeaders == nil {
		return berth.HeaderEdits{}, nil
	}
	edits := *r.rules.RequestHeaders.DeepCopy()
	for _, values := range []map[string]string{edits.Set, edits.Add} {
		for name, text := range values {
			var err error
			if values[name], err = kind.ExpandFor(text, r.kind, r.workspace); err != nil {
				return edits, problem{code: http.StatusBadGateway, message: fmt.Sprintf("an admin must correct the header %q of WorkspaceKind %q: %v", name, r.kind.Name, err)}
			}
		}
	}
	return edits, nil
}

func applyEdits(out *http.Request, edits berth.HeaderEdits) {
	for _, name := range edits.Remove {
		out.Header.Del(name)
	}
	for name, value := range edits.Set {
		if strings.EqualFold(name, "Host") {
			out.Host = value
		} else {
			out.Header.Set(name, value)
		}
	}
	for name, value := range edits.Add {
		out.Header.Add(name, value)
	}
}
