package render

import (
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// applyMemberDefaults gives a pod the member's registry mirror, variables and pull Secrets.
func applyMemberDefaults(spec *corev1.PodSpec, defaults *berth.MemberDefaults) {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			c.Image = Mirrored(c.Image, defaults.RegistryMirror)
			c.Env = withMemberEnv(c.Env, defaults.Env)
		}
	}
	for i := range spec.Volumes {
		if image := spec.Volumes[i].Image; image != nil {
			image.Reference = Mirrored(image.Reference, defaults.RegistryMirror)
		}
	}
	for _, source := range defaults.ImagePullSecrets {
		secret := corev1.LocalObjectReference{Name: member.PullSecretName(source)}
		if !slices.Contains(spec.ImagePullSecrets, secret) {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
		}
	}
}

// withMemberEnv puts the member's variables first, so that the container's own can refer to them.
func withMemberEnv(own []corev1.EnvVar, defaults []berth.MemberEnvVar) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, v := range defaults {
		if !slices.ContainsFunc(own, func(o corev1.EnvVar) bool { return o.Name == v.Name }) {
			// The value is literal, and the kubelet would expand $(NAME) and $$.
			env = append(env, corev1.EnvVar{Name: v.Name, Value: strings.ReplaceAll(v.Value, "$", "$$")})
		}
	}
	return append(env, own...)
}

// Mirrored replaces an image's registry. It leaves a malformed reference for the kubelet to report.
func Mirrored(image, mirror string) string {
	if mirror == "" || strings.HasPrefix(image, mirror+"/") {
		return image
	}
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image
	}
	return mirror + strings.TrimPrefix(named.String(), reference.Domain(named))
}
