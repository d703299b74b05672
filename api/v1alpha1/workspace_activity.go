package v1alpha1

// Activity describes the use of a workspace. Times are milliseconds since the epoch, by the hub's clock.
// A probe that finds nothing new is not recorded.
type Activity struct {
	// runningSince is when the workspace first ran after it was created or resumed. A restart or a move
	// does not change it. Absent unless the kind has an activityProbe or maxRunSeconds.
	// +optional
	RunningSince int64 `json:"runningSince,omitempty"`

	// lastActivity is when the workspace was last used. It may lag by some minutes.
	// +optional
	LastActivity int64 `json:"lastActivity,omitempty"`

	// lastActivitySource says what that use was, such as a busy kernel. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	LastActivitySource string `json:"lastActivitySource,omitempty"`

	// lastUpdate is when the newest successful probe that was recorded finished.
	// +optional
	LastUpdate int64 `json:"lastUpdate,omitempty"`

	// lastProbe is the outcome of the newest probe that was recorded. Later ones had the same result.
	// +optional
	LastProbe *ProbeOutcome `json:"lastProbe,omitempty"`

	// rules is the result of matching the kind's activity rules.
	// +optional
	Rules *ActivityRuleOutcomes `json:"rules,omitempty"`

	// nextPause is the first pause that will come if the workspace is not used again.
	// +optional
	NextPause *AutomaticPause `json:"nextPause,omitempty"`

	// pause is present from when the hub decides to pause the workspace until it is resumed.
	// +optional
	Pause *AutomaticPause `json:"pause,omitempty"`
}

// The results of a probe.
const (
	ProbeSuccess = "Success"
	ProbeFailure = "Failure"
	ProbeTimeout = "Timeout"
)

// ProbeOutcome is the outcome of one activity probe.
type ProbeOutcome struct {
	// startTime is when the probe began.
	// +optional
	StartTime int64 `json:"startTime,omitempty"`

	// endTime is when the probe finished.
	// +optional
	EndTime int64 `json:"endTime,omitempty"`

	// result is Success, Failure or Timeout.
	// +optional
	// +kubebuilder:validation:MaxLength=32
	Result string `json:"result,omitempty"`

	// message explains the result to people.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Message string `json:"message,omitempty"`
}

// ActivityRuleOutcomes is the result of matching a kind's activity rules.
type ActivityRuleOutcomes struct {
	// pauseWorkspace is present while a pausing rule matches.
	// +optional
	PauseWorkspace *PauseOutcome `json:"pauseWorkspace,omitempty"`
}

// PauseOutcome says when an idle workspace may be paused.
type PauseOutcome struct {
	// eligibleAfter is when the workspace will have been seen unused for the rule's idle time. Absent if activity is unknown.
	// +optional
	EligibleAfter int64 `json:"eligibleAfter,omitempty"`
}

// PauseReason is why the hub pauses a workspace. Later versions may add reasons.
//
// +kubebuilder:validation:MaxLength=32
type PauseReason string

// The reasons for which the hub pauses a workspace.
const (
	// PauseIdle follows one of the kind's activityRules.
	PauseIdle PauseReason = "Idle"
	// PauseMaxRunTime follows the kind's maxRunSeconds.
	PauseMaxRunTime PauseReason = "MaxRunTime"
	// PausePreempted follows the kind's scheduling.preemptibleAfterIdleSeconds.
	PausePreempted PauseReason = "Preempted"
)

// AutomaticPause is a pause that the hub makes by itself.
type AutomaticPause struct {
	// reason is Idle, MaxRunTime or Preempted.
	// +required
	Reason PauseReason `json:"reason"`

	// time is when the pause was decided or, for one that is yet to come, the earliest that it can be.
	// +required
	Time int64 `json:"time"`

	// message explains the pause to people. Its wording may change.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`

	// generation is that of the spec that was paused. Absent for a pause that is yet to come.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}
