package uplink

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	connected, tunnel prometheus.Gauge
	sessions, reports prometheus.Counter
	items             *prometheus.CounterVec
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		connected: factory.NewGauge(prometheus.GaugeOpts{Name: "berth_agent_link_connected", Help: "1 while the agent has a session with the hub."}),
		tunnel:    factory.NewGauge(prometheus.GaugeOpts{Name: "berth_agent_tunnel_connected", Help: "1 while the agent has a tunnel to the hub."}),
		sessions:  factory.NewCounter(prometheus.CounterOpts{Name: "berth_agent_link_sessions_total", Help: "Sessions opened, each with a resync."}),
		reports:   factory.NewCounter(prometheus.CounterOpts{Name: "berth_agent_link_reports_total", Help: "Reports sent to the hub."}),
		items: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_agent_link_items_total",
			Help: "Items from the hub, by whether they were stored or failed.",
		}, []string{"result"}),
	}
}
