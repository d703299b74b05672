package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ActivityProbe says how a workspace's use is measured.
//
// +kubebuilder:validation:XValidation:rule="has(self.podExec) != has(self.jupyter)",message="set exactly one of podExec and jupyter"
// +kubebuilder:validation:XValidation:rule="self.minProbeIntervalSeconds <= self.probeIntervalSeconds",message="minProbeIntervalSeconds (default 300) cannot exceed probeIntervalSeconds"
type ActivityProbe struct {
	// probeIntervalSeconds is the wait after a successful probe. Defaults to 3600.
	// +optional
	// +kubebuilder:default=3600
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=31536000
	ProbeIntervalSeconds int32 `json:"probeIntervalSeconds,omitempty"`

	// minProbeIntervalSeconds is the wait after a failed probe. Defaults to 300.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=31536000
	MinProbeIntervalSeconds int32 `json:"minProbeIntervalSeconds,omitempty"`

	// podExec runs a script in the main container.
	// +optional
	PodExec *ExecProbe `json:"podExec,omitempty"`

	// jupyter asks Jupyter's API.
	// +optional
	Jupyter *JupyterProbe `json:"jupyter,omitempty"`
}

// ExecProbe measures use with a script.
type ExecProbe struct {
	// script is the script's text. Its first line must name an interpreter.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Script string `json:"script"`

	// timeoutSeconds is the time allowed for one run. Defaults to 60.
	// +optional
	// +kubebuilder:default=60
	// +kubebuilder:validation:Minimum=1
	TimeoutSeconds int32 `json:"timeoutSeconds,omitempty"`
}

// JupyterProbe measures use through Jupyter's API.
//
// +kubebuilder:validation:XValidation:rule="self.lastActivity",message="lastActivity must be true"
type JupyterProbe struct {
	// lastActivity turns the probe on. Only true is accepted.
	// +required
	LastActivity bool `json:"lastActivity"`

	// portId is the id of the port to call.
	// +required
	PortID PortID `json:"portId"`
}

// ActivityRule is one idle policy.
type ActivityRule struct {
	// config holds the rule's times.
	// +required
	Config ActivityRuleConfig `json:"config"`

	// match picks the workspaces that the rule applies to. If omitted or empty, it applies to all.
	// +optional
	Match *ActivityRuleMatch `json:"match,omitempty"`

	// effect is what a match does.
	// +required
	Effect ActivityRuleEffect `json:"effect"`
}

// ActivityRuleConfig holds an activity rule's times.
type ActivityRuleConfig struct {
	// secondsSinceActive is the idle time after which the effect applies.
	// +required
	// +kubebuilder:validation:Minimum=16
	SecondsSinceActive int32 `json:"secondsSinceActive"`

	// minRunningSeconds is how long a workspace runs before the effect can apply. Defaults to 0.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	MinRunningSeconds int32 `json:"minRunningSeconds,omitempty"`
}

// ActivityRuleMatch picks workspaces. Every selector that is set must match.
type ActivityRuleMatch struct {
	// matchNamespace tests the labels of the workspace's namespace.
	// +optional
	MatchNamespace *RuleSelector `json:"matchNamespace,omitempty"`

	// matchPodConfig tests the spawner labels of the chosen size.
	// +optional
	MatchPodConfig *RuleSelector `json:"matchPodConfig,omitempty"`
}

// ActivityRuleEffect is what a matching activity rule does.
//
// +kubebuilder:validation:XValidation:rule="has(self.pauseWorkspace)",message="set pauseWorkspace"
type ActivityRuleEffect struct {
	// pauseWorkspace pauses the workspace if true and exempts it if false. Either ends the search.
	// +optional
	PauseWorkspace *bool `json:"pauseWorkspace,omitempty"`
}

// RuleSelector is a test on labels.
type RuleSelector struct {
	// selector is the test.
	// +required
	Selector metav1.LabelSelector `json:"selector"`
}

// FilterScope is the sort of item that a filter rule governs.
//
// +kubebuilder:validation:Enum=WORKSPACE_KIND;POD_CONFIG;IMAGE_CONFIG
type FilterScope string

// The scopes of filter rules.
const (
	FilterScopeKind  FilterScope = "WORKSPACE_KIND"
	FilterScopePod   FilterScope = "POD_CONFIG"
	FilterScopeImage FilterScope = "IMAGE_CONFIG"
)

// FilterRule hides or denies a kind or some of its options.
type FilterRule struct {
	// scope is WORKSPACE_KIND, POD_CONFIG or IMAGE_CONFIG.
	// +required
	Scope FilterScope `json:"scope"`

	// match lists conditions that must all hold.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	Match []FilterMatch `json:"match"`

	// effect is what a match does.
	// +required
	Effect FilterEffect `json:"effect"`
}

// FilterMatch is one condition of a filter rule.
//
// +kubebuilder:validation:XValidation:rule="[has(self.matchNamespace), has(self.matchImageConfig), has(self.matchPodConfig)].exists_one(set, set)",message="set exactly one of matchNamespace, matchImageConfig and matchPodConfig"
type FilterMatch struct {
	// matchNamespace tests the labels of the workspace's namespace.
	// +optional
	MatchNamespace *RuleSelector `json:"matchNamespace,omitempty"`

	// matchImageConfig tests the spawner labels of an image.
	// +optional
	MatchImageConfig *RuleSelector `json:"matchImageConfig,omitempty"`

	// matchPodConfig tests the spawner labels of a size.
	// +optional
	MatchPodConfig *RuleSelector `json:"matchPodConfig,omitempty"`
}

// FilterEffect is what a matching filter rule does.
//
// +kubebuilder:validation:XValidation:rule="has(self.ui) || has(self.api)",message="set ui or api"
type FilterEffect struct {
	// ui affects menus.
	// +optional
	UI *FilterUIEffect `json:"ui,omitempty"`

	// api affects what may be listed and chosen.
	// +optional
	API *FilterAPIEffect `json:"api,omitempty"`
}

// FilterUIEffect affects menus.
type FilterUIEffect struct {
	// hide marks the item as hidden.
	// +required
	Hide bool `json:"hide"`
}

// FilterAPIEffect affects what may be listed and chosen.
//
// +kubebuilder:validation:XValidation:rule="!has(self.denyMessage) || (has(self.deny) && self.deny)",message="denyMessage needs deny: true"
type FilterAPIEffect struct {
	// hide leaves the item out of lists of choices.
	// +optional
	Hide bool `json:"hide,omitempty"`

	// deny refuses workspaces that pick the item.
	// +optional
	Deny bool `json:"deny,omitempty"`

	// denyMessage is the reason that a refusal gives.
	// +optional
	DenyMessage *DenyMessage `json:"denyMessage,omitempty"`
}

// DenyMessage is the reason that a refusal gives.
type DenyMessage struct {
	// text is the reason.
	// +required
	// +kubebuilder:validation:MinLength=2
	// +kubebuilder:validation:MaxLength=1024
	Text string `json:"text"`
}
