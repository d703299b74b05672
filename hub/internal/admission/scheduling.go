package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/quota"
)

func checkPreferences(preferences []berth.PreferredCluster, at *field.Path) (problems field.ErrorList) {
	for i, preference := range preferences {
		problems = append(problems, checkSelector(preference.Selector, at.Index(i).Child("selector"))...)
	}
	return problems
}

// checkPriority keeps people from putting themselves ahead of other teams.
func (s *server) checkPriority(ctx context.Context, e workspaceEdit, f *findings) error {
	priority := e.next.Spec.Priority
	if priority == nil || !differ(e.old.Spec.Priority, priority) {
		return nil
	}
	k, err := getKind(ctx, s.live, string(e.next.Spec.Kind))
	if err != nil {
		return client.IgnoreNotFound(err) // the hub lowers the priority once it knows the kind
	}
	quotas, err := quota.In(ctx, s.live, e.next.Namespace)
	if most := quota.MaxPriority(k, quotas); err == nil && *priority > most {
		f.refuse(field.Invalid(field.NewPath("spec", "priority"), *priority, fmt.Sprintf(
			"may be at most %d; an admin can allow more with the maxPriority of a WorkspaceQuota in namespace %q", most, e.next.Namespace)))
	}
	return err
}

func (e kindEdit) checkScheduling(f *findings) {
	before, after, at := e.old.Spec.Scheduling, e.next.Spec.Scheduling, field.NewPath("spec", "scheduling")
	if differ(before, after) {
		f.refuse(checkSelector(after.ClusterSelector, at.Child("clusterSelector"))...)
		f.refuse(checkPreferences(after.PreferredClusters, at.Child("preferredClusters"))...)
	}
	if after.PreemptibleAfterIdleSeconds > 0 && e.next.Spec.PodTemplate.ActivityProbe == nil {
		f.refuse(field.Forbidden(at.Child("preemptibleAfterIdleSeconds"), "telling idle from busy needs spec.podTemplate.activityProbe"))
	}
	for i, size := range e.next.Spec.PodTemplate.Options.PodConfig.Values {
		f.refuse(checkSelector(size.ClusterSelector, podTemplatePath().Child("options", "podConfig", "values").Index(i).Child("clusterSelector"))...)
	}
}

func checkNodePools(pools []berth.NodePool, at *field.Path, f *findings) {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, pool := range pools {
		at := at.Index(i)
		f.refuse(metavalidation.ValidateLabels(pool.Labels, at.Child("labels"))...)
		f.refuse(checkAmounts(pool.Allocatable, at.Child("allocatable"), corev1.ResourcePods)...)
		for j, taint := range pool.Taints {
			at := at.Child("taints").Index(j)
			f.refuse(metavalidation.ValidateLabelName(taint.Key, at.Child("key"))...)
			if !slices.Contains(effects, taint.Effect) {
				f.refuse(field.NotSupported(at.Child("effect"), taint.Effect, effects))
			}
		}
	}
}

func checkQuota(_ context.Context, c change[berth.WorkspaceQuota], f *findings) error {
	if c.next != nil {
		f.refuse(checkAmounts(c.next.Spec.Total, field.NewPath("spec", "total"), berth.ResourceWorkspaces, corev1.ResourceStorage)...)
		f.refuse(checkAmounts(c.next.Spec.PerOwner, field.NewPath("spec", "perOwner"), berth.ResourceWorkspaces, corev1.ResourceStorage)...)
	}
	return nil
}

// checkAmounts refuses a name that nothing would ever be counted under, such as ResourceQuota's requests.cpu.
func checkAmounts(amounts corev1.ResourceList, at *field.Path, further ...corev1.ResourceName) (problems field.ErrorList) {
	plain := slices.Concat(further, []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage})
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		text, amount := string(name), amounts[name]
		qualified := (strings.Contains(text, "/") || strings.HasPrefix(text, corev1.ResourceHugePagesPrefix)) && len(validation.IsQualifiedName(text)) == 0
		foreign := slices.ContainsFunc([]string{"requests.", "limits.", "count/"}, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
		switch {
		case !slices.Contains(plain, name) && (!qualified || foreign):
			problems = append(problems, field.Invalid(at, text, fmt.Sprintf("use one of %q, hugepages-SIZE, or an extended resource such as nvidia.com/gpu", plain)))
		case amount.Sign() < 0:
			problems = append(problems, field.Invalid(at.Key(text), amount.String(), "must not be negative"))
		case name != corev1.ResourceCPU && amount.CmpInt64(1<<20) < 0 && amount.MilliValue()%1000 != 0:
			problems = append(problems, field.Invalid(at.Key(text), amount.String(), "must be a whole number"))
		}
	}
	return problems
}
