// Package release renders, installs and removes Berth's embedded charts. What it installs is an
// ordinary Helm release with the chart's name.
package release

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/kube"
	helmrelease "helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/deploy"
)

// The charts. Each name is also that of the chart's release and of its Deployment.
const (
	Hub   = "berth-hub"
	Agent = "berth-agent"
)

const maxHistory = 5

// ErrNotInstalled says that the cluster has no such release.
var ErrNotInstalled = errors.New("no Helm release")

// Values override a chart's values.yaml. The chart's schema gives them their types.
type Values map[string]any

// Set overrides the value at a dotted path.
func (v Values) Set(path string, value any) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		v[key] = value
		return
	}
	child, ok := v[key].(map[string]any)
	if !ok {
		child = map[string]any{}
		v[key] = child
	}
	Values(child).Set(rest, value)
}

// Release is one chart in one namespace.
type Release struct {
	Chart     string
	Namespace string
	Values    Values
	// ResetValues makes an upgrade forget the earlier release's values, which it otherwise keeps.
	ResetValues bool
}

// Validate checks the values against the chart's schema.
func (r Release) Validate() error {
	loaded, err := r.load()
	if err != nil {
		return err
	}
	if _, err := util.ToRenderValues(loaded, r.Values, common.ReleaseOptions{}, nil); err != nil {
		return fmt.Errorf("chart %s: %w", r.Chart, err)
	}
	return nil
}

// Render returns the manifests in the order of installation. It needs no cluster.
func (r Release) Render(ctx context.Context) (string, error) {
	loaded, err := r.load()
	if err != nil {
		return "", err
	}
	// The cluster's version is unknown here, and no template depends on it.
	loaded.Metadata.KubeVersion = ""
	install := r.installer(newConfiguration())
	install.DryRunStrategy = action.DryRunClient
	rendered, err := install.RunWithContext(ctx, loaded, r.Values)
	if err != nil {
		return "", fmt.Errorf("rendering chart %s: %w", r.Chart, err)
	}
	result, err := helmrelease.NewAccessor(rendered)
	if err != nil {
		return "", fmt.Errorf("rendering chart %s: %w", r.Chart, err)
	}
	return result.Manifest(), nil
}

// Apply installs the release in its existing namespace, or upgrades it. It does not wait for pods.
func (r Release) Apply(ctx context.Context, config *rest.Config) error {
	loaded, err := r.load()
	if err != nil {
		return err
	}
	helm, err := r.connect(config)
	if errors.Is(err, ErrNotInstalled) {
		if _, err := r.installer(helm).RunWithContext(ctx, loaded, r.Values); err != nil {
			return fmt.Errorf("installing chart %s: %w", r.Chart, err)
		}
		return nil
	}
	if err != nil {
		return err
	}
	upgrade := action.NewUpgrade(helm)
	upgrade.Namespace = r.Namespace
	upgrade.WaitStrategy = kube.HookOnlyStrategy
	upgrade.MaxHistory = maxHistory
	upgrade.ForceConflicts = true // or one kubectl edit would block every later upgrade
	upgrade.ResetValues, upgrade.ResetThenReuseValues = r.ResetValues, !r.ResetValues
	if _, err := upgrade.RunWithContext(ctx, r.Chart, loaded, r.Values); err != nil {
		return fmt.Errorf("upgrading release %s: %w", r.Chart, err)
	}
	return nil
}

// Uninstall removes the release but not its CustomResourceDefinitions. If there is none, it returns
// [ErrNotInstalled].
func (r Release) Uninstall(config *rest.Config) error {
	helm, err := r.connect(config)
	if err != nil {
		return err
	}
	uninstall := action.NewUninstall(helm)
	uninstall.WaitStrategy = kube.HookOnlyStrategy
	uninstall.DeletionPropagation = "background"
	if _, err := uninstall.Run(r.Chart); err != nil {
		return fmt.Errorf("uninstalling release %s: %w", r.Chart, err)
	}
	return nil
}

func (r Release) installer(helm *action.Configuration) *action.Install {
	install := action.NewInstall(helm)
	install.ReleaseName, install.Namespace = r.Chart, r.Namespace
	install.WaitStrategy = kube.HookOnlyStrategy
	install.ForceConflicts = true // the definitions may be left from an earlier release
	return install
}

// connect returns Helm's view of a cluster. It is usable even if the error is ErrNotInstalled.
func (r Release) connect(config *rest.Config) (*action.Configuration, error) {
	helm := newConfiguration()
	getter, err := newClientGetter(config, r.Namespace)
	if err != nil {
		return nil, err
	}
	if err := helm.Init(getter, r.Namespace, "secret"); err != nil {
		return nil, fmt.Errorf("starting Helm: %w", err)
	}
	switch _, err := helm.Releases.Last(r.Chart); {
	case errors.Is(err, driver.ErrReleaseNotFound):
		return helm, fmt.Errorf("%w %s in namespace %q", ErrNotInstalled, r.Chart, r.Namespace)
	case err != nil:
		return nil, fmt.Errorf("reading release %s: %w", r.Chart, err)
	}
	return helm, nil
}

func newConfiguration() *action.Configuration {
	return action.NewConfiguration(action.ConfigurationSetLogger(slog.DiscardHandler))
}

func (r Release) load() (*chart.Chart, error) {
	root := "charts/" + r.Chart
	var files []*archive.BufferedFile
	err := fs.WalkDir(deploy.Charts, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := deploy.Charts.ReadFile(path)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(path, root+"/"), Data: data})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading chart %s: %w", r.Chart, err)
	}
	loaded, err := loader.LoadFiles(files)
	if err != nil {
		return nil, fmt.Errorf("loading chart %s: %w", r.Chart, err)
	}
	return loaded, nil
}
