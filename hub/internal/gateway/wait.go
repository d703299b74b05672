package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/pkg/tunnel"
)

// paramReturn is the page to go back to after a resume.
const paramReturn = "return"

// wait is why a port cannot be opened yet. The page reloads when the title changes.
type wait struct {
	Title   string `json:"title"`
	Message string `json:"message"`

	StatePath string `json:"-"`
	// ResumePath is set if the workspace is paused, and this user may resume it.
	ResumePath string `json:"-"`
}

// describe says what keeps a workspace from answering. failure is nil unless it was tried.
func describe(ws *berth.Workspace, failure error) (condition, message string) {
	switch state := ws.Status.State; {
	case !ws.DeletionTimestamp.IsZero():
		return "is being deleted", ws.Status.StateMessage
	case ws.Spec.Paused:
		return "is paused", ws.Status.StateMessage
	case state == berth.WorkspaceUnknown:
		return "is unreachable", ws.Status.StateMessage
	case failure != nil && tunnel.ReasonOf(failure) == tunnel.NotConnected:
		return "is unreachable", failure.Error()
	case failure != nil:
		return "is not answering", failure.Error()
	case state == berth.WorkspaceError:
		return "cannot start", ws.Status.StateMessage
	case state == berth.WorkspaceMoving:
		return "is moving", ws.Status.StateMessage
	case state == berth.WorkspacePaused || state == "":
		return "is starting", "waiting for the hub to take it up"
	default:
		return "is starting", ws.Status.StateMessage
	}
}

func newWait(ws *berth.Workspace, failure error) *wait {
	condition, message := describe(ws, failure)
	return &wait{Title: cmp.Or(ws.Spec.DisplayName, ws.Name) + " " + condition, Message: sentence(message)}
}

// notReady is a refusal that reads well without a page around it.
func notReady(ws *berth.Workspace, failure error) problem {
	condition, message := describe(ws, failure)
	if ws.Spec.Paused {
		message = fmt.Sprintf("run `berth resume %s -n %s`", ws.Name, ws.Namespace)
	}
	return problem{code: http.StatusServiceUnavailable, message: fmt.Sprintf("workspace %q %s: %s", ws.Name, condition, message)}
}

// waitFor returns the refusal that makes a browser wait for the port.
func (g *Gateway) waitFor(v *visit, r route, failure error) error {
	if tunnel.ReasonOf(failure) == tunnel.Busy {
		return failure
	}
	p := notReady(r.workspace, failure)
	v.w.Header().Set("Retry-After", "2")
	if !isNavigation(v.r) { // reloading a form would send it again
		return p
	}
	p.wait = newWait(r.workspace, failure)
	p.message = p.wait.Message
	p.wait.StatePath = ownPath(v.workspace, endpointState) + "?" + url.Values{connect.ParamPort: {string(r.port)}}.Encode()
	if r.workspace.Spec.Paused && r.workspace.DeletionTimestamp.IsZero() {
		if _, err := g.Guard.Admit(v.r.Context(), v.user, access.Resume, v.workspace); err == nil {
			p.wait.ResumePath = ownPath(v.workspace, endpointResume) + "?" + url.Values{paramReturn: {v.r.URL.RequestURI()}}.Encode()
		}
	}
	return p
}

// serveState answers a waiting page. It tries the port, since a pod can be ready before its server listens.
func (g *Gateway) serveState(v *visit) error {
	ws, _, err := g.admit(v, access.Browse)
	if err != nil {
		return err
	}
	r, err := g.findRoute(v.r.Context(), ws, berth.PortID(v.r.URL.Query().Get(connect.ParamPort)))
	if err != nil {
		return err
	}
	state := &wait{Title: "Ready"}
	if !mayAnswer(ws) {
		state = newWait(ws, nil)
	} else if conn, err := g.dialPort(v.r.Context(), r.destination()); err != nil {
		state = newWait(ws, err)
	} else {
		_ = conn.Close()
	}
	writeJSON(v.w, http.StatusOK, state)
	return nil
}

func writeJSON[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

// resume writes as the hub, for a user who could have made the same change.
func (g *Gateway) resume(v *visit) error {
	ws, _, err := g.admit(v, access.Resume)
	if err != nil {
		return err
	}
	// The UID keeps the patch from a new workspace of the same name.
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"paused":false}}`, ws.UID)
	if err := g.Writer.Patch(v.r.Context(), ws.DeepCopy(), client.RawPatch(types.MergePatchType, patch)); err != nil {
		return fmt.Errorf("resuming: %w", err)
	}
	g.audit.note(v, "Resumed")
	back := v.r.URL.Query().Get(paramReturn)
	if !strings.HasPrefix(back, root(v.workspace)) {
		back = root(v.workspace)
	}
	redirect(v, g.Layout.Of(v.workspace)+back, http.StatusSeeOther)
	return nil
}
