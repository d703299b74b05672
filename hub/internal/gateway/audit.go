package gateway

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/berth-project/berth/pkg/operator"
)

const (
	// A connection that keeps sending requests is logged again after this long.
	repeatAfter    = 10 * time.Minute
	maxConnections = 20_000
	maxLoggedBytes = 256
)

// auditLog says who reached what. It never holds a query, which may carry a token.
type auditLog struct {
	log      logr.Logger
	logged   *cache.LRUExpireCache
	admitted prometheus.Counter
	refusals *prometheus.CounterVec
	open     prometheus.Gauge
}

func newAuditLog(log logr.Logger, registry prometheus.Registerer) *auditLog {
	factory := promauto.With(registry)
	return &auditLog{
		log: log.WithName("access"), logged: cache.NewLRUExpireCache(maxConnections),
		admitted: factory.NewCounter(prometheus.CounterOpts{Name: "berth_hub_gateway_requests_total", Help: "Requests that were let through to a workspace."}),
		refusals: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_hub_gateway_refused_total", Help: "Requests that the gateway refused, by HTTP status.",
		}, []string{"code"}),
		open: factory.NewGauge(prometheus.GaugeOpts{Name: "berth_hub_gateway_streams", Help: "WebSockets, SSH connections and logs that are open."}),
	}
}

func (a *auditLog) about(v *visit) logr.Logger {
	return a.log.WithValues("user", v.user.Name, "namespace", v.workspace.Namespace, "workspace", v.workspace.Name,
		"what", operator.Truncate(v.what, maxLoggedBytes), "from", v.r.RemoteAddr,
		"method", operator.Truncate(v.r.Method, maxLoggedBytes), "path", operator.Truncate(v.r.URL.Path, maxLoggedBytes))
}

func (a *auditLog) note(v *visit, event string) { a.about(v).Info(event) }

// connectionKey tells apart what is worth a line of its own on one connection.
type connectionKey struct {
	from, user, what string
	workspace        types.NamespacedName
	code             int
}

// level is 0 for the first request of its kind on a connection, and debug for the rest.
func (a *auditLog) level(v *visit, code int) int {
	key := connectionKey{v.r.RemoteAddr, v.user.Name, operator.Truncate(v.what, maxLoggedBytes), v.workspace, code}
	if _, found := a.logged.Get(key); found {
		return 1
	}
	a.logged.Add(key, struct{}{}, repeatAfter)
	return 0
}

func (a *auditLog) request(v *visit) {
	a.admitted.Inc()
	if level := a.level(v, 0); a.log.V(level).Enabled() {
		a.about(v).V(level).Info("Connected")
	}
}

func (a *auditLog) refused(v *visit, p problem) {
	a.refusals.WithLabelValues(strconv.Itoa(p.code)).Inc()
	a.about(v).V(a.level(v, p.code)).Info("Refused", "code", p.code, "cause", p.message)
}

// opened logs a stream, and returns what logs its end. The context is the one from hold.
func (a *auditLog) opened(held context.Context, v *visit) (closed func()) {
	log, began := a.about(v), time.Now()
	a.admitted.Inc()
	a.open.Inc()
	log.Info("Opened")
	return func() {
		a.open.Dec()
		if cause := context.Cause(held); cause != nil && !errors.Is(cause, context.Canceled) {
			log = log.WithValues("cause", cause.Error())
		}
		log.Info("Closed", "seconds", time.Since(began).Round(time.Millisecond).Seconds())
	}
}
