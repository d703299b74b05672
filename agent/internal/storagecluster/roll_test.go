package storagecluster

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/storagepod"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/storagekey"
)

func TestOneServingPartRestartsAtATime(t *testing.T) {
	render := func(image string, key storagekey.Key) []*part {
		store := &member.AssignedStorageCluster{ObjectMeta: metav1.ObjectMeta{Name: "s"}}
		return (&blueprint{Options: &storagepod.Options{EngineImage: image}, store: store, key: key, layout: running(t, 1, 2, "a", "b")}).parts()
	}
	old := render("old", "key")
	// A letter for each part: old and serving, down, just updated, new and serving, or missing.
	for _, tc := range []struct {
		parts string
		key   storagekey.Key
		want  string
	}{
		{"oooo", "key", "x..."},
		{"uooo", "key", "...."},
		{"nooo", "key", ".x.."},
		{"nnno", "key", "...x"},
		{"nodo", "key", "..x."},
		{"omoo", "key", ".x.."},
		{"nnnn", "key", "...."},
		{"oooo", "another", "xxxx"},
	} {
		all := make([]standing, len(old))
		for i, wanted := range render("new", tc.key) {
			letter, applied, runs := tc.parts[i], old[i], old[i]
			if letter == 'u' || letter == 'n' {
				applied = wanted
			}
			if all[i].part = wanted; letter == 'n' {
				runs = wanted
			}
			if letter != 'm' {
				all[i].set, all[i].pod = storagepod.StatefulSet(&applied.Spec, applied.template, 1), &corev1.Pod{ObjectMeta: runs.template.ObjectMeta}
			}
			if letter != 'm' && letter != 'd' {
				all[i].pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			}
		}
		got := []byte(strings.Repeat(".", len(all)))
		for _, each := range due(all) {
			for i := range all {
				if all[i].part == each {
					got[i] = 'x'
				}
			}
		}
		if string(got) != tc.want {
			t.Errorf("of %s with the key %q, %s are due; want %s", tc.parts, tc.key, got, tc.want)
		}
	}
}
