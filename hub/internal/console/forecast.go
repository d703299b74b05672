package console

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/cached"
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
	spec, err := json.Marshal(ws.Spec)
	if err != nil {
		return nil
	}
	key := fmt.Sprintf("%q %q %s", ws.UID, ws.Namespace, spec)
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

// forecaster words the outlooks of one form.
type forecaster struct {
	explain func(*berth.Workspace) *connect.Explanation
	// makesDisks reports whether a member is known to provide a claim that names no class.
	makesDisks func(member string) bool
	// diskOptional is true if the form has the choice to keep no files.
	diskOptional bool
}

// outlook blames the disk if the workspace could start without one.
func (f forecaster) outlook(ws *berth.Workspace) notice {
	e, home, otherwise := f.explain(ws), ws.Spec.Storage, ""
	n := outlook(e)
	if e == nil || e.Obstacle != "" || !home.OnClaim() {
		return n
	}
	if f.diskOptional {
		otherwise = ", or untick “Keep my files”"
	}
	if n.Tone != toneWarn {
		if best := e.Members[0].Name; home.StorageClassName == "" && home.CommonClaimName == "" && !f.makesDisks(best) {
			return notice{toneWarn, "May wait for a disk", best + " has room, but no known storage. Ask an admin" + otherwise}
		}
		return n
	}
	diskless := ws.DeepCopy()
	diskless.Spec.Storage = &berth.WorkspaceStorage{Type: berth.StorageEphemeral}
	if without := outlook(f.explain(diskless)).Tone; without == toneGood || without == toneBusy {
		n.Text = "No cluster can give it a disk of this size. Ask for a smaller one" + otherwise
	}
	return n
}

// makesDisks goes by signs, since members do not report which class is their default, or whether one is.
// If the cache cannot be read, it raises no doubt.
func (c *Console) makesDisks(ctx context.Context, name string) bool {
	var (
		cluster    berth.MemberCluster
		storages   berth.LocalStorageList
		workspaces berth.WorkspaceList
	)
	if c.cache.Get(ctx, client.ObjectKey{Name: name}, &cluster, client.UnsafeDisableDeepCopy) != nil ||
		cluster.Spec.Defaults.StorageClassName != "" || c.cache.List(ctx, &storages, client.UnsafeDisableDeepCopy) != nil {
		return true
	}
	for i := range storages.Items {
		for _, entry := range storages.Items[i].Status.Members {
			if entry.Cluster == name && storages.Items[i].Spec.StorageClass.IsDefault {
				return true
			}
		}
	}
	return c.cache.List(ctx, &workspaces, cached.PlacedOn(name), client.UnsafeDisableDeepCopy) != nil ||
		slices.ContainsFunc(workspaces.Items, func(ws berth.Workspace) bool {
			return ws.Status.Storage.ClaimName != "" && ws.Spec.Storage != nil && ws.Spec.Storage.StorageClassName == ""
		})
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
