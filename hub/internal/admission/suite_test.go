package admission

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"text/template"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/google/go-cmp/cmp"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

// suite is an API server that calls the webhooks of the chart's own webhooks.yaml.
type suite struct {
	// author may write workspaces and read the Secrets and ConfigMaps "shared" and "absent". lead may
	// also administer workspaces and read all of both. onlooker may only create operations.
	admin, author, lead, onlooker *user

	url   string
	caPEM []byte
	calls atomic.Int32
	down  atomic.Bool
}

func TestAdmission(t *testing.T) {
	s := startSuite(t)
	t.Run("workspace rules", s.testWorkspaceRules)
	t.Run("workspace defaults", s.testWorkspaceDefaults)
	t.Run("a broken or absent kind", s.testBrokenKind)
	t.Run("references", s.testReferences)
	t.Run("others' homes", s.testOthersHomes)
	t.Run("storage rules", s.testStorageRules)
	t.Run("storage defaults", s.testStorageDefaults)
	t.Run("Async homes", s.testAsyncRules)
	t.Run("scheduling", s.testScheduling)
	t.Run("filter rules", s.testFilters)
	t.Run("operations", s.testOperations)
	t.Run("members", s.testMembers)
	t.Run("kind rules", s.testKindRules)
	t.Run("a kind in use", s.testKindInUse)
	t.Run("a kind's edit", s.testKindEdit)
	t.Run("Kubeflow's samples", s.testKubeflowSamples)
	t.Run("the hub is down", s.testHubDown)
	t.Run("the CA bundle", s.testCABundle)
}

func startSuite(t *testing.T) *suite {
	t.Helper()
	hub := fleet.ForTest(t, fleet.Envtest{}, fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}}).Cluster("hub")
	s := &suite{
		admin:    newUser(t, hub, "admin", "system:masters"),
		author:   newUser(t, hub, "author", "authors"),
		lead:     newUser(t, hub, "lead", "authors", "leads"),
		onlooker: newUser(t, hub, "onlooker", "onlookers"),
	}
	fixtures, err := os.ReadFile("testdata/cluster.yaml")
	must(t, err)
	for manifest := range strings.SplitSeq(string(fixtures), "\n---\n") {
		o := object(t, manifest)
		must(t, s.admin.Create(t.Context(), o))
		if o.GetKind() == "ClusterRole" {
			must(t, s.admin.Create(t.Context(), &rbacv1.ClusterRoleBinding{
				ObjectMeta: metav1.ObjectMeta{Name: o.GetName()},
				RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: o.GetName()},
				Subjects:   []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: o.GetName()}},
			}))
		}
	}

	mgr, err := manager.New(hub.UserConfig("hub", "hub"), manager.Options{
		Scheme:     operator.NewScheme(),
		NewClient:  operator.NewClient,
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		// This replica may not write leases, so it never leads.
		LeaderElection: true, LeaderElectionNamespace: "berth-system", LeaderElectionID: "hub", RetryPeriod: new(8 * time.Second),
	})
	must(t, err)
	handler := NewHandler(mgr.GetClient(), mgr.GetAPIReader(), "berth-system", deletedSpecs)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		if s.down.Load() {
			http.Error(w, "down", http.StatusBadGateway)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.caPEM = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	must(t, SetupCABundle(mgr, fixedAuthority(s.caPEM)))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { <-stopped }) // its error is the election that it never won

	for _, configuration := range s.renderWebhooks(t) {
		must(t, s.admin.Create(t.Context(), configuration))
	}
	s.awaitWebhooks(t)
	must(t, s.admin.Create(t.Context(), object(t, shellKind, `metadata: {name: shell}`)))
	return s
}

// renderWebhooks returns the chart's configurations, with the test's server in place of the Service.
func (s *suite) renderWebhooks(t *testing.T) []client.Object {
	t.Helper()
	chart, err := template.ParseFiles("../../../deploy/charts/berth-hub/templates/webhooks.yaml")
	must(t, err)
	var rendered bytes.Buffer
	must(t, chart.Execute(&rendered, map[string]map[string]string{"Release": {"Namespace": "berth-system"}}))
	configurations := emptyConfigurations()
	for i, manifest := range strings.Split(rendered.String(), "\n---\n") {
		must(t, yaml.UnmarshalStrict([]byte(manifest), configurations[i]))
		for _, config := range clientConfigs(configurations[i]) {
			path := config.Service.Path
			want := &registrationv1.WebhookClientConfig{
				Service: &registrationv1.ServiceReference{Namespace: "berth-system", Name: "berth-hub-webhook", Port: new(int32(443)), Path: path},
			}
			equal(t, want, config)
			*config = registrationv1.WebhookClientConfig{URL: new(s.url + *path)}
		}
	}
	return configurations
}

// awaitWebhooks returns once the API server reaches both a mutating and a validating webhook.
func (s *suite) awaitWebhooks(t *testing.T) {
	t.Helper()
	eventually(t, func(ctx context.Context) bool {
		ws := object(t, workspace, `spec: {kind: absent}`)
		s.author.warnings = nil
		return s.author.Create(ctx, ws, client.DryRunAll) == nil && len(ws.GetFinalizers()) > 0 && len(s.author.warnings) > 0
	})
}

type user struct {
	client.Client

	warnings []string
}

func newUser(t *testing.T, hub *fleet.Cluster, name string, groups ...string) *user {
	t.Helper()
	u, config := &user{}, hub.UserConfig(name, groups...)
	config.WarningHandlerWithContext = u
	var err error
	u.Client, err = client.New(config, client.Options{Scheme: operator.NewScheme()})
	must(t, err)
	return u
}

func (u *user) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	u.warnings = append(u.warnings, text)
}

// reply is what a user is told: the fields that were refused, and the warnings.
type reply struct{ Refused, Warnings []string }

func refused(fields ...string) reply { return reply{Refused: fields} }

func warned(warnings ...string) reply { return reply{Warnings: warnings} }

func (u *user) create(t *testing.T, o client.Object) reply {
	t.Helper()
	u.warnings = nil
	return u.replyTo(t, u.Create(t.Context(), o))
}

func (u *user) patch(t *testing.T, o client.Object, patch string) reply {
	t.Helper()
	u.warnings = nil
	return u.replyTo(t, u.Patch(t.Context(), o, client.RawPatch(types.MergePatchType, toJSON(t, patch))))
}

func (u *user) replyTo(t *testing.T, err error) reply {
	t.Helper()
	got := reply{Warnings: u.warnings}
	if err != nil {
		for _, cause := range causes(t, err) {
			if cause.Field != "" && cause.Field != "<nil>" { // the API server's note that it skipped the CEL rules
				got.Refused = append(got.Refused, strings.TrimPrefix(cause.Field, "spec.podTemplate."))
			}
		}
	}
	return got
}

func causes(t *testing.T, err error) []metav1.StatusCause {
	t.Helper()
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) {
		t.Fatalf("got %v, want an Invalid reply", err)
	}
	return status.ErrStatus.Details.Causes
}

// object returns a manifest with each patch merged into it.
func object(t *testing.T, manifest string, patches ...string) *unstructured.Unstructured {
	t.Helper()
	data := toJSON(t, manifest)
	for _, patch := range patches {
		if patch != "" {
			var err error
			data, err = jsonpatch.MergePatch(data, toJSON(t, patch))
			must(t, err)
		}
	}
	var o unstructured.Unstructured
	must(t, o.UnmarshalJSON(data))
	return &o
}

func toJSON(t *testing.T, text string) []byte {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(text, "\t", " ")))
	must(t, err)
	return data
}

// pod makes a patch of spec.podTemplate.
func pod(format string, args ...any) string {
	return "spec: {podTemplate: {" + fmt.Sprintf(format, args...) + "}}"
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func eventually(t *testing.T, holds func(context.Context) bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return holds(ctx), nil
	}))
}

// fixedAuthority is never renewed.
type fixedAuthority []byte

func (a fixedAuthority) PEM() []byte                   { return a }
func (a fixedAuthority) Supersedes(bundle []byte) bool { return string(bundle) != string(a) }
func (fixedAuthority) Interval() time.Duration         { return time.Hour }
