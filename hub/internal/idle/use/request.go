// Package use tells a person's traffic from what an open tab sends by itself. In doubt it says that it
// is a person's: a late pause costs money, but an early one costs someone's work.
package use

import (
	"net/http"
	"strings"
	"time"
)

// Interval is the longest that the gateway may hold back news of use. It is well under the shortest
// idle time that a kind can set.
const Interval = 5 * time.Second

// Request reports whether a person is behind a request to a workspace's port. It needs the headers as
// the client sent them. Opening a WebSocket is not use, since tabs reconnect by themselves; see [Socket].
func Request(r *http.Request) bool {
	switch {
	case r.Header.Get("Upgrade") != "" || r.Method == http.MethodOptions:
		return false
	case r.Header.Get("Sec-Fetch-Mode") == "":
		return true // not a browser, so not a forgotten tab
	case r.Header.Get("Sec-Fetch-User") == "?1":
		return true // a click or a typed address
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return false
	default:
		return !pollsByPost(r)
	}
}

// pollsByPost knows RStudio's event loop, and the fallback of Socket.IO.
func pollsByPost(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/events/get_events") || r.URL.Query().Get("transport") == "polling"
}
