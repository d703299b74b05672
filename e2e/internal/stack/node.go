package stack

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// Disk is a node's disk: a directory that stands for its root, and the room to offer of it.
type Disk struct {
	Node, Root string
	Capacity   int64
}

// StartNodeDaemon does for one node what a LocalStorage's DaemonSet would: it makes the pod, and runs the
// real daemon in this process with that pod's arguments and account.
func (s *Stack) StartNodeDaemon(ctx context.Context, m *Member, storage string, disk Disk) (stop func() error, err error) {
	var set appsv1.DaemonSet
	key := client.ObjectKey{Namespace: member.StorageNamespace, Name: "berth-node-" + storage}
	if err := Until(ctx, startTimeout, func() error { return m.Client.Get(ctx, key, &set) }); err != nil {
		return nil, err
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, GenerateName: key.Name + "-", Labels: set.Spec.Template.Labels},
		Spec:       set.Spec.Template.Spec,
	}
	pod.Spec.NodeName = disk.Node

	var options agent.NodeOptions
	flags := flag.NewFlagSet("node", flag.ContinueOnError)
	options.AddFlags(flags)
	flags.String("metrics-listen", "", "")
	if err := flags.Parse(pod.Spec.Containers[0].Args); err != nil {
		return nil, fmt.Errorf("reading the daemon's arguments: %w", err)
	}
	options.Node, options.Prefix, options.MaxCapacity, options.Log = disk.Node, disk.Root, disk.Capacity, m.Log.WithName(disk.Node)
	for _, path := range options.Paths {
		err = errors.Join(err, os.MkdirAll(filepath.Join(disk.Root, path), 0o755))
	}
	account, accountErr := m.running.ServiceAccountConfig(ctx, key.Namespace, pod.Spec.ServiceAccountName)
	if err := errors.Join(err, accountErr, m.Client.Create(ctx, pod)); err != nil {
		return nil, err
	}
	runCtx, cancel := context.WithCancel(ctx)
	done := make(chan error, 1)
	go func() { done <- agent.RunNode(runCtx, account, options) }()
	return func() error {
		cancel()
		return errors.Join(<-done, m.Client.Delete(context.WithoutCancel(ctx), pod))
	}, nil
}
