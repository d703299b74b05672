package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Envtest runs each cluster as a kube-apiserver and an etcd on loopback, with RBAC enforced and
// fsync off. ServiceAccount admission is off too, so a pod needs no ServiceAccount.
type Envtest struct {
	// Assets is the directory that holds kube-apiserver and etcd. The default is $KUBEBUILDER_ASSETS.
	Assets string
	// APIServerFlags sets flags of every kube-apiserver, by name without the dashes.
	APIServerFlags map[string]string
}

type envtestCluster struct {
	env    *envtest.Environment
	logDir string
	logs   []*os.File
}

func (p Envtest) start(context.Context, Spec) (backend, error) {
	env, err := p.environment()
	if err != nil {
		return nil, err
	}
	c := &envtestCluster{env: env}
	if err := c.openLogs(); err != nil {
		return nil, errors.Join(err, c.removeLogs())
	}
	if _, err := env.Start(); err != nil {
		return nil, errors.Join(fmt.Errorf("%w%s", err, c.lastWords()), c.stop())
	}
	return c, nil
}

func (p Envtest) environment() (*envtest.Environment, error) {
	assets := cmp.Or(p.Assets, os.Getenv("KUBEBUILDER_ASSETS"))
	if assets == "" {
		return nil, errors.New("KUBEBUILDER_ASSETS is not set: point it at a directory that holds kube-apiserver and etcd")
	}
	etcd := &envtest.Etcd{Path: filepath.Join(assets, "etcd")}
	server := &envtest.APIServer{Path: filepath.Join(assets, "kube-apiserver")}
	for _, path := range []string{server.Path, etcd.Path} {
		if _, err := exec.LookPath(path); err != nil {
			return nil, fmt.Errorf("the envtest assets lack %s: %w", filepath.Base(path), err)
		}
	}
	etcd.Configure().Set("unsafe-no-fsync", "true")
	flags := server.Configure().
		Set("authorization-mode", "RBAC").
		// envtest's own range has room for 254 Services.
		Set("service-cluster-ip-range", "10.96.0.0/16").
		// Nothing reads the endpoints of the "kubernetes" Service, and keeping them writes to etcd at rest.
		Set("endpoint-reconciler-type", "none").
		Set("advertise-address", loopback).
		// Otherwise a watch that a test leaves open holds up the stop for a minute.
		Set("shutdown-watch-termination-grace-period", "1s")
	for name, value := range p.APIServerFlags {
		flags.Set(name, value)
	}
	return &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{APIServer: server, Etcd: etcd},
		Scheme:                   runtime.NewScheme(),
		UseExistingCluster:       new(false),
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  startTimeout,
	}, nil
}

func (c *envtestCluster) openLogs() (err error) {
	if c.logDir, err = os.MkdirTemp("", "fleet-envtest-"); err != nil {
		return err
	}
	for _, name := range []string{"kube-apiserver.log", "etcd.log"} {
		file, err := os.Create(filepath.Join(c.logDir, name))
		if err != nil {
			return err
		}
		c.logs = append(c.logs, file)
	}
	plane := &c.env.ControlPlane
	plane.APIServer.Out, plane.APIServer.Err = c.logs[0], c.logs[0]
	plane.Etcd.Out, plane.Etcd.Err = c.logs[1], c.logs[1]
	return nil
}

// lastWords returns the end of each log, since envtest reports a process that exits as a timeout.
func (c *envtestCluster) lastWords() string {
	const limit = 1000
	var words []byte
	for _, file := range c.logs {
		if text, err := os.ReadFile(file.Name()); err == nil && len(text) > 0 {
			words = fmt.Appendf(words, "\n%s ends:\n%s", filepath.Base(file.Name()), text[max(0, len(text)-limit):])
		}
	}
	return string(words)
}

func (c *envtestCluster) removeLogs() error {
	errs := make([]error, 0, len(c.logs)+1)
	for _, file := range c.logs {
		errs = append(errs, file.Close())
	}
	return errors.Join(append(errs, os.RemoveAll(c.logDir))...)
}

func (c *envtestCluster) config() *rest.Config { return c.env.Config }

func (*envtestCluster) host() string { return loopback }

func (*envtestCluster) hostAddress(port int32) (string, error) { return hostPort(loopback, port), nil }

func (c *envtestCluster) saveLogs(dir string) error {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	for _, file := range c.logs {
		text, err := os.ReadFile(file.Name())
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(file.Name())), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *envtestCluster) stop() error { return errors.Join(c.env.Stop(), c.removeLogs()) }
