// Package moves tests Async homes, moves and failover with a real hub, agents, store, mover and restic,
// on envtest clusters. The tests share one fleet and run one at a time.
package moves

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/e2e/internal/homestack"
)

const east, west = "east", "west"

var (
	fleet     *homestack.Stack
	workloads homestack.Workloads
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
	dir := cmp.Or(os.Getenv("ARTIFACTS"), os.TempDir())
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return 0, err
	}
	output, err := os.CreateTemp(dir, "moves-*.log")
	if err != nil {
		return 0, err
	}
	defer func() {
		if output.Close(); code == 0 && err == nil {
			_ = os.Remove(output.Name())
		} else {
			fmt.Fprintln(os.Stderr, "The log of the hub, the agents and the movers is", output.Name())
		}
	}()
	logger := logr.FromSlogHandler(slog.NewTextHandler(output, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	if fleet, err = homestack.Start(context.Background(), logger, output, &workloads); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, fleet.Stop()) }()
	return m.Run(), nil
}

func other(member string) string {
	if member == east {
		return west
	}
	return east
}
