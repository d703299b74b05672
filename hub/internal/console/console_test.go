package console

import (
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

const filteredKind = `
spec:
  filterRules:
    - {scope: IMAGE_CONFIG, match: [{matchImageConfig: {selector: {matchLabels: {stage: beta}}}}], effect: {ui: {hide: true}}}
    - scope: POD_CONFIG
      match: [{matchNamespace: {selector: {matchLabels: {tier: free}}}}, {matchPodConfig: {selector: {matchLabels: {gpu: "yes"}}}}]
      effect: {api: {deny: true, denyMessage: {text: Paid only}}}
    - scope: IMAGE_CONFIG
      match: [{matchImageConfig: {selector: {matchLabels: {cuda: "yes"}}}}, {matchPodConfig: {selector: {matchLabels: {gpu: "no"}}}}]
      effect: {api: {deny: true}}
  podTemplate:
    options:
      imageConfig:
        spawner: {default: plain}
        values:
          - {id: old, spawner: {hidden: true}}
          - {id: beta, spawner: {labels: [{key: stage, value: beta}]}}
          - {id: cuda, spawner: {labels: [{key: cuda, value: "yes"}]}}
          - {id: plain}
      podConfig:
        spawner: {default: gpu}
        values:
          - {id: cpu, spawner: {labels: [{key: gpu, value: "no"}]}}
          - {id: gpu, spawner: {labels: [{key: gpu, value: "yes"}]}}
`

func TestMenusHonourTheKind(t *testing.T) {
	k, free := parse[berth.WorkspaceKind](t, filteredKind), map[string]string{"tier": "free"}
	describe := func(m menu) (text string) {
		for _, c := range m.Choices {
			text += string(c.ID) + map[bool]string{true: "*"}[c.ID == m.Picked] + map[bool]string{true: "(" + c.Denied + ")"}[c.Denied != ""] + " "
		}
		return text
	}
	for name, tc := range map[string]struct {
		namespace      map[string]string
		present, asked berth.WorkspaceOptions
		want           string
	}{
		"the defaults":                    {want: "cuda plain* | cpu gpu* "},
		"a denied default gives way":      {namespace: free, want: "cuda plain* | cpu* gpu(Paid only) "},
		"an image rules a size out":       {asked: berth.WorkspaceOptions{ImageConfig: "cuda", PodConfig: "cpu"}, want: "cuda* plain | cpu(Not available here) gpu* "},
		"nothing is left":                 {namespace: free, asked: berth.WorkspaceOptions{ImageConfig: "cuda"}, want: "cuda* plain | cpu(Not available here) gpu(Paid only) "},
		"a hidden one is not to be asked": {asked: berth.WorkspaceOptions{ImageConfig: "old"}, want: "cuda plain* | cpu gpu* "},
		"a workspace keeps its own":       {namespace: free, present: berth.WorkspaceOptions{ImageConfig: "old", PodConfig: "gpu"}, want: "old* cuda plain | cpu gpu* "},
	} {
		t.Run(name, func(t *testing.T) {
			m := menusFor(&k, tc.namespace, tc.present, tc.asked)
			equal(t, describe(m.Images)+"| "+describe(m.Sizes), tc.want)
		})
	}
}

func TestCardsLeaveOutHiddenKindsAndForeignPictures(t *testing.T) {
	const free = `match: [{matchNamespace: {selector: {matchLabels: {tier: free}}}}]`
	kinds := parse[[]berth.WorkspaceKind](t, `
- spec: {spawner: {displayName: Denied}, filterRules: [{scope: WORKSPACE_KIND, `+free+`, effect: {api: {deny: true}}}]}
- spec: {spawner: {displayName: Filtered}, filterRules: [{scope: WORKSPACE_KIND, `+free+`, effect: {api: {hide: true}}}]}
- spec: {spawner: {displayName: Hidden, hidden: true}}
- spec: {spawner: {displayName: Aged, deprecated: true}}
- spec: {spawner: {displayName: émacs, logo: {url: "https://elsewhere.test/logo.svg"}}}
`)
	var got []string
	for _, card := range cardsFor(kinds, site{labels: map[string]string{"tier": "free"}}) {
		got = append(got, card.Initial+card.Picture+card.Denied)
	}
	equal(t, got, []string{"É", "A", "D" + deniedHere})
}

func TestQuotaLeftIsTheTightest(t *testing.T) {
	quotas := parse[[]berth.WorkspaceQuota](t, `
- spec: {total: {cpu: 10, memory: 8Gi}, perOwner: {cpu: 4, memory: 4Gi}}
  status: {used: {cpu: 9500m, memory: 2Gi}, owners: [{owner: me, used: {cpu: 1, memory: 1536Mi}}]}
- spec: {total: {nvidia.com/gpu: 1}}
  status: {used: {nvidia.com/gpu: 2}}
`)
	var got []string
	for _, g := range quotaLeft(quotas, "me") {
		got = append(got, g.Label+" "+g.Left())
	}
	equal(t, got, []string{"CPU 0.5 of 10", "GPU (nvidia.com) 0 of 1", "Memory 2.5 GiB of 4 GiB"})
}

func TestAMembersBarsCountWhatIsReserved(t *testing.T) {
	m := parse[berth.MemberCluster](t, `{metadata: {name: east}, status: {allocatable: {cpu: 8, memory: 16Gi, pods: 110, amd.com/gpu: 4}, free: {cpu: 2, memory: 15Gi}}}`)
	storages := parse[[]berth.LocalStorage](t, `[{metadata: {name: ssd}, status: {members: [{cluster: west, free: 1Gi}, {cluster: east, free: 30Gi, reserved: 10Gi}]}}]`)
	var got []string
	for _, g := range cardOf(&m, storages).Gauges {
		got = append(got, g.Label+" "+g.Left())
	}
	equal(t, got, []string{"CPU 2 of 8", "Memory 15 GiB of 16 GiB", "GPU (amd.com) 0 of 4", "Disk (ssd) 30 GiB of 40 GiB"})
}

func TestStepsFollowTheReason(t *testing.T) {
	for reason, want := range map[string]string{
		berth.ReasonDelivering: "Placing", berth.ReasonRestoring: "Restoring", berth.ReasonInitializing: "Restoring",
		berth.ReasonPulling: "Pulling", berth.ReasonNotReady: "Starting",
	} {
		ws := &berth.Workspace{Status: berth.WorkspaceStatus{State: berth.WorkspacePending, Conditions: []metav1.Condition{{Type: berth.ConditionReady, Reason: reason}}}}
		var got string
		for _, step := range (summary{Workspace: ws}).Steps() {
			if step.Current {
				got += step.Label
			}
		}
		equal(t, got, want)
	}
}

func TestNamesComeFromWhatPeopleType(t *testing.T) {
	for title, want := range map[string]string{
		"thesis": "thesis", "  Größe & Maß 2!": "gro-e-ma-2", "Ｃafé": "cafe", "论文": "", "../..": "", strings.Repeat("ab ", 30): strings.Repeat("ab-", 13) + "ab",
	} {
		equal(t, nameFor(title), want)
	}
}

func TestHomeSizes(t *testing.T) {
	for text, want := range map[string]string{"20": "20Gi", "0.25": "256Mi", "1,5": "1536Mi", "0": "", "-1": "", "NaN": "", "Inf": "", "20Gi": "", "1,000": "", "1e9": ""} {
		var got string
		if size, err := parseHomeSize(text); err == nil {
			got = size.String()
		}
		equal(t, text+" "+got, text+" "+want)
	}
}

func TestExtrasSkipEmptyRowsAndDefaultPaths(t *testing.T) {
	var pod berth.WorkspacePodTemplate
	readExtras(url.Values{
		"data-name": {"", " genomes ", "out"}, "data-value": {"", "", "/out"}, "data-mode": {"read", "read", "write"}, "env-name": {"A"},
	}).addTo(&pod)
	equal(t, pod, berth.WorkspacePodTemplate{Env: []corev1.EnvVar{{Name: "A"}}, Volumes: berth.WorkspaceVolumes{Data: []berth.DataVolume{
		{PVCName: "genomes", MountPath: "/data/genomes", ReadOnly: true}, {PVCName: "out", MountPath: "/out"},
	}}})
}

func TestRelativeTimes(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-59 * time.Second: "just now", -time.Minute: "1 min ago", -time.Hour: "1 hour ago", 720*time.Hour - time.Minute: "in 30 days",
	} {
		equal(t, relative(d), want)
	}
}

func TestAUserIsHeldToARate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits()
		for range requestBurst {
			equal(t, l.admit("busy") == nil, true)
		}
		equal(t, l.admit("busy") == nil, false)
		equal(t, l.admit("another") == nil, true)
		time.Sleep(time.Second)
		equal(t, l.admit("busy") == nil, true)
	})
}
