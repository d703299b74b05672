package entry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/sshlaunch"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

// world is a member with one running workspace. It notes all that an Entry does to it.
type world struct {
	facts

	target tunnel.Target
	did    []string
	held   int
	// hang keeps a log from opening.
	hang bool
	logs *corev1.PodLogOptions
}

func newWorld(t *testing.T, service tunnel.Service) *world {
	key, err := json.Marshal(link.Key{Kind: link.KindWorkspace, Namespace: "team", Name: "thesis", ID: "id1"})
	ws := &member.AssignedWorkspace{
		ObjectMeta: metav1.ObjectMeta{Name: "id1", Annotations: map[string]string{"member.berth.dev/delivery": fmt.Sprintf(`{"key":%s,"epoch":2}`, key)}},
		Spec: member.AssignedWorkspaceSpec{Namespace: "team", Name: "thesis", Template: member.Template{
			Image: berth.ImageSpec{Ports: []berth.ImagePort{{ID: "board", Port: 6006}, {ID: "lab", Port: 8888}}},
		}},
	}
	set, renderErr := render.StatefulSet(ws, &render.Storage{})
	if err := errors.Join(err, renderErr); err != nil {
		t.Fatal(err)
	}
	set.UID = "set1"
	pod := &corev1.Pod{ObjectMeta: *set.Spec.Template.ObjectMeta.DeepCopy(), Spec: set.Spec.Template.Spec, Status: corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "2001:db8::7",
		ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
	}}
	pod.Namespace, pod.Name = "team", render.PodName(ws)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))}
	return &world{facts: facts{ws, set, pod}, target: tunnel.Target{Namespace: "team", Name: "thesis", ID: "id1", Epoch: 2, Service: service, Port: "lab"}}
}

func (w *world) open(ctx context.Context) (tunnel.Session, error) {
	cache := fake.NewClientBuilder().WithScheme(operator.NewScheme()).WithObjects(w.workspace, w.set, w.pod).Build()
	return (&Entry{Cache: cache, Dial: w.dial, Runner: w, SSH: w, Tracker: w}).Open(ctx, w.target)
}

// echo returns a connection to a server that repeats what it is sent until the context ends.
func echo(ctx context.Context) net.Conn {
	near, far := net.Pipe()
	context.AfterFunc(ctx, func() { _ = far.Close() })
	go func() { _, _ = io.Copy(far, far) }()
	return near
}

func (w *world) dial(ctx context.Context, _, address string) (net.Conn, error) {
	w.did = append(w.did, "dial "+address)
	return echo(ctx), nil
}

func (w *world) Start(ctx context.Context, exec sshlaunch.Exec) (net.Conn, error) {
	return echo(ctx), exec(ctx, []string{"sshd"}, nil, nil, nil)
}

func (w *world) Exec(_ context.Context, pod *corev1.Pod, command podexec.Command) error {
	w.did = append(w.did, "exec "+pod.Name+" "+command.Container)
	return nil
}

func (w *world) Logs(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	if w.hang {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	w.did, w.logs = append(w.did, "log "+pod.Name+" "+options.Container), options
	log := echo(ctx)
	_, err := io.WriteString(log, "hello")
	return log, err
}

func (w *world) Touch(id string) { w.did = append(w.did, "touch "+id) }

func (w *world) Hold(string) func() {
	w.held++
	return func() { w.held-- }
}

func deleting(object metav1.Object) {
	object.SetDeletionTimestamp(new(metav1.Now()))
	object.SetFinalizers([]string{"example.com/hold"})
}

func TestOnlyWhatAnAssignmentDeclaresIsOpened(t *testing.T) {
	const gone, undeclared = tunnel.NotRunning, tunnel.Undeclared
	// reasons are for Port, SSH, Use and Logs.
	type reasons [4]tunnel.Reason
	none, onlyLogs := reasons{gone, gone, gone, gone}, reasons{gone, gone, gone}
	role := func(role berth.PlacementRole) func(*world) {
		return func(w *world) { w.workspace.Spec.Copy = &member.HomeCopy{Role: role, Epoch: 2} }
	}
	for name, tc := range map[string]struct {
		change func(*world)
		want   reasons
	}{
		"a running workspace":         {func(*world) {}, reasons{}},
		"an active copy":              {role(berth.PlacementActive), reasons{}},
		"another id":                  {func(w *world) { w.target.ID = "id2" }, none},
		"no id":                       {func(w *world) { w.target.ID = "" }, none},
		"another namespace":           {func(w *world) { w.target.Namespace = "other" }, none},
		"another name":                {func(w *world) { w.target.Name = "other" }, none},
		"an earlier epoch":            {func(w *world) { w.target.Epoch = 1 }, none},
		"a later epoch":               {func(w *world) { w.target.Epoch = 3 }, none},
		"one the hub never delivered": {func(w *world) { w.workspace.Annotations, w.target.Epoch = nil, 0 }, none},
		"one being deleted":           {func(w *world) { deleting(w.workspace) }, none},
		"no pod":                      {func(w *world) { w.pod.Name = "other" }, none},
		"a pod with only the labels":  {func(w *world) { w.pod.OwnerReferences = nil }, none},
		"another's pod":               {func(w *world) { w.pod.Labels[berth.LabelWorkspaceID] = "id2" }, none},
		"another's StatefulSet":       {func(w *world) { w.set.Labels[berth.LabelWorkspaceID] = "id2" }, none},
		"an incoming copy":            {role(berth.PlacementIncoming), onlyLogs},
		"a retired copy":              {role(berth.PlacementRetired), onlyLogs},
		"a pod that is stopping":      {func(w *world) { deleting(w.pod) }, onlyLogs},
		"a pod that has ended":        {func(w *world) { w.pod.Status.Phase = corev1.PodFailed }, onlyLogs},
		"a crashed container":         {func(w *world) { w.pod.Status.ContainerStatuses[0].State.Running = nil }, onlyLogs},
		"a pod with no address":       {func(w *world) { w.pod.Status.PodIP = "" }, reasons{gone}},
		"a pod on the node's network": {func(w *world) { w.pod.Spec.HostNetwork = true }, reasons{undeclared}},
		"a port by its number":        {func(w *world) { w.target.Port = "8888" }, reasons{undeclared}},
		"an unknown container":        {func(w *world) { w.target.Logs.Container = "other" }, reasons{3: undeclared}},
		"an unknown service":          {func(w *world) { w.target.Service = "Telnet" }, reasons{undeclared, undeclared, undeclared, undeclared}},
	} {
		t.Run(name, func(t *testing.T) {
			actions := []string{"dial [2001:db8::7]:8888", "exec ws-thesis-0 main", "touch id1", "log ws-thesis-0 main"}
			for i, service := range []tunnel.Service{tunnel.ServicePort, tunnel.ServiceSSH, tunnel.ServiceUse, tunnel.ServiceLogs} {
				w := newWorld(t, service)
				tc.change(w)
				_, err := w.open(t.Context())
				if tc.want[i] != "" {
					actions[i] = ""
				}
				if did := strings.Join(w.did, ", "); tunnel.ReasonOf(err) != tc.want[i] || did != actions[i] {
					t.Errorf("%s: did %q and returned %v, want %q and the reason %q", service, did, err, actions[i], tc.want[i])
				}
			}
		})
	}
}

type stream struct{ net.Conn }

func (stream) CloseWrite() error { return nil }

// serve opens the target under a context that then ends, as the tunnel does, and returns the hub's end.
func (w *world) serve(t *testing.T) net.Conn {
	opening, cancel := context.WithCancel(t.Context())
	session, err := w.open(opening)
	if cancel(); err != nil {
		t.Fatal(err)
	}
	hub, agent := net.Pipe()
	go func() { _ = session(context.WithoutCancel(opening), stream{agent}) }()
	synctest.Wait()
	return hub
}

func readHello(t *testing.T, conn net.Conn) {
	t.Helper()
	if got, err := io.ReadAll(io.LimitReader(conn, 5)); string(got) != "hello" {
		t.Fatalf("read %q and %v", got, err)
	}
}

func TestSSHCountsAsUseUntilItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, tunnel.ServiceSSH)
		conn := w.serve(t)
		during := w.held
		_, _ = io.WriteString(conn, "hello")
		readHello(t, conn)
		_ = conn.Close()
		if synctest.Wait(); during != 1 || w.held != 0 {
			t.Errorf("held %d times while open and %d after", during, w.held)
		}
	})
}

// synctest fails this if the session outlives the hub's end.
func TestAQuietLogEndsWithItsReader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, tunnel.ServiceLogs)
		w.target.Logs = tunnel.LogOptions{Follow: true, Timestamps: true, TailLines: 5, SinceSeconds: -1}
		conn := w.serve(t)
		defer conn.Close()
		readHello(t, conn)
		if diff := cmp.Diff(&corev1.PodLogOptions{Container: "main", Follow: true, Timestamps: true, TailLines: new(int64(5))}, w.logs); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestAnOpeningThatHangsEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, tunnel.ServiceLogs)
		w.hang = true
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if _, err := w.open(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
