package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// MainContainer is the name of the container that the workspace's owner works in.
const MainContainer = member.MainContainer

// podTemplate, with addGit and addHome, makes all that the fingerprint covers. A change to their result for the
// same workspace marks every running pod as pendingRestart after an upgrade.
func podTemplate(ws *member.AssignedWorkspace) *corev1.PodTemplateSpec {
	t := ws.Spec.Template.DeepCopy()
	defaultSecurity(t)
	spec := corev1.PodSpec{
		InitContainers:     initContainers(t),
		Containers:         []corev1.Container{mainContainer(t)},
		ServiceAccountName: AccountName(ws),
		SecurityContext:    t.SecurityContext,
		ImagePullSecrets:   t.ImagePullSecrets,
		NodeSelector:       t.Size.NodeSelector,
		Affinity:           t.Size.Affinity,
		Tolerations:        t.Size.Tolerations,
		PriorityClassName:  string(t.PriorityClassName),
		// Variables for each Service of the namespace clash with programs' own, such as JUPYTER_PORT.
		EnableServiceLinks: new(false),
	}
	if t.RuntimeClassName != "" {
		spec.RuntimeClassName = new(string(t.RuntimeClassName))
	}
	addVolumes(&spec, t)
	applyMemberDefaults(&spec, &ws.Spec.Defaults)

	annotations := t.PodMetadata.Annotations
	maps.DeleteFunc(annotations, func(key, _ string) bool { return key == AnnotationIntent || key == AnnotationFingerprint })
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels.Merge(t.PodMetadata.Labels, Labels(ws)), Annotations: annotations},
		Spec:       spec,
	}
}

func defaultSecurity(t *member.Template) {
	if t.SecurityContext == nil && t.ContainerSecurityContext == nil {
		t.SecurityContext = &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		}
		t.ContainerSecurityContext = &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		}
	}
	// Otherwise the kubelet rewrites the mode of every file in the home at each start.
	if pod := t.SecurityContext; pod != nil && pod.FSGroup != nil && pod.FSGroupChangePolicy == nil {
		pod.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
	}
}

func mainContainer(t *member.Template) corev1.Container {
	ports := containerPorts(t.Image.Ports)
	return corev1.Container{
		Name:            MainContainer,
		Image:           t.Image.Image,
		ImagePullPolicy: cmp.Or(t.Image.ImagePullPolicy, corev1.PullIfNotPresent),
		Command:         t.Command,
		Args:            t.Args,
		WorkingDir:      t.WorkingDir,
		Lifecycle:       t.Lifecycle,
		Env:             t.Env,
		EnvFrom:         t.EnvFrom,
		Ports:           ports,
		Resources:       t.Size.Resources,
		StartupProbe:    t.Probes.StartupProbe,
		LivenessProbe:   t.Probes.LivenessProbe,
		ReadinessProbe:  cmp.Or(t.Probes.ReadinessProbe, defaultReadiness(ports)),
		SecurityContext: t.ContainerSecurityContext,
	}
}

func containerPorts(offered []berth.ImagePort) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, p := range offered {
		port := corev1.ContainerPort{Name: fmt.Sprintf("http-%d", p.Port), ContainerPort: p.Port, Protocol: corev1.ProtocolTCP}
		if !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return ports
}

// defaultReadiness is quick to notice a server that listens, and slow to give up on a busy one.
func defaultReadiness(ports []corev1.ContainerPort) *corev1.Probe {
	if len(ports) == 0 {
		return nil
	}
	return &corev1.Probe{
		ProbeHandler:     corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(ports[0].ContainerPort)}},
		PeriodSeconds:    1,
		TimeoutSeconds:   3,
		FailureThreshold: 15,
	}
}

func initContainers(t *member.Template) []corev1.Container {
	for i := range t.Sidecars {
		t.Sidecars[i].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	containers := slices.Concat(t.InitContainers, t.Sidecars)
	for i := range containers {
		containers[i].SecurityContext = cmp.Or(containers[i].SecurityContext, t.ContainerSecurityContext.DeepCopy())
	}
	return containers
}

func preferNode(spec *corev1.PodSpec, node string) {
	if node == "" {
		return
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	terms := &spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	*terms = append(*terms, corev1.PreferredSchedulingTerm{
		Weight: 100,
		Preference: corev1.NodeSelectorTerm{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
		}},
	})
}
