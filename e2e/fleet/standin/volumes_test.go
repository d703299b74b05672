package standin_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/e2e/fleet/standin"
)

var readWriteOnce = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}

func size(quantity string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(quantity)}
}

// claim and volume are of the class that is named as the namespace.
func (w *world) claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: w.meta(name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(w.namespace), AccessModes: readWriteOnce,
		Resources: corev1.VolumeResourceRequirements{Requests: size("2Gi")},
	}}
}

func (w *world) volume(name, capacity, node string) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: w.namespace + "-" + name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: w.namespace, AccessModes: readWriteOnce, Capacity: size(capacity),
		PersistentVolumeSource: corev1.PersistentVolumeSource{Local: &corev1.LocalVolumeSource{Path: "/data"}},
		NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}}},
	}}
}

func (w *world) delayedClass(provisioner string) *storagev1.StorageClass {
	return &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: w.namespace},
		Provisioner: provisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	}
}

func TestClaimBindsAtOnceAndIsProtected(t *testing.T) {
	w := newWorld(t, standin.All(standin.Kubelet{})...)
	w.addNode("a", nil)
	node := w.addNode("b", nil)
	pod, claim, volume := w.pod("user", "data"), w.claim("data"), w.volume("fits", "2Gi", node)
	w.create(pod, claim, w.volume("small", "1Gi", node))
	w.awaitState(pod, "Unschedulable")

	w.create(volume)
	w.awaitState(pod, "Running")
	await(w, claim, volume.Name, func() string { return claim.Spec.VolumeName })
	if pod.Spec.NodeName != node {
		t.Errorf("the pod is on %s, want its volume's node %s", pod.Spec.NodeName, node)
	}

	w.must(w.Delete(t.Context(), claim))
	w.awaitRest()
	await(w, claim, corev1.ClaimBound, func() corev1.PersistentVolumeClaimPhase { return claim.Status.Phase })
	w.must(w.Delete(t.Context(), pod))
	w.awaitGone(claim)
	await(w, volume, corev1.VolumeReleased, func() corev1.PersistentVolumePhase { return volume.Status.Phase })
	w.must(w.Delete(t.Context(), volume))
	w.awaitGone(volume)
}

func TestClaimWaitsForItsFirstConsumer(t *testing.T) {
	w := newWorld(t, standin.All(standin.Kubelet{})...)
	full, free := w.addNode("a", cpus("0")), w.addNode("b", nil)
	w.create(w.delayedClass("kubernetes.io/no-provisioner"))
	pod, claim, volume := w.pod("user", "data"), w.claim("data"), w.volume("free", "3Gi", free)
	phase := func() corev1.PersistentVolumeClaimPhase { return claim.Status.Phase }
	w.create(w.volume("full", "2Gi", full), volume, claim)
	w.awaitRest()
	await(w, claim, corev1.ClaimPending, phase)

	w.create(pod)
	w.awaitState(pod, "Running")
	await(w, claim, volume.Name, func() string { return claim.Spec.VolumeName })

	w.patch(volume, `{"metadata":{"finalizers":null}}`)
	w.must(w.Delete(t.Context(), volume))
	await(w, claim, corev1.ClaimLost, phase)
}

func TestProvisionerIsToldTheNode(t *testing.T) {
	w := newWorld(t, standin.All(standin.Kubelet{})...)
	node := w.addNode("a", nil)
	pod, claim, volume := w.pod("user", "data"), w.claim("data"), w.volume("made", "2Gi", node)
	w.create(w.delayedClass("example.com/disks"), claim, pod)
	await(w, claim, node, func() string { return claim.Annotations["volume.kubernetes.io/selected-node"] })

	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	w.create(volume)
	w.awaitState(pod, "Running")
}
