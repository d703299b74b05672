package workspace_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/berth-project/berth/agent/internal/assignment"
	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/uplink"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

func TestOrdersCarryACopyAndItsCredentials(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageAsync)
	s.offerVolume(s.class().Name, "two")
	retained(&s.ws.Spec)
	east, err := cluster.New(bed.cluster.Config(), func(o *cluster.Options) { o.Scheme, o.NewClient = operator.NewScheme(), operator.NewClient })
	s.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- east.Start(ctx) }()
	defer func() { cancel(); s.must(<-stopped) }()
	east.GetCache().WaitForCacheSync(ctx)

	orders := assignment.Workspaces{Cluster: east, Namespace: agentNamespace, Hub: &atomic.Pointer[uplink.Peer]{}}
	orders.Hub.Store(&uplink.Peer{Member: "east", Authority: "PEM"})
	key := link.Key{Kind: link.KindWorkspace, Namespace: s.ws.Spec.Namespace, Name: s.ws.Spec.Name, ID: s.ws.Name}
	item := func(order link.WorkspaceOrder) link.Item {
		made, err := link.NewItem(key, 1, nil, order)
		s.must(err)
		return made
	}
	awaitRevision := func(want string) {
		t.Helper()
		s.eventually("the revision "+want, func() bool {
			report, err := orders.Report(ctx, key)
			s.must(err)
			return report != nil && report.Revision == want
		})
	}
	access := &link.StoreAccess{Grant: "the-token", Password: "the-password"}
	first := item(link.WorkspaceOrder{Spec: s.ws.Spec.DeepCopy(), Copy: new(active(1)), Store: access})
	s.must(orders.Apply(ctx, first))
	s.atHome()
	awaitRevision(first.Revision)
	stored, err := json.Marshal(s.ws)
	s.must(err)
	if strings.Contains(string(stored), access.Grant) || !strings.Contains(string(read(s, s.moverSecret()).Data[mover.GrantFile]), access.Grant) {
		t.Error("the token is in the AssignedWorkspace, or not in the mover's Secret")
	}

	s.delete(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "berth-grant-" + s.ws.Name}})
	awaitRevision("")
	s.must(orders.Apply(ctx, first))
	awaitRevision(first.Revision)

	s.eventually("an order without a spec taken", func() bool {
		return orders.Apply(ctx, item(link.WorkspaceOrder{Copy: &retired, Store: access})) == nil
	})
	s.awaitKeeper(mover.TaskRescue)

	s.eventually("the copy go", func() bool {
		gone, err := orders.Remove(ctx, item(link.WorkspaceOrder{Moved: true}))
		return err == nil && gone
	})
	if s.exists(s.homeClaim()) || s.exists(s.keeper()) {
		t.Error("a home that has moved was retained, or its keeper left")
	}
}
