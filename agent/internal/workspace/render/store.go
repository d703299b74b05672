package render

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

const (
	// StoreName is that of the StatefulSet and the Service of a namespace's snapshot store.
	StoreName = "berth-store"
	StorePod  = StoreName + "-0"
	StorePort = 8080
	// StoreSecret has the prefix that no workspace may name.
	StoreSecret = MoverSecretPrefix + "store"

	storeKeyFile = "key"
	// labelStore tells the store's pod from those of workspaces.
	labelStore = "berth.dev/store"
)

// StoreAddress returns where a namespace's movers find its store.
func StoreAddress(namespace string) string {
	return fmt.Sprintf("http://%s.%s.svc:%d", StoreName, namespace, StorePort)
}

// NamespaceStore is what runs a namespace's snapshot store. No workspace owns it.
type NamespaceStore struct {
	Secret  *corev1.Secret
	Service *corev1.Service
	Set     *appsv1.StatefulSet
}

// StoreObjects renders the store whose files are the Common home of the tenant.
func StoreObjects(tenant *member.AssignedWorkspace, storage *Storage, key store.RootKey) (*NamespaceStore, error) {
	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: tenant.Spec.Namespace, Name: name, Labels: Labels(tenant)}
	}
	server := ownContainer(tenant, storage.Image, DefaultUser, "store",
		"--dir="+homesPath+"/"+tenant.Name+"/snapshots", "--key-file="+configPath+"/"+storeKeyFile, "--listen=:"+strconv.Itoa(StorePort))
	server.Name = "store"
	server.VolumeMounts = append(server.VolumeMounts,
		corev1.VolumeMount{Name: configVolume, MountPath: configPath, ReadOnly: true}, corev1.VolumeMount{Name: scratchVolume, MountPath: "/tmp"})
	server.Resources = corev1.ResourceRequirements{Requests: member.HomeSidecarRequests(), Limits: ownLimits("2", "1Gi")}
	server.ReadinessProbe = &corev1.Probe{
		ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: "/healthz", Port: intstr.FromInt32(StorePort)}},
		PeriodSeconds: 2, TimeoutSeconds: 3, FailureThreshold: 10,
	}
	pod := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: Labels(tenant)}, Spec: corev1.PodSpec{
		Containers: []corev1.Container{server},
		Volumes: []corev1.Volume{
			{Name: member.HomeVolume, VolumeSource: claim(berth.ObjectName(storage.Claim), false)},
			{Name: configVolume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: StoreSecret}}},
			{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}},
		},
		AutomountServiceAccountToken: new(false),
		EnableServiceLinks:           new(false),
		SecurityContext:              withGroup(nil, storage.Group, false),
	}}
	pod.Labels[labelStore] = "true"
	applyMemberDefaults(&pod.Spec, &berth.MemberDefaults{ImagePullSecrets: tenant.Spec.Defaults.ImagePullSecrets})
	joinPeers(&pod, storage.Peers)

	objects := &NamespaceStore{
		Secret: &corev1.Secret{ObjectMeta: meta(StoreSecret), Data: map[string][]byte{storeKeyFile: []byte(key)}},
		Service: &corev1.Service{ObjectMeta: meta(StoreName), Spec: corev1.ServiceSpec{
			Selector: map[string]string{appsv1.StatefulSetPodNameLabel: StorePod},
			Ports:    []corev1.ServicePort{{Name: "http", Protocol: corev1.ProtocolTCP, Port: StorePort, TargetPort: intstr.FromInt32(StorePort)}},
		}},
		Set: &appsv1.StatefulSet{ObjectMeta: meta(StoreName), Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(1)), ServiceName: StoreName, Selector: &metav1.LabelSelector{MatchLabels: selector(tenant)}, Template: pod,
			PodManagementPolicy: appsv1.ParallelPodManagement, RevisionHistoryLimit: new(int32(1)),
		}},
	}
	objects.Secret.Labels[berth.LabelInternal] = "true"
	hash, err := digest(&objects.Set.Spec)
	objects.Set.Annotations = map[string]string{AnnotationSpecHash: hash}
	return objects, err
}
