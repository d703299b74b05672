// Package homestack is a [stack.Stack] whose homes have real files: claims are directories that the real
// node daemon makes, and the containers of Berth's mover run as processes, with real restic.
package homestack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	// Class is the StorageClass that every member has, and Kind the one WorkspaceKind.
	Class = "homes"
	Kind  = "shell"

	diskBytes = 1 << 40
)

// Stack is a running hub with the members east and west, of one node each.
type Stack struct {
	*stack.Stack

	// Kubelets has each member's, by its name.
	Kubelets map[string]*Kubelet

	dir string
	// stops has what ends the processes on each member.
	stops map[string][]func() error
}

// Start returns once the members are Ready. Pods' processes log to output.
func Start(ctx context.Context, log logr.Logger, output *os.File, workloads *Workloads) (_ *Stack, err error) {
	s := &Stack{Kubelets: map[string]*Kubelet{}, stops: map[string][]func() error{}}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Stop())
		}
	}()
	if s.dir, err = os.MkdirTemp("", "berth-homes-"); err != nil {
		return nil, err
	}
	mover := filepath.Join(s.dir, "berth-mover")
	build := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", mover, "github.com/berth-project/berth/agent/cmd/berth-mover")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if complaint, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building the mover: %w: %s", err, complaint)
	}
	s.Stack, err = stack.Start(ctx, stack.Options{Members: []string{"east", "west"}, Log: log, StandIns: []standin.StandIn{
		standin.StatefulSets{}, standin.Scheduler{}, standin.Volumes{}, standin.GarbageCollector{},
	}})
	if err != nil {
		return nil, err
	}
	if err := s.startHub(ctx); err != nil {
		return nil, err
	}
	for name, m := range s.Members {
		s.Kubelets[name] = &Kubelet{
			member: m, root: filepath.Join(s.dir, name), mover: mover, restic: s.Hub.Options.Store.Restic, output: output, workloads: workloads,
		}
		if err := s.startMember(ctx, m); err != nil {
			return nil, fmt.Errorf("member %s: %w", name, err)
		}
	}
	return s, stack.Until(ctx, time.Minute, func() error {
		var storage berth.LocalStorage
		if err := s.Hub.Client.Get(ctx, types.NamespacedName{Name: Class}, &storage); err != nil || storage.Status.State == berth.LocalStorageRunning {
			return err
		}
		return errors.New(storage.Status.StateMessage)
	})
}

func (s *Stack) startHub(ctx context.Context) error {
	if err := errors.Join(s.Hub.Start(ctx), s.Hub.AwaitAdmission(ctx)); err != nil {
		return err
	}
	manifest, err := deploy.Samples.ReadFile("samples/" + Kind + "-kind.yaml")
	if err != nil {
		return err
	}
	kind, err := stack.Decode(manifest)
	return errors.Join(err, stack.Apply(ctx, s.Hub.Client, "", kind...), s.Hub.Client.Create(ctx, &berth.LocalStorage{
		ObjectMeta: metav1.ObjectMeta{Name: Class},
		Spec: berth.LocalStorageSpec{
			ClusterSelector:      &metav1.LabelSelector{},
			LocalStorageSettings: berth.LocalStorageSettings{StorageClass: berth.LocalStorageClass{Name: Class}, LocalPath: []string{"/volumes"}},
		},
	}))
}

func (s *Stack) startMember(ctx context.Context, m *stack.Member) error {
	kubelet, node := s.Kubelets[m.Name], m.Name+"-1"
	stop, err := kubelet.start(ctx)
	if err != nil {
		return err
	}
	s.stops[m.Name] = append(s.stops[m.Name], stop)
	m.Options.Pods.Dial = kubelet.dial
	if err := errors.Join(standin.AddNodes(ctx, m.Admin, standin.Node{Name: node}), s.Hub.Offer(ctx, m), m.Start(ctx), s.Hub.AwaitReady(ctx, m.Name)); err != nil {
		return err
	}
	if stop, err = s.StartNodeDaemon(ctx, m, Class, stack.Disk{Node: node, Root: kubelet.root, Capacity: diskBytes}); err == nil {
		s.stops[m.Name] = append(s.stops[m.Name], stop)
	}
	return err
}

// Destroy ends every process of a member, and removes its files.
func (s *Stack) Destroy(name string) (err error) {
	for _, stop := range s.stops[name] {
		err = errors.Join(err, stop())
	}
	delete(s.stops, name)
	return errors.Join(err, s.Members[name].Stop(), os.RemoveAll(filepath.Join(s.dir, name)))
}

// Rebuild joins a new cluster under the name of one that was destroyed, and has left.
func (s *Stack) Rebuild(ctx context.Context, name string) error {
	if err := s.Replace(ctx, name); err != nil {
		return err
	}
	old := s.Kubelets[name]
	s.Kubelets[name] = &Kubelet{member: s.Members[name], root: old.root, mover: old.mover, restic: old.restic, output: old.output, workloads: old.workloads}
	return s.startMember(ctx, s.Members[name])
}

// Stop ends every process, and removes the files.
func (s *Stack) Stop() (err error) {
	if s.Stack != nil {
		for name := range s.Members {
			err = errors.Join(err, s.Destroy(name))
		}
		err = errors.Join(err, s.Stack.Stop())
	}
	return errors.Join(err, os.RemoveAll(s.dir))
}
