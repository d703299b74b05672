package hub

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/admission"
	"github.com/berth-project/berth/hub/internal/cached"
	"github.com/berth-project/berth/hub/internal/delivery"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/drain"
	"github.com/berth-project/berth/hub/internal/eventlog"
	"github.com/berth-project/berth/hub/internal/gateway"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/idle"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/hub/internal/member"
	"github.com/berth-project/berth/hub/internal/metrics"
	"github.com/berth-project/berth/hub/internal/operation"
	"github.com/berth-project/berth/hub/internal/quota"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/hub/internal/storage"
	"github.com/berth-project/berth/hub/internal/stores"
	"github.com/berth-project/berth/hub/internal/workspace"
	"github.com/berth-project/berth/pkg/operator"
)

const leaseName = "berth-hub"

func (r *replica) newManager() (manager.Manager, error) {
	lease := operator.Lease{Namespace: r.Namespace, Name: leaseName, Identity: r.LeaseIdentity}
	options, err := operator.ManagerOptions(r.config, lease, r.Log)
	if err != nil {
		return nil, err
	}
	// The hub watches the metadata of all Secrets and ConfigMaps, and reads only those that workspaces use.
	options.Client.Cache = &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}, &corev1.ConfigMap{}}}
	options.Cache.DefaultTransform = new(compactor).compact
	mgr, err := manager.New(r.config, options)
	if err != nil {
		return nil, fmt.Errorf("connecting to the hub's cluster: %w", err)
	}
	return mgr, nil
}

func (r *replica) addControllers(ctx context.Context, mgr manager.Manager, exchange *delivery.Exchange, events *eventlog.Recorder) error {
	// Sign-in and admission read these on every replica, so they are listed before it is ready.
	for _, object := range []client.Object{
		&berth.MemberCluster{}, &berth.Workspace{}, &berth.WorkspaceKind{}, &berth.WorkspaceQuota{}, &corev1.Namespace{}, &corev1.PersistentVolumeClaim{},
		&berth.StorageCluster{}, &berth.StorageGateway{},
		&metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}},
	} {
		if _, err := mgr.GetCache().GetInformer(ctx, object); err != nil {
			return fmt.Errorf("watching %T (are Berth's CRDs installed?): %w", object, err)
		}
	}
	workspaces, err := cached.Index(ctx, mgr.GetCache())
	if err != nil {
		return err
	}
	homes, ledger := home.New(r.store), scheduler.NewLedger()
	r.ledger = ledger
	ledger.Follow(exchange)
	monitor, err := idle.Setup(mgr, exchange, ledger, events)
	if err != nil {
		return fmt.Errorf("setting up idle pauses: %w", err)
	}
	r.explain, err = workspace.Setup(mgr, workspace.Config{
		Workspaces: workspaces, Origins: r.origins, Exchange: exchange, Ledger: ledger, Idle: monitor, Homes: homes, Events: events, Registry: r.registry,
	})
	return errors.Join(
		err,
		admission.SetupCABundle(mgr, r.keys.Authority),
		gateway.SetupAPIService(mgr, r.keys.Authority),
		member.Setup(mgr, member.Config{Workspaces: workspaces, Registry: r.members, Exchange: exchange, Ledger: ledger, Homes: homes, Events: events}),
		drain.Setup(mgr, cached.PlacedOn),
		kind.Setup(mgr, workspaces),
		operation.Setup(mgr, homes),
		storage.Setup(mgr, exchange, events),
		stores.Setup(mgr, stores.Config{Exchange: exchange, Events: events, Secrets: r.relay.Secrets, CountHomes: r.store.Count}),
		dependency.Setup(mgr, exchange, r.Namespace, r.relay.Secrets),
		quota.Setup(mgr, ledger),
		r.registry.Register(metrics.Fleet{Workspaces: workspaces, Cache: mgr.GetCache(), Elected: mgr.Elected(), Exchange: exchange, CAExpiry: r.keys.Authority.Expiry}),
		mgr.Add(metrics.NewMeter(r.registry, ledger.UsageByNamespace)),
	)
}
