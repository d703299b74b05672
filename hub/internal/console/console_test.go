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
	"github.com/berth-project/berth/hub/internal/access/connect"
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
		berth.ReasonCloning: "Restoring", berth.ReasonPulling: "Pulling", berth.ReasonNotReady: "Starting",
	} {
		ws := &berth.Workspace{Status: berth.WorkspaceStatus{State: berth.WorkspacePending, Conditions: []metav1.Condition{{Type: berth.ConditionReady, Reason: reason}}}}
		var got []string
		for _, step := range (summary{Workspace: ws}).Steps() {
			if step.Current {
				got = append(got, step.Label)
			}
		}
		equal(t, got, []string{want})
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

func TestADraftHasTheFormsDiskAndClaims(t *testing.T) {
	kinds := parse[*berth.WorkspaceStorage](t, `{type: PerWorkspace, size: 5Gi, storageClassName: fast}`)
	for name, tc := range map[string]struct {
		form formView
		want string
	}{
		"kept files need a disk": {formView{Keep: true, AskedSize: "2"}, `storage: {type: Async, size: 2Gi}`},
		"others need none":       {formView{}, `storage: {type: Ephemeral}`},
		"the kind's home":        {formView{Home: kinds}, `storage: {type: PerWorkspace, size: 5Gi, storageClassName: fast}`},
		"with another size":      {formView{Home: kinds, AskedSize: "9"}, `storage: {type: PerWorkspace, size: 9Gi, storageClassName: fast}`},
		"what is half typed is skipped": {
			formView{Keep: true, AskedSize: "0.", Extras: extras{Data: []extra{{Name: "genomes"}, {Name: "gen-"}}}},
			`{storage: {type: Async}, podTemplate: {volumes: {data: [{pvcName: genomes, mountPath: /data/genomes, readOnly: true}]}}}`,
		},
	} {
		t.Run(name, func(t *testing.T) { equal(t, tc.form.draft(), parse[berth.WorkspaceSpec](t, tc.want)) })
	}
	equal(t, kinds.Size.String(), "5Gi")
}

func TestAnOutlookBlamesTheDiskOnlyIfThatIsAllThatLacks(t *testing.T) {
	const noDisk = "No cluster can give it a disk of this size. Ask for a smaller one"
	for name, tc := range map[string]struct {
		room, disks, optional, unknown bool
		want                           string
	}{
		"all is there":          {room: true, disks: true},
		"no disk":               {room: true, want: noDisk},
		"no disk, but a choice": {room: true, optional: true, want: noDisk + ", or untick “Keep my files”"},
		"no sign of storage":    {room: true, disks: true, unknown: true, want: "east has room, but no known storage. Ask an admin"},
		"no room either way":    {want: "No cluster has room for it now"},
	} {
		t.Run(name, func(t *testing.T) {
			ws := parse[*berth.Workspace](t, `spec: {storage: {type: Async}}`)
			equal(t, forecaster{diskOptional: tc.optional, makesDisks: func(string) bool { return !tc.unknown }, explain: func(ws *berth.Workspace) *connect.Explanation {
				row := connect.MemberRow{Name: "east"}
				if tc.room && (tc.disks || !ws.Spec.Storage.Persistent()) {
					row.Score = &connect.Score{}
				}
				return &connect.Explanation{Members: []connect.MemberRow{row}}
			}}.outlook(ws).Text, tc.want)
		})
	}
}

func TestAComingPauseIsANoticeIfItErasesFiles(t *testing.T) {
	for spec, want := range map[string][]notice{
		`{}`:                       {{toneWarn, "Its files will be erased when it pauses by itself.", "soon"}},
		`{paused: true}`:           nil,
		`{storage: {type: Async}}`: nil,
	} {
		ws := parse[*berth.Workspace](t, `{spec: `+spec+`, status: {activity: {nextPause: {message: soon}}}}`)
		equal(t, summary{Workspace: ws}.Notices(), want)
	}
}

func TestSignOutClearsOnlyASiteThatIsBerthsOwn(t *testing.T) {
	for name, tc := range map[string]struct {
		hub, domain string
		want        bool
	}{
		"the hub is at the domain":      {"example.net:8443", "example.net:8443", true},
		"or below it":                   {"hub.example.co.uk", "example.co.uk", true},
		"others may share the site":     {"berth.example.net", "berth.example.net", false},
		"workspaces are on another":     {"example.com", "example.net", false},
		"the domain is a public suffix": {"hub.github.io", "github.io", false},
	} {
		t.Run(name, func(t *testing.T) { equal(t, isBerthsOwnSite("https://"+tc.hub, "https://a-1234."+tc.domain), tc.want) })
	}
}
