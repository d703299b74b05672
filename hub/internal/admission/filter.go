package admission

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// checkFilters refuses what the kind's rules deny. A workspace may keep a pick that was already denied,
// but a new size may not bring its image under a denial, nor the reverse.
func (e workspaceEdit) checkFilters(k *berth.WorkspaceKind, namespace map[string]string, f *findings) {
	if len(k.Spec.FilterRules) == 0 {
		return
	}
	before, after := kind.Chosen(k, e.old.Spec.PodTemplate.Options), kind.Chosen(k, e.next.Spec.PodTemplate.Options)
	was, is := kind.FilterFor(k, namespace, before), kind.FilterFor(k, namespace, after)
	check := func(scope berth.FilterScope, at *field.Path, pick string, repicked bool) {
		if ruling := is.Rule(scope); ruling.Denied && (e.created || repicked || !was.Rule(scope).Denied) {
			f.refuse(field.Forbidden(at, fmt.Sprintf("a filter rule of WorkspaceKind %q denies %q here%s", k.Name, pick, quotedDetail(ruling.Reason))))
		}
	}
	options := podTemplatePath().Child("options")
	check(berth.FilterScopeKind, field.NewPath("spec", "kind"), k.Name, false)
	check(berth.FilterScopeImage, options.Child("imageConfig"), string(after.ImageConfig), before.ImageConfig != after.ImageConfig)
	check(berth.FilterScopePod, options.Child("podConfig"), string(after.PodConfig), before.PodConfig != after.PodConfig)
}
