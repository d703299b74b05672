package integration

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// stockNATS is a cluster of the NATS project's own server program, with the configuration that the manual gives.
type stockNATS struct {
	*scenario

	dir         string
	certificate []byte
	servers     [3]stockServer
	// address spreads connections over the servers that run, as a Service does.
	address string
}

type stockServer struct {
	websocket, routes string
	process           *exec.Cmd
	log               bytes.Buffer
}

func (s *scenario) listen() net.Listener {
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	s.must(err)
	s.Cleanup(func() { _ = listener.Close() })
	return listener
}

func (s *scenario) newStockNATS() *stockNATS {
	n := &stockNATS{scenario: s, dir: s.TempDir()}
	build := exec.CommandContext(s.ctx, "go", "build", "-o", n.dir, "github.com/nats-io/nats-server/v2")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		s.Fatalf("building nats-server: %v\n%s", err, output)
	}
	manual, err := os.ReadFile("../../docs/link.md")
	s.must(err)
	_, configuration, _ := strings.Cut(string(manual), "```conf")
	configuration, _, _ = strings.Cut(configuration, "```")
	certificate, key, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	s.must(err)
	for name, content := range map[string][]byte{"nats.conf": []byte(configuration), "server.crt": certificate, "server.key": key} {
		s.must(os.WriteFile(filepath.Join(n.dir, name), content, 0o600))
	}
	front := s.listen()
	n.address, n.certificate = front.Addr().String(), certificate
	for i := range n.servers {
		websocket, routes := s.listen(), s.listen()
		defer websocket.Close()
		defer routes.Close()
		n.servers[i].websocket, n.servers[i].routes = websocket.Addr().String(), routes.Addr().String()
		s.Cleanup(func() { n.kill(i) })
	}
	go n.balance(front)
	return n
}

func (n *stockNATS) balance(front net.Listener) {
	for turn := 0; ; turn++ {
		conn, err := front.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for i := range n.servers {
				if server, err := new(net.Dialer).DialContext(n.ctx, "tcp", n.servers[(turn+i)%len(n.servers)].websocket); err == nil {
					go func() {
						_, _ = io.Copy(server, conn)
						_ = server.Close()
					}()
					_, _ = io.Copy(conn, server)
					return
				}
			}
		}()
	}
}

func (n *stockNATS) start(i int) {
	var info corev1.ConfigMap
	n.must(hub.Client.Get(n.ctx, systemKey("berth-hub-info"), &info))
	server := &n.servers[i]
	server.process = exec.CommandContext(n.ctx, filepath.Join(n.dir, "nats-server"), "--config=nats.conf", "--addr=127.0.0.1", "--port=-1")
	server.process.Dir, server.process.Stderr = n.dir, &server.log
	server.process.Env = []string{
		fmt.Sprintf("WEBSOCKET_ADDRESS=%q", server.websocket), fmt.Sprintf("CLUSTER_ADDRESS=%q", server.routes),
		"BERTH_USER=" + info.Data["natsUser"], "BERTH_ISSUER=" + info.Data["natsIssuer"], `ROUTE_PASSWORD="secret"`,
		fmt.Sprintf(`ROUTES=["nats://berth:secret@%s","nats://berth:secret@%s","nats://berth:secret@%s"]`, n.servers[0].routes, n.servers[1].routes, n.servers[2].routes),
	}
	n.must(server.process.Start())
}

func (n *stockNATS) kill(i int) {
	server := &n.servers[i]
	if server.process == nil {
		return
	}
	n.must(server.process.Process.Kill())
	if exit, ok := errors.AsType[*exec.ExitError](server.process.Wait()); !ok || exit.Exited() {
		n.Error("nats-server had ended by itself")
	}
	if server.process = nil; n.Failed() {
		n.Log(server.log.String())
	}
}

func (n *stockNATS) each(do func(server int)) {
	for i := range n.servers {
		do(i)
	}
}

func TestLinkOnStockNATS(t *testing.T) {
	s := newScenario(t)
	cluster := s.newStockNATS()
	hub.Options.NATSURL, hub.Options.NATSCAs = "wss://"+cluster.address, cluster.certificate
	t.Cleanup(func() {
		hub.Options.NATSURL, hub.Options.NATSCAs = "", nil
		s.restartHub()
	})
	s.must(hub.Start(s.ctx)) // first, as it must be for its keys to be known
	s.must(hub.AwaitAdmission(s.ctx))
	cluster.each(cluster.start)
	s.awaitSessions(2)
	runLinkTests(t)

	t.Log("any two servers are enough")
	kept := s.run("kept")
	cluster.each(func(server int) {
		cluster.kill(server)
		s.run(fmt.Sprint("without-", server), on(east))
		cluster.start(server)
	})

	// Invariant 1: NATS dies with an order on its way, and the hub and agents do not.
	s.run("to-pause")
	cluster.each(cluster.kill)
	s.set("to-pause", paused(true))
	s.await("kept", berth.WorkspaceUnknown)
	cluster.each(cluster.start)
	s.await("to-pause", berth.WorkspacePaused)
	s.must(s.untouched(s.await("kept", berth.WorkspaceRunning), kept))
}
