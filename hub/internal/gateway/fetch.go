package gateway

import (
	"net/http"
	"strings"
)

// isNavigation reports whether a browser would show the answer to a person, and could be sent elsewhere first.
func isNavigation(r *http.Request) bool {
	if r.Method != http.MethodGet || r.Header.Get("Upgrade") != "" {
		return false
	}
	return r.Header.Get("Sec-Fetch-Mode") == "navigate" || strings.Contains(r.Header.Get("Accept"), "text/html")
}
