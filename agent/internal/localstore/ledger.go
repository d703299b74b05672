package localstore

import (
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/home"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

// The ledger's key, and its annotations.
const (
	rootKey = "key"
	// annotationClaim is the claim that has held the store's files. It is never made again.
	annotationClaim = "berth.dev/claim"
	// annotationClosing says that the files are being erased. There is no way back.
	annotationClosing = "berth.dev/closing"
	// homePrefix and a workspace's id have the value homeKept, or homeDeleted until the store has been told.
	homePrefix  = "home.berth.dev/"
	homeKept    = "kept"
	homeDeleted = "deleted"
)

// ledger is the Secret, in the agent's namespace, that holds a store's key and lists its homes.
type ledger struct {
	corev1.Secret

	client client.Client
}

func readLedger(ctx context.Context, m home.Member, agentNamespace, namespace string) (*ledger, error) {
	l := &ledger{client: m.Client}
	key := client.ObjectKey{Namespace: agentNamespace, Name: "berth-store-" + namespace}
	err := m.Client.Get(ctx, key, &l.Secret)
	// The cache may still have one that was deleted.
	if err == nil && l.closing() {
		l.Secret = corev1.Secret{}
		err = m.Live.Get(ctx, key, &l.Secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Secret %q: %w", key.Name, err)
	}
	l.Namespace, l.Name = key.Namespace, key.Name
	return l, nil
}

func (l *ledger) exists() bool { return l.ResourceVersion != "" }

func (l *ledger) closing() bool { return l.Annotations[annotationClosing] != "" }

func (l *ledger) key() store.RootKey { return store.RootKey(l.Data[rootKey]) }

func homesThatAre(state string, notes map[string]string) (ids []string) {
	for key, value := range notes {
		if id, isHome := strings.CutPrefix(key, homePrefix); isHome && value == state {
			ids = append(ids, id)
		}
	}
	return ids
}

// edit writes a change to the annotations, if it is one. It makes the ledger, with a new key, if there is none.
func (l *ledger) edit(ctx context.Context, change func(notes map[string]string)) (err error) {
	notes := map[string]string{}
	maps.Copy(notes, l.Annotations)
	change(notes)
	if l.exists() && maps.Equal(notes, l.Annotations) {
		return nil
	}
	secret := l.DeepCopy()
	secret.Annotations = notes
	if l.exists() {
		err = l.client.Update(ctx, secret)
	} else {
		secret.Labels = map[string]string{berth.LabelManaged: "true", berth.LabelInternal: "true"}
		secret.Data = map[string][]byte{rootKey: []byte(store.NewRootKey())}
		err = l.client.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("storing Secret %q: %w", l.Name, err)
	}
	l.Secret = *secret
	return nil
}

func (l *ledger) remove(ctx context.Context) error {
	if err := l.client.Delete(ctx, &l.Secret, client.Preconditions{UID: &l.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting Secret %q: %w", l.Name, err)
	}
	l.Secret = corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: l.Name}}
	return nil
}
