//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

func (p people) adopt(t *testing.T) {
	t.Helper()
	t.Log(p.berth(t, "adopt", adopted, "--storage-class", homesClass, "--storage-size", "256Mi"))
}

func (p people) testAdopt(t *testing.T) {
	original := p.disk(t, p.await(t, adopted, berth.WorkspaceRunning))
	tree := original.tree(t)
	p.refused(t, []string{"move", adopted}, "berth adopt")
	p.adopt(t)
	w := p.workspace(t, adopted, berth.WorkspaceRunning)
	home := p.disk(t, w)
	if home.claim.Name == namedClaim {
		t.Fatal("it still runs on the named claim")
	}
	home.wantTree(t, tree)
	p.wantOutput(t, w, "echo second >notes", "")
	original.wantTree(t, tree)
}

func (s *suite) testMemberStore(t *testing.T) {
	const name, server = "resident", "berth-store"
	m := s.newTeamWithClaims(t)
	m.place(t, name, "shell", west, "storage: {type: Async, storageClassName: "+homesClass+", size: 64Mi, snapshots: {store: Member}}")
	w := m.await(t, name, berth.WorkspaceRunning)
	must(t, s.clients[west].Get(t.Context(), m.key(server), &appsv1.StatefulSet{}))
	m.wantOutput(t, w, furnish, "")
	tree := m.disk(t, w).tree(t)
	m.berth(t, "snapshot", name)
	first := m.workspace(t, name, berth.WorkspaceRunning).Status.Snapshots.Requested.ID

	m.wantOutput(t, w, "echo second >notes; echo extra >extra", "")
	m.berth(t, "pause", name)
	if head := m.workspace(t, name, berth.WorkspacePaused).Status.Snapshots.Head; head == nil || head.ID == first {
		t.Fatalf("it is paused with the head %+v, want one after %s", head, first.Short())
	}
	m.berth(t, "resume", name)
	m.wantOutput(t, m.workspace(t, name, berth.WorkspaceRunning), "cat notes extra", "second\nextra")

	m.berth(t, "restore", name, first.Short())
	m.disk(t, m.await(t, name, berth.WorkspaceRunning)).wantTree(t, tree)
	m.refused(t, []string{"move", name, "--to", east}, "snapshots")
	if onHub, err := onNode(t.Context(), s.Node(hub), `find "$1" -path "*$2*"`, kindstack.StoreDir, w.Status.ID); err != nil || onHub != "" {
		t.Errorf("the hub's store has %q of it (%v)", onHub, err)
	}

	m.berth(t, "delete", name)
	eventually(t, "the server to go", func(ctx context.Context) error {
		c := s.clients[west]
		return errors.Join(gone(ctx, c, m.key(server), &appsv1.StatefulSet{}), gone(ctx, c, m.key(server), &corev1.Service{}),
			gone(ctx, c, m.key(server+"-0"), &corev1.Pod{}))
	})
}
