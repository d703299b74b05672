package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// asker is the workspace as the scheduler knows it.
func (p *plan) asker() scheduler.Workspace {
	w := scheduler.Recorded(p.workspace)
	w.ID, w.Priority, w.Storage = p.id, p.priority, p.storage
	if w.Since.IsZero() {
		w.Since = time.Now().Truncate(time.Second) // as status would have it
	}
	return w
}

// demand returns what the workspace needs of any member, and the templates of claims that have no volume
// yet. With an expected stop, the demand lacks only its claims.
func (r *reconciler) demand(ctx context.Context, p *plan) (*scheduler.Demand, []*corev1.PersistentVolumeClaim, error) {
	ws, template, rules := p.workspace, &p.resolution.Template, p.resolution.Scheduling
	namespace, err := r.namespaceOf(ctx, ws)
	if err != nil {
		return nil, nil, err
	}
	demand := &scheduler.Demand{
		Namespace:    namespace,
		Policy:       ws.Spec.Placement,
		KindClusters: rules.ClusterSelector,
		SizeClusters: p.resolution.SizeClusters,
		Requests:     scheduler.Requests(template, ws.Spec.Storage),
		Size:         template.Size,
		Image:        template.Image.Image,
		Paused:       ws.Spec.Paused,
	}
	demand.Policy.Strategy = cmp.Or(demand.Policy.Strategy, rules.Strategy)
	if len(demand.Policy.PreferredClusters) == 0 {
		demand.Policy.PreferredClusters = rules.PreferredClusters
	}
	if p.placement == nil && ws.Spec.Storage.Persistent() {
		demand.NewHome = ws.Spec.Storage
	}
	templates, err := r.tieClaims(ctx, p, demand)
	demand.Volumes = r.volumes(p, templates)
	return demand, templates, cmp.Or(err, r.findBucket(ctx, p, demand))
}

// addCopies tells a demand for another member which ones hold the workspace's files, or its name.
func (r *reconciler) addCopies(p *plan, demand *scheduler.Demand) {
	ws := p.workspace
	for _, other := range r.exchange.Copies(link.Key{Kind: link.KindWorkspace, Namespace: ws.Namespace, Name: ws.Name}) {
		if other.Report.ID != p.id {
			demand.NameTakenOn = append(demand.NameTakenOn, other.Member)
		} else if ws.Spec.Storage.OnClaim() {
			demand.FilesOn = append(demand.FilesOn, other.Member)
		}
	}
}

// kindVersion tells one spec of a kind from any other, even of a kind that was created again.
type kindVersion struct {
	UID        types.UID
	Generation int64
}

// classify completes a demand. Workspaces share a class only while they have nothing of their own on a member.
func classify(p *plan, demand *scheduler.Demand) {
	class := struct {
		Kind        kindVersion
		Options     berth.WorkspaceOptions
		Policy      berth.PlacementPolicy
		Storage     *berth.WorkspaceStorage
		Ties        []scheduler.Tie
		Claims      []string
		Bucket      scheduler.Bucket
		NameTakenOn []string
		Only, Stay  string
		Except      []string
		// A home's size may be the member's, and then the owner's quota decides which members fit.
		ID, HomeClaim, Owner string
		Reserved             corev1.ResourceList
	}{
		Kind: p.kindVersion, Options: p.workspace.Spec.PodTemplate.Options,
		Policy: demand.Policy, Storage: p.workspace.Spec.Storage, Ties: demand.Ties, Claims: claimsOf(p), Bucket: demand.Bucket,
		NameTakenOn: demand.NameTakenOn, Only: demand.Only, Except: demand.Except,
	}
	if demand.NewHome != nil && demand.NewHome.Size == nil {
		class.Owner = p.workspace.Spec.Owner
	}
	if demand.Stay != nil {
		class.Stay = demand.Stay.Name
	}
	if p.placement != nil {
		class.ID, class.HomeClaim, class.Reserved = p.id, p.homeClaim, p.placement.Reserved
	}
	data, err := json.Marshal(class)
	utilruntime.Must(err) // the values were decoded from JSON
	demand.Shape = operator.Fingerprint(data)
	demand.Class = demand.Shape + " " + demand.Namespace.Name + " " + demand.Namespace.ResourceVersion
}
