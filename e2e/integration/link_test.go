package integration

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// probe is a joined member with no agent, which says whatever a test likes.
type probe struct {
	*scenario

	address   link.Address
	transport *http.Transport
	conn      *nats.Conn
	down      *nats.Subscription
	errors    chan error
	session   string
	seq       uint64
}

func (s *scenario) joinProbe() *probe {
	token, err := link.ParseToken(s.invite("probe", time.Hour))
	s.must(err)
	s.Cleanup(func() { s.leave("probe") })
	key, publicKey := s.newKey()
	p := &probe{scenario: s, address: link.Address{Member: "probe", PublicKey: publicKey}}
	p.transport, err = link.Route{HubURL: &url.URL{Host: hub.Port.Addr()}}.Transport(token.Pin)
	s.must(err)
	body, err := json.Marshal(link.JoinRequest{Member: "probe", Secret: token.Secret, PublicKey: publicKey, ClusterID: "probe-cluster"})
	s.must(err)
	if status := p.postJoin(body); status != http.StatusNoContent {
		s.Fatalf("joining: status %d", status)
	}
	s.awaitMember("probe", "the binding", func(c *berth.MemberCluster) bool { return c.Status.ClusterID != "" })

	p.conn, p.errors = p.signIn("probe", key)
	p.down, err = p.conn.SubscribeSync(p.address.DownSubject())
	s.must(err)
	s.eventually("the probe to sign in", func() error { return p.conn.FlushTimeout(time.Second) })
	p.hello()
	return p
}

func (s *scenario) newKey() (nkeys.KeyPair, string) {
	key, err := nkeys.CreateUser()
	s.must(err)
	publicKey, err := key.PublicKey()
	s.must(err)
	return key, publicKey
}

func (p *probe) postJoin(body []byte) int {
	request, err := http.NewRequestWithContext(p.ctx, http.MethodPost, "https://"+hub.Port.Addr()+link.JoinPath, bytes.NewReader(body))
	p.must(err)
	response, err := p.transport.RoundTrip(request)
	p.must(err)
	defer response.Body.Close()
	return response.StatusCode
}

func (p *probe) signIn(name string, key nkeys.KeyPair, options ...nats.Option) (*nats.Conn, chan error) {
	failures := make(chan error, 64)
	note := func(_ *nats.Conn, err error) {
		select {
		case failures <- err:
		default:
		}
	}
	conn, err := link.Connect("https://"+hub.Port.Addr()+link.NATSPath, p.transport, name, key, new(link.Pace), append(options,
		nats.ReconnectErrHandler(note), nats.ErrorHandler(func(c *nats.Conn, _ *nats.Subscription, err error) { note(c, err) }))...)
	p.must(err)
	p.Cleanup(conn.Close)
	return conn, failures
}

func (p *probe) awaitError(failures chan error, want error) {
	p.Helper()
	for timeout := time.After(patience); ; {
		select {
		case err := <-failures:
			if errors.Is(err, want) {
				return
			}
		case <-timeout:
			p.Fatalf("NATS never said %q", want)
		}
	}
}

// answer returns the next message from the hub, which must be an Ack.
func (p *probe) answer() link.Message {
	p.Helper()
	part, err := p.down.NextMsg(patience)
	p.must(err)
	message, _, err := new(link.Reader).Read(part)
	if p.must(err); message.Ack == nil {
		p.Fatalf("the hub sent %s", part.Data)
	}
	return message
}

func (p *probe) ask(message link.Message) link.Message {
	p.Helper()
	p.seq++
	message.Session, message.Seq = p.session, p.seq
	p.must(link.NewWriter(p.conn, p.address.UpSubject()).Write(message))
	return p.answer()
}

func (p *probe) hello() {
	p.session = p.ask(link.Message{Hello: &link.Hello{ClusterID: "probe-cluster"}}).Session
}

// linkTests run on the embedded server, and again on a stock one.
var linkTests = map[string]func(*testing.T){
	"a member keeps to its own subjects":      testSubjectsAreOwn,
	"a member's reports speak only for it":    testReportsAreOwn,
	"bad messages are refused and stall none": testBadMessages,
	"large items arrive":                      TestSecretsFollowTheirWorkspaces,
	"workspaces run, pause and go":            TestRunPauseResumeDelete,
}

func runLinkTests(t *testing.T) {
	for name, test := range linkTests {
		t.Run(name, test)
	}
}

func TestLinkOnEmbeddedNATS(t *testing.T) { runLinkTests(t) }

// Invariant 8.
func testSubjectsAreOwn(t *testing.T) {
	p := newScenario(t).joinProbe()
	var binding corev1.Secret
	p.must(hub.Client.Get(p.ctx, systemKey("berth-member-east"), &binding))
	other := link.Address{Member: "east", PublicKey: string(binding.Data["publicKey"])}
	for _, subject := range []string{other.DownSubject(), other.UpSubject(), "berth.down.probe.*", ">", "_INBOX.>", "$SYS.REQ.USER.AUTH"} {
		_, err := p.conn.SubscribeSync(subject)
		p.must(err)
		p.awaitError(p.errors, nats.ErrPermissionViolation)
	}
	for _, subject := range []string{other.DownSubject(), other.UpSubject(), p.address.DownSubject(), "$SYS.REQ.USER.AUTH"} {
		p.must(p.conn.Publish(subject, []byte("{}")))
		p.awaitError(p.errors, nats.ErrPermissionViolation)
	}

	// The answer goes to the sender, wherever it asks for it to go.
	p.must(p.conn.PublishRequest(p.address.UpSubject(), other.DownSubject(), []byte("{}")))
	p.answer()

	stranger, _ := p.newKey()
	_, unknownKey := p.signIn("east", stranger)
	p.awaitError(unknownKey, nats.ErrAuthorization)
	_, wrongSignature := p.signIn("east", stranger, nats.Nkey(other.PublicKey, stranger.Sign))
	p.awaitError(wrongSignature, nats.ErrAuthorization)

	if refusal := p.ask(link.Message{Hello: &link.Hello{ClusterID: "copied-to"}}).Ack.Refusal; !strings.Contains(refusal, "bound to the cluster probe-cluster") {
		t.Errorf("a key used from another cluster got %q", refusal)
	}
}

// Invariant 8: a member claims another's workspace, and that it needs that workspace's Secret.
func testReportsAreOwn(t *testing.T) {
	p := newScenario(t).joinProbe()
	p.must(hub.Client.Create(p.ctx, &corev1.Secret{ObjectMeta: p.meta("key")}))
	ws := p.run("theirs", on(east), withSecret("key"))
	claimed, err := link.WithBody(&link.Report{
		Key:   link.Key{Kind: link.KindWorkspace, Namespace: ws.Namespace, Name: ws.Name, ID: ws.Status.ID},
		Epoch: 9,
		Uses:  []link.Key{{Kind: link.KindSecret, Namespace: ws.Namespace, Name: "key"}},
	}, link.WorkspaceFacts{Owner: ws.Spec.Owner, Status: member.AssignedWorkspaceStatus{State: berth.WorkspaceError}})
	p.must(err)
	if ack := p.ask(link.Message{Sync: &link.Sync{Reports: []link.Report{*claimed}, Digest: new(claimed.Digest()), SentAt: time.Now()}}).Ack; ack.Refusal != "" {
		t.Fatal(ack.Refusal)
	}
	p.awaitMember("probe", "the copy to be an orphan", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 1 })
	p.throughout(time.Second, "the claim to have no effect", func() error {
		if part, err := p.down.NextMsg(time.Millisecond); err == nil {
			return fmt.Errorf("the probe was sent %s", part.Data)
		}
		if now := p.get(ws.Name); now.ResourceVersion != ws.ResourceVersion {
			return fmt.Errorf("status became %+v", now.Status)
		}
		return nil
	})
}

func testBadMessages(t *testing.T) {
	p := newScenario(t).joinProbe()
	ws := p.run("bystander", on(east))
	for want, part := range map[string]nats.Msg{
		"malformed message: jsontext: invalid character":      {Data: []byte("\x00not json")},
		"exceeded max depth":                                  {Data: append([]byte(`{"x":`), bytes.Repeat([]byte("["), 100_000)...)},
		`number into Go []link.Report within "/sync/reports"`: {Data: []byte(`{"protocol":1,"sync":{"reports":7}}`)},
		"no hello, sync or receipt":                           {Data: []byte(`{"protocol":1}`)},
		"protocol version 99":                                 {Data: []byte(`{"protocol":99,"hello":{}}`)},
		"over the limit of 8388608 bytes":                     {Header: nats.Header{"Berth-Part": {"1/1000000"}}},
		"without those before it":                             {Header: nats.Header{"Berth-Part": {"2/2"}}},
	} {
		part.Subject = p.address.UpSubject()
		p.must(p.conn.PublishMsg(&part))
		if got := p.answer().Ack.Refusal; !strings.Contains(got, want) {
			t.Errorf("got the refusal %q, want %q", got, want)
		}
	}
	huge := link.Report{Key: link.Key{Kind: link.KindNode, Name: "huge"}, Body: []byte(`"` + strings.Repeat("x", link.MaxReportBytes) + `"`)}
	if got := p.ask(link.Message{Sync: &link.Sync{Reports: []link.Report{huge}}}).Ack.Refusal; !strings.Contains(got, `Node "huge" takes`) {
		t.Errorf("an oversized report got %q", got)
	}
	if got := p.ask(link.Message{Sync: &link.Sync{Digest: new(link.Digest(0)), SentAt: time.Now()}}).Ack.Refusal; got != "" {
		t.Errorf("the session did not survive: %s", got)
	}
	for _, body := range []string{"{", "{}", `{"member":"` + strings.Repeat("x", 8<<10) + `"}`} {
		if status := p.postJoin([]byte(body)); status != http.StatusBadRequest {
			t.Errorf("the join request %.20q got status %d", body, status)
		}
	}

	for range 2000 {
		p.must(p.conn.Publish(p.address.UpSubject(), []byte("flood")))
	}
	p.run("after", on(east))
	p.must(p.untouched(p.await(ws.Name, berth.WorkspaceRunning), ws))
}
