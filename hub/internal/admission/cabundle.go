package admission

import (
	"context"
	"errors"
	"fmt"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// configurationName names both of the chart's webhook configurations.
const configurationName = "berth-hub"

// Authority is the CA that the hub's certificates come from.
type Authority interface {
	// PEM returns its present certificate.
	PEM() []byte
	// Supersedes reports whether a bundle must be replaced with that.
	Supersedes(bundle []byte) bool
	// Interval is how soon a renewal must be noticed.
	Interval() time.Duration
}

// SetupCABundle keeps the authority as the caBundle of the chart's webhooks, whenever they exist. It runs on
// every replica, so that admission does not wait for an election.
func SetupCABundle(mgr manager.Manager, authority Authority) error {
	// The hub's role names the two objects, which allows only a watch that selects them by name.
	configurations, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient:           mgr.GetHTTPClient(),
		Scheme:               mgr.GetScheme(),
		Mapper:               mgr.GetRESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", configurationName),
	})
	if err != nil {
		return fmt.Errorf("make a cache of webhook configurations: %w", err)
	}
	if err := mgr.Add(configurations); err != nil {
		return fmt.Errorf("add the cache of webhook configurations: %w", err)
	}
	b := builder.ControllerManagedBy(mgr).Named("cabundle").WithOptions(controller.Options{NeedLeaderElection: new(false)})
	for _, configuration := range emptyConfigurations() {
		b = b.WatchesRawSource(source.Kind(configurations, configuration, &handler.EnqueueRequestForObject{}))
	}
	return b.Complete(&caInjector{reader: configurations, writer: mgr.GetClient(), authority: authority})
}

func emptyConfigurations() []client.Object {
	return []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}}
}

type caInjector struct {
	reader    client.Reader
	writer    client.Writer
	authority Authority
}

func (c *caInjector) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var err error
	for _, configuration := range emptyConfigurations() {
		err = errors.Join(err, c.inject(ctx, request.NamespacedName, configuration))
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: c.authority.Interval()}, nil
}

func (c *caInjector) inject(ctx context.Context, key client.ObjectKey, configuration client.Object) error {
	if err := c.reader.Get(ctx, key, configuration); err != nil {
		return client.IgnoreNotFound(err)
	}
	before, _ := configuration.DeepCopyObject().(client.Object)
	stale := false
	for _, config := range clientConfigs(configuration) {
		if c.authority.Supersedes(config.CABundle) {
			stale, config.CABundle = true, c.authority.PEM()
		}
	}
	if !stale {
		return nil
	}
	err := c.writer.Patch(ctx, configuration, client.StrategicMergeFrom(before, client.MergeFromWithOptimisticLock{}))
	if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) { // the watch brings the newer object
		return fmt.Errorf("set the caBundle of webhook configuration %q: %w", key.Name, err)
	}
	return nil
}

func clientConfigs(configuration client.Object) []*registrationv1.WebhookClientConfig {
	var configs []*registrationv1.WebhookClientConfig
	switch configuration := configuration.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			configs = append(configs, &configuration.Webhooks[i].ClientConfig)
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for i := range configuration.Webhooks {
			configs = append(configs, &configuration.Webhooks[i].ClientConfig)
		}
	}
	return configs
}
