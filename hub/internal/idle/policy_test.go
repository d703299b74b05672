package idle

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestTheFirstMatchingRuleDecides(t *testing.T) {
	var k berth.WorkspaceKind
	if err := yaml.UnmarshalStrict([]byte(`
spec:
  maxRunSeconds: 86400
  podTemplate:
    activityProbe: {podExec: {script: probe}}
    options:
      podConfig:
        spawner: {default: small}
        values: [{id: small}, {id: gpu, spawner: {labels: [{key: gpu, value: "1"}]}}]
  activityRules:
  - match: {matchNamespace: {selector: {matchLabels: {tier: vip}}}}
    effect: {pauseWorkspace: false}
    config: {secondsSinceActive: 16}
  - match: {matchNamespace: {selector: {matchLabels: {tier: class}}}, matchPodConfig: {selector: {matchLabels: {gpu: "1"}}}}
    effect: {pauseWorkspace: true}
    config: {secondsSinceActive: 60, minRunningSeconds: 120}
  - match: {matchNamespace: {selector: {matchLabels: {tier: broken}}}, matchPodConfig: {selector: {matchExpressions: [{key: a, operator: Near}]}}}
    effect: {pauseWorkspace: false}
  - effect: {pauseWorkspace: true}
    config: {secondsSinceActive: 3600}
`), &k); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		tier             string
		size             berth.OptionID
		idle, minRunning time.Duration
	}{
		"an exemption":               {tier: "vip", size: "gpu"},
		"both selectors":             {tier: "class", size: "gpu", idle: time.Minute, minRunning: 2 * time.Minute},
		"only the namespace":         {tier: "class", idle: time.Hour},
		"only the size":              {size: "gpu", idle: time.Hour},
		"a rule that cannot be read": {tier: "broken"},
		"a size that is gone":        {size: "huge"},
	} {
		t.Run(name, func(t *testing.T) {
			var ws berth.Workspace
			ws.Spec.PodTemplate.Options.PodConfig = tc.size
			want := policy{probed: true, idle: tc.idle, minRunning: tc.minRunning, maxRun: 24 * time.Hour}
			if got := policyOf(&k, &ws, labels.Set{"tier": tc.tier}); got != want {
				t.Errorf("policyOf() = %+v, want %+v", got, want)
			}
		})
	}
}
