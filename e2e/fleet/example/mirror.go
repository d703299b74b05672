// Package example is a small multi-cluster controller, here to show how another module tests its own
// with package fleet. It uses nothing of Berth's, so its two files work in any module.
package example

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Mirror keeps a copy of each of the hub's ConfigMaps on every member.
type Mirror struct {
	Hub     client.Reader
	Members map[string]client.Client
}

// Reconcile copies or deletes one ConfigMap. A member that fails does not keep it from the others.
func (m *Mirror) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	var source corev1.ConfigMap
	err := m.Hub.Get(ctx, req.NamespacedName, &source)
	gone := apierrors.IsNotFound(err)
	if err != nil && !gone {
		return reconcile.Result{}, err
	}
	var errs []error
	for name, member := range m.Members {
		if gone {
			stale := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
			err = client.IgnoreNotFound(member.Delete(ctx, stale))
		} else {
			mirrored := corev1ac.ConfigMap(req.Name, req.Namespace).WithData(source.Data)
			err = member.Apply(ctx, mirrored, client.FieldOwner("mirror"), client.ForceOwnership)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("member %s: %w", name, err))
		}
	}
	return reconcile.Result{}, errors.Join(errs...)
}
