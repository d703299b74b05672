package scheduler

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

func TestLocalSpaceIsReservedUntilTheClaimIsBound(t *testing.T) {
	ledger := newHub(t)
	a := ledger.account("east")
	a.classes["disks"] = berth.LocalStorageClass{Name: "local", IsDefault: true}
	ledger.addNode("east", "diskless", ready("cpu", "64"))
	ledger.addNode("east", "disk", link.NodeFacts{Usable: true, Allocatable: list("cpu", "4"), Labels: map[string]string{"zone": "a"}})
	setFree := func(gibibytes int64) {
		report(ledger, "east", link.Key{Kind: link.KindNodeStorage, Name: "disk"}, link.NodeStorageFacts{Free: map[string]int64{"local": gibibytes << 30}})
	}
	needing := func(volume Volume) *Demand {
		d := demand("cpu", "1")
		d.Volumes = func(*berth.MemberCluster) []Volume { return []Volume{volume} }
		return d
	}
	expect := func(id string, volume Volume, node string, rejection Rejection) Decision {
		t.Helper()
		got := ledger.Place(Workspace{ID: id}, needing(volume))
		if got.Node != node || got.Rejections["east"] != rejection {
			t.Fatalf("%s: got %+v, want node %q and rejection %+v", id, got, node, rejection)
		}
		return got
	}
	six, four := resource.MustParse("6Gi"), resource.MustParse("4Gi")

	setFree(10)
	first := expect("first", Volume{Size: six}, "disk", Rejection{})
	expect("second", Volume{Size: six, Class: "local"}, "", Rejection{NoRoom, `no node has 6Gi of storage class "local" free`})
	expect("another provisioner's", Volume{Size: six, Class: "cloud"}, "diskless", Rejection{})
	class := link.Key{Kind: link.KindStorageClass, Name: "cloud"}
	ledger.observe("west", class, &link.Report{Key: class})
	expect("another member's", Volume{Size: six, Class: "cloud"}, "", Rejection{NoStorageClass, `it has no StorageClass "cloud"`})
	ledger.observe("east", class, &link.Report{Key: class})
	expect("both members'", Volume{Size: six, Class: "cloud"}, "diskless", Rejection{})
	expect("an admin's claim", Volume{Claim: "shared", Missing: true}, "", Rejection{ClaimElsewhere, `it has no claim "shared" to hold Common homes in namespace "team"`})

	setFree(4)
	stay := needing(Volume{Nodes: inZone("a")})
	stay.Stay = ledger.cluster("east")
	if bound := ledger.Refit(Workspace{ID: "first"}, placed(first), stay); bound.Node != "disk" || len(bound.Reserved) != 1 {
		t.Fatalf("once bound, got %+v", bound)
	}
	expect("the rest", Volume{Size: four}, "disk", Rejection{})
}
