package localpv

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	pvhelper "k8s.io/component-helpers/storage/volume"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	"github.com/berth-project/berth/agent/internal/node"
	"github.com/berth-project/berth/agent/internal/node/disk"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

const (
	annotationDefaultClass = "storageclass.kubernetes.io/is-default-class"
	daemonAccount          = "berth-node"
	// A daemon finds its paths under pathPrefix, and the node's e2fsprogs under hostRoot.
	pathPrefix = "/paths"
	hostRoot   = "/host"
	statusPort = 8080
)

// No object here has an owner: garbage collection must never take a daemon or a volume early.

func nodeLabels(storage, node string) map[string]string {
	return map[string]string{member.LabelLocalStorage: storage, member.LabelNode: member.NodeLabel(node)}
}

func storageClass(storage *member.AssignedLocalStorage) *storagev1.StorageClass {
	class := storage.Spec.StorageClass
	return &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{
			Name:        class.Name,
			Labels:      map[string]string{member.LabelLocalStorage: storage.Name},
			Annotations: map[string]string{annotationDefaultClass: strconv.FormatBool(class.IsDefault)},
		},
		Provisioner:          Provisioner,
		Parameters:           map[string]string{parameterStorage: storage.Name},
		ReclaimPolicy:        new(cmp.Or(class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)),
		VolumeBindingMode:    new(storagev1.VolumeBindingWaitForFirstConsumer),
		AllowVolumeExpansion: new(true),
	}
}

func localNode(storage, node string) *member.LocalNode {
	return &member.LocalNode{
		ObjectMeta: metav1.ObjectMeta{Name: member.LocalNodeName(storage, node), Labels: nodeLabels(storage, node)},
		Spec:       member.LocalNodeSpec{Storage: storage, Node: node},
	}
}

func localVolume(storage *member.AssignedLocalStorage, claim *corev1.PersistentVolumeClaim, node, path string) *member.LocalVolume {
	return &member.LocalVolume{
		ObjectMeta: metav1.ObjectMeta{Name: volumeName(claim, node), Labels: nodeLabels(storage.Name, node), Finalizers: []string{Finalizer}},
		Spec: member.LocalVolumeSpec{
			Storage: storage.Name, Node: node, Path: path, EnforceSize: storage.Spec.EnforceSize,
			Size:  *plan.Bytes(plan.Size(claim, storage.Spec.EnforceSize)),
			Claim: member.LocalVolumeClaim{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
		},
	}
}

func claimRef(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
}

func persistentVolume(storage *member.AssignedLocalStorage, volume *member.LocalVolume, claim *corev1.PersistentVolumeClaim, node *corev1.Node) *corev1.PersistentVolume {
	policy := *storageClass(storage).ReclaimPolicy
	if volume.Spec.Published { // the PersistentVolume was lost, and with it the policy that an admin may have set
		policy = corev1.PersistentVolumeReclaimRetain
	}
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name:        volume.Name,
			Labels:      nodeLabels(storage.Name, node.Name),
			Annotations: map[string]string{pvhelper.AnnDynamicallyProvisioned: Provisioner},
			Finalizers:  []string{Finalizer},
		},
		Spec: corev1.PersistentVolumeSpec{
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: volume.Spec.Size},
			AccessModes:                   claim.Spec.AccessModes,
			ClaimRef:                      claimRef(claim),
			StorageClassName:              storage.Spec.StorageClass.Name,
			PersistentVolumeReclaimPolicy: policy,
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				Local: &corev1.LocalVolumeSource{Path: disk.DataPath(volume.Spec.Path, volume.Name, volume.Spec.EnforceSize)},
			},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{in(corev1.LabelHostname, cmp.Or(node.Labels[corev1.LabelHostname], node.Name))},
			}}}},
		},
	}
}

func in(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

func daemonSetName(storage string) string { return "berth-node-" + storage }

// daemonSet runs the daemon on the nodes that a storage selects, and on those that it no longer
// selects but still has volumes on.
func daemonSet(storage *member.AssignedLocalStorage, former []*corev1.Node, options Options) *appsv1.DaemonSet {
	labels := map[string]string{"app.kubernetes.io/name": "berth-node", "app.kubernetes.io/part-of": "berth", member.LabelLocalStorage: storage.Name}
	pod := daemonPod(storage, options)
	terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{in(corev1.LabelOSStable, "linux")}}}
	for _, key := range slices.Sorted(maps.Keys(storage.Spec.NodeSelector)) {
		terms[0].MatchExpressions = append(terms[0].MatchExpressions, in(key, storage.Spec.NodeSelector[key]))
	}
	for _, node := range former {
		terms = append(terms, corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{in(metav1.ObjectNameField, node.Name)}})
		for _, taint := range node.Spec.Taints {
			pod.Tolerations = append(pod.Tolerations, corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists})
		}
	}
	pod.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: terms}}}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: member.StorageNamespace, Name: daemonSetName(storage.Name), Labels: labels},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{member.LabelLocalStorage: storage.Name}},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod},
			// Volumes in use do not need the daemon, and a dead node must not stall an update.
			UpdateStrategy: appsv1.DaemonSetUpdateStrategy{
				Type:          appsv1.RollingUpdateDaemonSetStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxUnavailable: new(intstr.FromString("100%"))},
			},
		},
	}
}

func daemonPod(storage *member.AssignedLocalStorage, options Options) corev1.PodSpec {
	pod := corev1.PodSpec{
		ServiceAccountName: daemonAccount,
		EnableServiceLinks: new(false),
		// The kubelet admits and never evicts a critical pod, so a full disk can still be cleaned.
		PriorityClassName: "system-node-critical",
		Tolerations: append([]corev1.Toleration{{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists}},
			storage.Spec.Tolerations...),
		Containers: []corev1.Container{daemonContainer(storage, options)},
	}
	for _, source := range storage.Spec.Defaults.ImagePullSecrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: member.PullSecretName(source)})
	}
	mount := func(path string, kind corev1.HostPathType, at corev1.VolumeMount) {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: at.Name, VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: path, Type: &kind}}})
		pod.Containers[0].VolumeMounts = append(pod.Containers[0].VolumeMounts, at)
	}
	propagation := corev1.MountPropagationHostToContainer
	if storage.Spec.EnforceSize {
		mount("/", corev1.HostPathDirectory, corev1.VolumeMount{Name: "host", MountPath: hostRoot, ReadOnly: true, MountPropagation: new(propagation)})
		propagation = corev1.MountPropagationBidirectional
	}
	for i, path := range storage.Spec.LocalPath {
		mount(path, corev1.HostPathDirectoryOrCreate, corev1.VolumeMount{Name: fmt.Sprintf("path-%d", i), MountPath: pathPrefix + path, MountPropagation: &propagation})
	}
	return pod
}

func daemonContainer(storage *member.AssignedLocalStorage, options Options) corev1.Container {
	daemon := node.Options{
		Storage: storage.Name, Node: "$(NODE_NAME)", Paths: storage.Spec.LocalPath, EnforceSize: storage.Spec.EnforceSize,
		Prefix: pathPrefix, HostRoot: hostRoot,
	}
	security := &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), ReadOnlyRootFilesystem: new(true)}
	if storage.Spec.EnforceSize {
		security.Privileged = new(true)
	} else { // enough to remove any user's files, whatever their mode and label
		security.AllowPrivilegeEscalation = new(false)
		security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}}
		security.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
		security.SELinuxOptions = &corev1.SELinuxOptions{Type: "spc_t"}
	}
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(statusPort)}},
			PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures, SuccessThreshold: 1,
		}
	}
	return corev1.Container{
		Name:            "node",
		Image:           render.Mirrored(options.Image, storage.Spec.Defaults.RegistryMirror),
		ImagePullPolicy: cmp.Or(options.ImagePullPolicy, corev1.PullIfNotPresent),
		Command:         []string{"/berth-agent", "node"},
		Args:            append(daemon.Args(), fmt.Sprintf("--metrics-listen=:%d", statusPort)),
		Env:             []corev1.EnvVar{{Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}},
		Ports:           []corev1.ContainerPort{{Name: "metrics", ContainerPort: statusPort}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("32Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("512Mi")},
		},
		SecurityContext:          security,
		ReadinessProbe:           probe("/readyz", 2, 5),
		LivenessProbe:            probe("/healthz", 10, 6),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}
