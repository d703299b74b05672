package admission

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// subject holds the labels that filter rules test. A nil set is unknown, and fails every test.
type subject struct{ namespace, image, size labels.Set }

func subjectOf(k *berth.WorkspaceKind, namespace map[string]string, chosen berth.WorkspaceOptions) subject {
	return subject{
		namespace: labels.Merge(namespace, nil),
		image:     labelsOf(kind.Images(k).Find(chosen.ImageConfig)),
		size:      labelsOf(kind.Sizes(k).Find(chosen.PodConfig)),
	}
}

func labelsOf(option *berth.Option) labels.Set {
	if option == nil {
		return nil
	}
	set := labels.Set{}
	for _, label := range option.Spawner.Labels {
		set[label.Key] = label.Value
	}
	return set
}

func (s subject) meets(conditions []berth.FilterMatch) bool {
	for _, c := range conditions {
		if !passes(c.MatchNamespace, s.namespace) || !passes(c.MatchImageConfig, s.image) || !passes(c.MatchPodConfig, s.size) {
			return false
		}
	}
	return true
}

func passes(test *berth.RuleSelector, set labels.Set) bool {
	if test == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(&test.Selector)
	return err == nil && set != nil && selector.Matches(set)
}

// denial returns the effect of the scope's first matching rule if that rule denies, and otherwise nil.
func denial(rules []berth.FilterRule, scope berth.FilterScope, s subject) *berth.FilterAPIEffect {
	for _, rule := range rules {
		if rule.Scope == scope && s.meets(rule.Match) {
			if api := rule.Effect.API; api != nil && api.Deny {
				return api
			}
			break
		}
	}
	return nil
}

// checkFilters refuses what the kind's rules deny. A workspace may keep a pick that was already denied,
// but a new size may not bring its image under a denial, nor the reverse.
func (e workspaceEdit) checkFilters(k *berth.WorkspaceKind, namespace map[string]string, f *findings) {
	rules := k.Spec.FilterRules
	if len(rules) == 0 {
		return
	}
	before, after := kind.Chosen(k, e.old.Spec.PodTemplate.Options), kind.Chosen(k, e.next.Spec.PodTemplate.Options)
	was, is := subjectOf(k, namespace, before), subjectOf(k, namespace, after)
	check := func(scope berth.FilterScope, at *field.Path, pick string, repicked bool) {
		effect := denial(rules, scope, is)
		if effect == nil || (!e.created && !repicked && denial(rules, scope, was) != nil) {
			return
		}
		var reason string
		if effect.DenyMessage != nil {
			reason = effect.DenyMessage.Text
		}
		f.refuse(field.Forbidden(at, fmt.Sprintf("a filter rule of WorkspaceKind %q denies %q here%s", k.Name, pick, quotedDetail(reason))))
	}
	options := podTemplatePath().Child("options")
	check(berth.FilterScopeKind, field.NewPath("spec", "kind"), k.Name, false)
	check(berth.FilterScopeImage, options.Child("imageConfig"), string(after.ImageConfig), before.ImageConfig != after.ImageConfig)
	check(berth.FilterScopePod, options.Child("podConfig"), string(after.PodConfig), before.PodConfig != after.PodConfig)
}
