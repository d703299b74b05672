package kubeflow

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// expected is Kubeflow's pod on its way to being Berth's.
type expected struct {
	corev1.PodTemplateSpec

	workspace *berth.Workspace
	// rendered is the annotations of Berth's pod, which are digests that a test cannot predict.
	rendered map[string]string
}

func (e *expected) main() *corev1.Container { return &e.Spec.Containers[0] }

// difference is one way in which Berth's pod is meant to differ. docs/kubeflow.md has a row of each name.
type difference struct {
	name  string
	apply func(*expected)
}

func everyPod() []difference {
	return []difference{
		{"Labels", func(e *expected) {
			for _, key := range []string{"statefulset", "notebook-name", "notebooks.kubeflow.org/workspace-name"} {
				delete(e.Labels, key)
			}
			e.Labels["berth.dev/managed"] = "true"
			e.Labels["berth.dev/workspace-id"] = e.workspace.Status.ID
			e.Labels["berth.dev/workspace-name"] = e.workspace.Name
		}},
		{"Annotations", func(e *expected) {
			for _, key := range []string{"berth.dev/intent", "berth.dev/fingerprint"} {
				e.Annotations[key] = e.rendered[key]
			}
		}},
		{"Autoscalers", func(e *expected) {
			e.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], e.Annotations["karpenter.sh/do-not-disrupt"] = "false", "true"
		}},
		{"Preferred node", func(e *expected) {
			e.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
					MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: corev1.NodeSelectorOpIn, Values: []string{nodeName}}},
				}}},
			}}
		}},
		{"Shared claims", func(e *expected) {
			const label = "berth.dev/shared-claim"
			peers := e.rendered["berth.dev/peers"]
			e.Labels[label], e.Annotations["berth.dev/peers"] = peers, peers
			e.Spec.Affinity.PodAffinity = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
				TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{
					MatchExpressions: []metav1.LabelSelectorRequirement{{Key: label, Operator: metav1.LabelSelectorOpIn, Values: []string{peers}}},
				},
			}}}
		}},
		{"Readiness", func(e *expected) {
			e.main().ReadinessProbe = &corev1.Probe{
				ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(e.main().Ports[0].ContainerPort)}},
				PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 15,
			}
		}},
		{"File ownership", func(e *expected) {
			e.Spec.SecurityContext.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
		}},
		{"Service links", func(e *expected) { e.Spec.EnableServiceLinks = new(false) }},
		{"SSH", func(e *expected) {
			e.Spec.Volumes = append(e.Spec.Volumes, corev1.Volume{Name: "berth-tools", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
			e.main().VolumeMounts = append(e.main().VolumeMounts, corev1.VolumeMount{Name: "berth-tools", MountPath: "/.berth"})
		}},
	}
}

func urlPath(port string) difference {
	return difference{"URL path", func(e *expected) {
		prefix := corev1.EnvVar{Name: "NB_PREFIX", Value: fmt.Sprintf("/workspace/connect/%s/%s/%s/", e.workspace.Namespace, e.workspace.Name, port)}
		others := slices.DeleteFunc(e.main().Env, func(v corev1.EnvVar) bool { return v.Name == prefix.Name })
		e.main().Env = append([]corev1.EnvVar{prefix}, others...)
	}}
}

func notebookPod() []difference {
	return []difference{
		{"Container and port names", func(e *expected) {
			main := e.main()
			main.Name, main.Ports[0].Name = "main", "http-8888"
			main.LivenessProbe.TCPSocket.Port = intstr.FromInt32(8888)
		}},
		{"Volume names and order", func(e *expected) {
			names := map[string]string{"workspace": "home-volume", "genomes": "data-volume-0", "dshm": "dshm", "berth-tools": "berth-tools"}
			for i, v := range e.Spec.Volumes {
				e.Spec.Volumes[i].Name = names[v.Name]
			}
			for _, c := range slices.Concat(e.Spec.InitContainers, e.Spec.Containers) {
				for i, m := range c.VolumeMounts {
					c.VolumeMounts[i].Name = names[m.Name]
				}
			}
			// The Notebook lists its claims after the volume that goes to the kind.
			volumes, mounts := e.Spec.Volumes, e.main().VolumeMounts
			e.Spec.Volumes = slices.Concat(volumes[1:3], volumes[:1], volumes[3:])
			e.main().VolumeMounts = slices.Concat(mounts[1:3], mounts[:1], mounts[3:])
		}},
		{"Further containers", func(e *expected) {
			for _, c := range e.Spec.Containers[1:] {
				c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
				e.Spec.InitContainers = append(e.Spec.InitContainers, c)
			}
			e.Spec.Containers = e.Spec.Containers[:1]
		}},
		{"Empty security contexts", func(e *expected) {
			e.main().SecurityContext = &corev1.SecurityContext{}
			for i := range e.Spec.InitContainers {
				e.Spec.InitContainers[i].SecurityContext = &corev1.SecurityContext{}
			}
		}},
	}
}
