package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"

	"github.com/coder/websocket"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/idp"
	"github.com/berth-project/berth/e2e/internal/stack"
	berthhub "github.com/berth-project/berth/hub"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	gatewayDomain = "berth.localhost"
	ownerName     = "owner@example.com"
	guestName     = "guest@example.com"
)

var provider *idp.Provider

func configureGateway(ctx context.Context) (err error) {
	_, port, _ := net.SplitHostPort(hub.Port.Addr())
	address := "https://" + net.JoinHostPort(gatewayDomain, port)
	if provider, err = idp.Start(ctx, "127.0.0.1", address+"/oauth/callback"); err != nil {
		return err
	}
	hub.Options.Gateway = berthhub.GatewayOptions{URL: address, Domain: gatewayDomain, OIDC: berthhub.OIDCOptions{
		Issuer: provider.Issuer, CAs: provider.CA, ClientID: idp.ClientID, ClientSecret: idp.ClientSecret,
	}}
	hub.Options.Console = berthhub.ConsoleOptions{Enabled: true, NamespaceRules: namespaceRules()}
	return nil
}

// withGateway restarts the hub with other options and no console, for the length of the test.
func (s *scenario) withGateway(change func(*berthhub.GatewayOptions)) {
	before := hub.Options
	s.Cleanup(func() {
		hub.Options = before
		s.restartHub()
	})
	hub.Options.Console = berthhub.ConsoleOptions{}
	change(&hub.Options.Gateway)
	s.restartHub()
}

// grant binds one of the chart's roles in the scenario's namespace, and returns what revokes it.
func (s *scenario) grant(role, kind, name string) (revoke func()) {
	s.Helper()
	binding := &rbacv1.RoleBinding{
		ObjectMeta: s.meta(role + "-" + name),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
		Subjects:   []rbacv1.Subject{{Kind: kind, Name: name}},
	}
	s.must(hub.Client.Create(s.ctx, binding))
	groups := []string{}
	if kind == rbacv1.GroupKind {
		groups = append(groups, name)
	}
	s.eventually("the role to apply", func() error {
		return s.clientOf(name, groups...).List(s.ctx, &berth.WorkspaceList{}, client.InNamespace(s.namespace))
	})
	return func() { s.must(hub.Client.Delete(s.ctx, binding)) }
}

func (s *scenario) clientOf(user string, groups ...string) client.Client {
	c, err := client.New(clusters.Fleet.Cluster("hub").UserConfig(user, groups...), client.Options{Scheme: operator.NewScheme(), Mapper: hub.Client.RESTMapper()})
	s.must(err)
	return c
}

// connectAs returns a request of the user's to the aggregated API.
func (s *scenario) connectAs(user, method, workspace, subresource string) *rest.Request {
	s.Helper()
	s.must(hub.AwaitConnectAPI(s.ctx))
	return s.connectAPI(clusters.Fleet.Cluster("hub").UserConfig(user), method, "workspaces", workspace, subresource)
}

// connectAPI takes a path below the scenario's namespace.
func (s *scenario) connectAPI(config *rest.Config, method string, path ...string) *rest.Request {
	s.Helper()
	clients, err := kubernetes.NewForConfig(config)
	s.must(err)
	return clients.CoreV1().RESTClient().Verb(method).AbsPath(append([]string{"/apis/connect.berth.dev/v1alpha1/namespaces", s.namespace}, path...)...)
}

func (s *scenario) linkFor(user, workspace string) string {
	s.Helper()
	return s.linkFrom(s.connectAs(user, http.MethodPost, workspace, "link"))
}

func (s *scenario) linkFrom(request *rest.Request) string {
	s.Helper()
	body, err := request.DoRaw(s.ctx)
	if err != nil {
		s.Fatalf("asking for a link: %v: %s", err, body)
	}
	var link struct{ URL string }
	s.must(json.Unmarshal(body, &link))
	return link.URL
}

func ownedBy(user string) option { return func(spec *berth.WorkspaceSpec) { spec.Owner = user } }

// seenRequest is what a workspace's server got.
type seenRequest struct {
	URI    string
	Host   string
	Header http.Header
}

// mirror echoes WebSocket messages, and answers anything else with a seenRequest.
func mirror(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") == "" {
		_ = json.NewEncoder(w).Encode(seenRequest{r.RequestURI, r.Host, r.Header})
	} else if socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}); err == nil {
		conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
		_, _ = io.Copy(conn, conn)
		_ = socket.CloseNow()
	}
}

// serve runs the owner's workspace on east, with the handler at its port.
func (s *scenario) serve(name string, handler http.HandlerFunc, options ...option) *berth.Workspace {
	s.Helper()
	server := httptest.NewServer(handler)
	s.Cleanup(server.Close)
	east.Pods.Set(s.namespace, name, stack.Pod{Ports: map[uint16]string{8080: server.Listener.Addr().String()}})
	ws := s.run(name, append(options, on(east), ownedBy(ownerName))...)
	s.eventually("the tunnels", func() error {
		if got := s.metric(&hub.Program, "berth_hub_tunnels"); got < 2 {
			return fmt.Errorf("there are %v", got)
		}
		return nil
	})
	return ws
}

// browser keeps cookies, follows redirects, and finds the hub under any name below localhost.
type browser struct {
	*http.Client

	s *scenario
}

func (s *scenario) browser(extraCAs ...[]byte) browser {
	s.Helper()
	var info corev1.ConfigMap
	s.must(hub.Client.Get(s.ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "berth-hub-info"}, &info))
	roots := x509.NewCertPool()
	for _, bundle := range append(extraCAs, []byte(info.Data["ca.crt"]), provider.CA) {
		roots.AppendCertsFromPEM(bundle)
	}
	transport := &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if strings.Contains(address, ".localhost:") {
				address = hub.Port.Addr()
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	s.Cleanup(transport.CloseIdleConnections)
	jar, err := cookiejar.New(nil)
	s.must(err)
	return browser{&http.Client{Transport: transport, Jar: jar}, s}
}

// shown is the end of a chain of redirects.
type shown struct {
	code   int
	url    *url.URL
	header http.Header
	body   string
}

// do takes headers as names and values in turn.
func (b browser) do(method, address string, body io.Reader, headers ...string) shown {
	b.s.Helper()
	request, err := http.NewRequestWithContext(b.s.ctx, method, address, body)
	b.s.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	response, err := b.Do(request)
	b.s.must(err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	b.s.must(err)
	return shown{response.StatusCode, response.Request.URL, response.Header, string(text)}
}

func (b browser) fetch(address string, headers ...string) shown {
	b.s.Helper()
	return b.do(http.MethodGet, address, nil, headers...)
}

func (b browser) visit(address string) shown {
	b.s.Helper()
	return b.fetch(address, "Accept", "text/html", "Sec-Fetch-Mode", "navigate", "Sec-Fetch-Dest", "document", "Sec-Fetch-Site", "cross-site")
}

// signIn opens the address, and fills in the provider's form.
func (b browser) signIn(address, email string, groups ...string) shown {
	b.s.Helper()
	return b.submit(b.s.shows(b.visit(address), http.StatusOK, "<form"), email, groups...)
}

func (b browser) submit(form shown, email string, groups ...string) shown {
	b.s.Helper()
	fields := url.Values{idp.FieldEmail: {email}, idp.FieldGroups: {strings.Join(groups, " ")}}
	return b.do(http.MethodPost, form.url.String(), strings.NewReader(fields.Encode()), "Content-Type", "application/x-www-form-urlencoded", "Accept", "text/html")
}

// socket returns the status of the handshake, and the WebSocket if there is one.
func (b browser) socket(address, from string) (int, *websocket.Conn) {
	b.s.Helper()
	//nolint:bodyclose // The library owns the body.
	conn, response, err := websocket.Dial(b.s.ctx, address, &websocket.DialOptions{HTTPClient: b.Client, HTTPHeader: http.Header{"Origin": {from}}})
	if response == nil {
		b.s.Fatal(err)
	}
	if conn != nil {
		b.s.Cleanup(func() { _ = conn.CloseNow() })
	}
	return response.StatusCode, conn
}

func (s *scenario) echoes(conn *websocket.Conn) error {
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	if err := conn.Write(ctx, websocket.MessageText, []byte("hello")); err != nil {
		return err
	}
	_, _, err := conn.Read(ctx)
	return err
}

func (s *scenario) shows(got shown, code int, phrases ...string) shown {
	s.Helper()
	if got.code != code || !containsAll(html.UnescapeString(got.body), phrases) {
		s.Fatalf("%s gave %d, want %d with %q:\n%s", got.url, got.code, code, phrases, got.body)
	}
	return got
}

// seenBy returns what reached a mirror.
func (s *scenario) seenBy(got shown) (seen seenRequest) {
	s.Helper()
	s.must(json.Unmarshal([]byte(s.shows(got, http.StatusOK, `"URI"`).body), &seen))
	return seen
}

func originOf(address string) string {
	origin, _, _ := strings.Cut(address, "/workspace/")
	return origin
}
