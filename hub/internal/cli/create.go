package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	dryRunClient = "client"
	dryRunServer = "server"
)

type createFlags struct {
	resultFlags

	pod                     podFlags
	storage                 storageFlags
	kind, cluster, selector string
	git                     berth.GitSource
	paused                  bool
	priority                *berth.Priority
	dryRun                  choice
}

func (a *app) createCommand() *cobra.Command {
	f := createFlags{dryRun: choice{allowed: []string{dryRunClient, dryRunServer}}}
	cmd := &cobra.Command{
		Use:   "create NAME --kind KIND",
		Short: "Create a workspace and wait until it runs",
		Example: a.examples(
			"create thesis --kind jupyterlab --size medium --storage PerWorkspace --storage-size 20Gi",
			"create scratch --kind shell --selector region=eu --data genomes:/data:ro --dry-run"),
		Args: oneName,
		RunE: func(cmd *cobra.Command, args []string) error { return a.create(cmd.Context(), args[0], f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.kind, "kind", "", "The WorkspaceKind to build it from (required)")
	flags.StringVar(&f.cluster, "cluster", "", "Pin it to this member")
	flags.StringVar(&f.selector, "selector", "", "Limit it to members with these labels, such as region=eu")
	flags.Func("priority", "Its rank while it waits for room or quota, higher first; by default, the kind's", func(text string) error {
		value, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return errors.New("give a whole number from -1000 to 1000")
		}
		f.priority = new(berth.Priority(value))
		return nil
	})
	flags.StringVar(&f.git.URL, "git", "", "Clone the repository at this `URL` into the home, once")
	flags.StringVar(&f.git.Ref, "git-ref", "", "The branch or tag to check out")
	flags.StringVar((*string)(&f.git.SecretName), "git-secret", "", "A Secret with the repository's username, password or ca.crt")
	flags.BoolVar(&f.paused, "paused", false, "Create it without a pod")
	flags.Var(&f.dryRun, "dry-run", "Only print the manifest; with server, after the hub has checked and completed it")
	flags.Lookup("dry-run").NoOptDefVal = dryRunClient
	f.pod.addFlags(cmd)
	f.storage.addFlags(cmd)
	f.addFlags(cmd, "it is Running, or Paused with --paused")
	return cmd
}

func (a *app) create(ctx context.Context, name string, f createFlags) error {
	ws, err := f.workspace(name)
	if err != nil {
		return err
	}
	if f.dryRun.value == dryRunClient {
		ws.Namespace = *a.kubeconfig.Namespace
		return f.output.printObject(a.Out, operator.NewScheme(), ws)
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	if ws.Namespace, err = a.namespace(); err != nil {
		return err
	}
	if err := cmp.Or(checkKind(ctx, hub, f.kind), hub.checkNamespace(ctx, ws.Namespace)); err != nil {
		return err
	}
	if f.dryRun.value == dryRunServer {
		if err := hub.Create(ctx, ws, client.DryRunAll); err != nil {
			return err
		}
		return f.output.printObject(a.Out, hub.Scheme(), ws)
	}
	if err := hub.Create(ctx, ws); err != nil {
		return err
	}
	if ws.Spec.PodTemplate.Volumes.Home == "" && !ws.Spec.Storage.Persistent() {
		a.warn("without --storage or --home, the workspace's files are lost whenever it stops")
	}
	return a.settle(ctx, hub, ws, f.resultFlags, "created")
}

func (f *createFlags) workspace(name string) (*berth.Workspace, error) {
	if f.kind == "" {
		return nil, errors.New(`--kind is required; "kubectl get workspacekinds" lists the kinds`)
	}
	ws := &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: berth.WorkspaceSpec{
			Kind:      berth.ObjectName(f.kind),
			Paused:    f.paused,
			Priority:  f.priority,
			Placement: berth.PlacementPolicy{Cluster: f.cluster},
		},
	}
	if f.git.URL != "" {
		ws.Spec.Git = &f.git
	} else if f.git != (berth.GitSource{}) {
		return nil, errors.New("--git-ref and --git-secret need --git")
	}
	if f.selector != "" {
		selector, err := parseSelector(f.selector)
		if err != nil {
			return nil, fmt.Errorf("--selector: %w", err)
		}
		ws.Spec.Placement.ClusterSelector = selector
	}
	return ws, cmp.Or(f.pod.applyTo(&ws.Spec.PodTemplate), f.storage.applyTo(&ws.Spec))
}

// parseSelector also takes key!=value, which metav1.ParseToLabelSelector does not.
func parseSelector(text string) (*metav1.LabelSelector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	terms := make([]string, len(requirements))
	for i, r := range requirements {
		terms[i] = r.String()
		if r.Operator() == selection.NotEquals {
			terms[i] = fmt.Sprintf("%s notin (%s)", r.Key(), r.ValuesUnsorted()[0])
		}
	}
	return metav1.ParseToLabelSelector(strings.Join(terms, ","))
}

// checkKind catches a mistyped kind, which the hub would accept and which cannot be changed later. A user
// who may not list kinds gets the hub's warning instead.
func checkKind(ctx context.Context, hub *cluster, name string) error {
	var kinds metav1.PartialObjectMetadataList
	kinds.SetGroupVersionKind(berth.GroupVersion.WithKind("WorkspaceKindList"))
	switch err := hub.List(ctx, &kinds); {
	case apierrors.IsForbidden(err):
		return nil
	case err != nil:
		return fmt.Errorf("listing kinds: %w", err)
	case len(kinds.Items) == 0:
		return fmt.Errorf("kind %q does not exist, and the hub has no others; an admin must apply a WorkspaceKind", name)
	}
	names := make([]string, len(kinds.Items))
	for i, kind := range kinds.Items {
		names[i] = kind.Name
	}
	if !slices.Contains(names, name) {
		return fmt.Errorf("kind %q does not exist; use one of %s", name, strings.Join(names, ", "))
	}
	return nil
}
