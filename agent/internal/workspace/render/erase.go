package render

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Erasure is what the clean-up Job needs beyond the workspace's spec.
type Erasure struct {
	Storage

	// User owns the files. If it is nil, the kind's user does.
	User *int64
	// Critical gets the pod past a kubelet under disk pressure, for which a toleration is not enough.
	Critical bool
	// Tolerations are those of the pods that have the claim mounted, whose node the Job must reach.
	Tolerations []corev1.Toleration
}

// EraseJobName returns the name of the workspace's clean-up Job.
func EraseJobName(ws *member.AssignedWorkspace) string { return helperName(ws, "erase") }

// EraseJob returns the Job that erases a Common home. It has no owner, since the workspace is being
// deleted. Its spec hash leaves out what depends on the neighbours.
func EraseJob(ws *member.AssignedWorkspace, e *Erasure) (*batchv1.Job, error) {
	t := ws.Spec.Template.DeepCopy()
	user := *cmp.Or(e.User, new(kindUser(t)))
	eraser := ownContainer(ws, e.Image, user, "erase", "--dir="+homesPath, "--id="+ws.Name)
	eraser.Name = "erase"
	eraser.Resources = corev1.ResourceRequirements{Requests: member.HomeSidecarRequests(), Limits: ownLimits("500m", "128Mi")}
	if user == 0 {
		eraser.SecurityContext.Capabilities.Add = []corev1.Capability{"DAC_OVERRIDE", "FOWNER"}
	}
	pod := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: helperLabels(ws)},
		Spec: corev1.PodSpec{
			Containers:                   []corev1.Container{eraser},
			Volumes:                      []corev1.Volume{{Name: member.HomeVolume, VolumeSource: claim(berth.ObjectName(e.Claim), false)}},
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			EnableServiceLinks:           new(false),
			ImagePullSecrets:             t.ImagePullSecrets,
			SecurityContext:              withGroup(fileAccess(t, user), e.Group, false),
			Tolerations: append(t.Size.Tolerations,
				corev1.Toleration{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}),
		},
	}
	if e.Critical {
		pod.Spec.PriorityClassName = "system-cluster-critical"
	}
	applyMemberDefaults(&pod.Spec, &berth.MemberDefaults{ImagePullSecrets: ws.Spec.Defaults.ImagePullSecrets})
	hash, err := digest(&pod)
	if err != nil {
		return nil, err
	}
	joinPeers(&pod, e.Peers)
	for _, toleration := range e.Tolerations {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(has corev1.Toleration) bool { return has.MatchToleration(&toleration) }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
	}
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: ws.Spec.Namespace, Name: EraseJobName(ws), Labels: Labels(ws), Annotations: map[string]string{AnnotationSpecHash: hash},
		},
		Spec: batchv1.JobSpec{Completions: new(int32(1)), Parallelism: new(int32(1)), BackoffLimit: new(int32(3)), Template: pod},
	}, nil
}
