package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// Annotations on the pod and the children.
const (
	// AnnotationIntent, on the pod, is the spec.intent that it runs under.
	AnnotationIntent = "berth.dev/intent"
	// AnnotationFingerprint, on the pod, stands for the template that it was made from, less the
	// intent, the autoscalers' annotations, the tools' volume, the restorer, the preferred node and the peers.
	AnnotationFingerprint = "berth.dev/fingerprint"
	// AnnotationSpecHash, on the StatefulSet, stands for its spec as rendered, before any defaulting or webhook.
	AnnotationSpecHash = "berth.dev/spec-hash"
	// AnnotationOwnKeys, on the ServiceAccount, lists the annotations that came from the kind, with commas between.
	AnnotationOwnKeys = "berth.dev/own-annotations"
)

// StatefulSet returns the workspace's StatefulSet, as it is when the workspace is not paused.
func StatefulSet(ws *member.AssignedWorkspace, storage *Storage) (*appsv1.StatefulSet, error) {
	template := podTemplate(ws)
	addGit(&template.Spec, ws, storage.Image)
	addHome(&template.Spec, ws, storage)
	fingerprint, err := digest(template)
	if err != nil {
		return nil, err
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, AnnotationFingerprint, fingerprint)
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, AnnotationIntent, ws.Spec.Intent)
	// An autoscaler that evicted the pod to save a node would end someone's work. The kind may say otherwise.
	template.Annotations = labels.Merge(labels.Set{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"}, template.Annotations)
	addTools(&template.Spec)
	addRestore(template, ws, storage)
	preferNode(&template.Spec, ws.Spec.PreferredNode)
	joinPeers(template, storage.Peers)

	set := &appsv1.StatefulSet{
		ObjectMeta: childMeta(ws, Name(ws)),
		Spec: appsv1.StatefulSetSpec{
			Replicas:    new(int32(1)),
			ServiceName: Name(ws),
			Selector:    &metav1.LabelSelector{MatchLabels: selector(ws)},
			Template:    *template,
			// The ordered policy would not scale down a pod that never became ready.
			PodManagementPolicy: appsv1.ParallelPodManagement,
			// The agent decides when a pod is replaced.
			UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
			RevisionHistoryLimit: new(int32(1)),
		},
	}
	hash, err := digest(&set.Spec)
	if err != nil {
		return nil, err
	}
	set.Annotations = map[string]string{AnnotationSpecHash: hash}
	return set, nil
}

func digest[T corev1.PodTemplateSpec | appsv1.StatefulSetSpec](value *T) (string, error) {
	data, err := json.Marshal(value)
	if err != nil {
		return "", fmt.Errorf("encoding the pod template: %w", err)
	}
	return operator.Fingerprint(data), nil
}

// Service returns the workspace's Service. It is headless, so it costs no address and no proxy rules.
func Service(ws *member.AssignedWorkspace) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: childMeta(ws, Name(ws)),
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeClusterIP, ClusterIP: corev1.ClusterIPNone, Selector: selector(ws)},
	}
	service.Spec.Selector[appsv1.StatefulSetPodNameLabel] = PodName(ws) // helper pods have the other labels too
	for _, port := range containerPorts(ws.Spec.Template.Image.Ports) {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: port.Name, Protocol: port.Protocol, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort),
		})
	}
	return service
}

// ServiceAccount returns the workspace's own account, or nil if the kind names an existing one.
func ServiceAccount(ws *member.AssignedWorkspace) *corev1.ServiceAccount {
	spec := ws.Spec.Template.ServiceAccount
	if spec.Name != "" {
		return nil
	}
	account := &corev1.ServiceAccount{ObjectMeta: childMeta(ws, OwnAccountName(ws))}
	if len(spec.Annotations) > 0 {
		account.Annotations = maps.Clone(spec.Annotations)
		account.Annotations[AnnotationOwnKeys] = strings.Join(slices.Sorted(maps.Keys(spec.Annotations)), ",")
	}
	return account
}

// RoleBindings returns a binding of each of the kind's ClusterRoles to the workspace's own account.
func RoleBindings(ws *member.AssignedWorkspace) []*rbacv1.RoleBinding {
	spec := ws.Spec.Template.ServiceAccount
	if spec.Name != "" {
		return nil
	}
	bindings := make([]*rbacv1.RoleBinding, 0, len(spec.ClusterRoles))
	for _, role := range spec.ClusterRoles {
		bindings = append(bindings, &rbacv1.RoleBinding{
			ObjectMeta: childMeta(ws, Name(ws)+"-"+shortHash(role.Name)),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: role.Name},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: ws.Spec.Namespace, Name: OwnAccountName(ws)}},
		})
	}
	return bindings
}
