package state

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const maxGitMessage = 1024

// gitStatus is nil until the pod's clone has ended.
func gitStatus(pod *corev1.Pod) *member.GitStatus {
	if pod == nil {
		return nil
	}
	var status member.GitStatus
	exit := statusOf(pod.Status.InitContainerStatuses, render.GitContainer).State.Terminated
	if exit == nil || exit.ExitCode != 0 || json.Unmarshal([]byte(exit.Message), &status) != nil {
		return nil
	}
	status.Message = operator.Truncate(status.Message, maxGitMessage)
	return &status
}
