package fleet

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	loopback = "127.0.0.1"
	// startTimeout bounds each step of a start. It allows for many clusters on few cores.
	startTimeout  = 3 * time.Minute
	tokenLifetime = 24 * time.Hour
)

// Cluster is one running cluster of a [Fleet].
type Cluster struct {
	spec    Spec
	backend backend
}

// Name returns the name from the cluster's [Spec].
func (c *Cluster) Name() string { return c.spec.Name }

// Config returns a new administrator's config, with no client-side rate limit.
func (c *Cluster) Config() *rest.Config {
	config := rest.CopyConfig(c.backend.config())
	config.QPS, config.Burst = -1, 0
	return config
}

// UserConfig returns a config that impersonates a user, who may do only what RBAC grants.
func (c *Cluster) UserConfig(user string, groups ...string) *rest.Config {
	config := c.Config()
	config.Impersonate = rest.ImpersonationConfig{UserName: user, Groups: groups}
	return config
}

// ServiceAccountConfig returns a config whose only credential is a token, good for a day, of an
// existing ServiceAccount. With it, a controller in the test's process runs under its real RBAC.
func (c *Cluster) ServiceAccountConfig(ctx context.Context, namespace, name string) (*rest.Config, error) {
	clients, err := kubernetes.NewForConfig(c.Config())
	if err != nil {
		return nil, fmt.Errorf("cluster %s: %w", c.Name(), err)
	}
	request := &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))},
	}
	token, err := clients.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("cluster %s: request a token for %s/%s: %w", c.Name(), namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.Config())
	config.BearerToken = token.Status.Token
	return config, nil
}

// Address returns the host:port at which pods of the other clusters reach a NodePort of this one.
// On envtest, where everything runs on the host, it is that port on loopback.
func (c *Cluster) Address(nodePort int32) string { return hostPort(c.backend.host(), nodePort) }

// HostAddress returns the host:port at which the test's own process reaches a NodePort that
// [Spec.Publish] lists. Unlike [Cluster.Address], it also works where Docker runs in a virtual
// machine, as on a Mac.
func (c *Cluster) HostAddress(nodePort int32) (string, error) {
	address, err := c.backend.hostAddress(nodePort)
	if err != nil {
		return "", fmt.Errorf("cluster %s: %w", c.Name(), err)
	}
	return address, nil
}

func hostPort(host string, port int32) string { return net.JoinHostPort(host, strconv.Itoa(int(port))) }
