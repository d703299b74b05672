//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

const (
	user      = "user@example.com"
	userGroup = "research"

	// homesClass is offered on both members.
	homesClass = "homes"

	// These start on east, and are free to leave.
	notebook   = "notebook"
	ownClaim   = "own-claim"
	common     = "common"
	adopted    = "adopted"
	namedClaim = "old-home"
	// This is on west, behind the proxy.
	editor = "editor"
)

// people is a team that enters its workspaces and moves them. The steps share them, but can run alone.
type people struct{ team }

func (s *suite) testPeople(t *testing.T) {
	s.offerHomes(t)
	p := people{s.newTeamWithClaims(t)}
	for _, kind := range []string{"jupyterlab", "codeserver"} {
		must(t, kindstack.ApplySample(t.Context(), s.clients[hub], metav1.NamespaceNone, kind+"-kind.yaml"))
		p.deleteKindAtEnd(t, kind)
	}
	p.create(t)
	t.Run("Together", func(t *testing.T) {
		for _, chain := range [][]step{
			{{"JupyterLab", p.testJupyterLab}, {"ThereAndBack", p.testThereAndBack}},
			{{"SSH", p.testSSH}, {"NetworkPolicy", p.testNetworkPolicy}, {"UnreadableFile", p.testUnreadableFile}, {"Adopt", p.testAdopt}},
			{{"CodeServer", p.testCodeServer}, {"MemberStore", s.testMemberStore}},
		} {
			t.Run(chain[0].name, func(t *testing.T) {
				t.Parallel()
				runSteps(t, chain)
			})
		}
	})
	runSteps(t, []step{{"Console", p.testConsole}, {"Failover", p.testFailover}, {"Drain", p.testDrain}})
}

func (s *suite) offerHomes(t *testing.T) {
	must(t, kindstack.Apply(t.Context(), s.clients[hub], metav1.NamespaceNone, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: LocalStorage
metadata: {name: %[1]s}
spec:
  storageClass: {name: %[1]s, isDefault: true} # for the claim of a member's own store
  localPath: [/var/lib/berth-%[1]s]
`, homesClass)))
	t.Cleanup(func() {
		local := named(&berth.LocalStorage{}, homesClass)
		must(t, s.clients[hub].Delete(context.WithoutCancel(t.Context()), local))
		eventually(t, "the class to go", func(ctx context.Context) error {
			return gone(ctx, s.clients[hub], client.ObjectKeyFromObject(local), local)
		})
	})
	eventually(t, "the class to be offered", func(ctx context.Context) error {
		var local berth.LocalStorage
		err := s.clients[hub].Get(ctx, client.ObjectKey{Name: homesClass}, &local)
		if err == nil && (local.Status.State != berth.LocalStorageRunning || len(local.Status.Members) != 2) {
			return fmt.Errorf("its status is %+v", local.Status)
		}
		return err
	})
}

// newTeamWithClaims makes a team whose namespaces on the members go at the end, with the claims in them.
func (s *suite) newTeamWithClaims(t *testing.T) team {
	m := s.newTeam(t)
	t.Cleanup(func() {
		m.deleteWorkspaces(t)
		for _, member := range []string{east, west} {
			must(t, client.IgnoreNotFound(s.clients[member].Delete(context.WithoutCancel(t.Context()), named(&corev1.Namespace{}, m.namespace))))
		}
	})
	return m
}

// place creates a workspace of the user's that is pinned to a member. home is a line of its spec.
func (m team) place(t *testing.T, name, kind, member, home string) {
	t.Helper()
	must(t, kindstack.Apply(t.Context(), m.clients[hub], m.namespace, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata: {name: %s}
spec:
  kind: %s
  owner: %s
  sharing: {users: [kubernetes-admin]} # the kubeconfig's user
  placement: {cluster: %s}
  %s
`, name, kind, user, member, home)))
}

func (m team) edit(t *testing.T, name, merge string) {
	t.Helper()
	must(t, m.patch(t.Context(), hub, &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: name}}, merge))
}

func (p people) create(t *testing.T) {
	must(t, errors.Join(kindstack.Apply(t.Context(), p.clients[hub], p.namespace, fmt.Appendf(nil, `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: users}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: berth-user}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: %s}]
`, userGroup)), kindstack.Apply(t.Context(), p.clients[hub], p.namespace, fmt.Appendf(nil, `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
spec: {storageClassName: %s, accessModes: [ReadWriteOnce], resources: {requests: {storage: 64Mi}}}
`, namedClaim, homesClass))))
	managed := func(storageType berth.StorageType) string {
		return fmt.Sprintf("storage: {type: %s, storageClassName: %s, size: 256Mi}", storageType, homesClass)
	}
	p.place(t, notebook, "jupyterlab", east, managed(berth.StorageAsync))
	p.place(t, ownClaim, "shell", east, managed(berth.StoragePerWorkspace))
	p.place(t, common, "shell", east, managed(berth.StorageCommon))
	p.place(t, adopted, "shell", east, "podTemplate: {volumes: {home: "+namedClaim+"}}")
	p.place(t, editor, "codeserver", west, "")
	for _, name := range []string{notebook, ownClaim, common, adopted} {
		w := p.await(t, name, berth.WorkspaceRunning)
		p.edit(t, name, `{"spec": {"placement": {"cluster": null}}}`)
		p.wantOutput(t, w, furnish, "")
	}
}
