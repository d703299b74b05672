package home

import (
	"encoding/json"
	"fmt"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

// note is what a record keeps of its workspace. It is stored, so its fields can only be added to.
type note struct {
	APIVersion string              `json:"apiVersion"`
	Spec       berth.WorkspaceSpec `json:"spec"`
}

func noteOf(ws *berth.Workspace) json.RawMessage {
	n := note{APIVersion: berth.GroupVersion.String(), Spec: ws.Spec}
	n.Spec.Paused = false // so that a pause costs the store no write
	data, err := json.Marshal(n)
	if len(data) > store.MaxSpecBytes {
		n.Spec.PodTemplate = berth.WorkspacePodTemplate{Options: ws.Spec.PodTemplate.Options}
		data, err = json.Marshal(n)
	}
	utilruntime.Must(err) // the value was decoded from JSON
	return data
}

// SpecOf returns the spec of the workspace that the record was last kept for.
func SpecOf(record *store.Record) (*berth.WorkspaceSpec, error) {
	var n note
	if err := json.Unmarshal(record.Spec, &n); err != nil {
		return nil, fmt.Errorf("reading the spec that the store keeps for home %s: %w", record.ID, err)
	}
	return &n.Spec, nil
}

// Lasting is false only for a record that is known to exist just for a move.
func Lasting(record *store.Record) bool {
	spec, err := SpecOf(record)
	return err != nil || spec.Storage.Async()
}
