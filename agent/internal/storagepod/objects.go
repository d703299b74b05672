package storagepod

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// No object here has an owner: garbage collection must never stop a store before its gateways, or take its claims.

// StatefulSet never runs two pods in one's place.
func StatefulSet(s *Spec, template corev1.PodTemplateSpec, replicas int32) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: Meta(s.Name, s.Owner), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, ServiceName: s.Name, Selector: &metav1.LabelSelector{MatchLabels: Selector(s.Name)}, Template: template,
		// The ordered policy would not replace a pod that never became ready.
		PodManagementPolicy:  appsv1.ParallelPodManagement,
		UpdateStrategy:       appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType},
		RevisionHistoryLimit: new(int32(1)),
	}}
}

// Deployment starts a new pod before it stops an old one, unless both would need the same port of a node.
func Deployment(s *Spec, template corev1.PodTemplateSpec, replicas int32) *appsv1.Deployment {
	surge, unavailable := intstr.FromInt32(1), intstr.FromInt32(0)
	if s.HostNetwork {
		surge, unavailable = unavailable, surge
	}
	return &appsv1.Deployment{ObjectMeta: Meta(s.Name, s.Owner), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: Selector(s.Name)}, Template: template, RevisionHistoryLimit: new(int32(1)),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &surge, MaxUnavailable: &unavailable}},
	}}
}

// Service leads to the ports of a workload's pods. Exposed may be nil.
func Service(name string, s *Spec, ports []corev1.ContainerPort, exposed *berth.StorageService) *corev1.Service {
	exposed = cmp.Or(exposed, &berth.StorageService{})
	service := &corev1.Service{ObjectMeta: Meta(name, s.Owner), Spec: corev1.ServiceSpec{Type: cmp.Or(exposed.Type, corev1.ServiceTypeClusterIP), Selector: Selector(s.Name)}}
	service.Annotations = labels.Merge(exposed.Annotations, nil)
	for _, port := range ports {
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{Name: port.Name, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort)})
	}
	return service
}

// InternalAddress is where any pod of the member reaches one of a Service's ports.
func InternalAddress(service *corev1.Service, port int) string {
	return Address(service.Name+"."+member.StorageNamespace+".svc", int(service.Spec.Ports[port].Port))
}

// ExternalAddress is the same for others, or empty while there is none. Node is the address of one that runs a pod.
func ExternalAddress(service *corev1.Service, port int, exposed *berth.StorageService, node string) string {
	if exposed == nil {
		return ""
	}
	host, number := exposed.Host, service.Spec.Ports[port].Port
	if balancers := service.Status.LoadBalancer.Ingress; len(balancers) > 0 {
		host = cmp.Or(host, balancers[0].Hostname, balancers[0].IP)
	}
	if service.Spec.Type == corev1.ServiceTypeNodePort {
		host, number = cmp.Or(host, node), service.Spec.Ports[port].NodePort
	}
	if host == "" {
		return ""
	}
	return Address(host, int(number))
}
