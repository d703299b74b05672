package cached

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

func TestWorkspacesAreFoundByEachIndex(t *testing.T) {
	ctx := t.Context()
	hub := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}}).Cluster("hub")
	c, clientErr := client.New(hub.Config(), client.Options{Scheme: operator.NewScheme()})
	informers, err := cache.New(hub.Config(), cache.Options{Scheme: operator.NewScheme()})
	if err := errors.Join(clientErr, err); err != nil {
		t.Fatal(err)
	}
	create := func(namespace, name string, kind berth.ObjectName, members ...string) error {
		ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: berth.WorkspaceSpec{Kind: kind}}
		err := c.Create(ctx, ws)
		for _, member := range members {
			ws.Status.Placements = append(ws.Status.Placements, berth.Placement{Cluster: member, Epoch: 1, Role: berth.PlacementActive})
		}
		return errors.Join(err, c.Status().Update(ctx, ws))
	}
	workspaces, err := Index(ctx, informers)
	if err := errors.Join(err, create("default", "moving", "lab", "east", "west"), create("default", "placed", "shell", "east"),
		create("kube-public", "waiting", "shell")); err != nil {
		t.Fatal(err)
	}
	go informers.Start(ctx) //nolint:errcheck // It fails only if it is started twice.
	informers.WaitForCacheSync(ctx)

	names := func(found []*berth.Workspace) (names []string) {
		for _, ws := range found {
			names = append(names, ws.Name)
		}
		slices.Sort(names)
		return names
	}
	got := [][]string{
		names(workspaces.All()), names(workspaces.In("default")), names(workspaces.OfKind("shell")), names(workspaces.On("west")), names(workspaces.On("north")),
	}
	want := [][]string{{"moving", "placed", "waiting"}, {"moving", "placed"}, {"placed", "waiting"}, {"moving"}, nil}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
