package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/cli/remote"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

func (a *app) explainCommand() *cobra.Command {
	var (
		file string
		o    output
	)
	cmd := &cobra.Command{
		Use:     "explain {NAME | -f FILE}",
		Short:   "Show where a workspace can run, and why it waits",
		Example: a.examples("explain thesis", "explain -f workspace.yaml", "create big --kind jupyterlab --size gpu --dry-run | "+a.name+" explain -f -"),
		Args: func(cmd *cobra.Command, args []string) error {
			if (file == "") == (len(args) == 0) {
				return fmt.Errorf("give a NAME or -f FILE; usage: %s", cmd.UseLine())
			} else if file == "" {
				return oneName(cmd, args)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if file != "" {
				return a.explainFile(cmd.Context(), file, o)
			}
			return a.explain(cmd.Context(), args[0], nil, o)
		},
	}
	cmd.Flags().StringVarP(&file, "filename", "f", "", "A manifest with one Workspace that is yet to be created; - is standard input")
	o.addFlag(cmd)
	return cmd
}

// explainFile has the hub check and complete the workspace first, as a create would.
func (a *app) explainFile(ctx context.Context, name string, o output) error {
	input := a.In
	if name != "-" {
		file, err := os.Open(name) //nolint:gosec // reading the user's own file is the point
		if err != nil {
			return err
		}
		defer file.Close()
		input = file
	}
	ws, err := readWorkspace(name, input)
	if err != nil {
		return err
	}
	switch own, flag := ws.GetNamespace(), *a.kubeconfig.Namespace; {
	case own != "" && flag != "" && own != flag:
		return fmt.Errorf("%s is for namespace %q, not %q", name, own, flag)
	case own != "":
		*a.kubeconfig.Namespace = own
	}
	namespace, err := a.namespace()
	if err != nil {
		return err
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws.SetNamespace(namespace)
	ws.SetResourceVersion("")
	if err := hub.Create(ctx, ws, client.DryRunAll, client.FieldValidation("Strict")); apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("workspace %q exists; run: %s explain %[1]s -n %[3]s", ws.GetName(), a.name, namespace)
	} else if err != nil {
		return err
	}
	ws.SetManagedFields(nil)
	proposal, err := ws.MarshalJSON()
	if err != nil {
		return fmt.Errorf("encoding the workspace: %w", err)
	}
	return a.explain(ctx, ws.GetName(), proposal, o)
}

// readWorkspace passes over other kinds, such as the Secrets that the workspace names.
func readWorkspace(name string, input io.Reader) (*unstructured.Unstructured, error) {
	documents, err := new(manifest.Reader).Read(name, input)
	if err != nil {
		return nil, err
	}
	var found []*manifest.Node
	for _, document := range documents {
		for _, object := range append(document.Get("items").List(), document) {
			if object.Get("kind").Text() == "Workspace" && strings.HasPrefix(object.Get("apiVersion").Text(), berth.GroupVersion.Group+"/") {
				found = append(found, object)
			}
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%q must have one Workspace of %s, and has %d", name, berth.GroupVersion, len(found))
	}
	if metadata := found[0].Get("metadata"); metadata.Get("name").Text() == "" && metadata.Get("generateName").Text() == "" {
		return nil, fmt.Errorf("the Workspace in %q has no metadata.name", name)
	}
	data, err := json.Marshal(found[0].Plain())
	if err != nil {
		return nil, fmt.Errorf("%q: %w", name, err)
	}
	ws := &unstructured.Unstructured{}
	return ws, ws.UnmarshalJSON(data)
}

func (a *app) explain(ctx context.Context, name string, proposal []byte, o output) error {
	return a.reach(ctx, name, func(ws *remote.Workspace) error {
		e, err := ws.Explain(ctx, proposal)
		if err != nil {
			return err
		}
		if o.structured() {
			return o.print(a.Out, e)
		}
		if err := (&table{out: a.Out}).print(explanationHead(e)...); err != nil || len(e.Members) == 0 {
			return err
		}
		rows := [][]string{nil, {"MEMBER", "SCORE", "NODE", "WHY"}}
		for _, m := range e.Members {
			rows = append(rows, verdictRow(m, e.Cluster))
		}
		return (&table{out: a.Out}).print(rows...)
	})
}

func explanationHead(e *connect.Explanation) (lines [][]string) {
	add := func(label, text string) {
		if text != "" {
			lines = append(lines, []string{label + ":", text})
		}
	}
	if e.State != "" {
		add("State", withMessage(string(e.State), e.StateMessage))
	}
	var requests []string
	for _, name := range slices.Sorted(maps.Keys(e.Requests)) {
		if name != corev1.ResourcePods {
			requests = append(requests, fmt.Sprintf("%s %s", new(e.Requests[name]), name))
		}
	}
	add("Needs", strings.Join(requests, ", "))
	add("Priority", fmt.Sprint(e.Priority))
	if !strings.Contains(e.StateMessage, e.Obstacle) {
		add("Blocked", e.Obstacle)
	}
	add("Tied", e.Tie)
	switch q := e.Queue; {
	case q != nil && q.Waiting:
		add("Queue", withMessage(fmt.Sprintf("%d of %d", q.Position, q.Length), q.Note))
	case q != nil:
		add("Queue", fmt.Sprintf("it would be %d of %d", q.Position, q.Length))
	case e.Cluster == "" && e.Obstacle == "" && len(e.Members) > 0:
		add("Queue", "none; it would start now on "+e.Members[0].Name)
	}
	return lines
}

func verdictRow(m connect.MemberRow, present string) []string {
	if m.Name == present {
		m.Name += " (present)"
	}
	s := m.Score
	if s == nil {
		return []string{m.Name, "-", "-", m.Message}
	}
	if m.NodePool != "" {
		m.Node = "new, in pool " + m.NodePool
	}
	why := []string{fmt.Sprintf("%.0f for its load", s.Load)}
	for _, part := range []struct {
		points float64
		cause  string
	}{
		{s.Preference, "preferred"}, {s.Files, "has its files"}, {s.Bucket, "has its bucket"}, {s.Image, "has its image"},
		{s.Accelerator, "would take a GPU node"}, {s.NewNode, "needs a new node"}, {s.Reluctance, "tainted PreferNoSchedule"},
	} {
		if part.points != 0 {
			why = append(why, fmt.Sprintf("%+.0f %s", part.points, part.cause))
		}
	}
	return []string{m.Name, fmt.Sprintf("%.0f", s.Total), m.Node, strings.Join(why, ", ")}
}
