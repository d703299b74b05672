package home

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// provision gives the home its place on a claim. A workspace that has only ever been paused has none,
// unless there are files to receive or to send.
func (h *Home) provision(ctx context.Context) error {
	_, recorded := h.record()
	if !recorded && h.ws.Spec.Paused && h.ws.Spec.Copy == nil {
		return nil
	}
	if !recorded && h.shared() {
		if err := h.checkNoStrangers(ctx); err != nil {
			return err
		}
	}
	var err error
	if h.claim == nil {
		err = h.createClaim(ctx)
	} else {
		err = h.editClaim(ctx, h.enter)
	}
	if err != nil || h.want.Provided {
		return err
	}
	h.note, err = h.grow(ctx)
	return err
}

func (h *Home) createClaim(ctx context.Context) error {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: h.ws.Spec.Namespace, Name: h.want.Name, Labels: map[string]string{berth.LabelManaged: "true"}},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: h.want.Size}},
		},
	}
	if !h.shared() {
		claim.Labels = render.Labels(h.ws)
	}
	if h.want.StorageClassName != "" {
		claim.Spec.StorageClassName = &h.want.StorageClassName
	}
	h.enter(claim)
	if err := h.member.Client.Create(ctx, claim); err != nil {
		return fmt.Errorf("creating claim %q: %w", claim.Name, err)
	}
	h.claim = claim
	return nil
}

// enter writes on a claim what is known of the home.
func (h *Home) enter(claim *corev1.PersistentVolumeClaim) {
	r, recorded := h.record()
	r.Retained = false
	if !recorded && h.ws.Status.Storage.ClaimName != "" && h.ws.Status.Storage.Capacity != nil {
		r.Remade = time.Now().UTC().Truncate(time.Second)
	}
	if isBound(claim) {
		r.Volume = claim.Spec.VolumeName
	}
	r.User = cmp.Or(mainUser(h.pod), r.User)
	h.setRecord(claim, r)
	if !h.groupIsFixed() {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, annotationGroup, groupText(h.group()))
	}
	if !h.want.Provided {
		metav1.SetMetaDataLabel(&claim.ObjectMeta, berth.LabelInternal, "true")
	}
}

func mainUser(pod *corev1.Pod) *int64 {
	if pod == nil {
		return nil
	}
	for _, c := range pod.Status.ContainerStatuses {
		if c.Name == render.MainContainer && c.User != nil && c.User.Linux != nil {
			return &c.User.Linux.UID
		}
	}
	return nil
}

// checkNoStrangers holds a new Common home back while a workspace with no home on the claim could mount
// it. If the claim is yet to be made, that one would start on an empty home; if not, it would see this one.
func (h *Home) checkNoStrangers(ctx context.Context) error {
	var sets appsv1.StatefulSetList
	if err := h.member.Client.List(ctx, &sets, client.InNamespace(h.ws.Spec.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing StatefulSets: %w", err)
	}
	pods, err := h.podsOnClaim(ctx)
	if err != nil {
		return err
	}
	var users []*metav1.ObjectMeta
	for i := range pods {
		users = append(users, &pods[i].ObjectMeta)
	}
	for i := range sets.Items {
		if set := &sets.Items[i]; ptr.Deref(set.Spec.Replicas, 1) > 0 && mounts(&set.Spec.Template.Spec, h.want.Name) {
			users = append(users, &set.ObjectMeta)
		}
	}
	var strangers []string
	for _, user := range users {
		id := user.Labels[berth.LabelWorkspaceID]
		if _, recorded := recordOf(h.claim, id); !recorded && id != "" && id != h.ws.Name {
			strangers = append(strangers, user.Labels[berth.LabelWorkspaceName])
		}
	}
	if len(strangers) > 0 {
		return wait(berth.ReasonVolumeNotAvailable, "workspace %q mounts claim %q but has no home on it; this home is made once that one has stopped or is paused",
			slices.Min(strangers), h.want.Name)
	}
	return nil
}

// podsOnClaim returns the cache's own copies.
func (h *Home) podsOnClaim(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := h.member.Client.List(ctx, &pods, client.InNamespace(h.ws.Spec.Namespace), client.HasLabels{berth.LabelWorkspaceID}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return !mounts(&pod.Spec, h.want.Name) }), nil
}

func mounts(pod *corev1.PodSpec, claim string) bool {
	return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	})
}

// grow raises the claim to the workspace's own size, and says what keeps it from being that large. A
// member's default size is for new claims only.
func (h *Home) grow(ctx context.Context) (note string, err error) {
	name, className, size := h.claim.Name, ptr.Deref(h.claim.Spec.StorageClassName, ""), h.ws.Spec.Storage.Size
	var class storagev1.StorageClass
	if className != "" {
		if err := h.member.Client.Get(ctx, client.ObjectKey{Name: className}, &class); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading StorageClass %q: %w", className, err)
		}
	}
	switch {
	case !isBound(h.claim) && className == "":
		return fmt.Sprintf("claim %q has no class, and the member no default one; ask its admin for a default class or a volume", name), nil
	case !isBound(h.claim) && class.Name == "":
		return fmt.Sprintf("claim %q has the class %q, which the member lacks; ask its admin to create it", name, className), nil
	case !isBound(h.claim) || size == nil || h.claim.Status.Capacity.Storage().Cmp(*size) >= 0:
		return "", nil
	case h.claim.Spec.Resources.Requests.Storage().Cmp(*size) >= 0:
		return growing(h.claim), nil
	case !ptr.Deref(class.AllowVolumeExpansion, false):
		return fmt.Sprintf("claim %q cannot grow to %s: its class %q does not allow volume expansion; ask the member's admin", name, size, className), nil
	}
	err = h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) {
		claim.Spec.Resources.Requests[corev1.ResourceStorage] = *size
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fmt.Sprintf("the home cannot grow to %s: %v; ask the member's admin", size, err), nil
	}
	return growing(h.claim), err
}

func growing(claim *corev1.PersistentVolumeClaim) string {
	note := fmt.Sprintf("claim %q is growing to %s", claim.Name, claim.Spec.Resources.Requests.Storage())
	for _, c := range claim.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Message != "" {
			return note + ": " + c.Message
		}
	}
	return note + "; if this lasts, see its events on the member"
}
