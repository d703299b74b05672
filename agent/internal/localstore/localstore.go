// Package localstore runs a namespace's own snapshot store, for homes whose files may not leave the
// member, and keeps its records as the hub keeps those of its own. The store's files are a Common home.
//
// There is no reconciler for a store: each of its workspaces tends it, one at a time.
package localstore

import (
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// historyFactor is how many times the size of its homes a store asks for.
const historyFactor = 2

// Uses reports whether the workspace's snapshots stay on the member.
func Uses(ws *member.AssignedWorkspace) bool {
	return ws.Spec.Storage.Async() && !ws.Spec.Storage.InHubStore()
}

// Stores tends the stores of an agent's members. It is safe for concurrent use.
type Stores struct {
	// namespace is the agent's own.
	namespace string
	transport http.RoundTripper
	seed      maphash.Seed
	// locks keep a workspace from joining a store while the last one closes it.
	locks [64]sync.Mutex
}

// New returns stores whose keys are kept in the agent's namespace.
func New(namespace string, dial podexec.Dialer) *Stores {
	if dial == nil {
		dial = podexec.Dial
	}
	return &Stores{namespace: namespace, seed: maphash.MakeSeed(), transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// visit is one workspace's look at its namespace's store.
type visit struct {
	home.Member

	ws     *member.AssignedWorkspace
	ledger *ledger
	// users are the namespace's workspaces that use the store and are not being deleted, by name.
	users []member.AssignedWorkspace
}

// locked calls work with the namespace to itself.
func (s *Stores) locked(ctx context.Context, m home.Member, ws *member.AssignedWorkspace, work func(*visit) error) (err error) {
	lock := &s.locks[maphash.String(s.seed, ws.Spec.Namespace)%uint64(len(s.locks))]
	lock.Lock()
	defer lock.Unlock()
	v := &visit{Member: m, ws: ws}
	if v.ledger, err = readLedger(ctx, m, s.namespace, ws.Spec.Namespace); err != nil {
		return err
	}
	var all member.AssignedWorkspaceList
	if err := m.Client.List(ctx, &all, client.MatchingFields{home.IndexNamespace: ws.Spec.Namespace}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the namespace's workspaces: %w", err)
	}
	v.users = slices.DeleteFunc(all.Items, func(other member.AssignedWorkspace) bool { return !Uses(&other) || other.DeletionTimestamp != nil })
	slices.SortFunc(v.users, func(a, b member.AssignedWorkspace) int { return strings.Compare(a.Name, b.Name) })
	return work(v)
}

// tenant describes the store's files as a workspace's Common home. Its id comes from the key, so that a new
// store never finds the files of one whose key is gone.
func (v *visit) tenant() *member.AssignedWorkspace {
	// Every user must arrive at the same objects, though their defaults differ while a change is delivered.
	defaults, size := v.ws.Spec.Defaults, resource.Quantity{Format: resource.BinarySI}
	if len(v.users) > 0 {
		defaults = v.users[0].Spec.Defaults
	}
	for i := range v.users {
		ws := &v.users[i]
		for range historyFactor {
			size.Add(member.HomeClaimFor(ws.Name, ws.Spec.Storage, ws.Spec.Defaults, "").Size)
		}
	}
	return &member.AssignedWorkspace{
		ObjectMeta: metav1.ObjectMeta{Name: "store-" + v.ledger.key().Fingerprint()},
		Spec: member.AssignedWorkspaceSpec{
			Namespace: v.ws.Spec.Namespace, Name: "berth-store", Defaults: *defaults.DeepCopy(), HomeClaim: v.ledger.Annotations[annotationClaim],
			Storage: &berth.WorkspaceStorage{Type: berth.StorageCommon, Size: &size},
		},
	}
}

// Leave takes a deleted workspace off its store, and with the last one the store goes. Snapshots are
// erased only with their home.
func (s *Stores) Leave(ctx context.Context, m home.Member, ws *member.AssignedWorkspace) error {
	return s.locked(ctx, m, ws, func(v *visit) error {
		if !v.ledger.exists() {
			return nil
		}
		retained := ws.Spec.Storage.Retain != nil && *ws.Spec.Storage.Retain
		erase := ws.Annotations[member.AnnotationErase] == "true" && !retained
		err := v.ledger.edit(ctx, func(notes map[string]string) {
			if erase && notes[homePrefix+ws.Name] != "" {
				notes[homePrefix+ws.Name] = homeDeleted
			}
			if len(v.users) == 0 && len(homesThatAre(homeKept, notes)) == 0 {
				notes[annotationClosing] = "true"
			}
		})
		switch {
		case err != nil:
			return err
		case v.ledger.closing():
			return v.close(ctx)
		case len(v.users) == 0:
			return v.stop(ctx)
		default:
			return nil
		}
	})
}
