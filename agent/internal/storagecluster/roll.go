package storagecluster

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/storagepod"
)

// standing is a part beside what the member has of it. Either of those may be nil.
type standing struct {
	*part

	set *appsv1.StatefulSet
	pod *corev1.Pod
}

// applied is true if the StatefulSet is as rendered.
func (s standing) applied() bool {
	return s.set != nil && *s.set.Spec.Replicas == 1 && storagepod.HashOf(&s.set.Spec.Template.ObjectMeta) == storagepod.HashOf(&s.template.ObjectMeta)
}

// settled is true if the pod serves, and is not about to be replaced.
func (s standing) settled() bool {
	return s.set != nil && storagepod.Serves(s.pod) && storagepod.HashOf(&s.pod.ObjectMeta) == storagepod.HashOf(&s.set.Spec.Template.ObjectMeta)
}

func (s standing) current() bool { return s.applied() && s.settled() }

// due returns the parts whose StatefulSets are to be written now. A part that serves is restarted only while
// all others serve, unless the key has changed: then none could talk to it anyway.
func due(all []standing) (parts []*part) {
	quiet := true
	for _, s := range all {
		quiet = quiet && s.settled()
	}
	for _, s := range all {
		switch {
		case s.applied():
		case s.set == nil || !storagepod.Serves(s.pod) || s.set.Spec.Template.Annotations[storagepod.AnnotationKey] != s.Annotations[storagepod.AnnotationKey]:
			parts = append(parts, s.part)
		case quiet:
			return []*part{s.part}
		}
	}
	return parts
}
