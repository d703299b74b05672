package render

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestTheCloneFollowsTheRestoreAndSeesOnlyTheHome(t *testing.T) {
	ws := homed(berth.StorageAsync)
	ws.Spec.Copy = &member.HomeCopy{Epoch: 1, Role: berth.PlacementActive}
	ws.Spec.Template.Git = &berth.GitSource{URL: "https://git.test/$(HOME)", SecretName: "token"}
	pod := mustTemplate(t, ws, onClaim()).Spec
	var order []string
	for _, c := range pod.InitContainers {
		order = append(order, c.Name)
	}
	if diff := cmp.Diff([]string{RestoreContainer, SaveContainer, GitContainer, "setup"}, order); diff != "" {
		t.Fatal(diff)
	}
	pod.InitContainers, pod.Containers = pod.InitContainers[2:3], nil
	if diff := cmp.Diff([]string{"berth-git /home home-volume:" + ws.Name + "/home", "berth-git /etc/berth-git berth-git:"}, describeMounts(&pod)); diff != "" {
		t.Error(diff)
	}
	want := []string{"/berth-git", "--home=/home", "--pod=$(POD_UID)", "--url=https://git.test/$$(HOME)", "--ref=", "--directory=", "--credentials=/etc/berth-git"}
	if diff := cmp.Diff(want, pod.InitContainers[0].Command); diff != "" {
		t.Error(diff)
	}
}
