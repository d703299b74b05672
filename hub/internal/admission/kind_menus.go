package admission

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

func valuesPath(menu kind.Menu) *field.Path {
	return podTemplatePath().Child("options", menu.Name, "values")
}

func checkMenu(before, after kind.Menu, f *findings) {
	if after.Find(after.Default) == nil {
		f.refuse(field.Invalid(podTemplatePath().Child("options", after.Name, "spawner", "default"), after.Default,
			"not on the menu; choose one of "+after.Choices()))
	}
	if maps.Equal(redirects(before), redirects(after)) {
		return
	}
	cycleFound := false
	for i, option := range after.Options {
		if option.Redirect == nil {
			continue
		}
		at := valuesPath(after).Index(i).Child("redirect", "to")
		if after.Find(option.Redirect.To) == nil {
			f.refuse(field.Invalid(at, option.Redirect.To, "not on the menu; choose one of "+after.Choices()))
		} else if _, err := after.Follow(option.ID); errors.Is(err, kind.ErrRedirectCycle) && !cycleFound {
			cycleFound = true // every other option on it would say the same
			f.refuse(field.Invalid(at, option.Redirect.To, err.Error()))
		}
	}
}

// redirects maps each of the menu's ids to its target, or to "".
func redirects(menu kind.Menu) map[berth.OptionID]berth.OptionID {
	targets := make(map[berth.OptionID]berth.OptionID, len(menu.Options))
	for _, option := range menu.Options {
		targets[option.ID] = ""
		if option.Redirect != nil {
			targets[option.ID] = option.Redirect.To
		}
	}
	return targets
}

// sameImage reports whether the option at this index has the spec that its id had before.
func (e kindEdit) sameImage(index int) bool {
	option := &e.next.Spec.PodTemplate.Options.ImageConfig.Values[index]
	return slices.ContainsFunc(e.old.Spec.PodTemplate.Options.ImageConfig.Values, func(old berth.ImageOption) bool {
		return old.ID == option.ID && !differ(old.Spec, option.Spec)
	})
}

// sameSize is sameImage for the other menu.
func (e kindEdit) sameSize(index int) bool {
	option := &e.next.Spec.PodTemplate.Options.PodConfig.Values[index]
	return slices.ContainsFunc(e.old.Spec.PodTemplate.Options.PodConfig.Values, func(old berth.PodOption) bool {
		return old.ID == option.ID && !differ(old.Spec, option.Spec)
	})
}

func (e kindEdit) checkImages(portsChanged bool, f *findings) {
	values := valuesPath(kind.Images(e.next))
	for i, option := range e.next.Spec.PodTemplate.Options.ImageConfig.Values {
		if !portsChanged && e.sameImage(i) {
			continue
		}
		for j, port := range option.Spec.Ports {
			at := values.Index(i).Child("spec", "ports").Index(j)
			e.checkPortID(port.ID, at.Child("id"), f)
			if slices.ContainsFunc(option.Spec.Ports[:j], func(p berth.ImagePort) bool { return p.Port == port.Port }) {
				f.refuse(field.Duplicate(at.Child("port"), port.Port))
			}
		}
	}
}

func (e kindEdit) checkSizes(f *findings) {
	values := valuesPath(kind.Sizes(e.next))
	for i, option := range e.next.Spec.PodTemplate.Options.PodConfig.Values {
		if e.sameSize(i) {
			continue
		}
		size, at := option.Spec, values.Index(i).Child("spec")
		checkResources(size.Resources, at.Child("resources"), f)
		f.refuse(metavalidation.ValidateLabels(size.NodeSelector, at.Child("nodeSelector"))...)
		f.refuse(checkTolerations(size.Tolerations, at.Child("tolerations"))...)
		if size.Affinity == nil || size.Affinity.NodeAffinity == nil {
			continue
		}
		if required := size.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
			if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
				f.refuse(field.Invalid(at.Child("affinity", "nodeAffinity"), field.OmitValueType{}, err.Error()))
			}
		}
	}
}

// checkResources guards the scheduler's sums: a negative amount would make room that does not exist.
func checkResources(resources corev1.ResourceRequirements, at *field.Path, f *findings) {
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		if limit := resources.Limits[name]; limit.Sign() < 0 {
			f.refuse(field.Invalid(at.Child("limits").Key(string(name)), limit.String(), "must not be negative"))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request, at := resources.Requests[name], at.Child("requests").Key(string(name))
		if request.Sign() < 0 {
			f.refuse(field.Invalid(at, request.String(), "must not be negative"))
		} else if limit, limited := resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			f.refuse(field.Invalid(at, request.String(), "must not exceed the limit, "+limit.String()))
		}
	}
}
