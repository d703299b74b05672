// Package connect names the aggregated API through which the CLI reaches workspaces. The hub's API server
// authenticates the caller, so any kubeconfig will do. Failures are a [metav1.Status].
package connect

import (
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The API's group and version, and the APIService that registers them.
const (
	Group        = "connect.berth.dev"
	Version      = "v1alpha1"
	GroupVersion = Group + "/" + Version
	APIService   = Version + "." + Group
	// Root is the path of the API's discovery document.
	Root = "/apis/" + GroupVersion
)

// Subresource is a way into a workspace.
type Subresource string

const (
	// SubresourceLink answers a POST, with no body, with a [Link]. It takes [ParamPort].
	SubresourceLink Subresource = "link"
	// SubresourceLog answers a GET with a stream of text. It takes the parameters of a pod's log.
	SubresourceLog Subresource = "log"
	// SubresourceSSH upgrades a GET to a WebSocket whose binary messages carry an SSH connection. It has a
	// name that API servers know as long-running: any other would hold a seat, and time out after a minute.
	SubresourceSSH Subresource = "exec"
	// SubresourceExplanation answers a GET with an [Explanation], and a POST with one for the Workspace in its body.
	SubresourceExplanation Subresource = "explanation"
	// SubresourceProxy is not served. It is the name in RBAC of a browser's way in.
	SubresourceProxy Subresource = "proxy"
)

// Parameters of the query.
const (
	// ParamPort is the id of one of the kind's ports. It defaults to the first that the image serves.
	ParamPort = "port"

	ParamContainer    = "container"
	ParamFollow       = "follow"
	ParamPrevious     = "previous"
	ParamTimestamps   = "timestamps"
	ParamTailLines    = "tailLines"
	ParamSinceSeconds = "sinceSeconds"
)

// Path returns the path of a workspace's subresource on the hub's API server.
func Path(namespace, name string, subresource Subresource) string {
	return path.Join(Root, "namespaces", namespace, "workspaces", name, string(subresource))
}

// Link signs a browser in to one workspace, once, as the user who asked for it.
type Link struct {
	metav1.TypeMeta `json:",inline"`

	URL     string      `json:"url"`
	Expires metav1.Time `json:"expires"`
}

// Refusal returns the body of an answer with an HTTP status that is a failure.
func Refusal(code int, message string) metav1.Status {
	status := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", "", 0, false).ErrStatus
	status.TypeMeta, status.Message, status.Details = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, message, nil
	return status
}
