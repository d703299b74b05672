// Package kubeflow tests the way from Kubeflow's manifests, through the real berth import, to a pod on a
// member. The tests share a hub and one member, and each has a namespace.
package kubeflow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	nodeName = "east-1"
	patience = time.Minute
)

var (
	hub  *stack.Hub
	east *stack.Member
	// command is the path of the berth command.
	command string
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
	ctx := context.Background()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	dir, err := os.MkdirTemp("", "berth-import-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(dir)
	command = filepath.Join(dir, "berth")
	if out, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", command, "../../hub/cmd/berth").CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building berth: %w\n%s", err, out)
	}
	clusters, err := stack.Start(ctx, stack.Options{Members: []string{"east"}, Log: logr.Discard()})
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, clusters.Stop()) }()
	hub, east = clusters.Hub, clusters.Members["east"]
	if err := errors.Join(hub.Start(ctx), hub.AwaitAdmission(ctx), standin.AddNodes(ctx, east.Admin, standin.Node{Name: nodeName})); err != nil {
		return 0, err
	}
	if err := errors.Join(hub.Offer(ctx, east), east.Start(ctx), hub.AwaitReady(ctx, east.Name)); err != nil {
		return 0, err
	}
	return m.Run(), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// migrate follows docs/kubeflow.md: it opens the namespace on the member, imports the files and applies
// the output to the hub. It also does what the warnings ask, which is to make accounts on the member.
func migrate(t *testing.T, namespace string, files ...string) {
	t.Helper()
	ctx := t.Context()
	var warnings bytes.Buffer
	cmd := exec.CommandContext(ctx, command, append([]string{"import"}, files...)...)
	cmd.Stderr = &warnings
	manifests, err := cmd.Output()
	t.Logf("berth import:\n%s", &warnings)
	must(t, err)
	objects, err := stack.Decode(manifests)
	must(t, err)

	must(t, hub.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	must(t, east.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace, Labels: map[string]string{berth.LabelManaged: "true"}}}))
	for _, object := range objects {
		must(t, stack.Apply(ctx, client.WithFieldValidation(hub.Client, metav1.FieldValidationStrict), namespace, object))
		if object.GetKind() == "ServiceAccount" {
			must(t, stack.Apply(ctx, east.Client, namespace, object))
		}
	}
	// Both sample sets have a kind of one name.
	t.Cleanup(func() {
		ctx := context.WithoutCancel(ctx)
		must(t, hub.Client.DeleteAllOf(ctx, &berth.Workspace{}, client.InNamespace(namespace)))
		must(t, stack.Until(ctx, patience, func() error { return hub.Client.DeleteAllOf(ctx, &berth.WorkspaceKind{}) }))
	})
}

// addVolume gives the member a volume that a claim with no class can bind.
func addVolume(t *testing.T) *corev1.PersistentVolume {
	t.Helper()
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: "volume-"}, Spec: corev1.PersistentVolumeSpec{
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
	}}
	must(t, east.Client.Create(t.Context(), volume))
	return volume
}

// await returns the workspace once it has the state, and a message with the words in it.
func await(t *testing.T, namespace, name string, state berth.WorkspaceState, words string) *berth.Workspace {
	t.Helper()
	var ws berth.Workspace
	must(t, stack.Until(t.Context(), patience, func() error {
		if err := hub.Client.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: name}, &ws); err != nil {
			return err
		}
		if ws.Status.State != state || !strings.Contains(ws.Status.StateMessage, words) {
			return fmt.Errorf("workspace %s is %s (%s), want %s (%s)", name, ws.Status.State, ws.Status.StateMessage, state, words)
		}
		return nil
	}))
	return &ws
}
