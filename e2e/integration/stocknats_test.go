package integration

import (
	"bytes"
	"errors"
	"fmt"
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

// stockNATS is the NATS project's own server program, with the configuration that the manual gives.
type stockNATS struct {
	*scenario

	dir, address string
	certificate  []byte
	process      *exec.Cmd
	log          bytes.Buffer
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
	listener, err := new(net.ListenConfig).Listen(s.ctx, "tcp", "127.0.0.1:0")
	s.must(err)
	n.address, n.certificate = listener.Addr().String(), certificate
	s.must(listener.Close())
	s.Cleanup(n.kill)
	return n
}

func (n *stockNATS) start() {
	var info corev1.ConfigMap
	n.must(hub.Client.Get(n.ctx, systemKey("berth-hub-info"), &info))
	n.process = exec.CommandContext(n.ctx, filepath.Join(n.dir, "nats-server"), "--config=nats.conf", "--addr=127.0.0.1", "--port=-1")
	n.process.Dir, n.process.Stderr = n.dir, &n.log
	n.process.Env = []string{fmt.Sprintf("WEBSOCKET_ADDRESS=%q", n.address), "BERTH_USER=" + info.Data["natsUser"], "BERTH_ISSUER=" + info.Data["natsIssuer"]}
	n.must(n.process.Start())
}

func (n *stockNATS) kill() {
	if n.process == nil {
		return
	}
	n.must(n.process.Process.Kill())
	if _, killed := errors.AsType[*exec.ExitError](n.process.Wait()); !killed {
		n.Error("nats-server had ended by itself")
	}
	if n.process = nil; n.Failed() {
		n.Log(n.log.String())
	}
}

func TestLinkOnStockNATS(t *testing.T) {
	s := newScenario(t)
	server := s.newStockNATS()
	hub.Options.NATSURL, hub.Options.NATSCAs = "wss://"+server.address, server.certificate
	t.Cleanup(func() {
		hub.Options.NATSURL, hub.Options.NATSCAs = "", nil
		s.restartHub()
	})
	s.must(hub.Start(s.ctx)) // first, as it must be for its keys to be known
	s.must(hub.AwaitAdmission(s.ctx))
	server.start()
	s.awaitSessions(2)
	runLinkTests(t)

	// Invariant 1: NATS dies with an order on its way, and the hub and agents do not.
	kept := s.run("kept")
	s.run("to-pause")
	server.kill()
	s.set("to-pause", paused(true))
	s.await("kept", berth.WorkspaceUnknown)
	server.start()
	s.await("to-pause", berth.WorkspacePaused)
	s.must(s.untouched(s.await("kept", berth.WorkspaceRunning), kept))
}
