package link

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// ActivityFacts is what an agent knows of the use of one pod. Each age is counted back from when the
// report is sent, so that the hub need not trust the member's clock.
type ActivityFacts struct {
	Pod types.UID `json:"pod"`
	// WatchAge is how long this run of the agent has watched the pod. Use before then may have been missed.
	WatchAge time.Duration `json:"watchAge"`
	// LastUse is nil if none is known.
	LastUse *UseFacts  `json:"lastUse,omitempty"`
	Probe   ProbeFacts `json:"probe"`
}

// UseFacts describes one use of a workspace.
type UseFacts struct {
	Age time.Duration `json:"age"`
	// Source names it for people, as in "a busy kernel".
	Source string `json:"source"`
}

// ProbeFacts describes the latest probe.
type ProbeFacts struct {
	StartAge time.Duration `json:"startAge"`
	EndAge   time.Duration `json:"endAge"`
	// Result is Success, Failure or Timeout.
	Result string `json:"result"`
	// Cause is the same whenever a probe fails in the same way. Detail may differ each time.
	Cause  string `json:"cause,omitempty"`
	Detail string `json:"detail,omitempty"`
}
