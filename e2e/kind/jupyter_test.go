//go:build e2e

package kind_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

func (s *suite) testKubeflowSample(t *testing.T) {
	dir := os.Getenv("KUBEFLOW_SAMPLES")
	if dir == "" {
		if os.Getenv("CI") == "true" {
			t.Fatal("KUBEFLOW_SAMPLES must name the directory of Kubeflow's samples")
		}
		t.Skip("KUBEFLOW_SAMPLES is not set")
	}
	m := s.newTeam(t)
	m.deleteKindAtEnd(t, "jupyterlab")
	s.cordonWest(t)
	m.addVolume(t, east, "workspace-home-pvc")
	m.addVolume(t, east, "workspace-data-pvc")
	apiVersion, image := regexp.MustCompile(`(?m)^apiVersion: kubeflow.org/v1beta1$`), regexp.MustCompile(`(?m)^( +image:) .*$`)
	for _, file := range []string{
		"common/workspace_home_pvc.yaml", "common/workspace_data_pvc.yaml", "common/workspace_secret.yaml",
		"jupyterlab_v1beta1_workspacekind.yaml", "jupyterlab_v1beta1_workspace.yaml",
	} {
		manifest, err := os.ReadFile(filepath.Join(dir, file))
		must(t, err)
		manifest = apiVersion.ReplaceAll(manifest, []byte("apiVersion: berth.dev/v1alpha1"))
		manifest = image.ReplaceAll(manifest, []byte("$1 "+kindstack.JupyterLabImage))
		must(t, kindstack.Apply(t.Context(), s.clients[hub], m.namespace, manifest))
	}
	const name = "jupyterlab-workspace"
	w := m.await(t, name, berth.WorkspaceRunning)
	m.wantOutput(t, w, "cat /secrets/my-secret/key1", "value1")
	m.wantOutput(t, w, "echo rows >/data/my-data/table", "")
	m.wantCellOutput(t, w, `print(open("/home/jovyan/thesis", "w", buffering=1).write("chapter one\n"))`, "12")

	m.berth(t, "pause", name)
	must(t, gone(t.Context(), s.clients[east], m.key(w.Status.PodTemplatePod.Name), &corev1.Pod{}))
	m.berth(t, "resume", name)
	m.wantOutput(t, m.workspace(t, name, berth.WorkspaceRunning), "cat /home/jovyan/thesis /data/my-data/table", "chapter one\nrows")

	m.berth(t, "delete", name)
	var home corev1.PersistentVolumeClaim
	must(t, s.clients[east].Get(t.Context(), m.key("workspace-home-pvc"), &home))
	if home.Status.Phase != corev1.ClaimBound || home.DeletionTimestamp != nil {
		t.Errorf("after the delete, the home claim is %s with deletionTimestamp %v; want it kept", home.Status.Phase, home.DeletionTimestamp)
	}
}

func (s *suite) testOwnSample(t *testing.T) {
	m := s.newTeam(t)
	m.deleteKindAtEnd(t, "jupyterlab")
	s.cordonWest(t)
	for _, file := range []string{"jupyterlab-kind.yaml", "jupyterlab-workspace.yaml", "shell-workspace.yaml"} {
		must(t, kindstack.ApplySample(t.Context(), s.clients[hub], m.namespace, file))
	}
	m.await(t, "scratch", berth.WorkspaceRunning)
	m.wantCellOutput(t, m.await(t, "notebook", berth.WorkspaceRunning), "print(6 * 7)", "42")
}

// cordonWest sends the test's workspaces to east.
func (s *suite) cordonWest(t *testing.T) {
	set := func(ctx context.Context, unschedulable bool) error {
		patch := fmt.Appendf(nil, `{"spec": {"unschedulable": %t}}`, unschedulable)
		return s.clients[hub].Patch(ctx, &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: west}}, client.RawPatch(types.MergePatchType, patch))
	}
	must(t, set(t.Context(), true))
	t.Cleanup(func() { must(t, set(context.WithoutCancel(t.Context()), false)) })
}

// addVolume reserves a directory of a member's node for a claim that does not exist yet.
func (m team) addVolume(t *testing.T, member, claim string) {
	t.Helper()
	name := m.namespace + "-" + claim
	dir := "/var/volumes/" + name
	_, err := kindstack.Docker(t.Context(), "exec", m.Node(member), "mkdir", "-p", dir)
	must(t, err)
	must(t, m.clients[member].Create(t.Context(), &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			ClaimRef:               &corev1.ObjectReference{Namespace: m.namespace, Name: claim},
			PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: dir}},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.Node(member)}}},
			}}}},
		},
	}))
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		bound := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: claim}}
		must(t, client.IgnoreNotFound(m.clients[member].Delete(ctx, bound)))
		must(t, m.clients[member].Delete(ctx, named(&corev1.PersistentVolume{}, name)))
	})
}

// kernelMessage is the part of Jupyter's messaging protocol that running a cell needs.
type kernelMessage struct {
	Header struct {
		ID      string `json:"msg_id"`
		Type    string `json:"msg_type"`
		Version string `json:"version"`
	} `json:"header"`
	Parent   struct{} `json:"parent_header"`
	Metadata struct{} `json:"metadata"`
	Channel  string   `json:"channel"`
	Content  struct {
		Code   string `json:"code"`
		Silent bool   `json:"silent"`
		Name   string `json:"name,omitempty"`
		Text   string `json:"text,omitempty"`
		Error  string `json:"evalue,omitempty"`
	} `json:"content"`
}

// wantCellOutput starts a kernel and runs a cell as a browser would, through the member's API server.
func (m team) wantCellOutput(t *testing.T, w *berth.Workspace, code, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	config := m.Cluster(w.Status.Cluster).Config()
	config.NextProtos = []string{"http/1.1"} // for the WebSocket
	httpClient, err := rest.HTTPClientFor(config)
	must(t, err)
	kernels := fmt.Sprintf("%s/api/v1/namespaces/%s/pods/%s:8888/proxy/workspace/connect/%[2]s/%[4]s/jupyterlab/api/kernels",
		config.Host, m.namespace, w.Status.PodTemplatePod.Name, w.Name)

	request, err := http.NewRequestWithContext(ctx, http.MethodPost, kernels, strings.NewReader("{}"))
	must(t, err)
	xsrf := rand.Text()
	request.Header = http.Header{"Cookie": {"_xsrf=" + xsrf}, "X-Xsrftoken": {xsrf}}
	response, err := httpClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		t.Fatalf("starting a kernel: %s", response.Status)
	}
	var kernel struct{ ID string }
	must(t, json.NewDecoder(response.Body).Decode(&kernel))

	//nolint:bodyclose // The library owns the response's body.
	socket, _, err := websocket.Dial(ctx, kernels+"/"+kernel.ID+"/channels", &websocket.DialOptions{HTTPClient: httpClient})
	must(t, err)
	defer socket.CloseNow() //nolint:errcheck // The pod is about to go.
	execute := kernelMessage{Channel: "shell"}
	execute.Header.ID, execute.Header.Type, execute.Header.Version = rand.Text(), "execute_request", "5.3"
	execute.Content.Code = code
	must(t, wsjson.Write(ctx, socket, execute))
	for {
		var reply kernelMessage
		must(t, wsjson.Read(ctx, socket, &reply))
		switch {
		case reply.Header.Type == "error":
			t.Fatalf("the cell failed: %s", reply.Content.Error)
		case reply.Header.Type == "stream" && reply.Content.Name == "stdout":
			if got := strings.TrimSpace(reply.Content.Text); got != want {
				t.Fatalf("the cell printed %q, want %q", got, want)
			}
			return
		}
	}
}
