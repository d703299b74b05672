package connect

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// MaxExplainedBytes limits the Workspace in a request for an [Explanation].
const MaxExplainedBytes = 256 << 10

// Explanation is how the scheduler sees a workspace at one moment. The wording of its texts may change.
type Explanation struct {
	metav1.TypeMeta `json:",inline"`

	// State, StateMessage and Cluster are from the status of a workspace that exists.
	State        berth.WorkspaceState `json:"state,omitempty"`
	StateMessage string               `json:"stateMessage,omitempty"`
	Cluster      string               `json:"cluster,omitempty"`

	// Requests is what its pod takes on a node.
	Requests corev1.ResourceList `json:"requests,omitempty"`
	Priority berth.Priority      `json:"priority"`
	// Obstacle keeps it from starting on any member: its kind, a claim or a quota.
	Obstacle string `json:"obstacle,omitempty"`
	// Tie keeps it on its member, whatever the others' scores.
	Tie string `json:"tie,omitempty"`
	// Queue is absent if it has room, or would get it at once.
	Queue *QueuePlace `json:"queue,omitempty"`
	// Members has the best first. The workspace's own room counts as free.
	Members []MemberRow `json:"members,omitempty"`
}

// QueuePlace is a place in the fleet's one queue. Those ahead may be waiting for other room.
type QueuePlace struct {
	// Position counts from 1. Length includes the workspace.
	Position int `json:"position"`
	Length   int `json:"length"`
	// Waiting is false if this is only the place that it would get.
	Waiting bool   `json:"waiting"`
	Note    string `json:"note,omitempty"`
}

// MemberRow has a score and a node or a pool, or else the reason that the member cannot take the workspace.
type MemberRow struct {
	Name     string `json:"name"`
	Score    *Score `json:"score,omitempty"`
	Node     string `json:"node,omitempty"`
	NodePool string `json:"nodePool,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Message  string `json:"message,omitempty"`
}

// Score is a member's score and its parts, in whole points.
type Score struct {
	Total       float64 `json:"total"`
	Load        float64 `json:"load"`
	Preference  float64 `json:"preference,omitempty"`
	Files       float64 `json:"files,omitempty"`
	Bucket      float64 `json:"bucket,omitempty"`
	Image       float64 `json:"image,omitempty"`
	Accelerator float64 `json:"accelerator,omitempty"`
	NewNode     float64 `json:"newNode,omitempty"`
	Reluctance  float64 `json:"reluctance,omitempty"`
}
