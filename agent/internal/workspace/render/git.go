package render

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

const (
	// GitContainer clones the workspace's repository. Its termination message is a [member.GitStatus].
	GitContainer = "berth-git"

	gitBinary = "/berth-git"
	gitHome   = "/home"
	gitVolume = "berth-git"
	gitMount  = "/etc/berth-git"
)

// addGit comes before the kind's own init containers, so that they find the files.
func addGit(pod *corev1.PodSpec, ws *member.AssignedWorkspace, image OwnImage) {
	t := &ws.Spec.Template
	if t.Git == nil || (ws.Spec.Storage == nil && t.Volumes.Home == "") {
		return
	}
	c := ownContainer(ws, image, kindUser(t))
	c.Name, c.Command = GitContainer, []string{gitBinary, "--home=" + gitHome, "--pod=$(POD_UID)"}
	for _, arg := range []string{"--url=" + t.Git.URL, "--ref=" + t.Git.Ref, "--directory=" + t.Git.Directory} {
		c.Command = append(c.Command, strings.ReplaceAll(arg, "$", "$$")) // or the kubelet would expand it
	}
	// The member's variables may name a proxy.
	c.Env = withMemberEnv([]corev1.EnvVar{{Name: "POD_UID", ValueFrom: &corev1.EnvVarSource{
		FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.uid"},
	}}}, ws.Spec.Defaults.Env)
	c.VolumeMounts = []corev1.VolumeMount{{Name: member.HomeVolume, MountPath: gitHome}}
	// It ends before the main container starts, so it can have the same room at no cost.
	c.Resources = corev1.ResourceRequirements{Requests: cpuAndMemory(t.Size.Resources.Requests), Limits: cpuAndMemory(t.Size.Resources.Limits)}
	if t.Git.SecretName != "" {
		c.Command = append(c.Command, "--credentials="+gitMount)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: gitVolume, MountPath: gitMount, ReadOnly: true})
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: gitVolume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: string(t.Git.SecretName), Optional: new(true)},
		}})
	}
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, c)
}

func cpuAndMemory(all corev1.ResourceList) corev1.ResourceList {
	some := corev1.ResourceList{}
	for name, amount := range all {
		if name == corev1.ResourceCPU || name == corev1.ResourceMemory {
			some[name] = amount.DeepCopy()
		}
	}
	return some
}
