// Package fleet starts several named Kubernetes clusters for a test of a multi-cluster controller.
//
// [Envtest] gives each cluster a real API server and nothing else, in seconds; package standin adds
// what a test needs of the rest. [Kind] gives whole clusters that share one network, which a test
// can partition.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Spec describes one cluster.
type Spec struct {
	// Name is a DNS label, unique in the fleet. It is also the name of the kubeconfig context.
	Name string
	// CRDPaths are files or directories of CustomResourceDefinitions, served when [Start] returns.
	CRDPaths []string
	// Workers is the number of nodes beside the control plane, which runs pods only if there are none.
	// Envtest ignores it.
	Workers int
	// Publish lists the NodePorts that [Cluster.HostAddress] can reach. Envtest ignores it.
	Publish []Port
}

// Port publishes a NodePort on the host's loopback interface.
type Port struct {
	NodePort int32
	// HostPort is the port on the host. Zero picks a free one.
	HostPort int32
}

// Provider makes clusters. It is [Envtest] or [Kind].
type Provider interface {
	// start returns a cluster that is ready for use, or leaves nothing of its own behind.
	start(ctx context.Context, spec Spec) (backend, error)
}

// backend is a running cluster, as its provider sees it.
type backend interface {
	config() *rest.Config
	// host is the address at which other clusters reach this one.
	host() string
	hostAddress(nodePort int32) (string, error)
	saveLogs(dir string) error
	stop() error
}

// Fleet is a set of running clusters. It is safe for concurrent use.
type Fleet struct {
	clusters []*Cluster
	stopOnce sync.Once
	stopErr  error
}

// Start starts the clusters in parallel and returns when all are ready. If one fails, it stops the
// others. ctx bounds the start only: the clusters run until [Fleet.Stop].
func Start(ctx context.Context, provider Provider, specs ...Spec) (*Fleet, error) {
	if err := validate(specs); err != nil {
		return nil, err
	}
	f := &Fleet{}
	for _, spec := range specs {
		f.clusters = append(f.clusters, &Cluster{spec: spec})
	}
	err := f.each(func(c *Cluster) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		started, err := provider.start(ctx, c.spec)
		if err != nil {
			return err
		}
		c.backend = started
		return installCRDs(c.Config(), c.spec.CRDPaths)
	})
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start fleet: %w", err), f.Stop())
	}
	return f, nil
}

func validate(specs []Spec) error {
	if len(specs) == 0 {
		return errors.New("a fleet needs at least one cluster")
	}
	seen := map[string]bool{}
	for _, spec := range specs {
		switch problems := validation.IsDNS1123Label(spec.Name); {
		case len(problems) > 0:
			return fmt.Errorf("cluster name %q: %s", spec.Name, strings.Join(problems, "; "))
		case seen[spec.Name]:
			return fmt.Errorf("cluster name %q is used twice", spec.Name)
		case spec.Workers < 0:
			return fmt.Errorf("cluster %s: workers must not be negative", spec.Name)
		}
		seen[spec.Name] = true
	}
	return nil
}

func installCRDs(config *rest.Config, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{
		Paths:              paths,
		ErrorIfPathMissing: true,
		MaxTime:            startTimeout,
		// The default is client-go's global scheme, which a parallel test may be writing to.
		Scheme: runtime.NewScheme(),
	})
	if err != nil {
		return fmt.Errorf("install CRDs: %w", err)
	}
	return nil
}

// Cluster returns the named cluster. It panics if the fleet has none, which is a mistake in the test.
func (f *Fleet) Cluster(name string) *Cluster {
	for _, c := range f.clusters {
		if c.Name() == name {
			return c
		}
	}
	panic(fmt.Sprintf("fleet: no cluster named %q", name))
}

// WriteKubeconfig writes an administrator's kubeconfig with one context per cluster, named as the
// cluster. The first cluster's is current.
func (f *Fleet) WriteKubeconfig(path string) error {
	file := clientcmdapi.NewConfig()
	file.CurrentContext = f.clusters[0].Name()
	for _, c := range f.clusters {
		name, config := c.Name(), c.Config()
		file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
		file.AuthInfos[name] = &clientcmdapi.AuthInfo{ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}
		file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	if err := clientcmd.WriteToFile(*file, path); err != nil {
		return fmt.Errorf("write kubeconfig: %w", err)
	}
	return nil
}

// SaveLogs writes each cluster's logs to a subdirectory of dir that is named as the cluster.
func (f *Fleet) SaveLogs(dir string) error {
	return f.each(func(c *Cluster) error { return c.backend.saveLogs(filepath.Join(dir, c.Name())) })
}

// Stop removes the clusters, unless [Kind.Reuse] keeps them. Later calls return the first result.
func (f *Fleet) Stop() error {
	f.stopOnce.Do(func() {
		f.stopErr = f.each(func(c *Cluster) error {
			if c.backend == nil {
				return nil
			}
			return c.backend.stop()
		})
	})
	return f.stopErr
}

// each runs do for all clusters at once, and keeps every error.
func (f *Fleet) each(do func(*Cluster) error) error {
	errs := make([]error, len(f.clusters))
	var wg sync.WaitGroup
	for i, c := range f.clusters {
		wg.Go(func() {
			if err := do(c); err != nil {
				errs[i] = fmt.Errorf("cluster %s: %w", c.Name(), err)
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}
