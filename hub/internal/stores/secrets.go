package stores

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/storagekey"
)

// Secrets keeps those of stores and gateways in the hub's namespace, and makes their members' from them.
type Secrets struct {
	// Client must not cache Secrets.
	Client    client.Client
	Namespace string
	// Derive returns a secret of the hub's own for a purpose, and CA is the hub's authority in PEM.
	Derive func(purpose string) []byte
	CA     func() []byte
	// SnapshotsIn names the store that holds the hub's snapshots, if one does.
	SnapshotsIn string
}

var _ dependency.Supplier = (*Secrets)(nil)

func clusterSecret(name string) string { return "berth-storagecluster-" + name }
func gatewaySecret(name string) string { return "berth-storagegateway-" + name }

// SnapshotsAccount is the hub's at the store that holds its snapshots.
func (s *Secrets) SnapshotsAccount() storagekey.Account {
	return storagekey.Account{ID: storagekey.SnapshotsAccount, Secret: hex.EncodeToString(s.Derive("snapshots in a StorageCluster"))}
}

// relayToken ends with its link, even if another is made under that name.
func (s *Secrets) relayToken(gateway *berth.StorageGateway) string {
	return hex.EncodeToString(s.Derive("relay " + gateway.Name + " " + string(gateway.UID)))
}

func (s *Secrets) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: map[string]string{berth.LabelInternal: "true"}}
}

func (s *Secrets) read(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		return nil, dependency.Withhold("the hub's namespace %s has no Secret %q", s.Namespace, name)
	}
	return secret, err
}

// ensure makes a Secret if it is missing, so deleting one is how it is changed.
func (s *Secrets) ensure(ctx context.Context, name string, data map[string]string) error {
	_, err := s.read(ctx, name)
	if _, missing := errors.AsType[dependency.WithheldError](err); missing {
		err = client.IgnoreAlreadyExists(s.Client.Create(ctx, &corev1.Secret{ObjectMeta: s.meta(name), StringData: data}))
	}
	if err != nil {
		return fmt.Errorf("making Secret %q: %w", name, err)
	}
	return nil
}

func (s *Secrets) ensureKey(ctx context.Context, cluster string) error {
	return s.ensure(ctx, clusterSecret(cluster), map[string]string{storagekey.EntryKey: string(storagekey.New())})
}

func hasAccount(protocol berth.StorageProtocol) bool {
	return protocol != berth.ProtocolNFS && protocol != berth.ProtocolSiteLink
}

func (s *Secrets) ensureAccount(ctx context.Context, gateway *berth.StorageGateway) error {
	password := rand.Text()
	if gateway.Spec.Protocol == berth.ProtocolISCSI {
		password = password[:16] // the longest that Windows takes for CHAP
	}
	return s.ensure(ctx, gatewaySecret(gateway.Name), map[string]string{storagekey.EntryUsername: rand.Text()[:20], storagekey.EntryPassword: password})
}

func (s *Secrets) remove(ctx context.Context, name string) error {
	return client.IgnoreNotFound(s.Client.Delete(ctx, &corev1.Secret{ObjectMeta: s.meta(name)}))
}

func (s *Secrets) key(ctx context.Context, cluster string) (storagekey.Key, error) {
	secret, err := s.read(ctx, clusterSecret(cluster))
	if err != nil {
		return "", err
	}
	key, err := storagekey.Parse(secret.Data[storagekey.EntryKey])
	if err != nil {
		return "", dependency.Withhold("Secret %s/%s is damaged; delete it, and the hub makes another: %v", s.Namespace, secret.Name, err)
	}
	return key, nil
}

// Supplies implements [dependency.Supplier].
func (*Secrets) Supplies(key link.Key) bool {
	if key.Namespace == member.StorageNamespace {
		return strings.HasPrefix(key.Name, member.StorageClusterSecret("")) || strings.HasPrefix(key.Name, member.StorageGatewaySecret(""))
	}
	return strings.HasPrefix(key.Name, member.BucketSecret(""))
}

// Supply implements [dependency.Supplier]. Each member gets only what its own stores and workspaces need.
func (s *Secrets) Supply(ctx context.Context, to string, key link.Key) (map[string][]byte, error) {
	catalog, err := ReadCatalog(ctx, s.Client)
	if err != nil {
		return nil, err
	}
	if bucket, is := strings.CutPrefix(key.Name, member.BucketSecret("")); is {
		return s.forBucket(ctx, catalog, to, key.Namespace, berth.BucketName(bucket))
	}
	runs := func(cluster *berth.StorageCluster) bool { return cluster != nil && cluster.Spec.Member == to }
	if name, is := strings.CutPrefix(key.Name, member.StorageClusterSecret("")); is && runs(catalog.Cluster(berth.StorageClusterName(name))) {
		return s.forCluster(ctx, name)
	}
	name, is := strings.CutPrefix(key.Name, member.StorageGatewaySecret(""))
	if gateway := catalog.Gateway(name); is && gateway != nil && runs(catalog.Cluster(gateway.Spec.StorageCluster)) {
		return s.forGateway(ctx, gateway)
	}
	return nil, dependency.Withhold("%s is not for member %s", key, to)
}

func (s *Secrets) forCluster(ctx context.Context, name string) (map[string][]byte, error) {
	key, err := s.key(ctx, name)
	data := map[string][]byte{storagekey.EntryKey: []byte(key)}
	if name == s.SnapshotsIn {
		data[storagekey.EntrySnapshots] = []byte(s.SnapshotsAccount().Secret)
	}
	return data, err
}

func (s *Secrets) forGateway(ctx context.Context, gateway *berth.StorageGateway) (map[string][]byte, error) {
	// The entry keeps the Secret of a gateway that has no other from looking as if it had not arrived.
	spec, data := &gateway.Spec, map[string][]byte{"protocol": []byte(gateway.Spec.Protocol)}
	copyFrom := func(name string, entries ...string) error {
		secret, err := s.read(ctx, name)
		for _, entry := range entries {
			if err == nil && len(secret.Data[entry]) == 0 {
				err = dependency.Withhold("Secret %s/%s lacks the key %q", s.Namespace, name, entry)
			}
			if err == nil && entry == corev1.TLSPrivateKeyKey && (secret.Type != corev1.SecretTypeTLS || secret.Labels[berth.LabelInternal] != "") {
				err = dependency.Withhold("Secret %s/%s must have the type %s, and not be Berth's own", s.Namespace, name, corev1.SecretTypeTLS)
			}
			if err == nil {
				data[entry] = secret.Data[entry]
			}
		}
		return err
	}
	var err error
	if hasAccount(spec.Protocol) {
		err = copyFrom(gatewaySecret(gateway.Name), storagekey.EntryUsername, storagekey.EntryPassword)
	}
	if spec.TLS != nil && err == nil {
		err = copyFrom(string(spec.TLS.SecretName), corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	if spec.SiteLink == nil || err != nil {
		return data, err
	}
	if spec.SiteLink.Route != berth.LinkDirect {
		data[storagekey.EntryRelayToken], data[storagekey.EntryHubCA] = []byte(s.relayToken(gateway)), s.CA()
	}
	data[storagekey.EntryRemote], err = s.remoteIdentity(ctx, gateway)
	return data, err
}

func (s *Secrets) remoteIdentity(ctx context.Context, gateway *berth.StorageGateway) ([]byte, error) {
	key, err := s.key(ctx, string(gateway.Spec.SiteLink.Remote))
	if err != nil {
		return nil, err
	}
	identity, err := key.Identity("link/" + gateway.Name)
	if err != nil {
		return nil, err
	}
	return json.Marshal(identity) //nolint:gosec // It goes into a Secret.
}

func (s *Secrets) forBucket(ctx context.Context, catalog *Catalog, to, namespace string, bucket berth.BucketName) (map[string][]byte, error) {
	offers, err := catalog.Offers(namespace, bucket)
	if err != nil {
		return nil, dependency.Withhold("%v", err)
	}
	offer, endpoint := offers.best(to)
	if endpoint == "" {
		return nil, dependency.Withhold("member %s cannot reach the bucket %q; ask an admin to give its S3 gateway a spec.service", to, bucket)
	}
	key, err := s.key(ctx, offer.cluster.Name)
	account := key.Account(string(bucket), namespace)
	return map[string][]byte{
		"AWS_ENDPOINT_URL": []byte(endpoint), "AWS_ACCESS_KEY_ID": []byte(account.ID), "AWS_SECRET_ACCESS_KEY": []byte(account.Secret),
		"AWS_REGION": []byte(storagekey.Region), "AWS_DEFAULT_REGION": []byte(storagekey.Region), "BUCKET_NAME": []byte(bucket),
	}, err
}
