package admission

import (
	"cmp"
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// deletedSpecs has one workspace, which mounted a Secret that its owner may not name.
func deletedSpecs(_ context.Context, key client.ObjectKey, _ string) (specs []*berth.WorkspaceSpec, _ error) {
	if key.Name == "secretive" {
		specs = append(specs, &berth.WorkspaceSpec{PodTemplate: berth.WorkspacePodTemplate{Volumes: berth.WorkspaceVolumes{
			Secrets: []berth.SecretVolume{{SecretName: berth.ObjectName(member.PullSecretName("registry"))}},
		}}})
	}
	return specs, nil
}

func (s *suite) testAsyncRules(t *testing.T) {
	for name, tc := range map[string]struct {
		patch string
		want  reply
	}{
		"snapshots of another type":    {storage(`type: Common, snapshots: {interval: 1m}`), refused("spec.storage")},
		"too short an interval":        {storage(`type: Async, snapshots: {interval: 9s}`), refused("spec.storage.snapshots.interval")},
		"excluding what is outside":    {storage(`type: Async, snapshots: {exclude: [.cache, ../a]}`), refused("spec.storage.snapshots.exclude[1]")},
		"excluding everything":         {storage(`type: Async, snapshots: {exclude: [./]}`), refused("spec.storage.snapshots.exclude[0]")},
		"copying another's home":       {storage(`type: Async, copyFrom: berth-home-a`), refused("spec.storage.copyFrom")},
		"a repository without a home":  {`spec: {git: {url: "https://git.test/a"}}`, refused("spec")},
		"a password in its address":    {`spec: {storage: {type: Async}, git: {url: "https://me:secret@git.test/a"}}`, refused("spec.git.url")},
		"a repository on the node":     {`spec: {storage: {type: Async}, git: {url: "file:///etc/a"}}`, refused("spec.git.url")},
		"a clone outside the home":     {`spec: {storage: {type: Async}, git: {url: "https://git.test/a", directory: ../a}}`, refused("spec.git.directory")},
		"a password in the clear":      {`spec: {storage: {type: Async}, git: {url: "http://git.test/a", secretName: a}}`, refused("spec.git")},
		"another's Secret for a clone": {`spec: {storage: {type: Async}, git: {url: "https://git.test/a", secretName: berth-pull-a}}`, refused("spec.git.secretName")},
		"failover without snapshots":   {`spec: {storage: {type: Common}, placement: {failoverAfter: 2m}}`, refused("spec.placement.failoverAfter")},
		"failover from a member store": {`spec: {storage: {type: Async, snapshots: {store: Member}}, placement: {failoverAfter: 2m}}`, refused("spec.placement.failoverAfter")},
	} {
		t.Run(name, func(t *testing.T) { equal(t, tc.want, s.author.create(t, object(t, workspace, tc.patch))) })
	}

	ws := object(t, workspace, `metadata: {name: saved}`, storage(`type: Async`))
	equal(t, reply{}, s.author.create(t, ws))
	equal(t, refused("spec.storage.snapshots.store"), s.author.patch(t, ws, storage(`snapshots: {store: Member}`)))
	equal(t, refused("spec.storage.volume"), s.author.patch(t, ws, storage(`volume: EmptyDir`)))
	equal(t, refused("spec.storage.copyFrom"), s.author.patch(t, ws, storage(`copyFrom: a`)))
	equal(t, reply{}, s.author.patch(t, ws, storage(`volume: Claim, snapshots: {store: Hub, interval: 1m}`)))

	s.setStatus(t, ws, `id: a, placements: [{cluster: east, epoch: 3, role: Active}]`)
	ask := func(spec berth.WorkspaceOperationSpec) *berth.WorkspaceOperation {
		spec.Workspace = cmp.Or(spec.Workspace, "saved")
		return &berth.WorkspaceOperation{ObjectMeta: metav1.ObjectMeta{Namespace: "team", GenerateName: "op-"}, Spec: spec}
	}
	move, undelete := ask(berth.WorkspaceOperationSpec{Type: berth.OperationMove}), ask(berth.WorkspaceOperationSpec{Type: berth.OperationUndelete, Workspace: "gone"})
	must(t, s.author.Create(t.Context(), move))
	must(t, s.author.Create(t.Context(), undelete))
	equal(t, int64(3), move.Spec.Epoch)
	equal(t, "author", undelete.Spec.Owner)
	equal(t, refused("spec.owner"), s.author.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationUndelete, Workspace: "gone", Owner: "another"})))
	equal(t, refused("spec.owner"), s.author.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationClone, Clone: &berth.CloneRequest{Name: "b"}, Owner: "another"})))
	equal(t, refused("volumes"), s.author.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationUndelete, Workspace: "secretive"})))
	equal(t, refused("spec.type"), s.onlooker.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationUndelete, Workspace: "gone"})))
	equal(t, refused("spec"), s.author.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationRestore})))
	equal(t, refused("spec.restore.path"),
		s.author.create(t, ask(berth.WorkspaceOperationSpec{Type: berth.OperationRestore, Restore: &berth.RestoreRequest{Snapshot: "3f9a", Path: "/etc"}})))
}
