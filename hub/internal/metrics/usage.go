package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	meterInterval = 10 * time.Second
	// Namespaces and resources beyond the first so many are counted together.
	maxNamespaces = 1000
	maxResources  = 16
	// other is no namespace's name, and no resource's.
	other = "_other"
)

// Meter adds up what each namespace's workspaces hold over time.
type Meter struct {
	usage func() map[string]corev1.ResourceList
	hours *prometheus.CounterVec

	namespaces, resources sets.Set[string]
}

// NewMeter takes what returns each namespace's present use, as its quota counts it.
func NewMeter(registry prometheus.Registerer, usage func() map[string]corev1.ResourceList) *Meter {
	return &Meter{usage: usage, namespaces: sets.New[string](), resources: sets.New[string](), hours: promauto.With(registry).NewCounterVec(prometheus.CounterOpts{
		Name: "berth_hub_resource_hours_total", Help: "What a namespace's workspaces have held, in cores, bytes, devices or workspaces, times hours.",
	}, []string{"workspace_namespace", "resource"})}
}

// Start meters until the context ends.
func (m *Meter) Start(ctx context.Context) error {
	for last, ticks := time.Now(), time.Tick(meterInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticks:
			m.add(now.Sub(last))
			last = now
		}
	}
}

func (m *Meter) add(elapsed time.Duration) {
	for namespace, used := range m.usage() {
		for resource, amount := range used {
			m.hours.WithLabelValues(bounded(m.namespaces, maxNamespaces, namespace), bounded(m.resources, maxResources, string(resource))).
				Add(max(0, amount.AsApproximateFloat64()) * elapsed.Hours())
		}
	}
}

func bounded(seen sets.Set[string], limit int, label string) string {
	if !seen.Has(label) && seen.Len() >= limit {
		return other
	}
	seen.Insert(label)
	return label
}
