// Package assignment keeps what the hub delivers in the member's own API server: workspaces and the
// storage kinds as Assigned resources, and Secrets, ConfigMaps and claims as native objects.
package assignment

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const annotationStamp = "member.berth.dev/delivery"

// stamp records, on an object, the item that it was made from.
type stamp struct {
	// Key keeps someone's copy of the object, under another name, from counting as the hub's.
	Key      link.Key   `json:"key"`
	Epoch    int64      `json:"epoch,omitempty"`
	Revision string     `json:"revision"`
	Uses     []link.Key `json:"uses,omitempty"`
	// Checksum is of the content as it was stored. When it no longer matches, the object is reported
	// without a revision, and the hub delivers it again.
	Checksum string `json:"checksum"`
	// Granted is true if the item came with credentials, which are kept apart.
	Granted bool `json:"granted,omitempty"`
}

type content interface {
	*member.AssignedWorkspaceSpec | *member.AssignedLocalStorageSpec | link.Data | storageSpec
}

// checksum covers the agent's version too, so that after an upgrade the hub sends again any fields
// that the older agent did not know and dropped.
func checksum[Content content](c Content) string {
	encoded, _ := json.Marshal(c) //nolint:errchkjson // API types always encode.
	return operator.Fingerprint(append(encoded, operator.BuildVersion()...))
}

// stampOf returns false if the hub did not deliver the object under this key.
func stampOf(object client.Object, key link.Key) (stamp, bool) {
	var s stamp
	if json.Unmarshal([]byte(object.GetAnnotations()[annotationStamp]), &s) != nil || s.Key != key {
		return stamp{}, false
	}
	return s, true
}

func setStamp(object client.Object, item link.Item, checksum string) error {
	return newStamp(item, checksum).writeTo(object)
}

func newStamp(item link.Item, checksum string) stamp {
	return stamp{Key: item.Key, Epoch: item.Epoch, Revision: item.Revision, Uses: item.Uses, Checksum: checksum}
}

func (s stamp) writeTo(object client.Object) error {
	encoded, err := json.Marshal(s)
	if err != nil {
		return fmt.Errorf("encoding the stamp of %s: %w", s.Key, err)
	}
	object.SetAnnotations(with(object.GetAnnotations(), annotationStamp, string(encoded)))
	return nil
}

func with(entries map[string]string, key, value string) map[string]string {
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}

func (s stamp) report(key link.Key, checksum string) *link.Report {
	report := &link.Report{Key: key, Epoch: s.Epoch, Uses: s.Uses}
	if s.Checksum == checksum {
		report.Revision = s.Revision
	}
	return report
}

func keyOf(kind link.Kind, object client.Object) link.Key {
	return link.Key{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

func objectKey(key link.Key) client.ObjectKey {
	return client.ObjectKey{Namespace: key.Namespace, Name: key.Name}
}
