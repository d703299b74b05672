//go:build e2e

// Package release_test installs Berth as someone does who has no checkout: from what make dist wrote, and with
// go install. Each gets an empty folder and a new kind cluster, which is both the hub and its member.
package release_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/internal/kindstack"
	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	// version and image are what make e2e-release builds.
	version = "v0.0.0-test"
	image   = "berth.local/berth:" + version

	owner  = "github.com/berth-project"
	module = owner + "/berth"

	prefix  = "berth-release-"
	cluster = "solo"
)

// user has a folder, a cluster and no more.
type user struct {
	t      *testing.T
	dir    string
	env    []string
	fleet  *fleet.Fleet
	client client.Client
}

func TestDist(t *testing.T) {
	u := newUser(t)
	must(t, os.CopyFS(u.dir, os.DirFS("../../dist")))
	u.run("sha256sum", "--check", "--strict", "SHA256SUMS")
	u.run("tar", "-xzf", fmt.Sprintf("berth_%s_linux_%s.tar.gz", version, runtime.GOARCH))
	u.run("docker", "image", "rm", "--force", image)
	u.run("docker", "load", "--input", fmt.Sprintf("berth-image_%s_linux_%s.tar.gz", version, runtime.GOARCH))
	u.startWorkspace()
	if got, want := u.berth("version"), "Client: "+version+"\nHub:    "+version; got != want {
		t.Errorf("berth version printed %q, want %q", got, want)
	}

	helm, err := testbed.Tool(t.Context(), "helm")
	must(t, err)
	before := u.pod()
	for _, chart := range []string{"berth-hub", "berth-agent"} {
		u.run(helm, "upgrade", chart, chart+"-"+version[1:]+".tgz", "--namespace=berth-system", "--reuse-values", "--set=logLevel=debug", "--wait")
	}
	u.run(helm, "uninstall", "berth-agent", "berth-hub", "--namespace=berth-system", "--wait")
	u.install()
	u.berth("resume", "scratch") // which waits for Running
	if after := u.pod(); after != before {
		t.Errorf("through an upgrade, an uninstall and an install, the pod %s became %s", before, after)
	}
	u.berth("restart", "scratch")
	if got := u.berth("exec", "scratch", "--", "sh", "-c", "cat ~/draft"); got != "kept" {
		t.Errorf("the home's file holds %q", got)
	}
}

func TestGoInstall(t *testing.T) {
	u := newUser(t)
	checkout, err := filepath.Abs("../..")
	must(t, err)
	u.env = append(u.env, "GOBIN="+u.dir, "GOPRIVATE="+owner, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+checkout+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	commit := u.run("git", "-C", checkout, "rev-parse", "HEAD")
	u.run("go", "install", module+"/hub/cmd/berth@"+commit)
	if got := u.berth("version", "--client"); !strings.HasPrefix(got, "Client: v") {
		t.Errorf("berth version printed %q, want the module's version", got)
	}
	u.startWorkspace("--image", image)
}

func newUser(t *testing.T) *user {
	log.SetLogger(logr.Discard())
	provider := fleet.Kind{NodeImage: os.Getenv("BERTH_NODE_IMAGE"), Prefix: prefix}
	must(t, provider.Delete(cluster))
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	u := &user{t: t, dir: t.TempDir(), env: append(os.Environ(), "KUBECONFIG="+kubeconfig), fleet: fleet.ForTest(t, provider, fleet.Spec{Name: cluster})}
	must(t, u.fleet.WriteKubeconfig(kubeconfig))
	var err error
	u.client, err = client.New(u.fleet.Cluster(cluster).Config(), client.Options{Scheme: operator.NewScheme()})
	must(t, err)
	must(t, kindstack.OfferStoreVolume(t.Context(), u.client, prefix+cluster+"-control-plane"))
	return u
}

func (u *user) install(flags ...string) {
	u.berth(append([]string{"install", "--service-type=NodePort", "--set-string=store.volume.storageClassName=" + kindstack.StoreClass}, flags...)...)
	u.berth(append([]string{"join", cluster, "--member-context", cluster, "--allow-namespace=default"}, flags...)...)
}

// startWorkspace ends with a file in a home that has snapshots, which takes every part of the image.
func (u *user) startWorkspace(flags ...string) {
	must(u.t, u.fleet.LoadImages(u.t.Context(), image, kindstack.ShellImage))
	u.install(flags...)
	for _, sample := range []string{"localstorage.yaml", "shell-kind.yaml"} {
		must(u.t, kindstack.ApplySample(u.t.Context(), u.client, metav1.NamespaceNone, sample))
	}
	u.berth("create", "scratch", "--kind=shell", "--storage=Async", "--storage-size=64Mi")
	u.berth("exec", "scratch", "--", "sh", "-c", "echo kept >~/draft")
	u.berth("snapshot", "scratch")
}

// pod tells one run of the workspace's containers from another.
func (u *user) pod() string {
	var w berth.Workspace
	var pod corev1.Pod
	must(u.t, u.client.Get(u.t.Context(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "scratch"}, &w))
	must(u.t, u.client.Get(u.t.Context(), client.ObjectKey{Namespace: w.Namespace, Name: w.Status.PodTemplatePod.Name}, &pod))
	return fmt.Sprint(pod.UID, " ", pod.Status.ContainerStatuses[0].ContainerID)
}

func (u *user) berth(args ...string) string {
	u.t.Helper()
	return u.run(filepath.Join(u.dir, "berth"), args...)
}

func (u *user) run(program string, args ...string) string {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), 10*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = u.dir, u.env, &stderr
	out, err := cmd.Output()
	if u.t.Logf("%s %s\n%s%s", filepath.Base(program), strings.Join(args, " "), &stderr, out); err != nil {
		u.t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
