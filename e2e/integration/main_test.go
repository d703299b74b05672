// Package integration tests a real hub with several real agents, over real NATS, on envtest clusters.
// The tests share one fleet and run one at a time; each leaves it as it found it.
package integration

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// memberGrace is short so that silence is noticed soon, and long enough for a heartbeat on a busy machine.
const memberGrace = 6 * time.Second

// East and west are members with one node each. Spare has an agent's chart, but has not joined.
var (
	hub               *stack.Hub
	east, west, spare *stack.Member
	clusters          *stack.Stack
)

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	logFile, err := createLog()
	if err != nil {
		return 0, err
	}
	defer func() {
		if logFile.Close(); code == 0 && err == nil {
			_ = os.Remove(logFile.Name())
		} else {
			fmt.Fprintln(os.Stderr, "The hub's and agents' log is", logFile.Name())
		}
	}()
	logger := logr.FromSlogHandler(slog.NewTextHandler(logFile, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)

	ctx := context.Background()
	if clusters, err = stack.Start(ctx, stack.Options{
		Members: []string{"east", "west", "spare"}, Console: true, OnboardedGroups: []string{soloGroup, teamGroup}, Log: logger,
	}); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, clusters.Stop()) }()
	hub, east, west, spare = clusters.Hub, clusters.Members["east"], clusters.Members["west"], clusters.Members["spare"]
	if err := configureGateway(ctx); err != nil {
		return 0, err
	}
	defer provider.Close()
	if err := startFleet(ctx); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func createLog() (*os.File, error) {
	dir := os.Getenv("ARTIFACTS")
	if dir == "" {
		dir = os.TempDir()
	}
	if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, "integration-*.log")
}

func startFleet(ctx context.Context) error {
	hub.Options.MemberGrace, hub.Options.LeaseIdentity = memberGrace, "hub-0"
	if err := errors.Join(hub.Start(ctx), hub.AwaitAdmission(ctx)); err != nil {
		return err
	}
	manifest, err := deploy.Samples.ReadFile("samples/shell-kind.yaml")
	if err != nil {
		return err
	}
	objects, err := stack.Decode(manifest)
	if err := errors.Join(err, stack.Apply(ctx, hub.Client, "", objects...)); err != nil {
		return err
	}
	for _, m := range []*stack.Member{east, west, spare} {
		if err := standin.AddNodes(ctx, m.Admin, standin.Node{Name: m.Name + "-1"}); err != nil {
			return err
		}
	}
	for _, m := range []*stack.Member{east, west} {
		m.Options.LeaseIdentity = "agent-0"
		if err := errors.Join(hub.Offer(ctx, m), m.Start(ctx)); err != nil {
			return err
		}
	}
	return errors.Join(hub.AwaitReady(ctx, east.Name), hub.AwaitReady(ctx, west.Name))
}
