package origin

import "net/http"

// IsForeign reports whether a page of another origin made the request, other than by a link to a
// whole page. SameSite cookies do not stop those: workspaces under one domain are one site. Reads are
// refused too, since the first request of a WebSocket, a frame and a script are all a GET.
func IsForeign(r *http.Request, own string) bool {
	from := r.Header.Get("Origin")
	switch r.Header.Get("Sec-Fetch-Site") {
	case "":
		return from != "" && from != own
	case "same-origin", "none":
		return from != "" && from != own && from != "null" // which a page that hides its referrer sends
	default:
		// A service worker that passes a navigation on loses its destination.
		destination := r.Header.Get("Sec-Fetch-Dest")
		return r.Method != http.MethodGet || r.Header.Get("Sec-Fetch-Mode") != "navigate" || (destination != "document" && destination != "empty")
	}
}
