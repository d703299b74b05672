package home

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// settled returns a Common home that has run on a claim of the group 100, with changes.
func settled(changes ...func(*Home)) *Home {
	h := &Home{
		ws: &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: "id"}, Spec: member.AssignedWorkspaceSpec{
			Storage: &berth.WorkspaceStorage{Type: berth.StorageCommon}, HomeClaim: berth.CommonClaimName,
		}},
		want: member.HomeClaim{Name: berth.CommonClaimName},
		claim: &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{
				Labels:      map[string]string{berth.LabelInternal: "true"},
				Annotations: map[string]string{recordPrefix + "id": `{"volume":"pv"}`, annotationGroup: "100"},
			},
			Spec:   corev1.PersistentVolumeClaimSpec{VolumeName: "pv"},
			Status: corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound},
		},
	}
	for _, change := range changes {
		change(h)
	}
	return h
}

func unheld(h *Home)      { h.ws.Spec.HomeClaim = "" }
func unrecorded(h *Home)  { delete(h.claim.Annotations, recordPrefix+"id") }
func claimless(h *Home)   { h.claim = nil }
func provided(h *Home)    { h.want.Provided = true }
func foreign(h *Home)     { h.claim.Labels = nil }
func terminating(h *Home) { h.claim.DeletionTimestamp = &metav1.Time{} }
func withData(h *Home)    { h.ws.Spec.Template.Volumes.Data = []berth.DataVolume{{PVCName: "data"}} }
func otherGroup(h *Home) {
	h.ws.Spec.Template.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(7))}
}

func unbound(h *Home) {
	h.claim.Spec.VolumeName, h.claim.Status.Phase, h.claim.Annotations[recordPrefix+"id"] = "", corev1.ClaimPending, "{}"
}

func TestCheck(t *testing.T) {
	lost, refused := BlockedError{Reason: berth.ReasonHomeLost, Failed: true}, BlockedError{Reason: berth.ReasonRefusedByMember, Failed: true}
	partOfHome := func(h *Home) {
		h.ws.Spec.Template.ExtraVolumeMounts = []corev1.VolumeMount{{Name: "home-volume", SubPath: "x"}}
	}
	for name, tc := range map[string]struct {
		home *Home
		want BlockedError
	}{
		"as it was left":                   {home: settled()},
		"a first claim":                    {home: settled(unheld, claimless)},
		"a new neighbour":                  {home: settled(unheld, unrecorded)},
		"the claim is gone":                {settled(claimless), lost},
		"an admin's claim is gone":         {settled(claimless, provided), lost},
		"the claim was made anew":          {settled(unrecorded), lost},
		"restored with another volume":     {settled(unheld, func(h *Home) { h.claim.Spec.VolumeName = "new" }), lost},
		"the volume is gone":               {settled(func(h *Home) { h.claim.Status.Phase = corev1.ClaimLost }), lost},
		"the claim is going":               {settled(unheld, unrecorded, terminating), BlockedError{Reason: berth.ReasonVolumeNotAvailable}},
		"an admin's claim is to come":      {settled(unheld, claimless, provided), BlockedError{Reason: berth.ReasonMissingObject}},
		"another's claim has the name":     {settled(unheld, unrecorded, foreign), BlockedError{Reason: berth.ReasonNameTaken, Failed: true}},
		"another's home as common claim":   {settled(unheld, unrecorded, provided), refused},
		"a claim of another class":         {settled(unheld, unrecorded, func(h *Home) { h.ws.Spec.Storage.StorageClassName = "fast" }), refused},
		"another fsGroup":                  {home: settled(otherGroup)},
		"another fsGroup for other claims": {settled(otherGroup, withData), refused},
		"no fsGroup for other claims":      {home: settled(withData)},
		"a subPath of a common home":       {settled(partOfHome), refused},
		"a subPath of a home of its own":   {home: settled(partOfHome, func(h *Home) { h.ws.Spec.Storage.Type = berth.StoragePerWorkspace })},
	} {
		var got BlockedError
		if blocked, ok := errors.AsType[*BlockedError](tc.home.Check()); ok {
			got = BlockedError{Reason: blocked.Reason, Failed: blocked.Failed}
		}
		if got != tc.want {
			t.Errorf("%s: got %#v, want %#v", name, got, tc.want)
		}
	}
}

func TestGroup(t *testing.T) {
	for name, tc := range map[string]struct {
		home *Home
		want string
	}{
		"the claim's stands":                  {settled(otherGroup), "100"},
		"until it binds, its one home's":      {settled(otherGroup, unbound), "7"},
		"a new claim takes the kind's":        {settled(otherGroup, claimless), "7"},
		"or else one that makes it writable":  {settled(claimless), "1000"},
		"but not at the cost of other claims": {settled(claimless, withData), "none"},
		"nor of an admin's files":             {settled(provided, func(h *Home) { h.claim.Annotations = nil }), "none"},
	} {
		if got := groupText(tc.home.group()); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestFate(t *testing.T) {
	deleted := func(h *Home) { h.ws.DeletionTimestamp = &metav1.Time{} }
	ordered := func(h *Home) { h.ws.Annotations = map[string]string{member.AnnotationErase: "true"} }
	kept := func(h *Home) { h.ws.Spec.Storage.Retain = new(true) }
	for name, tc := range map[string]struct {
		home           *Home
		namespaceGoing bool
		want           fate
	}{
		"on the hub's order":          {home: settled(deleted, ordered), want: discard},
		"deleted on the member alone": {home: settled(deleted), want: leave},
		"with its namespace":          {home: settled(deleted, ordered), namespaceGoing: true, want: leave},
		"without a claim":             {home: settled(deleted, ordered, claimless), want: leave},
		"retained":                    {home: settled(deleted, ordered, kept), want: retain},
		"retained, record removed":    {home: settled(deleted, ordered, kept, unrecorded), want: leave},
		"retained, but never bound":   {home: settled(deleted, ordered, kept, unheld, unbound), want: discard},
		"given up by an admin": {
			home: settled(deleted, ordered, func(h *Home) { h.claim.Annotations[recordPrefix+"id"] = `{"retained":true}` }), want: retain,
		},
	} {
		if got := tc.home.fate(tc.namespaceGoing); got != tc.want {
			t.Errorf("%s: got %d, want %d", name, got, tc.want)
		}
	}
}

func TestPeers(t *testing.T) {
	for name, tc := range map[string]struct {
		own, want []string
		others    [][]string
	}{
		"no claim":         {others: [][]string{{"a"}}},
		"alone":            {own: []string{"b", "c"}, others: [][]string{{"a"}, nil}, want: []string{"b"}},
		"one common claim": {own: []string{"common"}, others: [][]string{{"common"}, {"common", "a"}}, want: []string{"common"}},
		"a chain":          {own: []string{"d"}, others: [][]string{{"a"}, {"a", "b"}, {"x"}, {"b", "d"}}, want: []string{"d", "a", "b"}},
	} {
		if diff := cmp.Diff(tc.want, peers(tc.own, tc.others)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestMeasure(t *testing.T) {
	const disk = 100_000
	status := func(used int64, nearlyFull bool) berth.StorageStatus {
		return berth.StorageStatus{Capacity: new(resource.MustParse("1000Mi")), Used: resource.NewQuantity(used*mebibyte, resource.BinarySI), NearlyFull: nearlyFull}
	}
	usage := func(used, size, free int64) Usage {
		return Usage{Used: used * mebibyte, Size: size * mebibyte, Free: free * mebibyte}
	}
	for name, tc := range map[string]struct {
		before, want berth.StorageStatus
		usage        Usage
		nominal      bool
	}{
		"a small change is none":            {before: status(100, false), usage: usage(109, 1000, 891), want: status(100, false)},
		"a hundredth is":                    {before: status(100, false), usage: usage(90, 1000, 910), want: status(90, false)},
		"a tenth left is enough":            {before: status(0, false), usage: usage(900, 1000, 100), want: status(900, false)},
		"less is not":                       {before: status(0, false), usage: usage(901, 1000, 99), want: status(901, true)},
		"the warning stays a while":         {before: status(901, true), usage: usage(851, 1000, 149), want: status(851, true)},
		"and then goes":                     {before: status(901, true), usage: usage(850, 1000, 150), want: status(850, false)},
		"neighbours have filled the claim":  {before: status(0, false), usage: usage(10, 1000, 5), want: status(10, true)},
		"over a size that is not enforced":  {before: status(0, false), usage: usage(1200, disk, disk/2), want: status(1200, true)},
		"a busy disk with room for it":      {before: status(0, false), usage: usage(10, disk, 2000), want: status(10, false)},
		"an admin's nominal size":           {before: status(0, false), usage: usage(1200, disk, disk/2), nominal: true, want: status(1200, false)},
		"out of inodes":                     {before: status(0, false), usage: Usage{Size: 1 << 29, Free: 1 << 29, Inodes: 100, FreeInodes: 9}, want: status(0, true)},
		"the first walk is still under way": {before: status(950, true), usage: Usage{Used: -1, Size: disk << 20, Free: disk << 19}, want: status(950, true)},
	} {
		measure(&tc.before, &tc.usage, tc.nominal)
		if diff := cmp.Diff(tc.want, tc.before); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
