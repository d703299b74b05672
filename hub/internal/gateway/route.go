package gateway

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
	"github.com/berth-project/berth/pkg/tunnel"
)

// place is the one copy of a workspace that may receive its traffic.
type place struct {
	member, namespace, name, id string
	epoch                       int64
}

// placeOf returns the zero place if the workspace has no active copy.
func placeOf(ws *berth.Workspace) place {
	for _, placement := range ws.Status.Placements {
		if placement.Role == berth.PlacementActive && ws.Status.ID != "" {
			return place{placement.Cluster, ws.Namespace, ws.Name, ws.Status.ID, placement.Epoch}
		}
	}
	return place{}
}

func (p place) target(service tunnel.Service) tunnel.Target {
	return tunnel.Target{Namespace: p.namespace, Name: p.name, ID: p.id, Epoch: p.epoch, Service: service}
}

// isReady goes by the condition and not the state, since a workspace can be used during most of a move.
func isReady(ws *berth.Workspace) bool {
	return placeOf(ws) != place{} && meta.IsStatusConditionTrue(ws.Status.Conditions, berth.ConditionReady)
}

// mayAnswer also holds while the member's reports are missing: they travel apart from its tunnel, and its
// agent refuses what it does not run.
func mayAnswer(ws *berth.Workspace) bool {
	return isReady(ws) || (placeOf(ws) != place{} && meta.IsStatusConditionPresentAndEqual(ws.Status.Conditions, berth.ConditionReady, metav1.ConditionUnknown))
}

// route is one port of a workspace. Its workspace and kind are read-only.
type route struct {
	workspace *berth.Workspace
	kind      *berth.WorkspaceKind
	port      berth.PortID
	rules     berth.HTTPProxy
}

func (r route) prefix() string {
	return kind.PathPrefix(r.workspace.Namespace, r.workspace.Name, r.port)
}

func (r route) destination() destination { return destination{placeOf(r.workspace), r.port} }

// findRoute takes the image's first port if none is named.
func (g *Gateway) findRoute(ctx context.Context, ws *berth.Workspace, port berth.PortID) (route, error) {
	r := route{workspace: ws, kind: &berth.WorkspaceKind{}, port: port}
	err := g.Cache.Get(ctx, client.ObjectKey{Name: string(ws.Spec.Kind)}, r.kind, client.UnsafeDisableDeepCopy)
	if client.IgnoreNotFound(err) != nil {
		return r, fmt.Errorf("reading WorkspaceKind %q: %w", ws.Spec.Kind, err)
	} else if err != nil {
		return r, problem{code: http.StatusNotFound, message: fmt.Sprintf("workspace %q has no ports until an admin creates WorkspaceKind %q", ws.Name, ws.Spec.Kind)}
	}
	var ids []berth.PortID
	for _, served := range kind.Ports(r.kind, ws) {
		ids = append(ids, served.ID)
	}
	switch {
	case len(ids) == 0:
		return r, problem{code: http.StatusNotFound, message: fmt.Sprintf("the image of workspace %q has no port for a browser; try `berth ssh`", ws.Name)}
	case port == "":
		r.port = ids[0]
	case !slices.Contains(ids, port):
		return r, problem{code: http.StatusNotFound, message: fmt.Sprintf("workspace %q has no port %.64q, only %q", ws.Name, port, ids)}
	}
	for _, declared := range r.kind.Spec.PodTemplate.Ports {
		if declared.ID == r.port && declared.HTTPProxy != nil {
			r.rules = *declared.HTTPProxy
		}
	}
	return r, nil
}

// destination is where an HTTP connection leads.
type destination struct {
	place

	port berth.PortID
}

func (g *Gateway) dialPort(ctx context.Context, to destination) (tunnel.Conn, error) {
	target := to.target(tunnel.ServicePort)
	target.Port = string(to.port)
	return g.Tunnels.Dial(ctx, to.member, target)
}
