package operation

import (
	"fmt"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const maxMessageBytes = 4096

// progress is an operation's state and its message. The zero progress decides nothing.
type progress struct {
	state   berth.OperationState
	message string
}

func report(state berth.OperationState, format string, args ...any) progress {
	return progress{state, operator.Truncate(fmt.Sprintf(format, args...), maxMessageBytes)}
}

// absence fails an operation whose workspace is nil or is going.
func absence(name berth.ObjectName, ws *berth.Workspace) progress {
	switch {
	case ws == nil:
		return report(berth.OperationFailed, "Workspace %q does not exist.", name)
	case !ws.DeletionTimestamp.IsZero():
		return report(berth.OperationFailed, "Workspace %q is being deleted.", name)
	default:
		return progress{}
	}
}

// detailOf ends a sentence with what the workspace says of itself, unless all is well.
func detailOf(status *berth.WorkspaceStatus) string {
	if status.State == berth.WorkspaceRunning || status.StateMessage == "" {
		return "."
	}
	return ": " + status.StateMessage
}
