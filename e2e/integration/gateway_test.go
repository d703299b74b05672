package integration

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
	berthhub "github.com/berth-project/berth/hub"
)

func TestGatewayFollowsTheKindsRules(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	keeping := s.kind("keeping", berth.PodSpec{})
	edit(s, hub.Client, client.ObjectKey{Name: keeping}, func(k *berth.WorkspaceKind) {
		k.Spec.PodTemplate.Ports[0].HTTPProxy = &berth.HTTPProxy{RequestHeaders: &berth.HeaderEdits{
			Set: map[string]string{"X-Root": `{{ httpPathPrefix "http" }}`}, Add: map[string]string{"X-List": "b"}, Remove: []string{"x-gone"},
		}}
	})
	kept, stripped := s.serve("kept", mirror, ofKind(keeping)).Status.URL, s.serve("stripped", mirror).Status.URL
	b := s.browser()
	prefix := "/workspace/connect/" + s.namespace + "/kept/http/"

	if got := s.seenBy(b.signIn(kept+"lab?file=a%20b", ownerName)).URI; got != prefix+"lab?file=a%20b" {
		t.Errorf("the sign-in led to %s", got)
	}
	s.seenBy(b.visit(s.linkFor(ownerName, "stripped")))
	for address, want := range map[string]string{
		kept + "a%2Fb?x=1;y=2":                      prefix + "a%2Fb?x=1;y=2",
		stripped + "a%2Fb?x=1;y=2":                  "/a%2Fb?x=1;y=2",
		strings.TrimSuffix(kept, "/") + "?x=1":      prefix + "?x=1",
		strings.TrimSuffix(stripped, "/"):           "/",
		strings.TrimSuffix(stripped, "/http/"):      "/",
		hub.Options.Gateway.URL + prefix + "hub?x=": prefix + "hub?x=",
	} {
		if got := s.seenBy(b.visit(address)).URI; got != want {
			t.Errorf("%s arrived as %s, want %s", address, got, want)
		}
	}
	s.shows(b.fetch(strings.TrimSuffix(kept, "http/")+"other/"), http.StatusNotFound, `no port "other"`)

	host := strings.TrimPrefix(originOf(kept), "https://")
	want := seenRequest{URI: prefix, Host: host, Header: http.Header{
		"X-Root": {prefix}, "X-List": {"a", "b"}, "Cookie": {"_xsrf=1"}, "User-Agent": {"test"}, "Accept-Encoding": {"gzip"},
		"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {host}, "X-Forwarded-Proto": {"https"},
	}}
	if diff := cmp.Diff(want, s.seenBy(b.fetch(kept, "X-Root", "forged", "X-List", "a", "X-Gone", "1", "Cookie", "_xsrf=1", "User-Agent", "test",
		"X-Forwarded-For", "192.0.2.1", "X-Remote-User", "root", "X_Forwarded_User", "root"))); diff != "" {
		t.Errorf("the workspace saw (-want +got):\n%s", diff)
	}
}

func TestGatewayStreams(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	var downloaded atomic.Int64
	address := s.serve("thesis", func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/upload":
			sum := sha256.New()
			_, _ = io.Copy(sum, r.Body)
			fmt.Fprintf(w, "%x", sum.Sum(nil))
		case "/events":
			fmt.Fprintln(w, "first")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		case "/endless":
			for chunk := make([]byte, 1<<16); ; downloaded.Add(1) {
				if _, err := w.Write(chunk); err != nil {
					return
				}
			}
		default:
			mirror(w, r)
		}
	}).Status.URL
	b := s.browser()
	s.seenBy(b.signIn(address, ownerName))
	_, socket := b.socket(address, originOf(address))
	begin := func(path string) io.Reader {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address+path, nil)
		s.must(err)
		response, err := b.Do(request) //nolint:bodyclose // The test's context ends it.
		s.must(err)
		return response.Body
	}
	if line, err := bufio.NewReader(begin("events")).ReadString('\n'); line != "first\n" {
		t.Errorf("an unfinished answer gave %q, %v", line, err)
	}

	begin("endless")
	last := int64(-1)
	s.eventually("the download to stall", func() error {
		if now := downloaded.Load(); now != last {
			last = now
			return errors.New("it flows")
		}
		return nil
	})
	content := bytes.Repeat([]byte(rand.Text()), 1<<20)
	s.shows(b.do(http.MethodPut, address+"upload", bytes.NewReader(content)), http.StatusOK, fmt.Sprintf("%x", sha256.Sum256(content)))
	s.must(s.echoes(socket))
}

var resumeAction = regexp.MustCompile(`action="([^"]*/resume[^"]*)"`)

func TestWaitingPages(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	s.grant("berth-user", rbacv1.UserKind, guestName)
	address := s.serve("thesis", mirror, func(spec *berth.WorkspaceSpec) {
		spec.DisplayName, spec.Sharing.Users = "<b>Thesis</b>", []string{guestName}
	}).Status.URL
	owner, guest := s.browser(), s.browser()
	awaitState := func(address, phrase string) {
		s.Helper()
		s.eventually("the page's state", func() error {
			if got := owner.fetch(strings.TrimSuffix(address, "http/") + "_berth/state?port=http"); !strings.Contains(got.body, phrase) {
				return fmt.Errorf("it is %s", got.body)
			}
			return nil
		})
	}
	s.set("thesis", paused(true))
	if got := s.await("thesis", berth.WorkspacePaused).Status.URL; got != address {
		t.Errorf("the URL became %s", got)
	}
	page := s.shows(owner.signIn(address+"lab?x=1", ownerName), http.StatusServiceUnavailable, "is paused", "location.reload").body
	if strings.Contains(page, "<b>") {
		t.Errorf("the display name is markup in:\n%s", page)
	}
	s.shows(owner.fetch(address), http.StatusServiceUnavailable, "berth resume thesis")
	resume := originOf(address) + html.UnescapeString(resumeAction.FindStringSubmatch(page)[1])

	if resumeAction.MatchString(s.shows(guest.signIn(address, guestName), http.StatusServiceUnavailable, "is paused").body) {
		t.Error("a guest is offered to resume")
	}
	s.shows(guest.do(http.MethodPost, resume, nil), http.StatusForbidden, "only the owner")
	s.shows(owner.do(http.MethodPost, resume, nil, "Origin", "https://other.test"), http.StatusForbidden)
	s.shows(owner.fetch(resume), http.StatusNotFound)
	if !s.get("thesis").Spec.Paused {
		t.Fatal("a refused request resumed the workspace")
	}
	if got := owner.do(http.MethodPost, resume, nil, "Origin", originOf(address)).url.String(); got != address+"lab?x=1" {
		t.Errorf("resuming led to %s", got)
	}
	awaitState(address, `"Ready"`)
	s.seenBy(owner.visit(address))

	t.Log("a port where nothing listens, and a member that is cut off")
	deaf := s.run("deaf", on(east), ownedBy(ownerName)).Status.URL
	s.shows(owner.signIn(deaf, ownerName), http.StatusServiceUnavailable, "deaf is not answering")
	awaitState(deaf, "deaf is not answering")
	east.Link.Cut()
	s.Cleanup(east.Link.Heal)
	awaitState(address, "is unreachable")
	s.shows(owner.visit(address), http.StatusServiceUnavailable, "is unreachable", "east")
	east.Link.Heal()
	awaitState(address, `"Ready"`)
}

func TestGatewayWithoutADomainAndWithACertificate(t *testing.T) {
	s := newScenario(t)
	certificate, key, err := certutil.GenerateSelfSignedCertKey(gatewayDomain, nil, nil)
	certFile, keyFile := filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	s.must(errors.Join(err, os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)))
	s.withGateway(func(g *berthhub.GatewayOptions) {
		g.Domain, g.OIDC, g.CertFile, g.KeyFile = "", berthhub.OIDCOptions{}, certFile, keyFile
	})
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	first, second := s.serve("first", mirror).Status.URL, s.serve("second", mirror).Status.URL
	if want := hub.Options.Gateway.URL + "/workspace/connect/" + s.namespace + "/first/http/"; first != want {
		t.Errorf("the URL is %s, want %s", first, want)
	}
	if _, err := s.browser().Head(first); err == nil { //nolint:bodyclose,noctx // It must fail at the handshake.
		t.Error("browsers still get the hub's own certificate")
	}
	b := s.browser(certificate)
	s.shows(b.visit(first), http.StatusUnauthorized, "berth open first")
	if cookies := s.seenBy(b.visit(s.linkFor(ownerName, "first"))).Header["Cookie"]; cookies != nil {
		t.Errorf("the workspace got the cookies %q", cookies)
	}
	s.shows(b.fetch(second), http.StatusUnauthorized)
	s.seenBy(b.visit(s.linkFor(ownerName, "second")))
	s.seenBy(b.visit(strings.TrimSuffix(first, "/http/")))

	t.Log("a session outlasts the hub")
	s.restartHub()
	s.eventually("the workspace", func() error {
		if got := b.fetch(first); got.code != http.StatusOK {
			return errors.New(got.body)
		}
		return nil
	})
}

func TestFollowedLogEndsWithTheRole(t *testing.T) {
	s := newScenario(t)
	revoke := s.grant("berth-admin", rbacv1.UserKind, "lead")
	s.serve("thesis", mirror)
	east.Pods.Set(s.namespace, "thesis", stack.Pod{Logs: func(ctx context.Context, options *corev1.PodLogOptions) (io.ReadCloser, error) {
		log, w := io.Pipe()
		context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
		go fmt.Fprintln(w, options.Follow, *options.TailLines)
		return log, nil
	}})
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	stream, err := s.connectAs("lead", http.MethodGet, "thesis", "log").Param("follow", "true").Param("tailLines", "7").Stream(ctx)
	s.must(err)
	defer stream.Close()
	if line, err := bufio.NewReader(stream).ReadString('\n'); line != "true 7\n" {
		t.Fatalf("the log began with %q, %v", line, err)
	}
	revoke()
	if _, _ = io.Copy(io.Discard, stream); ctx.Err() != nil {
		t.Error("the log stayed open")
	}
}
