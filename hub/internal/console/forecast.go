package console

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/gateway"
)

// Each explanation looks at every node while the scheduler waits, so all pages together get only so many.
const (
	forecastsPerSecond = 10
	forecastBurst      = 100
	forecastLifetime   = 2 * time.Second
)

// forecasts asks the scheduler what it would do.
type forecasts struct {
	gateway *gateway.Gateway
	budget  *rate.Limiter
	recent  *cache.Expiring
}

func newForecasts(g *gateway.Gateway) *forecasts {
	return &forecasts{gateway: g, budget: rate.NewLimiter(forecastsPerSecond, forecastBurst), recent: cache.NewExpiring()}
}

// affordable reports whether the scheduler can be asked one thing now.
func (f *forecasts) affordable() bool {
	select {
	case <-f.gateway.Elected:
		return f.budget.Allow()
	default:
		return false
	}
}

// of returns a read-only explanation, or nil if none can be had just now. A page does without.
func (f *forecasts) of(ctx context.Context, ws *berth.Workspace) *connect.Explanation {
	key := fmt.Sprintf("%q %d %q %q %q %q", ws.UID, ws.Generation, ws.Namespace, ws.Spec.Owner, ws.Spec.Kind, ws.Spec.PodTemplate.Options)
	found, _ := f.recent.Get(key)
	if known, ok := found.(*connect.Explanation); ok || !f.affordable() {
		return known
	}
	explanation, err := f.gateway.Explain(ctx, ws)
	if err != nil {
		return nil
	}
	f.recent.Set(key, explanation, forecastLifetime)
	return explanation
}

// outlook says in a few words whether a workspace could start.
func outlook(e *connect.Explanation) notice {
	switch {
	case e == nil:
		return notice{}
	case e.Obstacle != "":
		return notice{toneWarn, "Would wait", e.Obstacle}
	case len(e.Members) == 0:
		return notice{toneWarn, "Would wait", "No cluster has joined yet"}
	case e.Members[0].Score == nil:
		return notice{toneWarn, "Would wait", "No cluster has room for it now"}
	case e.Members[0].NodePool != "":
		return notice{toneBusy, "Starts once a machine has been added", ""}
	default:
		return notice{toneGood, "Can start now", ""}
	}
}
