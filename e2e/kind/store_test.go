//go:build e2e

package kind_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
	"github.com/berth-project/berth/e2e/testbed"
)

var full = flag.Bool("full", false, "also test the store's other gateways, and changes to its nodes")

const (
	storeName = "main"
	storeRoot = "/var/lib/store"
)

// store is a StorageCluster on east's two nodes, with its S3 gateway.
type store struct {
	team

	// large takes three parts to upload.
	large []byte
	s3    gateway
}

func (s *suite) testStore(t *testing.T) {
	must(t, s.cordonWorker(t.Context(), false))
	must(t, s.Cluster(east).LoadImages(t.Context(), kindstack.StorageImage))
	st := &store{team: s.newTeam(t), large: make([]byte, 11<<20)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(st.large)
	if !t.Run("Create", st.create) || !t.Run("S3", st.testS3) {
		return
	}
	t.Run("Workspace", st.testWorkspace)
	t.Run("ServerKilled", st.testServerKilled)
	t.Run("DeletedAndMadeAgain", st.testDeletedAndMadeAgain)
	if *full {
		st.testTheRest(t)
	}
	t.Run("Erase", st.testErase)
}

func (st *store) apply(t *testing.T, format string, args ...any) {
	t.Helper()
	must(t, kindstack.Apply(t.Context(), st.clients[hub], metav1.NamespaceNone, fmt.Appendf(nil, "apiVersion: berth.dev/v1alpha1\n"+format, args...)))
}

func (st *store) applyCluster(t *testing.T) {
	st.apply(t, `
kind: StorageCluster
metadata: {name: %s}
spec:
  member: east
  allNodes: true
  copies: 2
  disks: {directories: [%s]}
  metadata: {directory: %[2]s}
  buckets:
    - {name: data, grants: [{namespace: %s}]}
    - {name: private}
`, storeName, storeRoot, st.namespace)
}

// applyGateway takes more of the spec, in flow style.
func (st *store) applyGateway(t *testing.T, name, more string) {
	t.Helper()
	st.apply(t, "kind: StorageGateway\nmetadata: {name: %s}\nspec: {storageCluster: %s, %s}", name, storeName, more)
}

func (st *store) awaitCluster(t *testing.T, name string, state berth.StorageState, words string) *berth.StorageCluster {
	t.Helper()
	var cluster berth.StorageCluster
	eventuallyWithin(t, 3*patience, fmt.Sprintf("StorageCluster %s to be %s", name, state), func(ctx context.Context) error {
		err := st.clients[hub].Get(ctx, client.ObjectKey{Name: name}, &cluster)
		if status := cluster.Status; status.State != state || !strings.Contains(status.StateMessage, words) || status.ObservedGeneration != cluster.Generation {
			return errors.Join(err, fmt.Errorf("it is %s: %s", status.State, status.StateMessage))
		}
		return err
	})
	return &cluster
}

// gateway is how a client on this machine uses one.
type gateway struct {
	*url.URL

	username, password string
}

func (st *store) awaitGateway(t *testing.T, name string) (g gateway) {
	t.Helper()
	var found berth.StorageGateway
	eventually(t, "StorageGateway "+name, func(ctx context.Context) error {
		err := st.clients[hub].Get(ctx, client.ObjectKey{Name: name}, &found)
		if status := found.Status; status.State != berth.StorageCreated || status.ObservedGeneration != found.Generation {
			return errors.Join(err, fmt.Errorf("it is %s: %s", status.State, status.StateMessage))
		}
		return err
	})
	var err error
	g.URL, err = url.Parse(found.Status.ExternalEndpoint)
	must(t, err)
	if ref := found.Status.Credentials; ref != nil {
		var secret corev1.Secret
		must(t, st.clients[hub].Get(t.Context(), client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret))
		g.username, g.password = string(secret.Data["username"]), string(secret.Data["password"])
	}
	return g
}

func (st *store) awaitGone(t *testing.T, objects ...client.Object) {
	t.Helper()
	for _, object := range objects {
		eventually(t, object.GetName()+" to go", func(ctx context.Context) error {
			return gone(ctx, st.clients[hub], client.ObjectKeyFromObject(object), object)
		})
	}
}

// killAgent ends east's without a word, once the store has begun a change.
func (st *store) killAgent(t *testing.T, during berth.StorageState) {
	t.Helper()
	eventually(t, "the member to show "+string(during), func(ctx context.Context) error {
		var assigned member.AssignedStorageCluster
		if err := st.clients[east].Get(ctx, client.ObjectKey{Name: storeName}, &assigned); err != nil || assigned.Status.State != during {
			return errors.Join(err, fmt.Errorf("it is %s", assigned.Status.State))
		}
		return nil
	})
	if killed := st.kill(t, "^/berth-agent --namespace"); killed != 1 {
		t.Fatalf("%d agents were killed", killed)
	}
}

// kill sends SIGKILL to the processes on east's nodes whose command lines match, and counts them.
func (st *store) kill(t *testing.T, pattern string, nodes ...string) (killed int) {
	t.Helper()
	if len(nodes) == 0 {
		nodes = []string{st.Node(east), st.Worker(east)}
	}
	for _, node := range nodes {
		ids, err := onNode(t.Context(), node, `for id in $(pgrep -f "$1"); do kill -9 "$id" && echo "$id"; done`, pattern)
		must(t, err)
		killed += len(strings.Fields(ids))
	}
	return killed
}

func (st *store) labelledNodes(t *testing.T, store string) int {
	var nodes corev1.NodeList
	must(t, st.clients[east].List(t.Context(), &nodes, client.HasLabels{"storage.berth.dev/" + store}))
	return len(nodes.Items)
}

func (st *store) create(t *testing.T) {
	st.applyGateway(t, "s3", "protocol: S3, service: {type: NodePort}") // it waits for its cluster
	st.applyCluster(t)
	st.killAgent(t, berth.StorageCreating)
	status := st.awaitCluster(t, storeName, berth.StorageCreated, "").Status
	if len(status.Nodes) != 2 || status.Capacity.IsZero() || st.labelledNodes(t, storeName) != 2 {
		t.Errorf("%d nodes have the label, and the status is %+v", st.labelledNodes(t, storeName), status)
	}
	st.s3 = st.awaitGateway(t, "s3")
}

func (g gateway) client(t *testing.T) *minio.Client {
	c, err := minio.New(g.Host, &minio.Options{Creds: credentials.NewStaticV4(g.username, g.password, ""), Region: "us-east-1", MaxRetries: 1})
	must(t, err)
	return c
}

func (g gateway) put(t *testing.T, bucket, key string, content []byte) {
	t.Helper()
	eventually(t, "a write of "+key, func(ctx context.Context) error {
		_, err := g.client(t).PutObject(ctx, bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{PartSize: 5 << 20})
		return err
	})
}

func (g gateway) has(t *testing.T, bucket, key string, want []byte) error {
	object, err := g.client(t).GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer object.Close()
	got, err := io.ReadAll(object)
	if err == nil && !bytes.Equal(got, want) {
		return fmt.Errorf("%s has %d bytes that differ from the %d that were written", key, len(got), len(want))
	}
	return err
}

func (g gateway) await(t *testing.T, bucket, key string, want []byte) {
	t.Helper()
	eventually(t, "a read of "+key, func(context.Context) error { return g.has(t, bucket, key, want) })
}

// run returns what a program on this machine has printed. It knows no proxy.
func run(t *testing.T, env []string, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stderr = append([]string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, env...), &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		t.Fatalf("%v; see docs/testing.md for the clients to install", err)
	} else if err != nil {
		err = fmt.Errorf("%s: %w: %s%.500s", cmd, err, stderr.Bytes(), out)
	}
	return string(out), err
}

func mustRun(t *testing.T, env []string, program string, args ...string) string {
	t.Helper()
	out, err := run(t, env, program, args...)
	must(t, err)
	return out
}

func wantRefused(t *testing.T, what, words string, err error) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s gave %v, want an error with %q", what, err, words)
	}
}

func (st *store) largeFile(t *testing.T) string {
	name := filepath.Join(t.TempDir(), "large")
	must(t, os.WriteFile(name, st.large, 0o600))
	return name
}

func (st *store) wantLarge(t *testing.T, what, got string) {
	t.Helper()
	if got != string(st.large) {
		t.Errorf("%s gave %d bytes that differ from the %d that were written", what, len(got), len(st.large))
	}
}

func rclone(t *testing.T) string {
	path, err := testbed.Tool(t.Context(), "rclone")
	must(t, err)
	return path
}

func (st *store) testS3(t *testing.T) {
	st.s3.put(t, "data", "by-minio", st.large)
	st.s3.put(t, "private", "secret", []byte("not for workspaces"))
	anonymous := []string{"RCLONE_S3_PROVIDER=SeaweedFS", "RCLONE_S3_ENDPOINT=" + st.s3.String(), "RCLONE_RETRIES=1"}
	env := append([]string{"RCLONE_S3_ACCESS_KEY_ID=" + st.s3.username, "RCLONE_S3_SECRET_ACCESS_KEY=" + st.s3.password}, anonymous...)
	mustRun(t, env, rclone(t), "copyto", "--s3-upload-cutoff=5M", st.largeFile(t), ":s3:data/by-rclone")
	st.wantLarge(t, "rclone", mustRun(t, env, rclone(t), "cat", ":s3:data/by-minio"))
	must(t, st.s3.has(t, "data", "by-rclone", st.large))

	_, err := run(t, anonymous, rclone(t), "ls", ":s3:data")
	wantRefused(t, "rclone without credentials", "AccessDenied", err)
	wantRefused(t, "minio-go without credentials", "Access Denied", gateway{URL: st.s3.URL}.has(t, "data", "by-minio", st.large))
}

// runWithBucket takes the placement in flow style.
func (st *store) runWithBucket(t *testing.T, name, placement string) *berth.Workspace {
	must(t, kindstack.Apply(t.Context(), st.clients[hub], st.namespace, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata: {name: %s}
spec: {kind: shell, storage: {type: Ephemeral}, podTemplate: {bucket: data}, placement: {%s}}
`, name, placement)))
	return st.await(t, name, berth.WorkspaceRunning)
}

// asWorkspace signs a request with the workspace's variables, and has the workspace make it.
func (st *store) asWorkspace(t *testing.T, w *berth.Workspace, bucket, key string) (string, error) {
	variables, err := st.trySh(t.Context(), w, `echo "$AWS_ENDPOINT_URL" "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY"`)
	must(t, err)
	var endpoint string
	var own gateway
	_, err = fmt.Sscan(variables, &endpoint, &own.username, &own.password)
	must(t, err)
	own.URL, err = url.Parse(endpoint)
	must(t, err)
	signed, err := own.client(t).PresignedGetObject(t.Context(), bucket, key, patience, nil)
	must(t, err)
	return st.trySh(t.Context(), w, fmt.Sprintf("wget -qO- '%s'", signed))
}

func (st *store) testWorkspace(t *testing.T) {
	st.s3.put(t, "data", "note", []byte("for the team"))
	w := st.runWithBucket(t, "reader", "")
	if got, err := st.asWorkspace(t, w, "data", "note"); w.Status.Cluster != east || got != "for the team" {
		t.Errorf("on %s it read %q, %v", w.Status.Cluster, got, err)
	}
	_, err := st.asWorkspace(t, w, "private", "secret")
	wantRefused(t, "reading another bucket", "403", err)
	st.deleteWorkspaces(t)
}

// Neither server's data is in a gateway's cache, since each object is read for the first time.
func (st *store) testServerKilled(t *testing.T) {
	for _, node := range []string{st.Node(east), st.Worker(east)} {
		st.s3.put(t, "data", node, st.large)
		// With its directory away the server cannot come back, and must not start on an empty one.
		const move = `cd "$1" && mv "$2" "$3"`
		_, err := onNode(t.Context(), node, move, storeRoot+"/"+storeName, "volumes", "away")
		if must(t, err); st.kill(t, "^weed .* volume ", node) != 1 {
			t.Fatal("no volume server was killed")
		}
		must(t, st.s3.has(t, "data", node, st.large))
		st.awaitCluster(t, storeName, berth.StorageError, "no longer has the store's data")
		// A new pod has only the layout to tell it so.
		old := st.serverOn(t, node)
		must(t, st.clients[east].Delete(t.Context(), old))
		st.awaitRefusingSuccessor(t, old, "no longer has the store's data")
		_, err = onNode(t.Context(), node, move, storeRoot+"/"+storeName, "away", "volumes")
		must(t, err)
		must(t, st.clients[east].Delete(t.Context(), old))
		if st.awaitCluster(t, storeName, berth.StorageCreated, ""); !*full {
			return
		}
	}
}

func (st *store) awaitRefusingSuccessor(t *testing.T, old *corev1.Pod, words string) {
	t.Helper()
	eventually(t, "a new "+old.Name+" to refuse", func(ctx context.Context) error {
		var pod corev1.Pod
		if err := st.clients[east].Get(ctx, client.ObjectKeyFromObject(old), &pod); err != nil {
			return err
		}
		for _, c := range pod.Status.ContainerStatuses {
			if ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated); pod.UID != old.UID && ended != nil && strings.Contains(ended.Message, words) {
				return nil
			}
		}
		return fmt.Errorf("pod %s has %+v", pod.UID, pod.Status.ContainerStatuses)
	})
}

func (st *store) serverOn(t *testing.T, node string) *corev1.Pod {
	var pods corev1.PodList
	must(t, st.clients[east].List(t.Context(), &pods, client.InNamespace(member.StorageNamespace), client.MatchingFields{"spec.nodeName": node}))
	for _, pod := range pods.Items {
		if strings.HasPrefix(pod.Name, "sc-"+storeName+"-volume-") {
			return &pod
		}
	}
	t.Fatalf("%s has no volume server", node)
	return nil
}

func (st *store) testDeletedAndMadeAgain(t *testing.T) {
	cluster, s3 := named(&berth.StorageCluster{}, storeName), named(&berth.StorageGateway{}, "s3")
	must(t, st.clients[hub].Delete(t.Context(), cluster))
	st.awaitCluster(t, storeName, berth.StorageDeleting, "StorageGateways are deleted: s3")
	must(t, st.s3.has(t, "data", "by-rclone", st.large))
	must(t, st.clients[hub].Delete(t.Context(), s3))
	st.killAgent(t, berth.StorageDeleting)
	if st.awaitGone(t, s3, cluster); st.labelledNodes(t, storeName) > 0 {
		t.Error("nodes keep the store's label")
	}
	st.applyCluster(t)
	st.applyGateway(t, "s3", "protocol: S3, service: {type: NodePort}")
	st.awaitCluster(t, storeName, berth.StorageCreated, "")
	st.s3 = st.awaitGateway(t, "s3")
	st.s3.await(t, "data", "by-minio", st.large)
}

func (st *store) testErase(t *testing.T) {
	ctx, cluster := t.Context(), named(&berth.StorageCluster{}, storeName)
	must(t, st.patch(ctx, hub, cluster, `{"spec": {"reclaimPolicy": "Delete"}}`))
	must(t, errors.Join(st.clients[hub].DeleteAllOf(ctx, &berth.StorageGateway{}), st.clients[hub].Delete(ctx, cluster)))
	st.awaitGone(t, cluster)
	for _, node := range []string{st.Node(east), st.Worker(east)} {
		if left, err := onNode(ctx, node, `find "$1" -type f`, storeRoot); err != nil || left != "" {
			t.Errorf("%s still has %s, %v", node, left, err)
		}
	}
	var sets appsv1.StatefulSetList
	must(t, st.clients[east].List(ctx, &sets, client.InNamespace(member.StorageNamespace)))
	must(t, gone(ctx, st.clients[east], client.ObjectKey{Namespace: member.StorageNamespace, Name: "sc-" + storeName}, &corev1.ConfigMap{}))
	if len(sets.Items) > 0 {
		t.Errorf("StatefulSet %s is left", sets.Items[0].Name)
	}
}
