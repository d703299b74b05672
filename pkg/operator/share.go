package operator

import (
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// maxSharedLists is more than the sizes that a fleet's kinds are likely to have.
const maxSharedLists = 64

// SharedResources lets cached objects, which nothing changes, hold one copy of equal lists. The shortest
// takes 600 bytes. The zero value is ready, and safe for concurrent use.
type SharedResources struct {
	mu    sync.Mutex
	known []corev1.ResourceList
}

// Share replaces each list with an equal one that it has seen lately.
func (s *SharedResources) Share(lists ...*corev1.ResourceList) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, list := range lists {
		if len(*list) > 0 {
			*list = s.first(*list)
		}
	}
}

// ShareIn shares those of a pod's containers.
func (s *SharedResources) ShareIn(pod *corev1.PodSpec) {
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			s.Share(&containers[i].Resources.Requests, &containers[i].Resources.Limits)
		}
	}
}

func (s *SharedResources) first(list corev1.ResourceList) corev1.ResourceList {
	for _, known := range s.known {
		if maps.EqualFunc(known, list, func(a, b resource.Quantity) bool { return a == b }) {
			return known
		}
	}
	if len(s.known) == maxSharedLists {
		s.known = nil
	}
	s.known = append(s.known, list)
	return list
}
