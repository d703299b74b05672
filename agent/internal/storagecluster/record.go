package storagecluster

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/berth-project/berth/agent/internal/storagepod"
)

const layoutKey = "layout.json"

// load reads the layout from the store's ConfigMap, or starts one.
func (p *pass) load(ctx context.Context) error {
	p.record = &corev1.ConfigMap{ObjectMeta: storagepod.Meta(p.recordName(), p.owner())}
	err := p.Live.Get(ctx, storagepod.Key(p.recordName()), p.record)
	if apierrors.IsNotFound(err) {
		p.layout = newLayout(&p.store.Spec.StorageClusterSettings)
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the store's layout: %w", err)
	}
	p.layout = &layout{}
	if err := json.Unmarshal([]byte(p.record.Data[layoutKey]), p.layout); err != nil {
		return storagepod.Refusef("ConfigMap %s, which says where the store's data is, is damaged; restore it: %v", storagepod.Key(p.recordName()), err)
	}
	return nil
}

// save stores the layout, and with it the disks that each part's launcher must find its data on.
func (p *pass) save(ctx context.Context, parts []*part) error {
	encoded, err := json.MarshalIndent(p.layout, "", " ")
	if err != nil {
		return fmt.Errorf("encoding the store's layout: %w", err)
	}
	data := map[string]string{layoutKey: string(encoded)}
	for _, each := range parts {
		data[each.id] = strings.Join(each.used, "\n")
	}
	if maps.Equal(data, p.record.Data) {
		return nil
	}
	if p.record.Data = data; p.record.ResourceVersion == "" {
		err = p.Client.Create(ctx, p.record)
	} else {
		err = p.Client.Update(ctx, p.record)
	}
	if err != nil {
		return fmt.Errorf("writing the store's layout: %w", err)
	}
	return nil
}
