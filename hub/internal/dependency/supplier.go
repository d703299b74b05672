package dependency

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Supplier makes the Secrets that are no copies: those of StorageClusters, StorageGateways and buckets. They
// are made again when one of those kinds changes, or a Secret in the hub's namespace.
type Supplier interface {
	// Supplies reports whether a Secret is its to make.
	Supplies(key link.Key) bool
	// Supply returns the Secret's data for a member, or a [WithheldError].
	Supply(ctx context.Context, member string, key link.Key) (map[string][]byte, error)
}

// WithheldError tells people why a Secret is not sent.
type WithheldError string

func (e WithheldError) Error() string { return string(e) }

// Withhold returns a [WithheldError].
func Withhold(format string, args ...any) error { return WithheldError(fmt.Sprintf(format, args...)) }

// supplied is the source that all of the supplier's Secrets follow. No object has its name.
var supplied = client.ObjectKey{Name: "/supplied"}

func (c *copier) isSupplied(key link.Key) bool {
	return c.kind == link.KindSecret && c.supplier.Supplies(key)
}

func (c *copier) supply(ctx context.Context, t target) error {
	data, err := c.supplier.Supply(ctx, t.Member, t.Key)
	if withheld, is := errors.AsType[WithheldError](err); is {
		c.exchange.Withhold(t.Member, t.Key, withheld.Error())
		return nil
	} else if err != nil {
		return err
	}
	item, err := link.NewItem(t.Key, 0, nil, link.Data{Type: corev1.SecretTypeOpaque, Binary: data})
	if err == nil {
		c.exchange.Put(t.Member, item)
	}
	return err
}

func (c *copier) allSupplied(context.Context, client.Object) []target {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.followers[supplied].UnsortedList()
}

// OffersChanged passes over changes to a store or a gateway that alter neither its spec nor its endpoints.
func OffersChanged() predicate.Predicate {
	return predicate.Or(predicate.GenerationChangedPredicate{}, predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, isGateway := e.ObjectOld.(*berth.StorageGateway)
		after, _ := e.ObjectNew.(*berth.StorageGateway)
		return isGateway && (before.Status.Endpoint != after.Status.Endpoint || before.Status.ExternalEndpoint != after.Status.ExternalEndpoint)
	}})
}
