package admission

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// maxShebangBytes is the longest first line of a script that Linux reads whole.
const maxShebangBytes = 255

func (e kindEdit) checkActivityProbe(f *findings) {
	probe, at := e.next.Spec.PodTemplate.ActivityProbe, podTemplatePath().Child("activityProbe")
	if probe == nil {
		return
	}
	if probe.Jupyter != nil {
		e.checkPortID(probe.Jupyter.PortID, at.Child("jupyter", "portId"), f)
	}
	if probe.PodExec == nil {
		return
	}
	line, _, _ := strings.Cut(probe.PodExec.Script, "\n")
	at = at.Child("podExec", "script")
	if interpreter, found := strings.CutPrefix(line, "#!"); !found || strings.TrimSpace(interpreter) == "" {
		f.refuse(field.Invalid(at, field.OmitValueType{}, "the first line must name an interpreter, as #!/bin/sh does"))
	} else if len(line) > maxShebangBytes {
		f.refuse(field.Invalid(at, field.OmitValueType{}, fmt.Sprintf("the first line may have at most %d bytes", maxShebangBytes)))
	}
}

func checkRuleSelector(test *berth.RuleSelector, at *field.Path, f *findings) {
	if test != nil {
		f.refuse(checkSelector(&test.Selector, at.Child("selector"))...)
	}
}

func (e kindEdit) checkActivityRules(f *findings) {
	probe, catchAll := e.next.Spec.PodTemplate.ActivityProbe, -1
	for i, rule := range e.next.Spec.ActivityRules {
		at := field.NewPath("spec", "activityRules").Index(i)
		if rule.Match != nil {
			checkRuleSelector(rule.Match.MatchNamespace, at.Child("match", "matchNamespace"), f)
			checkRuleSelector(rule.Match.MatchPodConfig, at.Child("match", "matchPodConfig"), f)
		}
		if catchAll >= 0 {
			f.refuse(field.Forbidden(at, fmt.Sprintf("is never reached, since rule %d matches every workspace; that rule must be the last", catchAll)))
		} else if rule.Match == nil || *rule.Match == (berth.ActivityRuleMatch{}) {
			catchAll = i
		}
		if pause := rule.Effect.PauseWorkspace; pause == nil || !*pause {
			continue
		}
		if probe == nil {
			f.refuse(field.Forbidden(at.Child("effect", "pauseWorkspace"), "pausing needs spec.podTemplate.activityProbe"))
		} else if idle := rule.Config.SecondsSinceActive; idle < 2*probe.ProbeIntervalSeconds {
			f.warn("%s: secondsSinceActive (%d) is under twice probeIntervalSeconds (%d), so pauses may come late",
				at, idle, probe.ProbeIntervalSeconds)
		}
	}
}

func (e kindEdit) checkFilterRules(f *findings) {
	for i, rule := range e.next.Spec.FilterRules {
		at := field.NewPath("spec", "filterRules").Index(i)
		ui, api := rule.Effect.UI, rule.Effect.API
		if acts := (ui != nil && ui.Hide) || (api != nil && (api.Hide || api.Deny)); !acts {
			f.refuse(field.Required(at.Child("effect"), "set one of ui.hide, api.hide and api.deny to true"))
		}
		for j, match := range rule.Match {
			at := at.Child("match").Index(j)
			if rule.Scope == berth.FilterScopeKind && (match.MatchImageConfig != nil || match.MatchPodConfig != nil) {
				f.refuse(field.Forbidden(at, "a rule of the scope WORKSPACE_KIND can use only matchNamespace"))
			}
			checkRuleSelector(match.MatchNamespace, at.Child("matchNamespace"), f)
			checkRuleSelector(match.MatchImageConfig, at.Child("matchImageConfig"), f)
			checkRuleSelector(match.MatchPodConfig, at.Child("matchPodConfig"), f)
		}
	}
}
