// Package join admits clusters to a hub. An invitation and the binding that comes of it are each a
// Secret in the hub's namespace, so they outlive a restore that drops status and UIDs.
package join

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// The ConfigMap in which a hub publishes what is needed to reach and trust it, and its keys.
const (
	InfoConfigMap = "berth-hub-info"
	InfoURL       = "url"
	InfoCA        = "ca.crt"
	InfoVersion   = "version"
)

const (
	invitationPrefix = "berth-invitation-"
	keySecretHash    = "secretHash"
	keyExpires       = "expires"
	keyUsedBy        = "usedBy"
)

// Invite returns a token with which one cluster can join as the member, once, until the time is up.
// It replaces any earlier token for that member. The hub keeps only the token's hash.
func Invite(ctx context.Context, c client.Client, hubNamespace, memberName string, ttl time.Duration) (string, error) {
	var info corev1.ConfigMap
	if err := c.Get(ctx, client.ObjectKey{Namespace: hubNamespace, Name: InfoConfigMap}, &info); apierrors.IsNotFound(err) {
		return "", fmt.Errorf("no hub has started in namespace %q; run `berth install` first: %w", hubNamespace, err)
	} else if err != nil {
		return "", fmt.Errorf("reading the hub's CA: %w", err)
	}
	authorities, err := certutil.ParseCertsPEM([]byte(info.Data[InfoCA]))
	if err != nil {
		return "", fmt.Errorf("reading the hub's CA from ConfigMap %s: %w", InfoConfigMap, err)
	}
	token := link.Token{Member: memberName, Secret: rand.Text(), Pin: link.PinOf(authorities[0])}
	err = store(ctx, c, hubNamespace, invitationPrefix+memberName, map[string][]byte{
		keySecretHash: hashSecret(token.Secret),
		keyExpires:    []byte(time.Now().Add(ttl).UTC().Format(time.RFC3339)),
	})
	if err != nil {
		return "", err
	}
	return token.Encode(), nil
}

func hashSecret(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

func store(ctx context.Context, c client.Client, namespace, name string, data map[string][]byte) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	_, err := controllerutil.CreateOrUpdate(ctx, c, secret, func() error {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, berth.LabelInternal, "true")
		secret.Data = data
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing Secret %s: %w", name, err)
	}
	return nil
}
