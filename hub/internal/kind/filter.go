package kind

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Filter applies a kind's filter rules to one choice. A nil set is unknown, and fails every test.
type Filter struct {
	rules                  []berth.FilterRule
	namespace, image, size labels.Set
}

// FilterFor takes the labels of the workspace's namespace. An option that is left empty is unknown.
func FilterFor(k *berth.WorkspaceKind, namespace map[string]string, chosen berth.WorkspaceOptions) Filter {
	return Filter{
		rules:     k.Spec.FilterRules,
		namespace: labels.Merge(namespace, nil),
		image:     labelsOf(Images(k).Find(chosen.ImageConfig)),
		size:      labelsOf(Sizes(k).Find(chosen.PodConfig)),
	}
}

// Ruling is the effect of a filter rule. The zero Ruling allows the item, and shows it.
type Ruling struct {
	Hidden, Denied bool
	// Reason is the admin's text for a denial, if there is one.
	Reason string
}

// Rule returns the effect of the scope's first rule that matches.
func (f Filter) Rule(scope berth.FilterScope) (ruling Ruling) {
	for _, rule := range f.rules {
		if rule.Scope != scope || !f.meets(rule.Match) {
			continue
		}
		ruling.Hidden = rule.Effect.UI != nil && rule.Effect.UI.Hide
		if api := rule.Effect.API; api != nil {
			ruling.Hidden, ruling.Denied = ruling.Hidden || api.Hide, api.Deny
			if api.DenyMessage != nil {
				ruling.Reason = api.DenyMessage.Text
			}
		}
		break
	}
	return ruling
}

func (f Filter) meets(conditions []berth.FilterMatch) bool {
	for _, c := range conditions {
		if !passes(c.MatchNamespace, f.namespace) || !passes(c.MatchImageConfig, f.image) || !passes(c.MatchPodConfig, f.size) {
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
