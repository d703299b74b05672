package gateway

import (
	"errors"
	"fmt"
	"io"
	"net/http"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/pkg/operator"
)

// explanationsPerSecond limits how long explanations, each of which looks at every node, keep the scheduler from deciding.
const explanationsPerSecond = 10

// serveExplanation needs no guard of its own: the API server has asked RBAC, and ownership does not count.
func (g *Gateway) serveExplanation(v *visit) error {
	select {
	case <-g.Elected:
	default:
		return problem{code: http.StatusServiceUnavailable, message: "this replica of the hub does not lead yet; try again in a few seconds"}
	}
	if !g.explanations.Allow() {
		return problem{code: http.StatusTooManyRequests, message: fmt.Sprintf("the hub gives at most %d explanations a second; try again", explanationsPerSecond)}
	}
	ws := &berth.Workspace{}
	var err error
	if v.r.Method == http.MethodPost {
		ws, err = readProposal(v)
	} else {
		err = g.Cache.Get(v.r.Context(), v.workspace, ws, client.UnsafeDisableDeepCopy)
	}
	if err != nil {
		return err
	}
	explanation, err := g.Explain(v.r.Context(), ws)
	if err == nil {
		writeJSON(v.w, http.StatusOK, explanation)
	}
	return err
}

// readProposal takes only the spec from the body, so that it cannot pass for a workspace that exists.
func readProposal(v *visit) (*berth.Workspace, error) {
	body, err := io.ReadAll(http.MaxBytesReader(v.w, v.r.Body, connect.MaxExplainedBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, problem{code: http.StatusRequestEntityTooLarge, message: fmt.Sprintf("a Workspace to explain may have at most %d KiB", connect.MaxExplainedBytes>>10)}
	}
	var sent berth.Workspace
	if err == nil {
		sent, err = operator.DecodeUntrusted[berth.Workspace](body, json.Unmarshal)
	}
	if err != nil {
		return nil, problem{code: http.StatusBadRequest, message: "the body is not a Workspace in JSON: " + err.Error()}
	}
	return &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: v.workspace.Namespace, Name: v.workspace.Name, CreationTimestamp: metav1.Now()},
		Spec:       sent.Spec,
	}, nil
}
