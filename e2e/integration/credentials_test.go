package integration

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/fleet"
)

func (s *scenario) secret(c client.Client, name string) *corev1.Secret {
	s.Helper()
	var secret corev1.Secret
	s.must(c.Get(s.ctx, systemKey(name), &secret))
	return &secret
}

// expireCA has every copy of the CA's certificate end soon, and returns when.
func (s *scenario) expireCA(lifetime time.Duration) time.Time {
	s.must(hub.Stop())
	keys := s.secret(hub.Client, "berth-hub-keys")
	pair, err := tls.X509KeyPair(keys.Data["ca.crt"], keys.Data["ca.key"])
	s.must(err)
	pair.Leaf.NotAfter = time.Now().Add(lifetime)
	der, err := x509.CreateCertificate(rand.Reader, pair.Leaf, pair.Leaf, pair.Leaf.PublicKey, pair.PrivateKey)
	s.must(err)
	keys.Data["ca.crt"] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	s.must(hub.Client.Update(s.ctx, keys))
	edit(s, hub.Client, client.ObjectKey{Name: "berth-hub"}, func(c *admissionv1.MutatingWebhookConfiguration) {
		for i := range c.Webhooks {
			c.Webhooks[i].ClientConfig.CABundle = keys.Data["ca.crt"]
		}
	})
	hub.Options.CALifetime = lifetime
	s.restartHub()
	return pair.Leaf.NotAfter
}

func TestCertificatesAreRenewedWithNoRestart(t *testing.T) {
	s := newScenario(t)
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	ws := s.serve("thesis", mirror)
	s.Cleanup(func() {
		hub.Options.CALifetime = 0
		s.restartHub()
	})
	end := s.expireCA(30 * time.Second)
	s.awaitTunnel(east, 1, 2)
	b := s.browser()
	s.seenBy(b.signIn(ws.Status.URL, ownerName))
	_, socket := b.socket(ws.Status.URL, originOf(ws.Status.URL))
	s.throughout(time.Until(end)+time.Second, "the connection to stay", func() error { return s.echoes(socket) })

	t.Log("new connections of the API server, of an agent and of a browser work")
	for _, relay := range []*fleet.Relay{hub.Webhook, east.Link} {
		relay.Cut()
		relay.Heal()
	}
	s.must(errors.Join(hub.AwaitAdmission(s.ctx), hub.AwaitConnectAPI(s.ctx)))
	s.run("after", on(east))
	s.awaitTunnel(east, 1, 2)
	s.seenBy(s.browser().signIn(ws.Status.URL, ownerName))
	s.must(s.untouched(ws))
}

func TestAgentRenewsItsKeyAndConvincesAHubFromAnOldBackup(t *testing.T) {
	s := newScenario(t)
	s.Cleanup(func() { spare.Options.KeyLifetime = 0 })
	s.startSpare()
	s.must(errors.Join(hub.Offer(s.ctx, spare), hub.AwaitReady(s.ctx, spare.Name)))
	ws := s.run("thesis", on(spare))
	backup := s.secret(hub.Client, "berth-member-spare")
	seed := func() []byte { return s.secret(spare.Client, "berth-agent-identity").Data["seed"] }

	spare.Options.KeyLifetime = 2 * time.Second
	s.must(spare.Start(s.ctx))
	for range 2 {
		before := seed()
		s.eventually("a new key", func() error {
			if bytes.Equal(before, seed()) {
				return errors.New("it has the old one")
			}
			return nil
		})
	}
	s.run("after-renewals", on(spare))
	spare.Options.KeyLifetime = 0
	s.must(spare.Start(s.ctx))
	s.run("after-restart", on(spare))

	edit(s, hub.Client, client.ObjectKeyFromObject(backup), func(binding *corev1.Secret) { binding.Data = backup.Data })
	s.run("after-restore", on(spare))
	s.must(s.untouched(ws))
	s.deleteWorkspaces()
}

func TestLeavingCutsAMemberOffAtOnce(t *testing.T) {
	p := newScenario(t).joinProbe()
	p.leave("probe")
	p.awaitError(p.errors, nats.ErrAuthorization)
}

func TestMemberJoinsThroughAnIngressThatEndsTLS(t *testing.T) {
	s := newScenario(t)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: hub.Port.Addr()})
	proxy.Transport, proxy.ErrorLog = &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}, log.New(io.Discard, "", 0)
	ingress := httptest.NewTLSServer(proxy)
	s.Cleanup(func() {
		spare.Options.ExtraCAs = nil
		spare.Link.SetTarget(hub.Port.Addr())
		ingress.Close()
	})
	spare.Link.SetTarget(ingress.Listener.Addr().String())
	spare.Options.ExtraCAs = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ingress.Certificate().Raw})
	s.startSpare()
	s.must(hub.Offer(s.ctx, spare))
	s.awaitTunnel(spare, 1, 3)
	s.run("thesis", on(spare))
	s.deleteWorkspaces()
}
