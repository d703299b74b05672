package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// No SeaweedFS runs in these clusters' pods, so no store gets as far as Created. e2e/kind tests those that do.

func newStore(name string, m *stack.Member, disks berth.StorageDisks) *berth.StorageCluster {
	return &berth.StorageCluster{ObjectMeta: clusterMeta(name), Spec: berth.StorageClusterSpec{Member: m.Name, StorageClusterSettings: berth.StorageClusterSettings{
		AllNodes: true, Disks: &disks, Image: "seaweedfs", Buckets: []berth.Bucket{{Name: "data"}},
	}}}
}

func newGateway(name string, store berth.StorageClusterName, protocol berth.StorageProtocol) *berth.StorageGateway {
	return &berth.StorageGateway{ObjectMeta: clusterMeta(name), Spec: berth.StorageGatewaySpec{StorageCluster: store, Protocol: protocol, Bucket: "data"}}
}

// add creates stores and gateways for the length of the test.
func (s *scenario) add(objects ...client.Object) {
	s.Helper()
	for _, object := range objects {
		s.must(hub.Client.Create(s.ctx, object))
		s.Cleanup(func() {
			s.must(client.IgnoreNotFound(hub.Client.Delete(s.ctx, object)))
			s.awaitGone(hub.Client, client.ObjectKeyFromObject(object), object)
		})
	}
}

func (s *scenario) awaitStore(object client.Object, state berth.StorageState, words string) {
	s.Helper()
	s.eventually(fmt.Sprintf("%s to be %s %q", object.GetName(), state, words), func() error {
		s.must(hub.Client.Get(s.ctx, client.ObjectKeyFromObject(object), object))
		var condition berth.StorageCondition
		switch typed := object.(type) {
		case *berth.StorageCluster:
			condition = typed.Status.StorageCondition
		case *berth.StorageGateway:
			condition = typed.Status.StorageCondition
		}
		if condition.State != state || !strings.Contains(condition.StateMessage, words) {
			return fmt.Errorf("it is %+v", condition)
		}
		return nil
	})
}

func TestAStoreSaysWhatItWaitsForAndKeepsItsData(t *testing.T) {
	s := newScenario(t)
	store := newStore("slow", east, berth.StorageDisks{Claim: &berth.StorageClaim{Size: resource.MustParse("1Gi")}})
	store.Spec.AllNodes, store.Spec.Nodes, store.Spec.TimeoutSeconds = false, []berth.StorageNode{{Name: "slip"}}, 1
	gateway := newGateway("s3", "slow", berth.ProtocolS3)
	s.add(gateway)
	s.awaitStore(gateway, berth.StorageCreating, `"slow", which does not exist`)
	s.must(hub.Client.Create(s.ctx, store))
	s.awaitStore(store, berth.StorageError, `no node "slip"`)
	edit(s, hub.Client, client.ObjectKeyFromObject(store), func(c *berth.StorageCluster) { c.Spec.Nodes[0].Name = "east-1" })
	s.awaitStore(store, berth.StorageError, "not done after 1s, and still trying")
	s.create("reader", func(spec *berth.WorkspaceSpec) { spec.PodTemplate.Bucket = "data" })
	s.await("reader", berth.WorkspacePending, `no StorageCluster grants the bucket "data"`)

	key := client.ObjectKey{Namespace: member.StorageNamespace, Name: "sc-slow"}
	if err := west.Client.Get(s.ctx, key, &corev1.Secret{}); err == nil {
		t.Error("another member has the store's key")
	}
	claims := func() int {
		var list corev1.PersistentVolumeClaimList
		s.must(east.Client.List(s.ctx, &list, client.InNamespace(member.StorageNamespace)))
		return len(list.Items)
	}
	// A gateway whose bucket is taken away stops.
	assigned := &member.AssignedStorageGateway{}
	s.eventually("the gateway to reach its member", func() error { return east.Client.Get(s.ctx, client.ObjectKeyFromObject(gateway), assigned) })
	edit(s, hub.Client, client.ObjectKeyFromObject(store), func(c *berth.StorageCluster) { c.Spec.Buckets = nil })
	s.awaitStore(gateway, berth.StorageError, `does not list the bucket "data"`)
	s.eventually("it to be stopped", func() error {
		if s.must(east.Client.Get(s.ctx, client.ObjectKeyFromObject(gateway), assigned)); ptr.Deref(assigned.Spec.Gateway.Instances, 1) != 0 {
			return errors.New("it has instances")
		}
		return nil
	})

	s.must(hub.Client.Delete(s.ctx, store))
	s.awaitStore(store, berth.StorageDeleting, "StorageGateways are deleted: s3")
	s.must(hub.Client.Delete(s.ctx, gateway))
	s.awaitGone(hub.Client, client.ObjectKeyFromObject(store), store)
	s.awaitGone(east.Client, key, &corev1.Secret{})
	if claims() != 1 {
		t.Fatalf("%d claims are left, want the store's one", claims())
	}

	again := newStore("slow", east, berth.StorageDisks{Directories: []berth.HostPath{"/data"}})
	again.Spec.Masters, again.Spec.ReclaimPolicy = 3, "Delete"
	s.add(again)
	s.awaitStore(again, berth.StorageError, "earlier StorageCluster of this name, with copies: 1, masters: 1")
	s.must(hub.Client.Delete(s.ctx, again))
	if s.awaitGone(hub.Client, client.ObjectKeyFromObject(again), again); claims() != 1 {
		t.Error("a store that was refused the earlier one's data has erased it")
	}
	s.must(east.Client.Get(s.ctx, key, &corev1.ConfigMap{}))
	s.Cleanup(func() {
		s.must(east.Client.DeleteAllOf(s.ctx, &corev1.PersistentVolumeClaim{}, client.InNamespace(member.StorageNamespace)))
	})
}

func TestWhatStoresAndGatewaysMayNotBe(t *testing.T) {
	s := newScenario(t)
	everything := berth.StorageDisks{AllDevices: true}
	link := func(name string, from, to berth.StorageClusterName) *berth.StorageGateway {
		gateway := newGateway(name, from, berth.ProtocolSiteLink)
		gateway.Spec.SiteLink = &berth.SiteLink{Remote: to}
		return gateway
	}
	s.add(newStore("greedy", spare, everything), link("ab", "a", "b"), link("bc", "b", "c"))
	changed := func(gateway *berth.StorageGateway, change func(*berth.StorageGatewaySpec)) client.Object {
		change(&gateway.Spec)
		return gateway
	}
	nfs := func(clients ...string) func(*berth.StorageGatewaySpec) {
		return func(spec *berth.StorageGatewaySpec) { spec.NFS = &berth.NFSExport{Clients: clients} }
	}
	for words, object := range map[string]client.Object{
		`"greedy" claims all devices`: newStore("second", spare, everything),
		"at least 64Mi":               newStore("small", east, berth.StorageDisks{Claim: &berth.StorageClaim{Size: resource.MustParse("100")}}),
		"set directories":             newStore("none", east, berth.StorageDisks{}),
		"should match":                newStore("up", east, berth.StorageDisks{Directories: []berth.HostPath{"/data/../etc"}}),
		"at most 28 characters":       newStore(strings.Repeat("n", 29), east, everything),
		"would close a loop":          link("ca", "c", "a"),
		"its own StorageCluster":      link("aa", "a", "a"),
		"needs nfs":                   newGateway("open", "a", berth.ProtocolNFS),
		"an address or a CIDR range":  changed(newGateway("named", "a", berth.ProtocolNFS), nfs("example.com")),
		"name is reserved":            changed(newGateway("own", "a", berth.ProtocolS3), func(spec *berth.StorageGatewaySpec) { spec.Bucket = "berth-snapshots" }),
		"more than one instance":      changed(newGateway("two", "a", berth.ProtocolS3X), func(spec *berth.StorageGatewaySpec) { spec.Instances = new(int32(2)) }),
		"from 1Mi to 1Ti": changed(newGateway("huge", "a", berth.ProtocolISCSI), func(spec *berth.StorageGatewaySpec) {
			spec.ISCSI = &berth.ISCSIDisk{Size: resource.MustParse("2Ti")}
		}),
	} {
		if err := hub.Client.Create(s.ctx, object, client.DryRunAll); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v, want a refusal with %q", object.GetName(), err, words)
		}
	}
}

func TestAnAgentChangesNothingOfANodeButItsStoresLabels(t *testing.T) {
	s := newScenario(t)
	agent, err := client.New(east.Account, client.Options{})
	s.must(err)
	patch := func(merge string) error {
		return agent.Patch(s.ctx, &corev1.Node{ObjectMeta: clusterMeta("east-1")}, client.RawPatch(types.MergePatchType, []byte(merge)), client.DryRunAll)
	}
	s.must(patch(`{"metadata": {"labels": {"storage.berth.dev/a": "true"}}}`))
	for _, merge := range []string{`{"metadata": {"labels": {"gpu": "true"}}}`, `{"metadata": {"labels": {"kubernetes.io/hostname": null}}}`, `{"spec": {"unschedulable": true}}`} {
		s.eventually("the policy to refuse "+merge, func() error {
			if err := patch(merge); err == nil || !strings.Contains(err.Error(), "only the labels under") {
				return errors.Join(errors.New("it did not"), err)
			}
			return nil
		})
	}
}

func TestAMemberDoesNotLeaveWithAStore(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Offer(s.ctx, spare))
	s.startSpare()
	s.must(hub.AwaitReady(s.ctx, spare.Name))
	store := newStore("anchor", spare, berth.StorageDisks{Directories: []berth.HostPath{"/data"}})
	store.Spec.AllNodes, store.Spec.Nodes = false, []berth.StorageNode{{Name: "slip"}}
	s.add(store)
	s.awaitStore(store, berth.StorageError, `no node "slip"`)
	s.must(hub.Client.Delete(s.ctx, s.member(spare.Name)))
	s.awaitMember(spare.Name, "it to say that it waits", func(c *berth.MemberCluster) bool {
		return strings.Contains(meta.FindStatusCondition(c.Status.Conditions, berth.ConditionReady).Message, `StorageCluster "anchor" is deleted`)
	})
	s.must(hub.Client.Delete(s.ctx, store))
	s.awaitGone(hub.Client, client.ObjectKey{Name: spare.Name}, &berth.MemberCluster{})
}
