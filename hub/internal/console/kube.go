package console

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"path"
	"regexp"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

const signInAgain = "your sign-in has ended; run `berth login` again"

var (
	berthPaths = regexp.MustCompile(`^/apis/(connect\.)?berth\.dev(/.*)?$`)
	// readablePaths are discovery, and what tells a mistyped namespace from an empty one.
	readablePaths = regexp.MustCompile(`^/(version|apis|api|api/v1|api/v1/namespaces/[^/]+)$`)
	// passedHeaders leaves out all that could vouch for a user.
	passedHeaders = []string{
		"Accept", "Accept-Encoding", "Content-Type", "User-Agent", "Origin",
		"Connection", "Upgrade", "Sec-Websocket-Key", "Sec-Websocket-Version",
	}
)

// servesKubePath keeps a token from being a way into the rest of the cluster.
func servesKubePath(r *http.Request) bool {
	p := r.URL.Path
	if r.URL.EscapedPath() != p || path.Clean(p) != p {
		return false
	}
	return berthPaths.MatchString(p) || (r.Method == http.MethodGet && readablePaths.MatchString(p))
}

// serveKube takes no cookie, so no page can use it.
func (c *Console) serveKube(w http.ResponseWriter, r *http.Request) {
	user, ok := c.Gateway.Sessions.Bearer(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if !ok {
		writeStatus(w, http.StatusUnauthorized, signInAgain)
		return
	}
	if !servesKubePath(r) {
		writeStatus(w, http.StatusForbidden, "`berth login` reaches only Berth's own resources; this needs a kubeconfig")
		return
	}
	if err := c.limits.admit(user.Name); err != nil {
		w.Header().Set("Retry-After", "1")
		writeStatus(w, http.StatusTooManyRequests, err.Error())
		return
	}
	leave, err := c.Gateway.Occupy(user.Name)
	if err != nil {
		writeStatus(w, http.StatusTooManyRequests, err.Error())
		return
	}
	defer leave()
	ctx, cancel := user.WhileSignedIn(access.As(r.Context(), user), errors.New(signInAgain))
	defer cancel()
	c.kube.ServeHTTP(w, r.WithContext(ctx))
}

func newKubeProxy(config *rest.Config, transport http.RoundTripper) (http.Handler, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the API server's address: %w", err)
	}
	return &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(p *httputil.ProxyRequest) {
			p.SetURL(server)
			passed := http.Header{}
			for _, name := range passedHeaders {
				if values := p.Out.Header[name]; values != nil {
					passed[name] = values
				}
			}
			p.Out.Header = passed
			p.SetXForwarded()
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			writeStatus(w, http.StatusServiceUnavailable, "the hub cannot reach its API server; try again")
		},
	}, nil
}

func writeStatus(w http.ResponseWriter, code int, message string) {
	writeJSON(w, code, connect.Refusal(code, message))
}
