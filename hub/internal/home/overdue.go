package home

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Overdue reports whether a home has changes that should be in a snapshot by now.
func Overdue(ws *berth.Workspace) bool {
	saved := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionSaved)
	return saved != nil && saved.Status == metav1.ConditionFalse && saved.Reason != berth.ReasonNoSnapshot
}
