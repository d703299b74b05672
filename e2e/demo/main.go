// Command demo starts a hub and two members on kind, with a JupyterLab, or removes them. The make targets
// demo and demo-down run it from the root of the repository.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

const (
	prefix     = "berth-"
	kubeconfig = "bin/demo.kubeconfig"
	// notebook is the workspace in jupyterlab-workspace.yaml.
	notebook = "notebook"
)

// defaultHome is not in the sample kinds, which must also work where no member has a StorageClass.
const defaultHome = `{"spec": {"storage": {"type": %q, "storageClassName": "berth-local", "size": "1Gi"}}}`

// nextSteps takes the notebook's member, and a link to the console.
const nextSteps = `
Berth is running, with the JupyterLab "notebook" on the member %[1]s. From this directory:

  export KUBECONFIG="$PWD/bin/demo.kubeconfig" PATH="$PWD/bin:$PATH"

  berth clusters                    # the members and their free room
  berth create scratch --kind shell # the hub picks a member
  berth list
  berth pause scratch
  berth resume scratch
  berth delete scratch

Each workspace gets a home of 1Gi on its member's disk, which lasts until the workspace is deleted:

  kubectl get localstorage
  berth create big --kind shell --storage-size 5Gi
  berth create kept --kind shell --storage Common --retain

Go into the JupyterLab. Your browser will warn of the certificate, which is from the hub's own CA:

  berth open notebook
  berth exec notebook -- ls

Its home is Async, as is that of VS Code: it has snapshots, and follows it to the other member.

  berth move notebook
  berth snapshots notebook
  berth create editor --kind codeserver && berth open editor

Run a distributed store on east, with an S3 gateway and a bucket for this namespace:

  kubectl apply -f deploy/samples/storagecluster.yaml
  kubectl get storageclusters,storagegateways

Remove the clusters with: make demo-down

This link signs you in to the console, once, within an hour; "berth open" makes another:

  %[2]s`

func main() {
	log.SetLogger(logr.Discard())
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	switch {
	case len(args) == 1 && args[0] == "up":
		if err := up(ctx); err != nil {
			return fmt.Errorf("%w\nmake demo carries on from here; make demo-down removes the clusters", err)
		}
		return nil
	case len(args) == 1 && args[0] == "down":
		return down()
	}
	return errors.New("usage: demo up | down")
}

func up(ctx context.Context) error {
	fmt.Println("==> Starting the kind clusters berth-hub, berth-east and berth-west")
	stack, err := kindstack.Start(ctx, kindstack.Options{Prefix: prefix, Reuse: true, CLI: "bin/berth", Kubeconfig: kubeconfig, Log: os.Stdout})
	if err != nil {
		return err
	}
	members := []string{kindstack.East, kindstack.West}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, member := range members {
		group.Go(func() error {
			return stack.Cluster(member).LoadImages(groupCtx, kindstack.JupyterLabImage, kindstack.CodeServerImage, kindstack.StorageImage)
		})
	}
	group.Go(func() error { return installBerth(groupCtx, stack, members) })
	if err := group.Wait(); err != nil {
		return err
	}
	fmt.Println("==> Applying the class berth-local and the kinds jupyterlab, codeserver and shell, and starting a JupyterLab")
	workspace, err := startNotebook(ctx, stack)
	if err != nil {
		return err
	}
	open := stack.Command(ctx, "open", "--print")
	open.Stderr = os.Stderr
	link, err := open.Output()
	if err != nil {
		return fmt.Errorf("berth open: %w", err)
	}
	fmt.Printf(nextSteps, workspace.Status.Cluster, link)
	return nil
}

func installBerth(ctx context.Context, stack *kindstack.Stack, members []string) error {
	fmt.Println("==> Installing the hub")
	if err := stack.Install(ctx, "--set-string", "gateway.linkLifetime=1h"); err != nil {
		return err
	}
	for _, member := range members {
		fmt.Println("==> Joining", member)
		if err := stack.Join(ctx, member, "--allow-namespace", metav1.NamespaceDefault); err != nil {
			return err
		}
	}
	return nil
}

func startNotebook(ctx context.Context, stack *kindstack.Stack) (*berth.Workspace, error) {
	hub, err := stack.Client(kindstack.Hub)
	if err != nil {
		return nil, err
	}
	if err := kindstack.ApplySample(ctx, hub, metav1.NamespaceNone, "localstorage.yaml"); err != nil {
		return nil, err
	}
	for name, home := range map[string]berth.StorageType{
		"shell": berth.StoragePerWorkspace, "jupyterlab": berth.StorageAsync, "codeserver": berth.StorageAsync,
	} {
		if err := kindstack.ApplySample(ctx, hub, metav1.NamespaceNone, name+"-kind.yaml"); err != nil {
			return nil, err
		}
		kind := &berth.WorkspaceKind{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := hub.Patch(ctx, kind, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, defaultHome, home))); err != nil {
			return nil, fmt.Errorf("giving the kind %s a default home: %w", name, err)
		}
	}
	if err := kindstack.ApplySample(ctx, hub, metav1.NamespaceDefault, "jupyterlab-workspace.yaml"); err != nil {
		return nil, err
	}
	// This waits for Running, whether the workspace is new or was paused since the last run.
	if err := stack.Run(ctx, "resume", notebook); err != nil {
		return nil, err
	}
	var workspace berth.Workspace
	if err := hub.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: notebook}, &workspace); err != nil {
		return nil, fmt.Errorf("reading the workspace: %w", err)
	}
	return &workspace, nil
}

func down() error {
	if err := kindstack.Delete(prefix); err != nil {
		return err
	}
	if err := os.Remove(kubeconfig); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fmt.Println("The demo's clusters are gone.")
	return nil
}
