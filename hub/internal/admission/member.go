package admission

import (
	"context"
	"slices"

	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func checkMember(_ context.Context, c change[berth.MemberCluster], f *findings) error {
	if c.next == nil {
		return nil
	}
	var before berth.MemberClusterSpec
	if c.old != nil {
		before = c.old.Spec
	}
	after, at := c.next.Spec, field.NewPath("spec")
	if differ(before.NamespaceSelector, after.NamespaceSelector) {
		f.refuse(checkSelector(after.NamespaceSelector, at.Child("namespaceSelector"))...)
	}
	if differ(before.Taints, after.Taints) {
		checkTaints(after.Taints, at.Child("taints"), f)
	}
	if differ(before.Autoscaling, after.Autoscaling) {
		checkNodePools(after.Autoscaling.NodePools, at.Child("autoscaling", "nodePools"), f)
	}
	if labels := after.Defaults.NamespaceLabels; differ(before.Defaults.NamespaceLabels, labels) {
		f.refuse(checkLabels(labels, at.Child("defaults", "namespaceLabels"))...)
	}
	return nil
}

func checkTaints(taints []berth.MemberTaint, at *field.Path, f *findings) {
	for i, taint := range taints {
		f.refuse(metavalidation.ValidateLabelName(taint.Key, at.Index(i).Child("key"))...)
		f.refuse(invalid(at.Index(i).Child("value"), taint.Value, validation.IsValidLabelValue)...)
		if slices.ContainsFunc(taints[:i], func(t berth.MemberTaint) bool { return t.Key == taint.Key && t.Effect == taint.Effect }) {
			f.refuse(field.Duplicate(at.Index(i), taint.Key+":"+string(taint.Effect)))
		}
	}
}
