//go:build e2e

package kind_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// missingImage names the node's own loopback, where no registry listens, so a pull fails at once.
const missingImage = "localhost:1/missing:1"

// testKubelet covers what only a real kubelet and container runtime can show.
func (s *suite) testKubelet(t *testing.T) {
	for name, test := range map[string]func(team, *testing.T){
		"SharedMemory":        team.testSharedMemory,
		"OutOfMemory":         team.testOutOfMemory,
		"InitContainerNoPull": team.testInitContainerCannotPull,
		"BadImageCorrected":   team.testBadImageCorrected,
		"KindEdit":            team.testKindEdit,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(s.newTeam(t), t)
		})
	}
}

// newKind creates an edited copy of the shell kind.
func (m team) newKind(t *testing.T, edit func(*berth.KindPodTemplate)) *berth.WorkspaceKind {
	t.Helper()
	var kind berth.WorkspaceKind
	must(t, m.clients[hub].Get(t.Context(), client.ObjectKey{Name: "shell"}, &kind))
	kind.ObjectMeta = metav1.ObjectMeta{Name: m.namespace}
	edit(&kind.Spec.PodTemplate)
	must(t, m.clients[hub].Create(t.Context(), &kind))
	m.deleteKindAtEnd(t, kind.Name)
	return &kind
}

func cannotPull(status berth.WorkspaceStatus) bool {
	ready := meta.FindStatusCondition(status.Conditions, berth.ConditionReady)
	return ready != nil && ready.Reason == berth.ReasonImagePullFailed
}

func wantInMessage(t *testing.T, w *berth.Workspace, parts ...string) {
	t.Helper()
	t.Log(w.Status.StateMessage)
	for _, part := range parts {
		if !strings.Contains(w.Status.StateMessage, part) {
			t.Errorf("the message lacks %q", part)
		}
	}
}

func (m team) testSharedMemory(t *testing.T) {
	m.berth(t, "create", "shm", "--kind", "shell")
	w := m.workspace(t, "shm", berth.WorkspaceRunning)
	m.wantOutput(t, w, "dd if=/dev/zero of=/dev/shm/tensor bs=1048576 count=100; wc -c </dev/shm/tensor", "104857600")
}

func (m team) testOutOfMemory(t *testing.T) {
	// On cue, the main process itself asks for a buffer of twice its limit.
	kind := m.newKind(t, func(p *berth.KindPodTemplate) {
		p.Command = []string{"sh", "-c", `trap 'exit 0' TERM; httpd -p 8080
			until [ -e /tmp/cue ]; do sleep 1; done
			exec dd if=/dev/zero of=/dev/null bs=536870912 count=1`}
	})
	m.berth(t, "create", "greedy", "--kind", kind.Name, "--size", "small")
	before := m.workspace(t, "greedy", berth.WorkspaceRunning)

	// Now and then the kubelet removes the killed container before it has recorded how that ended.
	var killed *corev1.ContainerStateTerminated
	after, kills := before, int32(0)
	for killed == nil {
		if kills++; kills > 2 {
			t.Fatal("the pod shows no last termination, after two kills")
		}
		m.wantOutput(t, after, "touch /tmp/cue", "")
		after = m.await(t, "greedy", berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool {
			return len(status.PodTemplatePod.Containers) == 1 && status.PodTemplatePod.Containers[0].Restarts >= kills
		})
		killed = m.pod(t, after).Status.ContainerStatuses[0].LastTerminationState.Terminated
	}
	want := before.Status.PodTemplatePod
	want.Containers = []berth.ContainerDetails{{Name: "main", Restarts: kills, LastTermination: &berth.Termination{
		Reason: "OOMKilled", ExitCode: 137, FinishedAt: killed.FinishedAt, MemoryLimit: "256Mi",
	}}}
	if diff := cmp.Diff(want, after.Status.PodTemplatePod); diff != "" {
		t.Errorf("pod details (-want +got):\n%s", diff)
	}
	wantInMessage(t, after, "256Mi")
}

func (m team) testInitContainerCannotPull(t *testing.T) {
	kind := m.newKind(t, func(p *berth.KindPodTemplate) {
		p.InitContainers = []corev1.Container{{Name: "fetch-data", Image: missingImage, SecurityContext: p.ContainerSecurityContext}}
	})
	m.berth(t, "create", "stuck", "--kind", kind.Name, "--wait=false")
	wantInMessage(t, m.await(t, "stuck", berth.WorkspaceError, cannotPull), "fetch-data", missingImage)
}

func (m team) testBadImageCorrected(t *testing.T) {
	kind := m.newKind(t, func(p *berth.KindPodTemplate) {
		menu := &p.Options.ImageConfig
		typo := *menu.Values[0].DeepCopy()
		typo.ID, typo.Spec.Image = "typo", missingImage
		menu.Values = append(menu.Values, typo)
	})
	m.berth(t, "create", "typo", "--kind", kind.Name, "--image", "typo", "--wait=false")
	stuck := m.pod(t, m.await(t, "typo", berth.WorkspaceError, cannotPull))

	m.berth(t, "set", "typo", "--image", "shell")
	pod := m.pod(t, m.workspace(t, "typo", berth.WorkspaceRunning))
	if image := pod.Spec.Containers[0].Image; pod.UID == stuck.UID || image != kindstack.ShellImage {
		t.Errorf("pod %s runs %s; want a pod other than %s, with %s", pod.UID, image, stuck.UID, kindstack.ShellImage)
	}
}

func (m team) testKindEdit(t *testing.T) {
	kind := m.newKind(t, func(*berth.KindPodTemplate) {})
	m.berth(t, "create", "steady", "--kind", kind.Name)
	before := identify(m.pod(t, m.workspace(t, "steady", berth.WorkspaceRunning)))

	patch := client.MergeFrom(kind.DeepCopy())
	kind.Spec.PodTemplate.ExtraEnv = []corev1.EnvVar{{Name: "EDITED", Value: "yes"}}
	must(t, m.clients[hub].Patch(t.Context(), kind, patch))
	w := m.await(t, "steady", berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool { return status.PendingRestart })
	m.wantOutput(t, w, `echo "${EDITED:-no}"`, "no")
	if got := identify(m.pod(t, w)); got != before {
		t.Errorf("after the edit the pod is %+v, want %+v", got, before)
	}

	m.berth(t, "restart", "steady")
	w = m.workspace(t, "steady", berth.WorkspaceRunning)
	if w.Status.PendingRestart {
		t.Error("pendingRestart is still set after the restart")
	}
	m.wantOutput(t, w, `echo "$EDITED"`, "yes")
}
