package state

import (
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

type change = func(*Facts)

// facts returns those of a pod that has just been given a node, with changes.
func facts(changes ...change) *Facts {
	f := &Facts{
		Workspace: &member.AssignedWorkspace{Spec: member.AssignedWorkspaceSpec{Namespace: "ns", Name: "a", Intent: "first"}},
		Set:       &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{UID: "set"}, Spec: appsv1.StatefulSetSpec{Replicas: new(int32(1))}},
		Pod: &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "ws-a-0", UID: "pod", Annotations: map[string]string{
				render.AnnotationIntent: "first", render.AnnotationFingerprint: "old",
			}},
			Spec: corev1.PodSpec{
				NodeName: "one",
				InitContainers: []corev1.Container{
					{Name: "setup", Image: "setup:1"},
					{Name: "sync", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
				},
				Containers: []corev1.Container{{
					Name: "main", Image: "lab:1", ReadinessProbe: &corev1.Probe{},
					Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("1Gi")}},
				}},
			},
			Status: corev1.PodStatus{Phase: corev1.PodPending},
		},
	}
	for _, apply := range changes {
		apply(f)
	}
	return f
}

func has(status corev1.ContainerStatus) change {
	return func(f *Facts) {
		list := &f.Pod.Status.InitContainerStatuses
		if status.Name == "main" {
			list = &f.Pod.Status.ContainerStatuses
		}
		*list = append(*list, status)
	}
}

func waits(name, reason, message string) change {
	return has(corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}})
}

func runs(name string) change {
	return has(corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}})
}

func exited(name string, code, restarts int32) change {
	return has(corev1.ContainerStatus{Name: name, RestartCount: restarts, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}})
}

func loops(name, reason string) change {
	return has(corev1.ContainerStatus{
		Name: name, RestartCount: 3,
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off 40s"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: reason, ExitCode: 1}},
	})
}

func is(kind corev1.PodConditionType, status corev1.ConditionStatus, message string) change {
	return func(f *Facts) {
		f.Pod.Status.Conditions = append(f.Pod.Status.Conditions, corev1.PodCondition{Type: kind, Status: status, Message: message})
	}
}

// warned adds an event that is newer than all before it. Resource versions count from 1.
func warned(about types.UID, reason, message string) change {
	return func(f *Facts) {
		n := len(f.Warnings) + 1
		f.Warnings = append(f.Warnings, corev1.Event{
			ObjectMeta:     metav1.ObjectMeta{ResourceVersion: strconv.Itoa(n), CreationTimestamp: metav1.NewTime(time.Unix(int64(n), 0))},
			InvolvedObject: corev1.ObjectReference{UID: about}, Reason: reason, Message: message,
		})
	}
}

func hindered(nextPodOnly bool) change {
	return func(f *Facts) { f.Obstacle = &ObstacleError{Summary{"Error", "Why", "it is broken"}, nextPodOnly} }
}

func started(f *Facts)     { f.Pod.Status.Phase = corev1.PodRunning }
func ready(f *Facts)       { started(f); is(corev1.PodReady, "True", "")(f) }
func gone(f *Facts)        { f.Pod = nil }
func unbound(f *Facts)     { f.Pod.Spec.NodeName = "" }
func terminating(f *Facts) { f.Pod.DeletionTimestamp = &metav1.Time{} }
func pause(f *Facts)       { f.Workspace.Spec.Paused = true }
func scaledDown(f *Facts)  { f.Set.Spec.Replicas = new(int32(0)) }
func lost(f *Facts)        { f.NodeLost = true }
func deleted(f *Facts)     { f.Workspace.DeletionTimestamp = &metav1.Time{} }
func replacing(f *Facts)   { f.Verdict = Replace }

func unmeasured(f *Facts) {
	f.Pod.Spec.Containers = append(f.Pod.Spec.Containers, corev1.Container{Name: render.UsageContainer})
	f.Pod.Status.ContainerStatuses = append(f.Pod.Status.ContainerStatuses, corev1.ContainerStatus{
		Name: render.UsageContainer, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
	})
}

func clones(f *Facts) {
	f.Pod.Spec.InitContainers = append([]corev1.Container{{Name: render.GitContainer}}, f.Pod.Spec.InitContainers...)
}

func failedToClone(f *Facts) {
	exit := &corev1.ContainerStateTerminated{Message: `{"message": "it was not cloned"}`}
	has(corev1.ContainerStatus{Name: render.GitContainer, State: corev1.ContainerState{Terminated: exit}})(f)
}

func serves(name string) change { return has(corev1.ContainerStatus{Name: name, Ready: true}) }

func TestSummarize(t *testing.T) {
	const (
		stop    = `waiting for pod "ws-a-0" to stop`
		down    = `node "one" is gone or not ready, and pod "ws-a-0" may still be running there; bring the node back or, once it is surely off, delete the Node`
		pull    = `container "main" cannot pull image "lab:1": denied; check the image's name and the pull Secrets`
		logs    = ` keeps stopping: it exited with code 1; on the member, see: kubectl logs -n ns ws-a-0 -c `
		refusal = "create Pod ws-a-0 in StatefulSet ws-a failed error: "
	)
	starting := Summary{"Pending", "Starting", `node "one" is mounting the volumes and pulling the images of pod "ws-a-0"`}
	pulling := Summary{"Pending", "Pulling", starting.Message}
	awaitingPod := Summary{"Pending", "Starting", `waiting for StatefulSet "ws-a" to make the pod`}
	for name, tc := range map[string]struct {
		facts *Facts
		want  Summary
	}{
		"ready":                           {facts(ready), Summary{"Running", "Running", "the pod is ready"}},
		"paused":                          {facts(pause, scaledDown, gone, hindered(false)), Summary{"Paused", "Paused", "the workspace is paused"}},
		"ready but for the usage sidecar": {facts(unmeasured, serves("sync"), serves("main")), Summary{"Running", "Running", "the pod is ready"}},
		"starting without that sidecar":   {facts(unmeasured, serves("sync")), starting},
		"paused with a pod":               {facts(pause, scaledDown, ready), Summary{"Terminating", "Stopping", stop}},
		"paused but not yet observed":     {facts(pause, scaledDown, gone, func(f *Facts) { f.Set.Generation++ }), Summary{"Terminating", "Stopping", stop}},
		"a pause that is refused":         {facts(pause, ready, hindered(false)), Summary{"Error", "Why", "cannot pause: it is broken"}},
		"deleted":                         {facts(deleted, ready), Summary{"Terminating", "Stopping", stop}},
		"deleted on a lost node":          {facts(deleted, lost), Summary{"Terminating", "NodeLost", down}},
		"ready on a lost node":            {facts(ready, lost), Summary{"Unknown", "NodeLost", down}},
		"awaiting replacement":            {facts(ready, replacing), Summary{"Terminating", "Stopping", stop + "; a new pod follows"}},
		"an obstacle to the next pod":     {facts(ready, hindered(true)), Summary{"Running", "Running", "the pod is ready; before the next restart: it is broken"}},
		"an obstacle to the replacement":  {facts(ready, replacing, hindered(true)), Summary{"Error", "Why", "it is broken; the present pod keeps running"}},
		"held by a finalizer": {
			facts(pause, scaledDown, terminating, func(f *Facts) { f.Pod.Finalizers = []string{"a.example/b"} }),
			Summary{"Terminating", "Stopping", stop + " and for its finalizers to be removed: a.example/b"},
		},
		"drained": {
			facts(ready, terminating, is(corev1.DisruptionTarget, "True", "Eviction API: evicting")),
			Summary{"Terminating", "Stopping", stop + " (Eviction API: evicting); a new pod follows"},
		},
		"evicted": {
			facts(func(f *Facts) {
				f.Pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "Low on disk. "}
			}),
			Summary{"Pending", "ContainerFailed", `pod "ws-a-0" has ended (Evicted): Low on disk; a new pod follows`},
		},

		"the newest refusal": {
			facts(gone, warned("set", "FailedCreate", refusal+"no account"), warned("set", "FailedCreate", refusal+"exceeded quota")),
			Summary{"Error", "RefusedByMember", "the member refuses the pod: exceeded quota; change the workspace or its kind, or ask the member's admin"},
		},
		"a refusal before the last change": {
			facts(gone, warned("set", "FailedCreate", "old"), func(f *Facts) { f.Set.Annotations = map[string]string{AnnotationRefusalsSeen: "1"} }), awaitingPod,
		},
		"an earlier StatefulSet's refusal": {facts(gone, warned("earlier", "FailedCreate", "old")), awaitingPod},

		"unschedulable": {
			facts(unbound, is(corev1.PodScheduled, "False", "0/3 nodes are available: 3 Insufficient cpu. preemption: no victims.")),
			Summary{"Pending", "Unschedulable", `no node can take pod "ws-a-0" yet: 0/3 nodes are available: 3 Insufficient cpu; wait, or pick another size`},
		},
		"gated": {
			facts(unbound, func(f *Facts) { f.Pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }),
			Summary{"Pending", "Unschedulable", `pod "ws-a-0" waits for its scheduling gates to be lifted: queue`},
		},
		"an early failure to schedule": {facts(warned("pod", "FailedScheduling", "old"), waits("main", "ContainerCreating", "")), starting},

		"a failed attach": {
			facts(warned("pod", "FailedAttachVolume", "in use elsewhere")),
			Summary{"Pending", "VolumeNotAvailable", `node "one" cannot mount a volume yet: in use elsewhere; if this lasts, check the volume on the member`},
		},
		"an earlier pod's failed mount":  {facts(warned("earlier", "FailedMount", "old")), starting},
		"a mount that has since worked":  {facts(warned("pod", "FailedMount", "old"), is(corev1.PodReadyToStartContainers, "True", "")), starting},
		"a mount before a container ran": {facts(warned("pod", "FailedMount", "old"), exited("setup", 0, 0)), pulling},
		"a failed sandbox, without its id": {
			facts(warned("pod", "FailedMount", "old"), warned("pod", "FailedCreatePodSandBox", `(combined from similar events): sandbox "`+strings.Repeat("0a", 32)+`": no address`)),
			Summary{"Pending", "ContainerFailed", `node "one" cannot set up the pod's sandbox yet: sandbox: no address; if this lasts, ask the member's admin`},
		},

		"a failed pull": {facts(waits("main", "ErrImagePull", "denied")), Summary{"Error", "ImagePullFailed", pull}},
		"its back-off":  {facts(waits("main", "ImagePullBackOff", `Back-off pulling image "lab:1": ErrImagePull: denied`)), Summary{"Error", "ImagePullFailed", pull}},
		"its back-off on an older kubelet": {
			facts(waits("main", "ImagePullBackOff", `Back-off pulling image "lab:1"`), func(f *Facts) { f.Workspace.Status.StateMessage = pull }),
			Summary{"Error", "ImagePullFailed", pull},
		},
		"a config error": {
			facts(waits("sync", "CreateContainerConfigError", "image will run\x1b as root\n")),
			Summary{"Error", "ContainerFailed", `sidecar "sync" cannot start (CreateContainerConfigError): image will run as root; correct the workspace or its kind`},
		},
		"a crash loop":        {facts(loops("setup", "Error")), Summary{"Error", "ContainerFailed", `init container "setup"` + logs + "setup --previous"}},
		"the exit within one": {facts(exited("setup", 1, 4)), Summary{"Error", "ContainerFailed", `init container "setup"` + logs + "setup --previous"}},
		"a crash loop for memory": {
			facts(started, loops("main", "OOMKilled")),
			Summary{"Error", "ContainerFailed", `container "main" keeps stopping: it was killed at its memory limit of 1Gi; give it more memory`},
		},
		"an init container that got there": {facts(exited("setup", 0, 4)), pulling},
		"between init containers":          {facts(clones, exited(render.GitContainer, 0, 0)), Summary{"Pending", "Initializing", starting.Message}},
		"cloning":                          {facts(clones, runs(render.GitContainer)), Summary{"Pending", "Cloning", "cloning the git repository into the home"}},
		"a clone that failed":              {facts(clones, failedToClone, ready), Summary{"Running", "Running", "the pod is ready, but it was not cloned"}},
		"initializing":                     {facts(runs("setup")), Summary{"Pending", "Initializing", `waiting for init container "setup" to finish`}},
		"a first exit":                     {facts(started, exited("main", 2, 0)), Summary{"Pending", "NotReady", `container "main" exited with code 2 and is being restarted`}},
		"not ready": {
			facts(started, runs("main")),
			Summary{"Pending", "NotReady", `container "main" is running but does not pass its readiness probe; if this lasts, check its log and the kind's probes`},
		},
		"a readiness gate": {
			facts(started, is(corev1.PodReady, "False", "gate lb is not true")),
			Summary{"Pending", "NotReady", `pod "ws-a-0" is running but not ready: gate lb is not true`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(&tc.want, summarize(tc.facts)); diff != "" {
				t.Errorf("summary (-want +got):\n%s", diff)
			}
		})
	}
}

func TestMessagesAreBoundedAndStable(t *testing.T) {
	message := func(cause string) string { return Status(facts(waits("main", "ErrImagePull", cause))).StateMessage }
	if got := message(strings.Repeat("é", 1<<16)); len(got) > 4096 || !utf8.ValidString(got) || !strings.HasSuffix(got, "pull Secrets") {
		t.Errorf("a long cause gave %d bytes that end in %q", len(got), got[len(got)-20:])
	}
	if a, b := message("read udp 192.0.2.1:40001->192.0.2.2:53: timeout"), message("read udp 192.0.2.1:52777->192.0.2.2:53: timeout"); a != b {
		t.Errorf("two attempts differ:\n%s\n%s", a, b)
	}
}

func TestJudge(t *testing.T) {
	newIntent := func(f *Facts) { f.Workspace.Spec.Intent = "second" }
	restart := func(uid types.UID) change {
		return func(f *Facts) { f.Workspace.Spec.ReplacePods = []types.UID{uid} }
	}
	for name, tc := range map[string]struct {
		facts       *Facts
		fingerprint string
		want        Verdict
	}{
		"no pod":                               {facts(gone), "new", Keep},
		"no change":                            {facts(ready), "old", Keep},
		"no change to a crash loop":            {facts(started, loops("main", "Error")), "old", Keep},
		"an operation":                         {facts(ready, restart("pod")), "old", Replace},
		"an operation on an earlier pod":       {facts(ready, restart("earlier")), "old", Keep},
		"an operation on a stopping pod":       {facts(terminating, restart("pod")), "old", Keep},
		"the owner's change":                   {facts(ready, newIntent), "new", Replace},
		"the owner's change, with no effect":   {facts(ready, newIntent), "old", Restamp},
		"the kind's change":                    {facts(ready), "new", Outdated},
		"the kind's, to a pod that is unready": {facts(started, runs("main")), "new", Outdated},
		"the kind's, with a crashing sidecar":  {facts(started, runs("main"), loops("sync", "Error")), "new", Outdated},
		"the kind's, after a node's restart":   {facts(runs("setup"), exited("main", 255, 0)), "new", Outdated},
		"the kind's, to a pod that never ran":  {facts(waits("main", "ImagePullBackOff", "")), "new", ReplaceStuck},
		"the kind's, to a crash loop":          {facts(started, loops("main", "Error")), "new", ReplaceStuck},
		"a pod stripped of its annotations":    {facts(func(f *Facts) { f.Pod.Annotations = nil }), "old", Outdated},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Judge(&tc.facts.Workspace.Spec, tc.fingerprint, tc.facts.Pod); got != tc.want {
				t.Errorf("Judge() = %v, want %v", got, tc.want)
			}
		})
	}
}

func TestRequests(t *testing.T) {
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	sized := func(f *Facts) {
		spec := &f.Pod.Spec
		spec.Containers[0].Resources.Requests, spec.InitContainers[1].Resources.Requests, spec.Overhead = cpu("1"), cpu("200m"), cpu("50m")
	}
	for name, tc := range map[string]struct {
		facts *Facts
		want  corev1.ResourceList
	}{
		"sidecars and overhead count": {facts(sized), cpu("1250m")},
		"not on a node":               {facts(sized, unbound), nil},
		"ended":                       {facts(sized, func(f *Facts) { f.Pod.Status.Phase = corev1.PodFailed }), nil},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, Status(tc.facts).Requests); diff != "" {
				t.Errorf("requests (-want +got):\n%s", diff)
			}
		})
	}
}
