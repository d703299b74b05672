package gateway

import (
	"context"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/admission"
)

// newAPIService is unstructured to spare the hub a dependency on the aggregator for one field.
func newAPIService() *unstructured.Unstructured {
	service := &unstructured.Unstructured{}
	service.SetAPIVersion("apiregistration.k8s.io/v1")
	service.SetKind("APIService")
	return service
}

// SetupAPIService keeps the authority as the caBundle of the chart's APIService, whenever that exists.
func SetupAPIService(mgr manager.Manager, authority admission.Authority) error {
	// The hub's role names the object, which allows only a watch that selects it by name.
	services, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", connect.APIService),
	})
	if err != nil {
		return fmt.Errorf("making a cache of APIServices: %w", err)
	}
	if err := mgr.Add(services); err != nil {
		return fmt.Errorf("adding the cache of APIServices: %w", err)
	}
	inject := func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		service := newAPIService()
		err := services.Get(ctx, request.NamespacedName, service)
		encoded, _, _ := unstructured.NestedString(service.Object, "spec", "caBundle")
		if present, _ := base64.StdEncoding.DecodeString(encoded); err == nil && authority.Supersedes(present) {
			patch := fmt.Appendf(nil, `{"spec":{"caBundle":%q}}`, base64.StdEncoding.EncodeToString(authority.PEM()))
			err = mgr.GetClient().Patch(ctx, service, client.RawPatch(types.MergePatchType, patch))
		}
		if err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		return reconcile.Result{RequeueAfter: authority.Interval()}, nil
	}
	return builder.ControllerManagedBy(mgr).Named("apiservice").
		WithOptions(controller.Options{NeedLeaderElection: new(false)}).
		WatchesRawSource(source.Kind[client.Object](services, newAPIService(), &handler.EnqueueRequestForObject{})).
		Complete(reconcile.Func(inject))
}
