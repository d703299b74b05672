//go:build e2e

package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/e2e/fleet"
)

const (
	shellImage = "berth.local/shell:dev"
	webPort    = 30080
)

func TestKind(t *testing.T) {
	log.SetLogger(klog.Background())
	ctx := t.Context()
	provider := fleet.Kind{NodeImage: os.Getenv("BERTH_NODE_IMAGE"), Prefix: "berth-fleet-"}
	publish := []fleet.Port{{NodePort: webPort}}
	specs := []fleet.Spec{{Name: "a", Publish: publish, CRDPaths: []string{"testdata"}}, {Name: "b", Publish: publish, Workers: 1}}
	must(t, provider.Delete("a", "b"))
	f := fleet.ForTest(t, provider, specs...)
	must(t, f.LoadImages(ctx, shellImage))
	for _, name := range []string{"a", "b"} {
		serveWeb(t, f.Cluster(name))
	}
	// expectPaths checks new connections from a's pod to b's and from b's to a's.
	expectPaths := func(t *testing.T, aToB, bToA bool) {
		t.Helper()
		expectPath(t, f.Cluster("a"), f.Cluster("b"), aToB)
		expectPath(t, f.Cluster("b"), f.Cluster("a"), bToA)
	}
	expectPaths(t, true, true)

	t.Run("a partition cuts both ways, but not from the host", func(t *testing.T) {
		must(t, f.Partition(ctx, "a", "b"))
		must(t, f.Partition(ctx, "b", "a"))
		expectPaths(t, false, false)
		address, err := f.Cluster("b").HostAddress(webPort)
		must(t, err)
		must(t, get(ctx, "http://"+address))
		must(t, f.Heal(ctx, "a", "b"))
		expectPaths(t, true, true)
	})

	t.Run("a block cuts one way and outlasts Heal", func(t *testing.T) {
		must(t, f.Block(ctx, "a", "b"))
		must(t, f.Heal(ctx, "a", "b"))
		expectPaths(t, false, true)
		must(t, f.Unblock(ctx, "a", "b"))
		expectPaths(t, true, true)
	})

	t.Run("an image is loaded once", func(t *testing.T) {
		// A docker in front of the real one notes what it is asked to do.
		docker, err := exec.LookPath("docker")
		must(t, err)
		dir := t.TempDir()
		script := fmt.Sprintf("#!/bin/sh\necho \"$1\" >>'%s/calls'\nexec '%s' \"$@\"\n", dir, docker)
		must(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(script), 0o700))
		t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
		must(t, f.LoadImages(ctx, shellImage))
		calls, err := os.ReadFile(filepath.Join(dir, "calls"))
		must(t, err)
		if strings.Contains(string(calls), "save") {
			t.Errorf("docker was asked to:\n%s", calls)
		}
	})

	t.Run("only Reuse adopts running clusters, healed, and leaves them running", func(t *testing.T) {
		if _, err := fleet.Start(ctx, provider, specs...); err == nil || !strings.Contains(err.Error(), "exists") {
			t.Errorf("Start() = %v, want it to say that the cluster exists", err)
		}
		must(t, f.Partition(ctx, "a", "b"))
		reusing := provider
		reusing.Reuse = true
		again, err := fleet.Start(ctx, reusing, specs...)
		must(t, err)
		must(t, again.Stop())
		expectPaths(t, true, true)
	})

	t.Run("logs are saved", func(t *testing.T) {
		dir := t.TempDir()
		must(t, f.SaveLogs(dir))
		if logs, _ := filepath.Glob(filepath.Join(dir, "b", "*-worker", "containers", "web_*")); len(logs) == 0 {
			t.Error("the web pod's log is missing")
		}
	})
}

func shellPod(command ...string) *corev1.Pod {
	return &corev1.Pod{Spec: corev1.PodSpec{
		RestartPolicy:   corev1.RestartPolicyNever,
		SecurityContext: &corev1.PodSecurityContext{RunAsNonRoot: new(true)},
		Containers:      []corev1.Container{{Name: "main", Image: shellImage, Command: command}},
	}}
}

func serveWeb(t *testing.T, cluster *fleet.Cluster) {
	t.Helper()
	ctx, core := t.Context(), kubernetes.NewForConfigOrDie(cluster.Config()).CoreV1()
	pod := shellPod()
	pod.ObjectMeta = metav1.ObjectMeta{Name: "web", Labels: map[string]string{"app": "web"}}
	_, err := core.Pods("default").Create(ctx, pod, metav1.CreateOptions{})
	must(t, err)
	_, err = core.Services("default").Create(ctx, &corev1.Service{ObjectMeta: pod.ObjectMeta, Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, Selector: pod.Labels, Ports: []corev1.ServicePort{{Port: 8080, NodePort: webPort}},
	}}, metav1.CreateOptions{})
	must(t, err)
	address, err := cluster.HostAddress(webPort)
	must(t, err)
	eventually(t, "the host reaches "+cluster.Name(), func() error { return get(ctx, "http://"+address) })
}

func get(ctx context.Context, url string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}

// expectPath runs a pod in one cluster that fetches the other's web page.
func expectPath(t *testing.T, from, to *fleet.Cluster, want bool) {
	t.Helper()
	ctx, pods := t.Context(), kubernetes.NewForConfigOrDie(from.Config()).CoreV1().Pods("default")
	pod := shellPod("sh", "-c", "timeout 4 wget -qO- http://"+to.Address(webPort)+" | grep Berth")
	pod.GenerateName = "probe-"
	pod, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	must(t, err)
	var phase corev1.PodPhase
	eventually(t, "the probe ends", func() error {
		got, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if phase = got.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			return fmt.Errorf("it is %s", phase)
		}
		return nil
	})
	if got := phase == corev1.PodSucceeded; got != want {
		t.Errorf("%s reaches %s: %t, want %t", from.Name(), to.Name(), got, want)
	}
}
