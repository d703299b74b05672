package storage

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/pkg/link"
)

func TestLifeOnOneMember(t *testing.T) {
	disks := map[string]string{"disks": "yes"}
	storage := &berth.LocalStorage{ObjectMeta: metav1.ObjectMeta{Name: "local"}, Spec: berth.LocalStorageSpec{ClusterSelector: &metav1.LabelSelector{MatchLabels: disks}}}
	east := site{cluster: &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}}, link: delivery.Connected}
	var order link.Item
	reports := func(state berth.LocalStorageState, bound int32) func() {
		return func() {
			status := member.AssignedLocalStorageStatus{LocalStorageSummary: berth.LocalStorageSummary{State: state, Message: "so it says", BoundVolumes: bound}}
			east.view.Report, _ = link.WithBody(&link.Report{Revision: order.Revision}, link.LocalStorageFacts{Status: status})
		}
	}
	label := func(labels map[string]string) func() { return func() { east.cluster.Labels = labels } }
	operator := func(op metav1.LabelSelectorOperator) func() {
		return func() {
			storage.Spec.ClusterSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "disks", Operator: op}}
		}
	}
	for _, step := range []struct {
		what string
		do   func()
		want string
	}{
		{"not selected", func() {}, "none, Creating: No member that has joined matches spec.clusterSelector"},
		{"selected", label(disks), "open, Creating: east: Waiting for the agent to take it up"},
		{"running", reports(berth.LocalStorageRunning, 1), "open, Running: Running on 1 of 1 members"},
		{"the hub restarts", func() { east.link = delivery.Awaited }, "none, Running: Running on 1 of 1 members"},
		{"silent", func() { east.link = delivery.Silent }, "none, Unknown: east: The member is silent; its volumes are not affected"},
		{"back", func() { east.link = delivery.Connected }, "open, Running: Running on 1 of 1 members"},
		{"a broken selector", operator("Near"), `none, Failed: spec.clusterSelector is malformed, so nothing is changed: "Near" is not a valid label selector operator`},
		{"mended", operator(metav1.LabelSelectorOpExists), "open, Running: Running on 1 of 1 members"},
		{"deselected", label(nil), "closed, Deleting: east: Waiting for the agent to remove it"},
		{"a volume is bound", reports(berth.LocalStorageDeleting, 1), "closed, Deleting: east: so it says"},
		{"selected again", label(disks), "open, Deleting: east: so it says"},
		{"running again", reports(berth.LocalStorageRunning, 0), "open, Running: Running on 1 of 1 members"},
		{"deselected for good", label(nil), "closed, Deleting: east: Waiting for the agent to remove it"},
		{"nothing is bound", reports(berth.LocalStorageDeleting, 0), "deleted, Deleting: east: so it says"},
		{"no longer reported", func() { east.view.Report = nil }, "deleted, Deleting: east: Waiting for the agent to remove it"},
		{"confirmed", func() { east.view.Removed = true }, "none, Creating: No member that has joined matches spec.clusterSelector"},
	} {
		step.do()
		status, orders, err := decide(storage, []site{east}, metav1.Now())
		if err != nil {
			t.Fatal(err)
		}
		sent := "none"
		if item, exists := orders["east"]; exists {
			spec, _ := link.Decode[member.AssignedLocalStorageSpec](item.Key, item.Body)
			order, sent = item, map[bool]string{false: "open", true: "closed"}[spec.Closed]
			if item.Deleted {
				sent = "deleted"
			}
		}
		if got := fmt.Sprintf("%s, %s: %s", sent, status.State, status.StateMessage); got != step.want {
			t.Fatalf("%s: got %q, want %q", step.what, got, step.want)
		}
		storage.Status = status
	}
}
