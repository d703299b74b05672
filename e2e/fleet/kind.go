package fleet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"
)

// Kind runs each cluster as Docker containers on one network. It leaves the user's kubeconfig alone.
type Kind struct {
	// NodeImage is the image of every node. The default is kind's.
	NodeImage string
	// Prefix goes before a [Spec.Name] to make the name that kind knows the cluster by.
	Prefix string
	// Reuse adopts a running cluster of the same name, with its network healed, and makes
	// [Fleet.Stop] leave the clusters running. Without it, such a cluster is an error.
	Reuse bool
}

// Several clusters on few cores stall now and then. With one control plane a lease protects nothing,
// and losing it would end the process. kind applies the patch whose version its kubeadm reads.
var kubeadmPatches = []string{`
apiVersion: kubeadm.k8s.io/v1beta3
kind: ClusterConfiguration
controllerManager: {extraArgs: {leader-elect: "false"}}
scheduler: {extraArgs: {leader-elect: "false"}}
etcd: {local: {extraArgs: {unsafe-no-fsync: "true"}}}
`, `
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
controllerManager: {extraArgs: [{name: leader-elect, value: "false"}]}
scheduler: {extraArgs: [{name: leader-elect, value: "false"}]}
etcd: {local: {extraArgs: [{name: unsafe-no-fsync, value: "true"}]}}
`}

type kindCluster struct {
	name      string
	keep      bool
	rest      *rest.Config
	nodes     []kindNode
	entry     kindNode // the control plane, through which NodePorts are reached
	published map[int32]string
}

type kindNode struct {
	nodes.Node
	ip string
}

func kindProvider() *cluster.Provider { return cluster.NewProvider(cluster.ProviderWithDocker()) }

// Delete removes the kind clusters with these [Spec] names, running or not. A missing one is no error.
func (p Kind) Delete(names ...string) error {
	errs := make([]error, len(names))
	for i, name := range names {
		errs[i] = deleteKind(p.Prefix + name)
	}
	return errors.Join(errs...)
}

func deleteKind(name string) error {
	if err := withScratchKubeconfig(func(path string) error { return kindProvider().Delete(name, path) }); err != nil {
		return fmt.Errorf("delete kind cluster %s: %w", name, withOutput(err))
	}
	return nil
}

// withScratchKubeconfig gives kind a file to edit in place of the user's kubeconfig.
func withScratchKubeconfig(do func(path string) error) error {
	dir, err := os.MkdirTemp("", "fleet-kind-")
	if err != nil {
		return err
	}
	return errors.Join(do(filepath.Join(dir, "kubeconfig")), os.RemoveAll(dir))
}

func (p Kind) start(ctx context.Context, spec Spec) (backend, error) {
	c := &kindCluster{name: p.Prefix + spec.Name, keep: p.Reuse}
	existing, err := kindProvider().List()
	if err != nil {
		return nil, fmt.Errorf("list kind clusters (is Docker running?): %w", withOutput(err))
	}
	if slices.Contains(existing, c.name) {
		if !p.Reuse {
			return nil, fmt.Errorf("kind cluster %s exists: delete it, or set Reuse", c.name)
		}
		if err := c.connect(ctx, spec); err != nil {
			return nil, fmt.Errorf("cannot reuse kind cluster %s, so delete it: %w", c.name, err)
		}
		return c, nil
	}
	err = withScratchKubeconfig(func(path string) error {
		return kindProvider().Create(c.name,
			cluster.CreateWithV1Alpha4Config(kindConfig(spec)),
			cluster.CreateWithNodeImage(p.NodeImage),
			cluster.CreateWithKubeconfigPath(path))
	})
	if err != nil {
		return nil, withOutput(err)
	}
	if err := c.connect(ctx, spec); err != nil {
		return nil, errors.Join(err, deleteKind(c.name))
	}
	return c, nil
}

func kindConfig(spec Spec) *v1alpha4.Cluster {
	entry := v1alpha4.Node{Role: v1alpha4.ControlPlaneRole}
	for _, port := range spec.Publish {
		entry.ExtraPortMappings = append(entry.ExtraPortMappings,
			v1alpha4.PortMapping{ContainerPort: port.NodePort, HostPort: port.HostPort, ListenAddress: loopback})
	}
	workers := slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, spec.Workers)
	return &v1alpha4.Cluster{Nodes: append([]v1alpha4.Node{entry}, workers...), KubeadmConfigPatches: kubeadmPatches}
}

// connect learns the addresses of a cluster that exists, and waits until it can run pods.
func (c *kindCluster) connect(ctx context.Context, spec Spec) error {
	if err := c.findNodes(ctx); err != nil {
		return err
	}
	if got := len(c.nodes) - 1; got != spec.Workers {
		return fmt.Errorf("it has %d workers, not %d", got, spec.Workers)
	}
	c.published = map[int32]string{}
	for _, port := range spec.Publish {
		out, err := docker(ctx, "port", c.entry.String(), fmt.Sprintf("%d/tcp", port.NodePort))
		if err != nil {
			return fmt.Errorf("NodePort %d is not published: %w", port.NodePort, err)
		}
		c.published[port.NodePort], _, _ = strings.Cut(out, "\n")
	}
	kubeconfig, err := kindProvider().KubeConfig(c.name, false)
	if err != nil {
		return withOutput(err)
	}
	if c.rest, err = clientcmd.RESTConfigFromKubeConfig([]byte(kubeconfig)); err != nil {
		return fmt.Errorf("read kind's kubeconfig: %w", err)
	}
	return c.waitReady(ctx)
}

func (c *kindCluster) findNodes(ctx context.Context) error {
	all, err := kindProvider().ListInternalNodes(c.name)
	if err != nil {
		return withOutput(err)
	}
	entry, err := nodeutils.BootstrapControlPlaneNode(all)
	if err != nil {
		return withOutput(err)
	}
	for _, container := range all {
		node := kindNode{Node: container}
		if node.ip, _, err = container.IP(); err != nil {
			return withOutput(err)
		}
		if err := node.run(ctx, resetFaults); err != nil {
			return err
		}
		c.nodes = append(c.nodes, node)
		if node.String() == entry.String() {
			c.entry = node
		}
	}
	return nil
}

func (c *kindCluster) waitReady(ctx context.Context) error {
	clients, err := kubernetes.NewForConfig(c.rest)
	if err != nil {
		return err
	}
	var lacking error
	err = wait.PollUntilContextTimeout(ctx, time.Second, startTimeout, true, func(ctx context.Context) (bool, error) {
		lacking = checkReady(ctx, clients, len(c.nodes))
		return lacking == nil, nil
	})
	if err != nil {
		return fmt.Errorf("not ready: %w", errors.Join(lacking, err))
	}
	return nil
}

// checkReady passes once pods run and Services route, which a ready DNS pod shows.
func checkReady(ctx context.Context, clients kubernetes.Interface, want int) error {
	list, err := clients.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	ready := 0
	for i := range list.Items {
		for _, condition := range list.Items[i].Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
				ready++
			}
		}
	}
	if ready < want {
		return fmt.Errorf("%d of %d nodes are ready", ready, want)
	}
	dns, err := clients.AppsV1().Deployments(metav1.NamespaceSystem).Get(ctx, "coredns", metav1.GetOptions{})
	if err != nil {
		return err
	}
	if dns.Status.ReadyReplicas == 0 {
		return errors.New("no CoreDNS pod is ready")
	}
	return nil
}

func (c *kindCluster) config() *rest.Config { return c.rest }

func (c *kindCluster) host() string { return c.entry.ip }

func (c *kindCluster) hostAddress(nodePort int32) (string, error) {
	address, ok := c.published[nodePort]
	if !ok {
		return "", fmt.Errorf("NodePort %d is not in Spec.Publish", nodePort)
	}
	return address, nil
}

func (c *kindCluster) saveLogs(dir string) error {
	return withOutput(kindProvider().CollectLogs(c.name, dir))
}

func (c *kindCluster) stop() error {
	if c.keep {
		return nil
	}
	return deleteKind(c.name)
}

// run runs a shell script in the node.
func (n kindNode) run(ctx context.Context, script string) error {
	return withOutput(n.CommandContext(ctx, "sh", "-ec", script).Run())
}

// withOutput adds what a failed command printed, which kind leaves out of its errors' text.
func withOutput(err error) error {
	if failed := kindexec.RunErrorForError(err); failed != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(failed.Output))
	}
	return err
}

func docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}

// kind returns the cluster's nodes and addresses, for what only kind can do.
func (c *Cluster) kind() (*kindCluster, error) {
	k, ok := c.backend.(*kindCluster)
	if !ok {
		return nil, fmt.Errorf("only a kind cluster has nodes and a network: %w", errors.ErrUnsupported)
	}
	return k, nil
}
