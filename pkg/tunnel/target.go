// Package tunnel carries people's connections from the hub to workspaces. An agent dials the hub with
// [Serve]; the hub's [Switchboard] keeps that WebSocket, and opens a stream on it for each connection.
package tunnel

import (
	"errors"
	"fmt"
)

// Path is where the hub's port takes tunnels.
const Path = "/link/tunnel"

// Service is what a stream is for.
type Service string

// The services of a workspace.
const (
	// ServicePort is a TCP connection to one of the kind's ports.
	ServicePort Service = "Port"
	// ServiceSSH is a connection to an SSH server in the main container.
	ServiceSSH Service = "SSH"
	// ServiceLogs is a container's log. It ends early if the hub closes its side, even for writing.
	ServiceLogs Service = "Logs"
	// ServiceUse carries no data: opening it says that a person has just used the workspace.
	ServiceUse Service = "Use"
)

// ServiceFiler is a TCP connection to the filer of the StorageCluster that the target's Name gives. Its
// Port is one of those below.
const ServiceFiler Service = "Filer"

// The ports of a filer. The first two speak TLS, and the third S3 for the hub's snapshot store.
const (
	PortFilerHTTP = "http"
	PortFilerRPC  = "rpc"
	PortSnapshots = "snapshots"
)

// Target is what the hub asks an agent for. It holds no address: the agent finds that in its own
// assignments. Targets can be compared, and used as map keys.
type Target struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// ID and Epoch must be those of the member's copy.
	ID      string  `json:"id"`
	Epoch   int64   `json:"epoch"`
	Service Service `json:"service"`
	// Port is the id of one of the kind's ports, for [ServicePort].
	Port string `json:"port,omitempty"`
	// Logs is for [ServiceLogs].
	Logs LogOptions `json:"logs,omitzero"`
	// Member is set only between the hub's replicas, for one to pass the stream on to that member.
	Member string `json:"member,omitempty"`
}

// LogOptions choose the part of a log to read. The zero value is the whole log of the main container.
type LogOptions struct {
	Container  string `json:"container,omitempty"`
	Follow     bool   `json:"follow,omitempty"`
	Previous   bool   `json:"previous,omitempty"`
	Timestamps bool   `json:"timestamps,omitempty"`
	// TailLines and SinceSeconds apply if they are positive.
	TailLines    int64 `json:"tailLines,omitempty"`
	SinceSeconds int64 `json:"sinceSeconds,omitempty"`
}

// Reason is why a stream was not opened.
type Reason string

// The reasons for a refusal.
const (
	// NotConnected means that the member has no tunnel to this hub, or did not answer on it.
	NotConnected Reason = "NotConnected"
	// NotRunning means that the member runs no pod of that workspace, id and epoch.
	NotRunning Reason = "NotRunning"
	// Undeclared means that the workspace has no such port, container or service.
	Undeclared Reason = "Undeclared"
	// Busy means that the workspace or its member has as many streams as it may.
	Busy Reason = "Busy"
	// Failed means that the pod, or the member's API server, did not take the connection.
	Failed Reason = "Failed"
)

// RefusedError says why a stream was not opened. The message is for people, and may come from a member.
type RefusedError struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

func (e *RefusedError) Error() string { return e.Message }

// Refuse returns a [RefusedError] with a message formatted as by [fmt.Sprintf].
func Refuse(reason Reason, format string, args ...any) error {
	return &RefusedError{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// ReasonOf returns the reason of the refusal in err, or "" if there is none.
func ReasonOf(err error) Reason {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.Reason
	}
	return ""
}
