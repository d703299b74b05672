// Package remote reaches into a workspace through the hub's aggregated API, with a kubeconfig's
// credentials and proxy.
package remote

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/crypto/ssh"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/hub/internal/access/connect"
)

const (
	maxReplyBytes       = 64 << 10
	maxExplanationBytes = 16 << 20
	// silenceLimit finds a dead link. The SSH server speaks every 30 seconds.
	silenceLimit = 3 * time.Minute
)

// ErrNotServed means that the cluster's API server knows nothing of the API.
var ErrNotServed = errors.New("this cluster does not serve " + connect.Group)

// Workspace is a way into one workspace. The hub's refusals are [apierrors.StatusError]s.
type Workspace struct {
	Namespace, Name string

	server *url.URL
	client *http.Client
}

// New sends no request. The namespace and name must be valid.
func New(config *rest.Config, namespace, name string) (*Workspace, error) {
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("reading the hub's address: %w", err)
	}
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrades
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	// The transport would take the credentials wherever a redirect led.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Workspace{namespace, name, server, &http.Client{Transport: transport, Timeout: config.Timeout, CheckRedirect: stay}}, nil
}

// Link returns a link that signs a browser in, once. An empty port means the first.
func (w *Workspace) Link(ctx context.Context, port string) (*connect.Link, error) {
	query := url.Values{}
	if port != "" {
		query.Set(connect.ParamPort, port)
	}
	return w.linkFrom(ctx, w.address(connect.SubresourceLink, query))
}

// ConsoleLink returns a link that signs a browser in to the console, once. RBAC is asked in the namespace.
func ConsoleLink(ctx context.Context, config *rest.Config, namespace string) (*connect.Link, error) {
	hub, err := New(config, namespace, "")
	if err != nil {
		return nil, err
	}
	return hub.linkFrom(ctx, hub.server.JoinPath(connect.ConsoleLinkPath(url.PathEscape(namespace))).String())
}

func (w *Workspace) linkFrom(ctx context.Context, address string) (*connect.Link, error) {
	body, err := w.request(ctx, http.MethodPost, address, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var link connect.Link
	if err := json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(&link); err != nil {
		return nil, fmt.Errorf("reading the hub's link: %w", err)
	}
	// A desktop would open a file, or start a program, as readily as a page.
	if address, err := url.Parse(link.URL); err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, fmt.Errorf("the hub's link %.80q is not an https address", link.URL)
	}
	return &link, nil
}

// Explain says how the scheduler sees the workspace, or the proposed one in JSON if that is not nil.
func (w *Workspace) Explain(ctx context.Context, proposal []byte) (*connect.Explanation, error) {
	method := http.MethodGet
	if proposal != nil {
		method = http.MethodPost
	}
	body, err := w.request(ctx, method, w.address(connect.SubresourceExplanation, nil), proposal)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var explanation connect.Explanation
	if err := json.NewDecoder(io.LimitReader(body, maxExplanationBytes)).Decode(&explanation); err != nil {
		return nil, fmt.Errorf("reading the hub's explanation: %w", err)
	}
	return &explanation, nil
}

// Log returns a container's log, chosen by the parameters that [connect] names.
func (w *Workspace) Log(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	return w.request(ctx, http.MethodGet, w.address(connect.SubresourceLog, query), nil)
}

// Dial returns a connection to a new SSH server in the workspace. The context bounds only the dialling.
func (w *Workspace) Dial(ctx context.Context) (net.Conn, error) {
	//nolint:bodyclose // The library closes it, and leaves a copy of its first kilobyte.
	socket, response, err := websocket.Dial(ctx, w.address(connect.SubresourceSSH, nil), &websocket.DialOptions{HTTPClient: w.client})
	if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		return nil, refusal(response)
	}
	if err != nil {
		return nil, err
	}
	return watchful{websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary)}, nil
}

// SSH returns a client of a new SSH server in the workspace. The context bounds only the dialling.
func (w *Workspace) SSH(ctx context.Context) (*ssh.Client, error) {
	conn, err := w.Dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	//nolint:gosec // The server makes a key for each connection; TLS has told who is at the other end.
	client, channels, requests, err := ssh.NewClientConn(conn, w.Name, &ssh.ClientConfig{HostKeyCallback: ssh.InsecureIgnoreHostKey()})
	if err != nil {
		return nil, err
	}
	return ssh.NewClient(client, channels, requests), nil
}

func (w *Workspace) address(subresource connect.Subresource, query url.Values) string {
	address := w.server.JoinPath(connect.Path(w.Namespace, w.Name, subresource))
	address.RawQuery = query.Encode()
	return address.String()
}

func (w *Workspace) request(ctx context.Context, method, address string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := w.client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		defer response.Body.Close()
		return nil, refusal(response)
	}
	return response.Body, nil
}

func refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)) // the status alone says enough
	var status metav1.Status
	switch {
	case json.Unmarshal(body, &status) == nil && status.Kind == "Status":
		return &apierrors.StatusError{ErrStatus: status}
	case response.StatusCode == http.StatusNotFound:
		return ErrNotServed
	case response.StatusCode == http.StatusServiceUnavailable:
		return fmt.Errorf("the API server cannot reach the hub (%.200q); see: kubectl describe apiservice %s", body, connect.APIService)
	}
	return fmt.Errorf("the API server, or a proxy before it, answered %s: %.200q", response.Status, body)
}

// watchful is a connection whose reads fail after a long silence.
type watchful struct{ net.Conn }

func (w watchful) Read(data []byte) (int, error) {
	if err := w.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return w.Conn.Read(data)
}
