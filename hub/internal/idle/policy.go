package idle

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// policy is what a kind asks for one workspace. A duration of zero is no limit.
type policy struct {
	probed           bool
	idle, minRunning time.Duration
	maxRun           time.Duration
	// preemptible is the idle time after which a higher priority may have its room.
	preemptible time.Duration
}

func policyOf(k *berth.WorkspaceKind, ws *berth.Workspace, namespace labels.Set) policy {
	p := policy{probed: k.Spec.PodTemplate.ActivityProbe != nil, maxRun: seconds(k.Spec.MaxRunSeconds)}
	size := kind.Sizes(k).Find(kind.Chosen(k, ws.Spec.PodTemplate.Options).PodConfig)
	if !p.probed || size == nil {
		return p
	}
	p.preemptible = seconds(k.Spec.Scheduling.PreemptibleAfterIdleSeconds)
	sizeLabels := labels.Set{}
	for _, label := range size.Spawner.Labels {
		sizeLabels[label.Key] = label.Value
	}
	for _, rule := range k.Spec.ActivityRules {
		matched, err := matches(rule.Match, namespace, sizeLabels)
		if err == nil && !matched {
			continue
		}
		// A rule that cannot be read may be an exemption, so it ends the search too.
		if pause := rule.Effect.PauseWorkspace; err == nil && pause != nil && *pause {
			p.idle, p.minRunning = seconds(rule.Config.SecondsSinceActive), seconds(rule.Config.MinRunningSeconds)
		}
		break
	}
	return p
}

func matches(match *berth.ActivityRuleMatch, namespace, size labels.Set) (bool, error) {
	if match == nil {
		return true, nil
	}
	if passed, err := passes(match.MatchNamespace, namespace); !passed {
		return false, err
	}
	return passes(match.MatchPodConfig, size)
}

func passes(test *berth.RuleSelector, set labels.Set) (bool, error) {
	if test == nil {
		return true, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&test.Selector)
	return err == nil && selector.Matches(set), err
}

// grain is how far a time in status may lag before it is worth a write.
func (p policy) grain() time.Duration {
	const finest, coarsest = 5 * time.Second, 5 * time.Minute
	if p.idle == 0 {
		return coarsest
	}
	return min(max(p.idle/10, finest), coarsest)
}

func seconds(n int32) time.Duration { return time.Duration(n) * time.Second }
