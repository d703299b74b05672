package link_test

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

func TestEveryBodyIsReadAsItWasWritten(t *testing.T) {
	roundTrip[link.WorkspaceOrder](t)
	roundTrip[link.Data](t)
	roundTrip[link.ClaimTemplate](t)
	roundTrip[member.AssignedLocalStorageSpec](t)
	roundTrip[link.WorkspaceFacts](t)
	roundTrip[link.ClaimFacts](t)
	roundTrip[link.NodeFacts](t)
	roundTrip[link.LocalStorageFacts](t)
	roundTrip[link.NodeStorageFacts](t)
	roundTrip[link.ActivityFacts](t)
	roundTrip[member.AssignedStorageClusterSpec](t)
	roundTrip[member.AssignedStorageGatewaySpec](t)
	roundTrip[link.StorageClusterFacts](t)
	roundTrip[link.StorageGatewayFacts](t)
}

// roundTrip gives every field of the body a value.
func roundTrip[Body link.ItemBody | link.ReportBody](t *testing.T) {
	t.Helper()
	var sent Body
	randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewQuantity(c.Int63n(1<<40), resource.BinarySI)
		},
		func(data *[]byte, _ randfill.Continue) { *data = []byte{0x7b, 0x5d, 0xb7, 0xe0, 0, 0} }, // e1234AAA, like a huge number
		func(port *intstr.IntOrString, c randfill.Continue) { *port = intstr.FromInt32(c.Int31()) },
		func(fields *metav1.FieldsV1, _ randfill.Continue) { *fields = *metav1.NewFieldsV1(`{"f:spec":{}}`) },
	).Fill(&sent)
	written, err := json.Marshal(sent)
	if err != nil {
		t.Fatalf("%T: %v", sent, err)
	}
	received, err := link.Decode[Body](link.Key{}, written)
	if err != nil {
		t.Fatalf("%T: %v", sent, err)
	}
	if again, err := json.Marshal(received); err != nil || string(again) != string(written) {
		t.Errorf("%T was written as\n%s\nand read as\n%s\nwith error %v", sent, written, again, err)
	}
}

func TestAHugeQuantityIsRefusedBeforeItIsParsed(t *testing.T) {
	for _, quantity := range []string{`1e-999999999`, `"1e-999999999"`, `1e999999999`, `"1e999999999"`} {
		_, err := link.Decode[link.NodeFacts](link.Key{}, json.RawMessage(`{"allocatable":{"cpu":`+quantity+`}}`))
		if err == nil || !strings.Contains(err.Error(), "at most 64 digits") {
			t.Errorf("%s gives %v", quantity, err)
		}
	}
}
