//go:build e2e

package kind_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

const apiServerPort = 6443

type path struct{ from, to string }

// blockedPaths stay closed from before the install to the end of the run.
func blockedPaths() []path { return []path{{hub, east}, {hub, west}, {west, hub}, {west, east}} }

// connects reports whether one cluster's node can open a TCP connection to a port of another's.
func (s *suite) connects(t *testing.T, from, to string, port int32) bool {
	t.Helper()
	device := "/dev/tcp/" + strings.Replace(s.Cluster(to).Address(port), ":", "/", 1)
	out, err := kindstack.Docker(t.Context(), "exec", s.Node(from), "bash", "-c", `timeout 2 bash -c ': <"$0"' "$0"; echo $?`, device)
	must(t, err)
	const connected, timedOut = "0", "124"
	if out != connected && out != timedOut {
		t.Fatalf("dialling %s from %s neither worked nor timed out: exit code %s", device, from, out)
	}
	return out == connected
}

func (s *suite) testNetwork(t *testing.T) {
	for _, tc := range []struct {
		path

		port int32
		want bool
	}{
		// Each port that is closed to one cluster is open to another, so something listens there.
		{path{east, hub}, kindstack.HubPort, true},
		{path{west, hub}, kindstack.HubPort, false},
		{path{east, west}, apiServerPort, true},
		{path{hub, west}, apiServerPort, false},
		{path{east, east}, apiServerPort, true},
		{path{hub, east}, apiServerPort, false},
		{path{west, east}, apiServerPort, false},
	} {
		if got := s.connects(t, tc.from, tc.to, tc.port); got != tc.want {
			t.Errorf("%s connects to port %d of %s: %t, want %t", tc.from, tc.port, tc.to, got, tc.want)
		}
	}
	if s.proxy.tunnels.Load() == 0 {
		t.Error("west has joined, but the proxy has no open tunnel")
	}
}

// testPodSecurity runs a workspace behind the proxy, and shows that every namespace that Berth's pods
// run in would refuse a pod that is not restricted.
func (s *suite) testPodSecurity(t *testing.T) {
	m := s.newTeam(t)
	m.berth(t, "create", "behind-proxy", "--kind", "shell", "--cluster", west)
	m.wantOutput(t, m.workspace(t, "behind-proxy", berth.WorkspaceRunning), "id -u", "1000")

	for _, place := range []struct{ cluster, namespace string }{
		{hub, systemNamespace}, {east, systemNamespace}, {west, systemNamespace}, {west, m.namespace},
	} {
		plain := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: place.namespace, Name: "plain"},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: kindstack.ShellImage}}},
		}
		// Only the text tells Pod Security from other admission.
		err := s.clients[place.cluster].Create(t.Context(), plain, client.DryRunAll)
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), `PodSecurity "restricted`) {
			t.Errorf("a plain pod in %s on %s: got %v, want a refusal by Pod Security", place.namespace, place.cluster, err)
		}
	}
}
