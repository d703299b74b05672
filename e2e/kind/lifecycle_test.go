//go:build e2e

package kind_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (s *suite) testLifecycle(t *testing.T) {
	m := s.newTeam(t)
	// No workspace is pinned: as one member fills, the scheduler must turn to the other.
	byMember := map[string]*berth.Workspace{}
	for i := 0; len(byMember) < 2; i++ {
		if i == 6 {
			t.Fatalf("%d workspaces all landed on one member", i)
		}
		name := fmt.Sprint("shell-", i)
		m.berth(t, "create", name, "--kind", "shell", "--size", "medium")
		w := m.workspace(t, name, berth.WorkspaceRunning)
		byMember[w.Status.Cluster] = w
	}
	for member, w := range byMember {
		t.Run(member, func(t *testing.T) {
			ctx, c, pod := t.Context(), s.clients[member], m.pod(t, w)

			m.berth(t, "pause", w.Name)
			m.workspace(t, w.Name, berth.WorkspacePaused)
			must(t, gone(ctx, c, client.ObjectKeyFromObject(pod), &corev1.Pod{}))

			m.berth(t, "resume", w.Name)
			resumed := m.workspace(t, w.Name, berth.WorkspaceRunning)
			if resumed.Status.Cluster != member || m.pod(t, resumed).UID == pod.UID {
				t.Errorf("after a resume, %s; want a new pod on %s", describe(*resumed), member)
			}

			m.berth(t, "delete", w.Name)
			must(t, gone(ctx, s.clients[hub], m.key(w.Name), &berth.Workspace{}))
			must(t, gone(ctx, c, client.ObjectKeyFromObject(pod), &corev1.Pod{}))
			for _, child := range []client.Object{&appsv1.StatefulSet{}, &corev1.Service{}, &corev1.ServiceAccount{}} {
				eventually(t, "the workspace's objects to go", func(ctx context.Context) error { return gone(ctx, c, m.key("ws-"+w.Name), child) })
			}
		})
	}
}

func (s *suite) testRefusal(t *testing.T) {
	m := s.newTeam(t)
	out, err := m.Command(t.Context(), "create", "big", "--kind", "shell", "--size", "huge", "--namespace", m.namespace).CombinedOutput()
	const want = "Error: Workspace \"big\" is invalid:\n  spec.podTemplate.options.podConfig: "
	if err == nil || !strings.HasPrefix(string(out), want) || !strings.Contains(string(out), `"small", "medium"`) {
		t.Errorf("got %v and %q, want a failure that starts %q and lists the sizes", err, out, want)
	}
	must(t, gone(t.Context(), s.clients[hub], m.key("big"), &berth.Workspace{}))
}
