// Package grant keeps the credentials that the hub gives a member's copies for its store. They are in
// the agent's own namespace, so that they outlast a workspace's, as an AssignedWorkspace does.
package grant

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

const (
	keyEpoch     = "epoch"
	keyGrant     = "grant"
	keyPassword  = "password"
	keyMember    = "member"
	keyAuthority = "ca.crt"
)

// Grant is a copy's access to the store of the hub that gave it.
type Grant struct {
	link.StoreAccess

	// Member is the name by which that hub knows this cluster, and Authority its CA in PEM, if known.
	Member, Authority string
}

// Vault holds one grant for each workspace.
type Vault struct {
	Client    client.Client
	Namespace string
}

// read returns a Secret without a resource version if there is none.
func (v Vault) read(ctx context.Context, id string) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v.Namespace, Name: "berth-grant-" + id}}
	if err := v.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Secret %q: %w", secret.Name, err)
	}
	return secret, nil
}

// Get returns the workspace's grant, if the one that it has is for the epoch.
func (v Vault) Get(ctx context.Context, id string, epoch int64) (held Grant, found bool, err error) {
	secret, err := v.read(ctx, id)
	if err != nil || string(secret.Data[keyEpoch]) != strconv.FormatInt(epoch, 10) {
		return held, false, err
	}
	return Grant{
		StoreAccess: link.StoreAccess{Grant: string(secret.Data[keyGrant]), Password: string(secret.Data[keyPassword])},
		Member:      string(secret.Data[keyMember]), Authority: string(secret.Data[keyAuthority]),
	}, true, nil
}

// Put replaces the workspace's grant.
func (v Vault) Put(ctx context.Context, id string, epoch int64, given Grant) error {
	secret, err := v.read(ctx, id)
	data := map[string][]byte{
		keyEpoch: strconv.AppendInt(nil, epoch, 10), keyGrant: []byte(given.Grant), keyPassword: []byte(given.Password),
		keyMember: []byte(given.Member), keyAuthority: []byte(given.Authority),
	}
	if err != nil || maps.EqualFunc(secret.Data, data, bytes.Equal) {
		return err
	}
	secret.Data, secret.Labels = data, map[string]string{berth.LabelManaged: "true", berth.LabelInternal: "true", berth.LabelWorkspaceID: id}
	if secret.ResourceVersion == "" {
		err = v.Client.Create(ctx, secret)
	} else {
		err = v.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("storing Secret %q: %w", secret.Name, err)
	}
	return nil
}

// Remove forgets the workspace's grant.
func (v Vault) Remove(ctx context.Context, id string) error {
	secret, err := v.read(ctx, id)
	if err != nil || secret.ResourceVersion == "" {
		return err
	}
	if err := v.Client.Delete(ctx, secret, client.Preconditions{ResourceVersion: &secret.ResourceVersion}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Secret %q: %w", secret.Name, err)
	}
	return nil
}
