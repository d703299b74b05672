package importer

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// spareHome is a kind's home path when something other than a whole claim is mounted at the usual one.
const spareHome = "/mnt/home"

// convertVolumes gives the Workspace each volume that it can express, and the kind the rest.
func (n *notebook) convertVolumes() {
	mounts, shared := map[string][]corev1.VolumeMount{}, map[string]bool{}
	for _, m := range n.main.VolumeMounts {
		mounts[m.Name] = append(mounts[m.Name], m)
	}
	for _, c := range n.others() {
		for _, m := range c.VolumeMounts {
			shared[m.Name] = true
		}
	}
	home := n.homePath(mounts)
	n.admin.VolumeMounts.Home = berth.MountPath(home)
	renamed := map[string]string{}
	for _, v := range n.pod.Volumes {
		own := mounts[v.Name]
		delete(mounts, v.Name)
		switch {
		case n.owner.Volumes.Home == "" && isHome(&v, own, home):
			n.owner.Volumes.Home = berth.ObjectName(v.PersistentVolumeClaim.ClaimName)
			renamed[v.Name] = member.HomeVolume
		case !shared[v.Name] && n.mountInWorkspace(&v, own):
		default:
			renamed[v.Name] = freeVolumeName(v.Name)
			n.mountInKind(v, own)
		}
	}
	for i, m := range n.main.VolumeMounts {
		if mounts[m.Name] != nil {
			n.warnf(n.mainAt.Key("volumeMounts").Index(i), "left out: there is no volume %q", m.Name)
		}
	}
	for _, c := range n.others() {
		for i, m := range c.VolumeMounts {
			if name, ok := renamed[m.Name]; ok {
				c.VolumeMounts[i].Name = name
			}
		}
	}
}

// homePath prefers a claim at Kubeflow's usual home, then one at the working directory.
func (n *notebook) homePath(mounts map[string][]corev1.VolumeMount) string {
	for _, candidate := range []string{notebookHome, path.Clean(n.main.WorkingDir)} {
		if slices.ContainsFunc(n.pod.Volumes, func(v corev1.Volume) bool { return isHome(&v, mounts[v.Name], candidate) }) {
			return candidate
		}
	}
	if slices.ContainsFunc(n.main.VolumeMounts, func(m corev1.VolumeMount) bool { return path.Clean(m.MountPath) == notebookHome }) {
		return spareHome
	}
	return notebookHome
}

func isHome(v *corev1.Volume, mounts []corev1.VolumeMount, home string) bool {
	return v.PersistentVolumeClaim != nil && !v.PersistentVolumeClaim.ReadOnly &&
		len(mounts) == 1 && isWhole(mounts[0]) && !mounts[0].ReadOnly && path.Clean(mounts[0].MountPath) == home
}

// isWhole reports whether a mount says no more than where, and whether read-only.
func isWhole(m corev1.VolumeMount) bool {
	return m == corev1.VolumeMount{Name: m.Name, MountPath: m.MountPath, ReadOnly: m.ReadOnly}
}

// mountInWorkspace reports false, and does nothing, unless the Workspace can express all the mounts.
func (n *notebook) mountInWorkspace(v *corev1.Volume, mounts []corev1.VolumeMount) bool {
	if len(mounts) == 0 || slices.ContainsFunc(mounts, func(m corev1.VolumeMount) bool { return !isWhole(m) }) {
		return false
	}
	to, claim, secret, config := &n.owner.Volumes, v.PersistentVolumeClaim, v.Secret, v.ConfigMap
	for _, m := range mounts {
		switch at := berth.MountPath(m.MountPath); {
		case claim != nil:
			to.Data = append(to.Data, berth.DataVolume{PVCName: berth.ObjectName(claim.ClaimName), MountPath: at, ReadOnly: m.ReadOnly || claim.ReadOnly})
		case secret != nil && isRequiredWhole(secret.Items, secret.Optional):
			to.Secrets = append(to.Secrets, berth.SecretVolume{SecretName: berth.ObjectName(secret.SecretName), MountPath: at, DefaultMode: secret.DefaultMode})
		case config != nil && isRequiredWhole(config.Items, config.Optional):
			to.ConfigMaps = append(to.ConfigMaps, berth.ConfigMapVolume{ConfigMapName: berth.ObjectName(config.Name), MountPath: at, DefaultMode: config.DefaultMode})
		default:
			return false
		}
	}
	return true
}

func isRequiredWhole(items []corev1.KeyToPath, optional *bool) bool {
	return len(items) == 0 && (optional == nil || !*optional)
}

func (n *notebook) mountInKind(v corev1.Volume, mounts []corev1.VolumeMount) {
	v.Name = freeVolumeName(v.Name)
	n.admin.ExtraVolumes = append(n.admin.ExtraVolumes, v)
	for _, m := range mounts {
		m.Name = v.Name
		n.admin.ExtraVolumeMounts = append(n.admin.ExtraVolumeMounts, m)
	}
}
