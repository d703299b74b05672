package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/homestack"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// moveBench is a fleet of its own, whose homes have real files.
type moveBench struct {
	*homestack.Stack

	workloads homestack.Workloads

	mu sync.Mutex
	// home is that of the last container to start, and stopped is when the last one to stop did.
	home    string
	stopped time.Time
	// atStop is called by the next container that stops, while it still counts as serving.
	atStop func(home string)
}

// measureMove moves a home whose last changes come just before the stop, so that no earlier copy has them.
func measureMove(ctx context.Context, r *rig, details io.Writer) (_ figures, err error) {
	output, err := os.Create(filepath.Join(r.logs, "movers.log"))
	if err != nil {
		return nil, err
	}
	defer output.Close()
	b := &moveBench{}
	if b.Stack, err = homestack.Start(ctx, logr.Discard(), output, &b.workloads); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()

	if err := b.start(ctx, "plain", &berth.WorkspaceStorage{Type: berth.StorageEphemeral}); err != nil {
		return nil, err
	}
	restart, err := b.outage(ctx, "plain", berth.OperationRestart)
	if err != nil {
		return nil, err
	}
	size := resource.NewQuantity(int64(r.homeMiB)<<21, resource.BinarySI)
	if err := b.start(ctx, "moved", &berth.WorkspaceStorage{Type: berth.StorageAsync, StorageClassName: homestack.Class, Size: size}); err != nil {
		return nil, err
	}
	tree := homeTree{files: r.homeFiles, bytes: int64(r.homeMiB) << 20}
	if err := tree.fill(b.home); err != nil {
		return nil, err
	}
	stock, err := timeRestic(ctx, b.Hub.Options.Store.Restic, b.home, tree)
	if err != nil {
		return nil, err
	}
	if _, err := b.perform(ctx, "moved", berth.OperationSnapshot); err != nil {
		return nil, err
	}
	sidecar, err := b.sidecarMiB("moved")
	if err != nil {
		return nil, err
	}
	moved, err := b.move(ctx, tree)
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "\nA move of %d MiB in %d files: %.2f s without service; a plain restart: %.2f s\n", r.homeMiB, r.homeFiles, moved.Seconds(), restart.Seconds())
	fmt.Fprintf(details, "Stock restic: backup %.1f s, a second backup after the change %.1f s, restore %.1f s\n",
		stock.backup.Seconds(), stock.secondBackup.Seconds(), stock.restore.Seconds())
	return figures{
		rowMoveOutage:      moved.Seconds() / (restart + stock.backup + stock.restore).Seconds(),
		rowMoveOverRestart: (moved - restart).Seconds(),
		rowSidecarMemory:   sidecar * (1 << 20) / 1e6,
	}, nil
}

// move also checks that the tree arrives as it left.
func (b *moveBench) move(ctx context.Context, tree homeTree) (time.Duration, error) {
	var left map[string]string
	var failure error
	b.mu.Lock()
	b.atStop = func(home string) {
		if failure = tree.change(home); failure == nil {
			left, failure = homestack.Describe(home)
		}
	}
	b.mu.Unlock()
	outage, err := b.outage(ctx, "moved", berth.OperationMove)
	if err != nil {
		return 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	arrived, err := homestack.Describe(b.home)
	if !maps.Equal(left, arrived) {
		err = errors.Join(err, errors.New("the tree that arrived differs from the one that left"))
	}
	return outage, errors.Join(failure, err)
}

func homeKey(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: "homes", Name: name}
}

func (b *moveBench) start(ctx context.Context, name string, storage *berth.WorkspaceStorage) error {
	key := homeKey(name)
	b.workloads.Set(key, func(ctx context.Context, _, home string, ready func()) {
		b.mu.Lock()
		b.home = home
		b.mu.Unlock()
		ready()
		<-ctx.Done()
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.atStop != nil {
			b.atStop(home)
		}
		b.atStop, b.stopped = nil, time.Now()
	})
	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: name}, Spec: berth.WorkspaceSpec{Kind: homestack.Kind, Storage: storage}}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: key.Namespace}}
	if err := errors.Join(client.IgnoreAlreadyExists(b.Hub.Client.Create(ctx, namespace)), b.Hub.Client.Create(ctx, ws)); err != nil {
		return err
	}
	return stack.Until(ctx, time.Minute, func() error {
		if err := b.Hub.Client.Get(ctx, key, ws); err != nil || ws.Status.State == berth.WorkspaceRunning {
			return err
		}
		return errors.New(ws.Status.StateMessage)
	})
}

// perform returns when the hub first showed that the operation had succeeded.
func (b *moveBench) perform(ctx context.Context, name string, what berth.OperationType) (time.Time, error) {
	op := &berth.WorkspaceOperation{
		ObjectMeta: metav1.ObjectMeta{Namespace: homeKey(name).Namespace, GenerateName: "op-"},
		Spec:       berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(name), Type: what},
	}
	if err := b.Hub.Client.Create(ctx, op); err != nil {
		return time.Time{}, err
	}
	err := stack.Until(ctx, 10*time.Minute, func() error {
		if err := b.Hub.Client.Get(ctx, client.ObjectKeyFromObject(op), op); err != nil || op.Status.CompletionTime != nil {
			return err
		}
		return errors.New(op.Status.StateMessage)
	})
	if err == nil && op.Status.State != berth.OperationSucceeded {
		err = errors.New(op.Status.StateMessage)
	}
	return time.Now(), err
}

// outage is the time from the old container's end until the hub shows the new one running.
func (b *moveBench) outage(ctx context.Context, name string, what berth.OperationType) (time.Duration, error) {
	ended, err := b.perform(ctx, name, what)
	b.mu.Lock()
	defer b.mu.Unlock()
	return ended.Sub(b.stopped), err
}

func (b *moveBench) sidecarMiB(name string) (float64, error) {
	for _, kubelet := range b.Kubelets {
		for _, sidecar := range kubelet.Movers(homeKey(name)) {
			return (&process{name: "the sidecar", pid: sidecar.Pid}).residentMiB()
		}
	}
	return 0, errors.New("no sidecar runs")
}
