package plan

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

func node() *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n", Labels: map[string]string{corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			Allocatable: corev1.ResourceList{"cpu": resource.MustParse("2"), "pods": resource.MustParse("9")},
		},
	}
}

func TestPlace(t *testing.T) {
	path := func(name, fileSystem string) member.LocalPathStatus {
		return member.LocalPathStatus{Path: name, FileSystem: fileSystem, Capacity: *Bytes(10)}
	}
	taken := func(path string, size int64, wiped bool) func(*Site) {
		return func(s *Site) {
			s.Volumes = []member.LocalVolume{{Spec: member.LocalVolumeSpec{Path: path, Size: *Bytes(size)}, Status: member.LocalVolumeStatus{Wiped: wiped}}}
		}
	}
	taint := func(key string) func(*Site) {
		return func(s *Site) { s.Node.Spec.Taints = []corev1.Taint{{Key: key, Effect: corev1.TaintEffectNoSchedule}} }
	}
	type result struct {
		path, reason string
		total        int64
	}
	for name, tc := range map[string]struct {
		change func(*Site)
		size   int64
		want   result
	}{
		"an exact fit takes the first path":      {taken("/a", 4, false), 6, result{"/a", "", 16}},
		"two paths on a file system count once":  {taken("/a", 5, false), 6, result{"/c", "", 15}},
		"another storage's volumes count":        {taken("/other", 5, false), 6, result{"/c", "", 15}},
		"a wiped volume does not":                {taken("/a", 10, true), 10, result{"/a", "", 20}},
		"file systems do not add up":             {taken("/a", 0, false), 11, result{"", ReasonNoRoom, 20}},
		"a bad path is passed over":              {func(s *Site) { s.Reports[0].Status.Paths[0].Problem = "bad" }, 1, result{"/b", "", 20}},
		"a taint of the admin's closes the node": {taint("gpu"), 1, result{"", ReasonNodeUnusable, 20}},
		"a cordon does not":                      {taint(corev1.TaintNodeUnschedulable), 1, result{"/a", "", 20}},
		"a node that is down takes nothing":      {func(s *Site) { s.Node.Status.Conditions = nil }, 1, result{"", ReasonNodeUnusable, 20}},
		"nor one that has not reported":          {func(s *Site) { s.Reports = nil }, 1, result{"", ReasonNodeUnusable, 0}},
	} {
		site := Site{Node: node(), Reports: []member.LocalNode{
			{Spec: member.LocalNodeSpec{Storage: "s"}, Status: member.LocalNodeStatus{Paths: []member.LocalPathStatus{path("/a", "1"), path("/b", "1"), path("/c", "2")}}},
			{Spec: member.LocalNodeSpec{Storage: "t"}, Status: member.LocalNodeStatus{Paths: []member.LocalPathStatus{path("/other", "1")}}},
		}}
		tc.change(&site)
		chosen, refusal := site.Place(&member.AssignedLocalStorage{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, tc.size)
		_, total := site.Room("s")
		if got := (result{chosen, refusal.Reason, total}); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestNext(t *testing.T) {
	now := metav1.Now()
	type change = func(*Life)
	phase := func(phase corev1.PersistentVolumePhase, age time.Duration) change {
		return func(l *Life) {
			l.Claim, l.PV.Status = nil, corev1.PersistentVolumeStatus{Phase: phase, LastPhaseTransitionTime: new(metav1.NewTime(now.Add(-age)))}
		}
	}
	released, dayOld, fresh := phase(corev1.VolumeReleased, 0), phase(corev1.VolumeAvailable, UnclaimedFor), phase(corev1.VolumeAvailable, UnclaimedFor-1)
	retain := func(l *Life) { l.PV.Spec.PersistentVolumeReclaimPolicy = corev1.PersistentVolumeReclaimRetain }
	deleted := func(l *Life) { l.PV.DeletionTimestamp = &now }
	noPV := func(l *Life) { l.PV = nil }
	unpublished := func(l *Life) { l.PV, l.Volume.Spec.Published, l.Claim.Spec.VolumeName = nil, false, "" }
	ordered := func(l *Life) { l.Volume.Spec.Wipe = true }
	wiped := func(l *Life) { l.Volume.Status.Wiped = true }
	named := func(l *Life) {
		l.Claim = &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "v"}}
	}
	for name, tc := range map[string]struct {
		changes []change
		want    Step
	}{
		"bound":                              {nil, Rest},
		"made":                               {[]change{unpublished}, Publish},
		"not made yet":                       {[]change{unpublished, func(l *Life) { l.Volume.Status = member.LocalVolumeStatus{} }}, Rest},
		"its claim went elsewhere first":     {[]change{unpublished, func(l *Life) { l.Claim.Annotations = nil }}, Wipe},
		"deleted while bound":                {[]change{deleted}, Rest},
		"its PersistentVolume was forced":    {[]change{noPV}, Publish},
		"absence deletes nothing":            {[]change{released, noPV}, Rest},
		"released":                           {[]change{released}, Retire},
		"released, and named by a new claim": {[]change{released, named}, Rest},
		"released, and its claimRef cleared": {[]change{released, func(l *Life) { l.PV.Spec.ClaimRef = nil }}, Rest},
		"retired":                            {[]change{released, deleted}, Wipe},
		"retained":                           {[]change{released, retain}, Rest},
		"retained and deleted":               {[]change{released, retain, deleted}, LetGo},
		"unclaimed for less than a day":      {[]change{fresh}, Rest},
		"unclaimed for a day":                {[]change{dayOld}, Retire},
		"unclaimed and retained":             {[]change{dayOld, retain}, Rest},
		"unclaimed as its storage goes":      {[]change{fresh, func(l *Life) { l.StorageDeleting = true }}, Retire},
		"being wiped":                        {[]change{released, deleted, ordered}, Rest},
		"to be wiped on a removed node":      {[]change{released, deleted, ordered, func(l *Life) { l.NodeGone = true }}, LetGo},
		"wiped":                              {[]change{released, deleted, ordered, wiped}, LetGo},
		"all gone":                           {[]change{released, noPV, ordered, wiped}, Forget},
	} {
		life := Life{
			Now: now.Time,
			Volume: &member.LocalVolume{
				ObjectMeta: metav1.ObjectMeta{Name: "v"},
				Spec:       member.LocalVolumeSpec{Node: "n", Published: true, Claim: member.LocalVolumeClaim{UID: "u"}},
				Status:     member.LocalVolumeStatus{Size: *Bytes(1)},
			},
			PV: &corev1.PersistentVolume{
				Spec:   corev1.PersistentVolumeSpec{PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete, ClaimRef: &corev1.ObjectReference{UID: "u"}},
				Status: corev1.PersistentVolumeStatus{Phase: corev1.VolumeBound},
			},
			Claim: &corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{UID: "u", Annotations: map[string]string{volume.AnnSelectedNode: "n"}},
				Spec:       corev1.PersistentVolumeClaimSpec{VolumeName: "v"},
			},
		}
		for _, change := range tc.changes {
			change(&life)
		}
		if got, _ := life.Next(); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestCheck(t *testing.T) {
	type spec = corev1.PersistentVolumeClaimSpec
	for name, tc := range map[string]struct {
		spec         spec
		spread, want string
	}{
		"one pod":         {spec: spec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOncePod}}, spread: "Strict"},
		"many nodes":      {spec: spec{AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}}, want: ReasonUnsupported},
		"a block device":  {spec: spec{VolumeMode: new(corev1.PersistentVolumeBlock)}, want: ReasonUnsupported},
		"a data source":   {spec: spec{DataSourceRef: &corev1.TypedObjectReference{}}, want: ReasonUnsupported},
		"a selector":      {spec: spec{Selector: &metav1.LabelSelector{}}, want: ReasonUnsupported},
		"a spread's typo": {spread: "strcit", want: ReasonUnsupported},
	} {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{AnnotationSpread: tc.spread}}, Spec: tc.spec}
		if got := Check(claim); got.Reason != tc.want {
			t.Errorf("%s: got %+v, want %q", name, got, tc.want)
		}
	}
}

func TestSize(t *testing.T) {
	for request, want := range map[string][2]int64{"1": {1, 16 << 20}, "100M": {100e6, 96 << 20}, "1Gi": {1 << 30, 1 << 30}, "900E": {1 << 60, 1 << 60}} {
		claim := &corev1.PersistentVolumeClaim{}
		claim.Spec.Resources.Requests = corev1.ResourceList{"storage": resource.MustParse(request)}
		if got := [2]int64{Size(claim, false), Size(claim, true)}; got != want {
			t.Errorf("%s: got %v, want %v", request, got, want)
		}
	}
}

func TestFits(t *testing.T) {
	using := func(cpu string) corev1.PodSpec {
		return corev1.PodSpec{Overhead: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}
	}
	for name, tc := range map[string]struct {
		pod   corev1.PodSpec
		nodes []string
		want  bool
	}{
		"the last CPU":            {pod: using("1"), nodes: []string{"n"}, want: true},
		"too many CPUs":           {pod: using("1001m")},
		"another node's label":    {pod: corev1.PodSpec{NodeSelector: map[string]string{"zone": "b"}}},
		"a claim on another node": {nodes: []string{"m"}},
		"the scheduler's rules":   {pod: corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{WhenUnsatisfiable: corev1.DoNotSchedule}}}},
	} {
		if got := (Consumer{Pod: &corev1.Pod{Spec: tc.pod}, Nodes: tc.nodes}).Fits(node(), []corev1.Pod{{Spec: using("1")}}); got != tc.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
