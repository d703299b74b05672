package localpv

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// reconcileStorage keeps a storage's class, daemons and reports, and says how they are.
func (p *provisioner) reconcileStorage(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	storage, err := find[member.AssignedLocalStorage](ctx, p.client, "", key.Name)
	if storage == nil {
		return 0, err
	}
	facts, err := p.survey(ctx, storage)
	if err != nil {
		return 0, err
	}
	if storage.DeletionTimestamp.IsZero() {
		if err := operator.SetFinalizer(ctx, p.client, storage, Finalizer, true); err != nil {
			return 0, err
		}
	} else if claims, wipes := facts.Holding(); len(claims)+len(wipes) == 0 {
		return 0, p.finalize(ctx, storage)
	}
	if facts.Obstacle, err = p.deploy(ctx, facts); isRace(err) || ctx.Err() != nil {
		return 0, err
	} else if err != nil {
		facts.Obstacle = plan.Refusal{Reason: plan.ReasonRefusedByMember, Message: err.Error()}
	}
	if facts.Unready, err = p.unreadyDaemons(ctx, facts); err != nil {
		return 0, err
	}
	if err := p.setStatus(ctx, storage, facts.Summary()); err != nil || storage.Status.State == berth.LocalStorageRunning {
		return 0, err
	}
	return lookAgain, nil
}

// survey takes the ledger's lock, so that once a storage is seen to be deleted and empty it stays empty.
func (p *provisioner) survey(ctx context.Context, storage *member.AssignedLocalStorage) (plan.Facts, error) {
	p.ledger.Lock()
	sites, sitesErr := p.sites(ctx)
	volumes, volumesErr := p.volumesOf(ctx, storage.Name)
	p.ledger.Unlock()
	facts := plan.Facts{Storage: storage}
	if err := errors.Join(sitesErr, volumesErr); err != nil {
		return facts, err
	}
	occupied := map[string]bool{}
	for i := range volumes {
		life, err := observe(ctx, p.client, volumes[i].DeepCopy())
		if err != nil {
			return facts, err
		}
		facts.Volumes, occupied[volumes[i].Spec.Node] = append(facts.Volumes, life), true
	}
	facts.Sites = slices.DeleteFunc(sites, func(site plan.Site) bool { return !occupied[site.Node.Name] && !plan.Selects(storage, site.Node) })
	slices.SortFunc(facts.Sites, func(a, b plan.Site) int { return cmp.Compare(a.Node.Name, b.Node.Name) })
	return facts, nil
}

func (p *provisioner) deploy(ctx context.Context, facts plan.Facts) (plan.Refusal, error) {
	var all member.AssignedLocalStorageList
	if err := p.client.List(ctx, &all); err != nil {
		return plan.Refusal{}, fmt.Errorf("listing AssignedLocalStorages: %w", err)
	}
	running := map[string]bool{}
	for i := range all.Items {
		set, err := find[appsv1.DaemonSet](ctx, p.client, member.StorageNamespace, daemonSetName(all.Items[i].Name))
		if err != nil {
			return plan.Refusal{}, err
		}
		running[all.Items[i].Name] = set != nil
	}
	if refusal := plan.Admit(facts.Storage, all.Items, running); refusal != (plan.Refusal{}) {
		return refusal, nil
	}
	if p.Image == "" {
		return plan.Refusal{Reason: plan.ReasonNoImage, Message: "the agent has no image for node daemons; set image in the values of the berth-agent chart"}, nil
	}
	if refusal, err := p.ensureClass(ctx, facts.Storage); refusal != (plan.Refusal{}) || err != nil {
		return refusal, err
	}
	if err := p.ensureDaemonSet(ctx, facts); err != nil {
		return plan.Refusal{}, err
	}
	return plan.Refusal{}, p.keepReports(ctx, facts.Storage.Name, facts.Sites)
}

func (p *provisioner) finalize(ctx context.Context, storage *member.AssignedLocalStorage) error {
	class, classErr := find[storagev1.StorageClass](ctx, p.client, "", storage.Spec.StorageClass.Name)
	if class != nil && owns(storage, class) {
		classErr = p.remove(ctx, class)
	}
	set, setErr := find[appsv1.DaemonSet](ctx, p.client, member.StorageNamespace, daemonSetName(storage.Name))
	if set != nil {
		setErr = p.remove(ctx, set)
	}
	if err := errors.Join(classErr, setErr, p.keepReports(ctx, storage.Name, nil)); err != nil {
		return err
	}
	return client.IgnoreNotFound(operator.SetFinalizer(ctx, p.client, storage, Finalizer, false))
}

func (p *provisioner) setStatus(ctx context.Context, storage *member.AssignedLocalStorage, summary berth.LocalStorageSummary) error {
	before := storage.DeepCopy()
	storage.Status = member.AssignedLocalStorageStatus{ObservedGeneration: storage.Generation, LocalStorageSummary: summary}
	if equality.Semantic.DeepEqual(before.Status, storage.Status) {
		return nil
	}
	if err := p.client.Status().Patch(ctx, storage, client.MergeFrom(before)); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
	}
	if before.Status.State != summary.State || before.Status.Reason != summary.Reason {
		kind := corev1.EventTypeNormal
		if summary.State == berth.LocalStorageFailed || summary.Reason == plan.ReasonNodeNotReady {
			kind = corev1.EventTypeWarning
		}
		p.event(storage, kind, summary.Reason, summary.Message)
	}
	return nil
}
