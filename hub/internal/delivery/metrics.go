package delivery

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	sessions, items, reports prometheus.Counter
	refused                  *prometheus.CounterVec
	roundTrips               prometheus.Observer
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory := promauto.With(registry)
	return metrics{
		sessions: factory.NewCounter(prometheus.CounterOpts{Name: "berth_hub_link_sessions_total", Help: "Sessions that agents have opened, each with a resync."}),
		items:    factory.NewCounter(prometheus.CounterOpts{Name: "berth_hub_link_items_total", Help: "Items sent to members, repeats included."}),
		reports:  factory.NewCounter(prometheus.CounterOpts{Name: "berth_hub_link_reports_total", Help: "Reports received from members."}),
		roundTrips: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "berth_hub_link_delivery_seconds", Help: "From sending items to a member until it has stored them, or the hub has given up waiting.",
		}),
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_hub_link_refused_total",
			Help: "Messages refused because they were invalid, from a stranger, or part of a flood.",
		}, []string{"reason"}),
	}
}
