package server

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/berth-project/berth/hub/internal/join"
	"github.com/berth-project/berth/pkg/operator"
)

// PublishInfo tells the CLI how to reach and trust the hub, and an admin the public keys that an
// external NATS server must know.
func PublishInfo(ctx context.Context, c client.Client, namespace, hubURL string, keys *Keys) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		info := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: join.InfoConfigMap}}
		_, err := controllerutil.CreateOrUpdate(ctx, c, info, func() error {
			info.Data = map[string]string{
				join.InfoURL:     hubURL,
				join.InfoCA:      string(keys.Authority.PEM()),
				join.InfoVersion: operator.BuildVersion(),
				"natsIssuer":     keys.issuerPublic,
				"natsUser":       keys.userPublic,
			}
			return nil
		})
		return err
	})
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("publishing ConfigMap %s: %w", join.InfoConfigMap, err)
	}
	return nil
}
