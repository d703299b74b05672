// Package render builds the objects that run a workspace on a member. Its functions are pure, and never
// change the workspace that they are given.
package render

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	prefix = "ws-"
	// maxSetName leaves room for the revision that the StatefulSet controller appends in a pod's label.
	maxSetName = 52
	hashDigits = 12
	ownerKind  = "AssignedWorkspace"
)

var hashSuffix = regexp.MustCompile(`--[0-9a-f]{12}$`)

// Name returns the name of the workspace's StatefulSet and Service.
func Name(ws *member.AssignedWorkspace) string {
	name := prefix + ws.Spec.Name
	return fit(name, strings.ReplaceAll(name, ".", "-"), maxSetName)
}

// PodName returns the name of the workspace's pod.
func PodName(ws *member.AssignedWorkspace) string { return Name(ws) + "-0" }

// OwnAccountName returns the name of the ServiceAccount that the workspace has unless its kind names one.
func OwnAccountName(ws *member.AssignedWorkspace) string {
	name := prefix + ws.Spec.Name
	return fit(name, name, validation.DNS1123SubdomainMaxLength)
}

// AccountName returns the name of the ServiceAccount that a new pod runs as.
func AccountName(ws *member.AssignedWorkspace) string {
	if name := ws.Spec.Template.ServiceAccount.Name; name != "" {
		return string(name)
	}
	return OwnAccountName(ws)
}

// fit returns name if it is legal as it stands, and otherwise the start of legal with a hash of name.
// A name that already ends like a hashed one is hashed too, so that nobody can pick another's.
func fit(name, legal string, limit int) string {
	if name == legal && len(name) <= limit && !hashSuffix.MatchString(name) {
		return name
	}
	suffix := "--" + shortHash(name)
	return strings.TrimRight(legal[:min(len(legal), limit-len(suffix))], "-.") + suffix
}

func shortHash(text string) string { return operator.Fingerprint([]byte(text))[:hashDigits] }

// Labels returns the labels that the pod and every child carry.
func Labels(ws *member.AssignedWorkspace) map[string]string {
	return map[string]string{
		berth.LabelManaged:       "true",
		berth.LabelWorkspaceID:   ws.Name,
		berth.LabelWorkspaceName: fit(ws.Spec.Name, ws.Spec.Name, validation.LabelValueMaxLength),
	}
}

func selector(ws *member.AssignedWorkspace) map[string]string {
	return map[string]string{berth.LabelWorkspaceID: ws.Name}
}

// Owner returns the controller reference of the workspace's children. It does not block the owner's
// deletion: the finalizer does that.
func Owner(ws *member.AssignedWorkspace) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: member.GroupVersion.String(), Kind: ownerKind, Name: ws.Name, UID: ws.UID, Controller: new(true),
	}
}

// BelongsTo reports whether the object is the workspace's. It goes by id, since a restore changes UIDs,
// and by the owner's name if someone has removed the label.
func BelongsTo(object metav1.Object, ws *member.AssignedWorkspace) bool {
	if id, labelled := object.GetLabels()[berth.LabelWorkspaceID]; labelled {
		return id == ws.Name
	}
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.Kind == ownerKind && owner.Name == ws.Name
}

func childMeta(ws *member.AssignedWorkspace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: ws.Spec.Namespace, Name: name, Labels: Labels(ws), OwnerReferences: []metav1.OwnerReference{Owner(ws)},
	}
}
