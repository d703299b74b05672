package integration

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/go-jose/go-jose/v4/jwt"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/idp"
	berthhub "github.com/berth-project/berth/hub"
)

func TestGatewayRefusals(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	s.grant("berth-user", rbacv1.UserKind, guestName)
	s.grant("berth-admin", rbacv1.UserKind, "admin@example.com")
	var reached atomic.Int32
	address := s.serve("thesis", func(http.ResponseWriter, *http.Request) { reached.Add(1) }).Status.URL
	neighbour := s.serve("neighbour", mirror).Status.URL
	owner := s.browser()
	s.shows(owner.signIn(address, ownerName), http.StatusOK)

	t.Log("no sign-in")
	s.shows(s.browser().fetch(address), http.StatusUnauthorized, "berth open thesis -n "+s.namespace)
	if code, _ := s.browser().socket(address, originOf(address)); code != http.StatusUnauthorized {
		t.Errorf("a WebSocket with no sign-in got %d", code)
	}

	t.Log("another user, an admin, and someone with no role")
	s.shows(s.browser().signIn(address, guestName), http.StatusForbidden, "not shared with", guestName)
	s.shows(s.browser().signIn(address, "admin@example.com"), http.StatusForbidden, "not shared with")
	s.shows(s.browser().signIn(address, "outsider@example.com", "system:masters"), http.StatusForbidden, "berth-user")
	for method, subresources := range map[string][]string{http.MethodPost: {"link"}, http.MethodGet: {"log", "exec"}} {
		for _, subresource := range subresources {
			if err := s.connectAs(guestName, method, "thesis", subresource).Do(s.ctx).Error(); !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "not shared") {
				t.Errorf("another user's request for %s gave %v", subresource, err)
			}
		}
	}

	t.Log("forged headers, and a session of another workspace")
	forged := []string{"X-Remote-User", ownerName, "X-Remote-Group", "system:masters", "X-Forwarded-User", ownerName, "Kubeflow-Userid", ownerName}
	s.shows(s.browser().fetch(address, forged...), http.StatusUnauthorized)
	parsed, _ := url.Parse(address)
	session := owner.Jar.Cookies(parsed)
	s.shows(s.browser().fetch(address, "Cookie", "__Host-berth-session-0=AAAA"), http.StatusUnauthorized)
	thief := s.browser()
	parsed, _ = url.Parse(neighbour)
	thief.Jar.SetCookies(parsed, session)
	s.shows(thief.fetch(neighbour), http.StatusUnauthorized)
	direct := "https://" + hub.Webhook.Addr() + "/apis/connect.berth.dev/v1alpha1/namespaces/" + s.namespace + "/workspaces/thesis/link"
	s.shows(s.browser().do(http.MethodPost, direct, nil, forged...), http.StatusUnauthorized, "did not come through")
	usersCertificate, err := tls.X509KeyPair(hub.Admin.CertData, hub.Admin.KeyData)
	s.must(err)
	certified := s.browser()
	transport, _ := certified.Transport.(*http.Transport)
	transport.TLSClientConfig.Certificates = []tls.Certificate{usersCertificate}
	s.shows(certified.do(http.MethodPost, direct, nil, forged...), http.StatusUnauthorized, "did not come through")

	t.Log("another workspace's page")
	if code, _ := owner.socket(address, originOf(neighbour)); code != http.StatusForbidden {
		t.Errorf("a cross-origin WebSocket got %d", code)
	}
	s.shows(owner.fetch(address, "Sec-Fetch-Site", "same-site", "Sec-Fetch-Mode", "no-cors"), http.StatusForbidden, "another origin")
	s.shows(owner.do(http.MethodPost, address, nil, "Origin", originOf(neighbour)), http.StatusForbidden, "another origin")
	path := strings.TrimPrefix(address, originOf(address))
	s.shows(owner.fetch(originOf(neighbour)+path, "Sec-Fetch-Site", "same-origin"), http.StatusMisdirectedRequest)
	s.shows(owner.fetch(hub.Options.Gateway.URL+path), http.StatusMisdirectedRequest)

	t.Log("a used link")
	link := s.linkFor(ownerName, "neighbour")
	s.seenBy(s.browser().visit(link))
	s.shows(s.browser().visit(link), http.StatusUnauthorized, "has been used")

	t.Log("a sign-in that another browser began, and bad tokens")
	s.shows(s.browser().submit(s.browser().visit(address), ownerName), http.StatusUnauthorized, "another browser")
	defer provider.Alter(nil)
	for phrase, alter := range map[string]func(*idp.Claims){
		"audience":        func(c *idp.Claims) { c.Audience = jwt.Audience{"another"} },
		"expired":         func(c *idp.Claims) { c.Expiry = jwt.NewNumericDate(time.Now().Add(-time.Hour)) },
		"another sign-in": func(c *idp.Claims) { c.Nonce = "replayed" },
		"not verified":    func(c *idp.Claims) { c.Verified = false },
	} {
		provider.Alter(alter)
		s.shows(s.browser().signIn(address, ownerName), http.StatusUnauthorized, phrase)
	}

	t.Log("after signing out")
	s.shows(owner.do(http.MethodPost, strings.TrimSuffix(address, "http/")+"_berth/sign-out", nil), http.StatusOK, "Signed out")
	s.shows(owner.fetch(address), http.StatusUnauthorized)
	if got := reached.Load(); got != 1 {
		t.Errorf("the workspace got %d requests, want only its owner's one", got)
	}
}

func TestRevokingEndsOpenConnections(t *testing.T) {
	s := newScenario(t)
	revokeOwner := s.grant("berth-user", rbacv1.UserKind, ownerName)
	s.grant("berth-user", rbacv1.GroupKind, "lab")
	address := s.serve("thesis", mirror, func(spec *berth.WorkspaceSpec) {
		spec.Sharing = berth.Sharing{Users: []string{guestName}, Groups: []string{"reviewers"}}
	}).Status.URL
	enter := func(user string, groups ...string) (browser, *websocket.Conn) {
		b := s.browser()
		s.seenBy(b.signIn(address, user, groups...))
		code, conn := b.socket(address, originOf(address))
		if code != http.StatusSwitchingProtocols {
			t.Fatalf("the WebSocket of %s got %d", user, code)
		}
		return b, conn
	}
	ends := func(b browser, conn *websocket.Conn) {
		s.eventually("the WebSocket to end", func() error {
			if s.echoes(conn) == nil {
				return errors.New("it still echoes")
			}
			return nil
		})
		s.shows(b.fetch(address), http.StatusForbidden)
	}
	manyGroups := []string{"lab", "reviewers"}
	for i := range 200 {
		manyGroups = append(manyGroups, fmt.Sprintf("%036d", i))
	}
	owner, ownerSocket := enter(ownerName)
	guest, guestSocket := enter(guestName, "lab")
	_, reviewerSocket := enter("reviewer@example.com", manyGroups...)

	s.set("thesis", func(spec *berth.WorkspaceSpec) { spec.Sharing.Users = nil })
	ends(guest, guestSocket)
	s.must(s.echoes(ownerSocket))
	revokeOwner()
	ends(owner, ownerSocket)
	s.must(s.echoes(reviewerSocket))
}

func TestLinksAndSessionsExpire(t *testing.T) {
	s := newScenario(t)
	s.withGateway(func(g *berthhub.GatewayOptions) { g.LinkLifetime, g.SessionLifetime = time.Nanosecond, 5*time.Second })
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	address := s.serve("thesis", mirror).Status.URL
	s.shows(s.browser().visit(s.linkFor(ownerName, "thesis")), http.StatusUnauthorized, "has expired")

	owner := s.browser()
	s.seenBy(owner.signIn(address, ownerName))
	_, conn := owner.socket(address, originOf(address))
	s.eventually("the session to end", func() error {
		if code := owner.fetch(address).code; code != http.StatusUnauthorized || (conn != nil && s.echoes(conn) == nil) {
			return fmt.Errorf("a request gets %d, or the WebSocket still echoes", code)
		}
		return nil
	})
}

func TestOnlyTheOwnerOrAnAdminChangesAWorkspace(t *testing.T) {
	s := newScenario(t)
	for role, users := range map[string][]string{"berth-user": {ownerName, guestName}, "berth-viewer": {"viewer"}, "berth-admin": {"lead"}} {
		for _, user := range users {
			s.grant(role, rbacv1.UserKind, user)
		}
	}
	ws := s.newWorkspace("thesis", func(spec *berth.WorkspaceSpec) { spec.Sharing.Users = []string{guestName} })
	if err := s.clientOf("viewer").Create(s.ctx, ws); !apierrors.IsForbidden(err) {
		t.Errorf("a viewer's create gave %v", err)
	}
	s.must(s.clientOf(ownerName).Create(s.ctx, ws))
	s.await("thesis", berth.WorkspaceRunning)

	// Both end at once, and stay for an hour.
	move := berth.NewOperation(s.namespace, berth.WorkspaceOperationSpec{Workspace: "thesis", Type: berth.OperationMove})
	snapshot := berth.NewOperation(s.namespace, berth.WorkspaceOperationSpec{Workspace: "thesis", Type: berth.OperationSnapshot})
	s.must(s.clientOf(ownerName).Create(s.ctx, move))
	s.must(s.clientOf(ownerName).Create(s.ctx, snapshot))
	if err := s.clientOf(ownerName).Delete(s.ctx, snapshot); !apierrors.IsInvalid(err) {
		t.Errorf("the owner's delete of an operation that is no move gave %v", err)
	}

	patch := func(text string) func(client.Client) error {
		return func(c client.Client) error {
			return c.Patch(s.ctx, ws.DeepCopy(), client.RawPatch(types.MergePatchType, []byte(text)), client.DryRunAll)
		}
	}
	for name, change := range map[string]func(client.Client) error{
		"pause":     patch(`{"spec":{"paused":true}}`),
		"share":     patch(`{"spec":{"sharing":{"groups":["all"]}}}`),
		"label":     patch(`{"metadata":{"labels":{"a":"b"}}}`),
		"finalizer": patch(`{"metadata":{"finalizers":null}}`),
		"delete":    func(c client.Client) error { return c.Delete(s.ctx, ws.DeepCopy(), client.DryRunAll) },
		"cancel":    func(c client.Client) error { return c.Delete(s.ctx, move.DeepCopy(), client.DryRunAll) },
		"restart": func(c client.Client) error {
			return c.Create(s.ctx, &berth.WorkspaceOperation{
				ObjectMeta: s.meta("restart"), Spec: berth.WorkspaceOperationSpec{Workspace: "thesis", Type: berth.OperationRestart},
			}, client.DryRunAll)
		},
	} {
		for user, want := range map[string]bool{ownerName: true, "lead": true, guestName: false, "viewer": false} {
			if err := change(s.clientOf(user)); (err == nil) != want || (err != nil && !apierrors.IsForbidden(err) && !apierrors.IsInvalid(err)) {
				t.Errorf("%s by %s gave %v", name, user, err)
			}
		}
	}
	s.must(s.clientOf("lead").DeleteAllOf(s.ctx, &berth.Workspace{}, client.InNamespace(s.namespace)))
}

func TestConnectAPIKnowsClientCertificatesAndLeavesDiscoveryWhole(t *testing.T) {
	s := newScenario(t)
	s.must(hub.AwaitConnectAPI(s.ctx))
	s.create("mine", paused(true))
	s.await("mine", berth.WorkspacePaused)
	api, err := discovery.NewDiscoveryClientForConfig(rest.CopyConfig(hub.Admin)) // whose credential is a certificate
	s.must(err)
	request := func(method, subresource string) *rest.Request {
		return api.RESTClient().Verb(method).AbsPath("/apis/connect.berth.dev/v1alpha1/namespaces", s.namespace, "workspaces/mine", subresource)
	}
	s.must(request(http.MethodPost, "link").Do(s.ctx).Error())
	for phrase, refused := range map[string]*rest.Request{
		`no port "web", only ["http"]`: request(http.MethodPost, "link").Param("port", "web"),
		"berth resume mine":            request(http.MethodGet, "log"),
		"tailLines must be":            request(http.MethodGet, "log").Param("tailLines", "many"),
		"needs a WebSocket":            request(http.MethodGet, "exec"),
	} {
		if err := refused.Do(s.ctx).Error(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
	s.eventually("discovery", func() error {
		lists, err := api.ServerPreferredResources()
		for _, list := range lists {
			for _, resource := range list.APIResources {
				// Links to the console can only be created, so nothing tries to list them.
				if strings.HasPrefix(list.GroupVersion, "connect.") && fmt.Sprint(resource.Name, resource.Verbs) != "consolelinks[create]" {
					return fmt.Errorf("kubectl would take %v for a resource", resource)
				}
			}
		}
		return err
	})
}
