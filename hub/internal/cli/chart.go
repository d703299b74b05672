package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/cli/values"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/pkg/operator"
)

// chartFlags are the chart values that install and join share.
type chartFlags struct {
	values values.Options
	image  string
	reset  bool
}

func (f *chartFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.values.ValueFiles, "values", "f", nil, "A `FILE` of chart values (repeatable)")
	flags.StringArrayVar(&f.values.Values, "set", nil, "A chart value, as `KEY=VALUE` (repeatable)")
	flags.StringArrayVar(&f.values.StringValues, "set-string", nil, "A chart value that stays a string, as `KEY=VALUE` (repeatable)")
	flags.StringVar(&f.image, "image", "", "Berth's image")
	flags.BoolVar(&f.reset, "reset-values", false, "On an upgrade, forget the values given earlier")
}

func (f *chartFlags) release(chart, namespace string) (release.Release, error) {
	merged, err := f.values.MergeValues(nil)
	if err != nil {
		return release.Release{}, fmt.Errorf("reading chart values: %w", err)
	}
	r := release.Release{Chart: chart, Namespace: namespace, Values: merged, ResetValues: f.reset}
	setIfGiven(r.Values, "image", f.image)
	return r, nil
}

func setIfGiven[T comparable](v release.Values, path string, value T) {
	var zero T
	if value != zero {
		v.Set(path, value)
	}
}

// awaitUpgrade waits until no pod from before an upgrade is left to answer in place of the new one.
func awaitUpgrade(ctx context.Context, w *waiter, c *cluster, r release.Release) error {
	return w.poll(ctx, "the new "+r.Chart+" pod", func(ctx context.Context) (string, error) {
		var d appsv1.Deployment
		if err := c.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Chart}, &d); err != nil {
			return "", fmt.Errorf("reading Deployment %s: %w", r.Chart, err)
		}
		status := d.Status
		if d.Generation == 1 || (status.ObservedGeneration == d.Generation && status.AvailableReplicas > 0 && status.UpdatedReplicas == status.Replicas) {
			return "", nil
		}
		return podTrouble(ctx, c, r, "Deployment "+r.Chart+" is replacing its pod"), nil
	})
}

// podTrouble says what keeps a release's pod from starting. If it finds nothing, it returns the fallback.
func podTrouble(ctx context.Context, c *cluster, r release.Release, fallback string) string {
	var pods corev1.PodList
	if c.List(ctx, &pods, client.InNamespace(r.Namespace), client.MatchingLabels{"app.kubernetes.io/name": r.Chart}) != nil {
		return fallback
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return withMessage("pod "+pod.Name+" has no node", condition.Message)
			}
		}
		for _, container := range pod.Status.ContainerStatuses {
			if waiting := container.State.Waiting; waiting != nil {
				return withMessage("pod "+pod.Name+" is in "+waiting.Reason, waiting.Message)
			}
		}
	}
	return fallback
}

func (a *app) applyRelease(ctx context.Context, c *cluster, r release.Release) error {
	a.progress("applying chart %s to namespace %s at %s", r.Chart, r.Namespace, c.config.Host)
	if err := c.ensureNamespace(ctx, r.Namespace); err != nil {
		return err
	}
	return r.Apply(ctx, c.config)
}

// printRelease prints the namespace and the chart's objects.
func (a *app) printRelease(ctx context.Context, r release.Release) error {
	manifests, err := r.Render(ctx)
	if err != nil {
		return err
	}
	if err := new(output).printObject(a.Out, operator.NewScheme(), newSystemNamespace(r.Namespace)); err != nil {
		return err
	}
	_, err = fmt.Fprint(a.Out, manifests)
	return err
}
