package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/deploy"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/hub/internal/join"
)

// asProgram makes the test binary act as berth, for what a process reads only once, such as HTTPS_PROXY.
const asProgram = "BERTH_TEST_AS_PROGRAM"

// world is three API servers. No hub or agent runs: the tests play their parts by writing status.
var world struct {
	kubeconfig string
	// hub has Berth's kinds, east is there to be joined, and blank to be installed on.
	hub, east, blank *cluster
}

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard())
	if os.Getenv(asProgram) != "" {
		os.Exit(Run(context.Background(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
	}
	if err := inWorld(context.Background(), m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func inWorld(ctx context.Context, m *testing.M) (err error) {
	// With this flag, a webhook's Service that has no endpoints fails at once, and its cluster IP is not dialled.
	provider := fleet.Envtest{APIServerFlags: map[string]string{"enable-aggregator-routing": "true"}}
	clusters, err := fleet.Start(ctx, provider,
		fleet.Spec{Name: "hub", CRDPaths: []string{"../../../deploy/charts/berth-hub/crd"}}, fleet.Spec{Name: "east"}, fleet.Spec{Name: "blank"})
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "berth-cli-")
	defer func() { err = errors.Join(err, clusters.Stop(), os.RemoveAll(dir)) }()
	if err != nil {
		return err
	}
	for name, target := range map[string]**cluster{"hub": &world.hub, "east": &world.east, "blank": &world.blank} {
		if *target, err = newCluster(clusters.Cluster(name).Config()); err != nil {
			return err
		}
	}
	world.kubeconfig = filepath.Join(dir, "kubeconfig")
	if err := errors.Join(clusters.WriteKubeconfig(world.kubeconfig), seedHub(ctx)); err != nil {
		return err
	}
	m.Run()
	return nil
}

func seedHub(ctx context.Context) error {
	sample, err := deploy.Samples.ReadFile("samples/shell-kind.yaml")
	if err != nil {
		return err
	}
	var kind berth.WorkspaceKind
	info := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: join.InfoConfigMap},
		Data:       map[string]string{join.InfoURL: "https://hub.test", join.InfoVersion: "v1.2.3", join.InfoCA: string(world.hub.config.CAData)},
	}
	return errors.Join(yaml.Unmarshal(sample, &kind), world.hub.Create(ctx, &kind),
		world.hub.ensureNamespace(ctx, systemNamespace), world.hub.Create(ctx, info))
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// invocation is a command that is running or has run.
type invocation struct {
	t              *testing.T
	stdout, stderr syncBuffer
	interrupt      func()
	ended          chan struct{}
	code           int
}

// start runs a command line, whose words are split at spaces, in the background.
func start(t *testing.T, format string, args ...any) *invocation {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	i := &invocation{t: t, interrupt: cancel, ended: make(chan struct{})}
	words := append([]string{"berth", "--kubeconfig", world.kubeconfig}, strings.Split(fmt.Sprintf(format, args...), " ")...)
	go func() {
		defer close(i.ended)
		i.code = Run(ctx, words, genericiooptions.IOStreams{In: strings.NewReader(""), Out: &i.stdout, ErrOut: &i.stderr})
	}()
	t.Cleanup(func() {
		cancel()
		<-i.ended
	})
	return i
}

// shows waits until the command has printed the text.
func (i *invocation) shows(text string) {
	i.t.Helper()
	printed := func() bool { return strings.Contains(i.stdout.String()+i.stderr.String(), text) }
	eventually(i.t, "the command prints "+text, func() bool {
		select {
		case <-i.ended:
			return true
		default:
			return printed()
		}
	})
	if !printed() {
		i.t.Fatalf("the command ended without printing %q:\n%s%s", text, &i.stdout, &i.stderr)
	}
}

// succeeds returns the command's standard output.
func (i *invocation) succeeds() string {
	i.t.Helper()
	if <-i.ended; i.code != 0 {
		i.t.Fatalf("exit code %d:\n%s", i.code, &i.stderr)
	}
	return i.stdout.String()
}

func (i *invocation) fails(text string) {
	i.t.Helper()
	<-i.ended
	if _, message, _ := strings.Cut(i.stderr.String(), "Error: "); i.code != 1 || !strings.Contains(message, text) {
		i.t.Fatalf("exit code %d, want 1 and an error with %q:\n%s", i.code, text, &i.stderr)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	err := wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return holds(), nil
	})
	if err != nil {
		t.Fatalf("waiting until %s: %v", what, err)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

// reload reads an object again, and reports whether it exists.
func reload(t *testing.T, c *cluster, object client.Object) bool {
	t.Helper()
	err := c.Get(t.Context(), client.ObjectKeyFromObject(object), object)
	must(t, client.IgnoreNotFound(err))
	return err == nil
}

func newNamespace(t *testing.T, c *cluster) string {
	t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	must(t, c.Create(t.Context(), namespace))
	return namespace.Name
}

// fields splits a table into words, less those in the column of ages.
func fields(text string, ageColumn int) (rows []string) {
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		rows = append(rows, strings.Join(append(words[:ageColumn], words[ageColumn+1:]...), " "))
	}
	return rows
}
