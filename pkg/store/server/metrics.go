package server

import (
	"math"

	"github.com/prometheus/client_golang/prometheus"
)

// Collector returns the store's metrics.
func (s *Server) Collector() prometheus.Collector {
	homes := prometheus.NewDesc("berth_store_homes", "Homes in the snapshot store.", []string{"state"}, nil)
	full := prometheus.NewDesc("berth_store_full", "1 if a write was refused for want of room in the last ten minutes.", nil, nil)
	free := prometheus.NewDesc("berth_store_free_bytes", "Room for snapshots on the store's volume.", nil, nil)
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		counts := map[string]float64{"healthy": 0, "problem": 0, "deleted": 0}
		for _, h := range s.allHomes() {
			switch st := h.state.Load(); {
			case st.record.Deleted() || st.record.Upkeep.Released:
				counts["deleted"]++
			case st.damage != nil || st.record.Upkeep.Problem != "":
				counts["problem"]++
			case st.exists():
				counts["healthy"]++
			}
		}
		for state, count := range counts {
			metrics <- prometheus.MustNewConstMetric(homes, prometheus.GaugeValue, count, state)
		}
		var refusing float64
		if s.full() {
			refusing = 1
		}
		metrics <- prometheus.MustNewConstMetric(full, prometheus.GaugeValue, refusing)
		if room := s.files.Free(); room < math.MaxInt64 {
			metrics <- prometheus.MustNewConstMetric(free, prometheus.GaugeValue, float64(max(0, room-s.config.Reserve)))
		}
	})
}
