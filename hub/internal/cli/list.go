package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

type listFlags struct {
	output               output
	allNamespaces, watch bool
}

func (a *app) listCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List workspaces",
		Example: a.examples("list -n research", "list -A -w"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.list(cmd.Context(), f) },
	}
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "List those of every namespace")
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "Go on to print each change")
	f.output.addFlag(cmd)
	return cmd
}

func (a *app) list(ctx context.Context, f listFlags) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	var namespace string
	if !f.allNamespaces {
		if namespace, err = a.namespace(); err != nil {
			return err
		}
	}
	var list berth.WorkspaceList
	if err := hub.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return fmt.Errorf("listing workspaces: %w", err)
	}
	if len(list.Items) == 0 && !f.allNamespaces {
		if err := hub.checkNamespace(ctx, namespace); err != nil {
			return err
		}
	}
	view := workspaceTable{table: table{out: a.Out}, withNamespace: f.allNamespaces, shown: map[types.UID][]string{}}
	switch {
	case f.watch && f.output.structured():
		return a.watchWorkspaces(ctx, hub, namespace, nil, func(_ watch.EventType, ws *berth.Workspace) error {
			return f.output.printObject(a.Out, hub.Scheme(), ws)
		})
	case f.output.structured():
		return f.output.printObject(a.Out, hub.Scheme(), &list)
	case len(list.Items) == 0 && !f.watch:
		a.progress("No workspaces in %s.", cmp.Or(namespace, "any namespace"))
		return nil
	}
	if err := view.printAll(list.Items); err != nil || !f.watch {
		return err
	}
	return a.watchWorkspaces(ctx, hub, namespace, list.Items, view.printChange)
}

// watchWorkspaces runs until it is interrupted, which is how a watch is meant to end.
func (a *app) watchWorkspaces(ctx context.Context, hub *cluster, namespace string, shown []berth.Workspace,
	show func(watch.EventType, *berth.Workspace) error,
) error {
	known := make([]*berth.Workspace, len(shown))
	for i := range shown {
		known[i] = &shown[i]
	}
	source := watchSource{
		cluster: hub,
		list:    &berth.WorkspaceList{},
		options: []client.ListOption{client.InNamespace(namespace)},
		onRetry: func(err error) { a.progress("lost the API server; trying again: %v", err) },
	}
	err := watchAll(ctx, source, known, func(event watch.EventType, ws *berth.Workspace) (bool, error) {
		return false, show(event, ws)
	})
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

type workspaceTable struct {
	table

	withNamespace bool
	// shown holds each workspace's last row, less its age, so that a watch prints only what differs.
	shown map[types.UID][]string
}

func (t *workspaceTable) printAll(workspaces []berth.Workspace) error {
	rows := make([][]string, 0, len(workspaces)+1)
	rows = append(rows, t.trim([]string{"NAMESPACE", "NAME", "KIND", "IMAGE", "SIZE", "STATE", "CLUSTER", "AGE", "HOME", "MESSAGE"}))
	for i := range workspaces {
		ws := &workspaces[i]
		t.shown[ws.UID] = workspaceRow(ws, "")
		rows = append(rows, t.trim(workspaceRow(ws, age(ws))))
	}
	return t.print(rows...)
}

func (t *workspaceTable) printChange(event watch.EventType, ws *berth.Workspace) error {
	if event == watch.Deleted {
		ws.Status = berth.WorkspaceStatus{State: "Deleted"}
		defer delete(t.shown, ws.UID)
	}
	row := workspaceRow(ws, "")
	if slices.Equal(row, t.shown[ws.UID]) {
		return nil
	}
	t.shown[ws.UID] = row
	return t.print(t.trim(workspaceRow(ws, age(ws))))
}

func (t *workspaceTable) trim(row []string) []string {
	if t.withNamespace {
		return row
	}
	return row[1:]
}

func workspaceRow(ws *berth.Workspace, age string) []string {
	message := ws.Status.StateMessage
	if ws.Status.PendingRestart {
		message = strings.TrimSpace("(restart pending) " + message)
	}
	options := ws.Spec.PodTemplate.Options
	return []string{
		ws.Namespace, ws.Name, string(ws.Spec.Kind), orDash(options.ImageConfig), orDash(options.PodConfig),
		orDash(ws.Status.State), orDash(ws.Status.Cluster), age, homeCell(ws), message,
	}
}

// homeCell shows a managed home's use and capacity, as far as they are known.
func homeCell(ws *berth.Workspace) string {
	switch status := ws.Status.Storage; {
	case ws.Spec.Storage == nil:
		return orDash(ws.Spec.PodTemplate.Volumes.Home)
	case status.Capacity == nil:
		return string(ws.Spec.Storage.Type)
	case status.Used == nil:
		return "?/" + status.Capacity.String()
	default:
		return status.Used.String() + "/" + status.Capacity.String()
	}
}

func orDash[T ~string](cell T) string { return cmp.Or(string(cell), "-") }
