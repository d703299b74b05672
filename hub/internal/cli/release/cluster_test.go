package release_test

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/pkg/operator"
)

// TestChartsOnAnAPIServer takes both charts through their life in one namespace of one cluster.
func TestChartsOnAnAPIServer(t *testing.T) {
	// With this flag, a webhook's Service that has no endpoints fails at once, and its cluster IP is not dialled.
	provider := fleet.Envtest{APIServerFlags: map[string]string{"enable-aggregator-routing": "true"}}
	cluster := fleet.ForTest(t, provider, fleet.Spec{Name: "both"}).Cluster("both")
	config := cluster.Config()
	admin := newClient(t, config)
	must(t, admin.Create(t.Context(), newNamespace(namespace, nil)))
	hub, agent := newRelease(t, release.Hub, everyHubValue), newRelease(t, release.Agent, everyAgentValue)
	must(t, hub.Apply(t.Context(), config))
	must(t, agent.Apply(t.Context(), config))

	t.Run("an upgrade keeps earlier values and changes nothing", func(t *testing.T) {
		var before, after appsv1.DeploymentList
		must(t, admin.List(t.Context(), &before))
		must(t, newRelease(t, release.Hub, "").Apply(t.Context(), config))
		must(t, newRelease(t, release.Agent, "").Apply(t.Context(), config))
		must(t, admin.List(t.Context(), &after))
		if diff := cmp.Diff(before.Items, after.Items); diff != "" || len(after.Items) != 2 {
			t.Errorf("%d Deployments (-before +after):\n%s", len(after.Items), diff)
		}
	})

	agentConfig, err := cluster.ServiceAccountConfig(t.Context(), namespace, release.Agent)
	must(t, err)
	asAgent := newClient(t, agentConfig)
	t.Run("the agent is confined", func(t *testing.T) { checkConfinement(t, admin, asAgent) })

	t.Run("no bindable roles means none", func(t *testing.T) {
		must(t, newRelease(t, release.Agent, "bindableClusterRoles: []").Apply(t.Context(), config))
		eventually(t, "the agent may not bind view", func(ctx context.Context) bool {
			return apierrors.IsForbidden(asAgent.Create(ctx, binding("team", "view"), client.DryRunAll))
		})
	})
	t.Run("the policy can be turned off", func(t *testing.T) {
		must(t, newRelease(t, release.Agent, "admissionPolicy: {enabled: false}").Apply(t.Context(), config))
		eventually(t, "the agent may write anywhere", func(ctx context.Context) bool {
			return asAgent.Create(ctx, secret("other"), client.DryRunAll) == nil
		})
	})

	must(t, hub.Uninstall(config))
	if err := hub.Uninstall(config); !errors.Is(err, release.ErrNotInstalled) {
		t.Errorf("a second Uninstall() = %v, want ErrNotInstalled", err)
	}
	t.Run("the definitions outlive the release and accept the samples", func(t *testing.T) { checkSamples(t, admin) })
	t.Run("a new install takes the definitions back", func(t *testing.T) {
		must(t, newRelease(t, release.Hub, "").Apply(t.Context(), config))
	})
}

func checkConfinement(t *testing.T, admin, agent client.Client) {
	t.Helper()
	ctx := t.Context()
	managed := map[string]string{berth.LabelManaged: "true"}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "home"}}
	theirs := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "theirs"}}
	// Without a controller manager nothing aggregates view, and anyone may bind an empty role.
	view := client.RawPatch(types.MergePatchType, []byte(`{"rules":[{"apiGroups":["batch"],"resources":["cronjobs"],"verbs":["get"]}]}`))
	must(t, admin.Patch(ctx, &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "view"}}, view))
	must(t, admin.Create(ctx, newNamespace("team", managed)))
	must(t, admin.Create(ctx, newNamespace("other", nil)))
	must(t, admin.Create(ctx, theirs))
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	must(t, admin.Create(ctx, claim))
	eventually(t, "the policy on claims is in force", func(ctx context.Context) bool {
		return apierrors.IsForbidden(agent.Delete(ctx, claim, client.DryRunAll))
	})
	eventually(t, "the policy is in force", func(ctx context.Context) bool {
		err := agent.Create(ctx, secret("other"), client.DryRunAll)
		return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "namespace other lacks the label berth.dev/managed=true")
	})

	label := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"berth.dev/managed":"true","tier":"a"}}}`))
	for name, tc := range map[string]struct {
		err     error
		allowed bool
	}{
		"write in its own namespace":    {agent.Create(ctx, secret(namespace)), true},
		"write in a managed namespace":  {agent.Create(ctx, secret("team")), true},
		"create a managed namespace":    {agent.Create(ctx, newNamespace("new", managed)), true},
		"label a managed namespace":     {agent.Patch(ctx, newNamespace("team", nil), label), true},
		"bind view":                     {agent.Create(ctx, binding("team", "view")), true},
		"bind cluster-admin":            {agent.Create(ctx, binding("team", "cluster-admin")), false},
		"bind in another namespace":     {agent.Create(ctx, binding("other", "view")), false},
		"create an unmanaged namespace": {agent.Create(ctx, newNamespace("bare", nil)), false},
		"label another namespace":       {agent.Patch(ctx, newNamespace("other", nil), label), false},
		"label its own namespace":       {agent.Patch(ctx, newNamespace(namespace, nil), label), false},
		"change in another namespace":   {agent.Patch(ctx, theirs, label), false},
		"delete in another namespace":   {agent.Delete(ctx, theirs), false},
		"delete a user's own claim":     {agent.Delete(ctx, claim), false},
	} {
		if tc.allowed != (tc.err == nil) || (tc.err != nil && !apierrors.IsForbidden(tc.err)) {
			t.Errorf("%s: got %v, want allowed = %t", name, tc.err, tc.allowed)
		}
	}
}

func checkSamples(t *testing.T, admin client.Client) {
	t.Helper()
	paths, err := fs.Glob(deploy.Samples, "samples/*.yaml")
	must(t, err)
	for _, path := range paths {
		data, err := deploy.Samples.ReadFile(path)
		must(t, err)
		var object unstructured.Unstructured
		must(t, yaml.Unmarshal(data, &object))
		object.SetNamespace("default")
		// The API server takes a moment to forget the webhooks.
		eventually(t, path+" is accepted", func(ctx context.Context) bool {
			err := admin.Create(ctx, &object, client.FieldValidation(metav1.FieldValidationStrict))
			if !apierrors.IsInternalError(err) {
				must(t, err)
			}
			return err == nil
		})
	}
	for _, name := range []string{"jupyterlab", "shell"} {
		var kind berth.WorkspaceKind
		must(t, admin.Get(t.Context(), client.ObjectKey{Name: name}, &kind))
		checkRestricted(t, corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			SecurityContext: kind.Spec.PodTemplate.SecurityContext,
			Containers:      []corev1.Container{{Name: name, SecurityContext: kind.Spec.PodTemplate.ContainerSecurityContext}},
		}})
	}
}

func newClient(t *testing.T, config *rest.Config) client.Client {
	t.Helper()
	config.WarningHandler = rest.NoWarnings{}
	c, err := client.New(config, client.Options{Scheme: operator.NewScheme()})
	must(t, err)
	return c
}

func eventually(t *testing.T, what string, holds func(context.Context) bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return holds(ctx), nil
	})
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func newNamespace(name string, labels map[string]string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func secret(namespace string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "test-"}}
}

func binding(namespace, role string) *rbacv1.RoleBinding {
	return &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "test-"},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role},
	}
}
