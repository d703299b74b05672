package fleet_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/berth-project/berth/e2e/fleet"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStartExplainsFailure(t *testing.T) {
	one := []fleet.Spec{{Name: "a"}}
	for name, tc := range map[string]struct {
		provider fleet.Envtest
		specs    []fleet.Spec
		want     string
	}{
		"no clusters":      {want: "at least one cluster"},
		"a bad name":       {specs: []fleet.Spec{{Name: "East"}}, want: `cluster name "East"`},
		"a repeated name":  {specs: []fleet.Spec{{Name: "a"}, {Name: "a"}}, want: "used twice"},
		"a missing binary": {provider: fleet.Envtest{Assets: t.TempDir()}, specs: one, want: "assets lack kube-apiserver"},
		"a server that exits": {
			provider: fleet.Envtest{APIServerFlags: map[string]string{"no-such": "flag"}}, specs: one,
			want: "unknown flag: --no-such",
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := fleet.Start(t.Context(), tc.provider, tc.specs...)
			if err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("Start() = %v, want an error with %q", err, tc.want)
			}
		})
	}
}

// failedTest is a test that has failed, and whose cleanup runs on request.
type failedTest struct {
	*testing.T
	cleanup func()
}

func (*failedTest) Failed() bool        { return true }
func (f *failedTest) Cleanup(do func()) { f.cleanup = do }

func TestEnvtest(t *testing.T) {
	f := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"testdata"}}, fleet.Spec{Name: "east"})
	ctx, hub := t.Context(), f.Cluster("hub")
	admin := kubernetes.NewForConfigOrDie(hub.Config())

	t.Run("each context reaches its own cluster, with its own CRDs", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		must(t, f.WriteKubeconfig(path))
		file, err := clientcmd.LoadFromFile(path)
		must(t, err)
		for context, want := range map[string]bool{"": true, "hub": true, "east": false} {
			config, err := clientcmd.NewNonInteractiveClientConfig(*file, context, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
			must(t, err)
			_, err = kubernetes.NewForConfigOrDie(config).ServerResourcesForGroupVersion("example.com/v1")
			if want && err != nil || !want && !apierrors.IsNotFound(err) {
				t.Errorf("context %q: looking for widgets: %v, want found = %t", context, err, want)
			}
		}
	})

	t.Run("other identities get what RBAC grants and no more", func(t *testing.T) {
		robot := metav1.ObjectMeta{Namespace: "default", Name: "robot"}
		_, err := admin.CoreV1().ServiceAccounts("default").Create(ctx, &corev1.ServiceAccount{ObjectMeta: robot}, metav1.CreateOptions{})
		must(t, err)
		_, err = admin.RbacV1().RoleBindings("default").Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: robot,
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "robot"}, {Kind: "Group", Name: "staff"}},
		}, metav1.CreateOptions{})
		must(t, err)
		asRobot, err := hub.ServiceAccountConfig(ctx, "default", "robot")
		must(t, err)
		for name, client := range map[string]*kubernetes.Clientset{
			"robot": kubernetes.NewForConfigOrDie(asRobot),
			"ada":   kubernetes.NewForConfigOrDie(hub.UserConfig("ada", "staff")),
		} {
			eventually(t, name+" lists pods in default", func() error {
				_, err := client.CoreV1().Pods("default").List(ctx, metav1.ListOptions{})
				return err
			})
			if _, err := client.CoreV1().Pods("kube-system").List(ctx, metav1.ListOptions{}); !apierrors.IsForbidden(err) {
				t.Errorf("%s lists pods in kube-system: %v, want Forbidden", name, err)
			}
		}
	})

	t.Run("what needs nodes is unsupported", func(t *testing.T) {
		for _, err := range []error{f.Partition(ctx, "hub", "east"), f.Block(ctx, "hub", "east"), f.LoadImages(ctx, "busybox")} {
			if !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("got %v, want ErrUnsupported", err)
			}
		}
	})

	t.Run("a failed test leaves logs", func(t *testing.T) {
		dir := t.TempDir()
		t.Setenv("ARTIFACTS", dir)
		failed := &failedTest{T: t}
		f.SaveLogsOnFailure(failed)
		failed.cleanup()
		logs, err := filepath.Glob(filepath.Join(dir, "*", "*", "*.log"))
		must(t, err)
		if len(logs) != 4 {
			t.Fatalf("logs = %v, want two for each cluster", logs)
		}
		for _, log := range logs {
			if info, err := os.Stat(log); err != nil || info.Size() == 0 {
				t.Errorf("%s is empty (%v)", log, err)
			}
		}
	})

	t.Run("an open watch does not hold up Stop", func(t *testing.T) {
		watch, err := admin.CoreV1().Pods("").Watch(ctx, metav1.ListOptions{})
		must(t, err)
		defer watch.Stop()
		begin := time.Now()
		must(t, f.Stop())
		if took := time.Since(begin); took > 30*time.Second {
			t.Errorf("Stop took %v", took)
		}
		if _, err := admin.ServerVersion(); err == nil {
			t.Error("the API server still answers")
		}
	})
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, 2*time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		t.Fatalf("%s: %v", what, last)
	}
}
