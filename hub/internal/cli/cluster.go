package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/cli/remote"
	"github.com/berth-project/berth/pkg/operator"
)

// cluster is a connection to the hub or to a member.
type cluster struct {
	client.WithWatch

	config *rest.Config
}

func (a *app) hub() (*cluster, error) { return a.connect(a.kubeconfig) }

// connect leaves the config's proxy alone, so HTTPS_PROXY and NO_PROXY apply as they do to kubectl.
func (a *app) connect(kubeconfig *genericclioptions.ConfigFlags) (*cluster, error) {
	config, err := kubeconfig.ToRESTConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, fmt.Errorf("there is no kubeconfig and no sign-in; run %q", a.name+" login URL")
	} else if err != nil {
		return nil, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	if a.extraCAFile != "" && !config.Insecure {
		if err := trustAlso(config, a.extraCAFile); err != nil {
			return nil, fmt.Errorf("--extra-ca-file: %w", err)
		}
	}
	remote.ResolveLocalhost(config)
	config.UserAgent = "berth/" + operator.BuildVersion()
	config.QPS = -1
	config.WarningHandler = a.terminal
	return newCluster(config)
}

func newCluster(config *rest.Config) (*cluster, error) {
	c, err := client.NewWithWatch(config, client.Options{Scheme: operator.NewScheme()})
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", config.Host, err)
	}
	return &cluster{c, config}, nil
}

func trustAlso(config *rest.Config, file string) error {
	extra, err := readCertificates(file)
	if err != nil {
		return err
	}
	own := config.CAData
	if len(own) == 0 && config.CAFile != "" {
		if own, err = os.ReadFile(config.CAFile); err != nil {
			return fmt.Errorf("reading the kubeconfig's CA: %w", err)
		}
	}
	config.CAFile, config.CAData = "", slices.Concat(own, []byte("\n"), extra)
	return nil
}

// readCertificates returns a PEM file's certificates, and leaves behind any private key beside them.
func readCertificates(file string) ([]byte, error) {
	certificates, err := cert.CertsFromFile(file)
	if err != nil {
		return nil, err
	}
	return cert.EncodeCertificates(certificates...)
}

// id returns what the hub knows a cluster by: the UID of its kube-system namespace.
func (c *cluster) id(ctx context.Context) (string, error) {
	var namespace corev1.Namespace
	if err := c.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &namespace); err != nil {
		return "", fmt.Errorf("identifying the cluster at %s: %w", c.config.Host, err)
	}
	return string(namespace.UID), nil
}

func (c *cluster) ensureNamespace(ctx context.Context, name string) error {
	err := c.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})
	if apierrors.IsNotFound(err) {
		err = client.IgnoreAlreadyExists(c.Create(ctx, newSystemNamespace(name)))
	}
	if err != nil {
		return fmt.Errorf("making namespace %q: %w", name, err)
	}
	return nil
}

func newSystemNamespace(name string) *corev1.Namespace {
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:   name,
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
}

// checkNamespace fails only if the namespace is known not to exist: many users may not read namespaces.
func (c *cluster) checkNamespace(ctx context.Context, name string) error {
	if apierrors.IsNotFound(c.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})) {
		return fmt.Errorf("namespace %q does not exist on the hub; pick another with -n, or run: kubectl create namespace %s", name, name)
	}
	return nil
}

// memberFlags say how to reach a member and where its agent lives.
type memberFlags struct {
	context, kubeconfig, namespace string
}

func (f *memberFlags) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.context, "member-context", "", "The member's kubeconfig context")
	cmd.Flags().StringVar(&f.kubeconfig, "member-kubeconfig", "", "The member's kubeconfig file, if it is not the hub's")
	cmd.Flags().StringVar(&f.namespace, "agent-namespace", systemNamespace, "The agent's namespace on the member")
}

func (f *memberFlags) given() bool { return f.context != "" || f.kubeconfig != "" }

// member shares only the kubeconfig file with the hub: flags such as --token and --server are the hub's.
func (a *app) member(f memberFlags) (*cluster, error) {
	kubeconfig := genericclioptions.NewConfigFlags(true)
	kubeconfig.KubeConfig = new(cmp.Or(f.kubeconfig, *a.kubeconfig.KubeConfig))
	kubeconfig.Context = &f.context
	kubeconfig.Timeout = a.kubeconfig.Timeout
	return a.connect(kubeconfig)
}
