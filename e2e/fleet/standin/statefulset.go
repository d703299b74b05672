package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
)

// StatefulSets keeps a pod for each replica, all at once as under the Parallel policy, and replaces
// one that is deleted or has finished. Under RollingUpdate, unlike OnDelete, it also replaces all
// outdated pods at once. It keeps the set's status, and records a FailedCreate event when a pod is
// refused. It makes no claims from volumeClaimTemplates and no ControllerRevisions, and adopts no pods.
type StatefulSets struct{}

const byStatefulSet = "statefulSet"

type statefulSets struct {
	client kubernetes.Interface
	sets   appslisters.StatefulSetLister
	pods   cache.SharedIndexInformer
	// refusals maps a set's UID to its last FailedCreate message, so that retries add no events.
	refusals sync.Map
}

func (StatefulSets) install(ctx context.Context, r *runner) error {
	sets := r.informers.Apps().V1().StatefulSets()
	c := &statefulSets{client: r.client, sets: sets.Lister(), pods: r.informers.Core().V1().Pods().Informer()}
	q := serve(ctx, r, workers, c.reconcile)
	return errors.Join(
		addIndex(c.pods, byStatefulSet, func(pod *corev1.Pod) []string {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
				return []string{string(owner.UID)}
			}
			return nil
		}),
		watch(r, sets.Informer(), func(set *appsv1.StatefulSet, gone bool) {
			if gone {
				c.refusals.Delete(set.UID)
				return
			}
			q.Add(cache.MetaObjectToName(set))
		}),
		// By name, not owner: a set also waits for its deleted namesake's pod to leave.
		watch(r, c.pods, func(pod *corev1.Pod, _ bool) {
			if i := strings.LastIndex(pod.Name, "-"); i > 0 {
				q.Add(cache.NewObjectName(pod.Namespace, pod.Name[:i]))
			}
		}),
	)
}

func (c *statefulSets) reconcile(ctx context.Context, key cache.ObjectName) error {
	set, err := c.sets.StatefulSets(key.Namespace).Get(key.Name)
	if err != nil || set.DeletionTimestamp != nil {
		return err
	}
	pods, err := indexed[*corev1.Pod](c.pods, byStatefulSet, string(set.UID))
	if err != nil {
		return err
	}
	revision, err := revisionOf(set)
	if err != nil {
		return err
	}
	missing, unwanted := planPods(set, revision, pods)
	var errs []error
	for _, pod := range unwanted {
		errs = append(errs, ignoreNotFound(c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, exactly(pod))))
	}
	for _, ordinal := range missing {
		errs = append(errs, c.create(ctx, set, newPod(set, revision, ordinal)))
	}
	err = errors.Join(errs...)
	if err == nil && len(missing)+len(unwanted) > 0 && !c.obstructed(set, missing) {
		return nil // the pods' events bring the set back, which saves a write
	}
	if status := statusOf(set, revision, pods); !equality.Semantic.DeepEqual(status, set.Status) {
		set = set.DeepCopy()
		set.Status = status
		if _, updateErr := c.client.AppsV1().StatefulSets(set.Namespace).UpdateStatus(ctx, set, metav1.UpdateOptions{}); err == nil {
			err = updateErr
		}
	}
	return err
}

// obstructed reports whether another owner's pod holds a name that the set needs.
func (c *statefulSets) obstructed(set *appsv1.StatefulSet, missing []int) bool {
	return slices.ContainsFunc(missing, func(ordinal int) bool {
		obj, _, _ := c.pods.GetStore().GetByKey(set.Namespace + "/" + podName(set, ordinal))
		pod, ok := obj.(*corev1.Pod)
		return ok && !metav1.IsControlledBy(pod, set)
	})
}

func (c *statefulSets) create(ctx context.Context, set *appsv1.StatefulSet, pod *corev1.Pod) error {
	_, err := c.client.CoreV1().Pods(pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if err == nil || apierrors.IsAlreadyExists(err) {
		c.refusals.Delete(set.UID)
		return nil
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	message := fmt.Sprintf("create Pod %s in StatefulSet %s failed error: %v", pod.Name, set.Name, err)
	if last, _ := c.refusals.Load(set.UID); last == message {
		return err
	}
	if _, err := c.client.CoreV1().Events(set.Namespace).Create(ctx, failedCreate(set, message), metav1.CreateOptions{}); err != nil {
		return err
	}
	c.refusals.Store(set.UID, message)
	return err
}

func failedCreate(set *appsv1.StatefulSet, message string) *corev1.Event {
	const controller = "statefulset-controller"
	now := metav1.Now()
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: fmt.Sprintf("%s.%x", set.Name, now.UnixNano())},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "apps/v1", Kind: "StatefulSet",
			Namespace: set.Namespace, Name: set.Name, UID: set.UID, ResourceVersion: set.ResourceVersion,
		},
		Type: corev1.EventTypeWarning, Reason: "FailedCreate", Message: message,
		Source: corev1.EventSource{Component: controller}, ReportingController: controller,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
}

func revisionOf(set *appsv1.StatefulSet) (string, error) {
	template, err := set.Spec.Template.Marshal()
	if err != nil {
		return "", err
	}
	hash := fnv.New32a()
	_, _ = hash.Write(template)
	return fmt.Sprintf("%s-%08x", set.Name, hash.Sum32()), nil
}

func podName(set *appsv1.StatefulSet, ordinal int) string {
	return set.Name + "-" + strconv.Itoa(ordinal)
}

// planPods returns the ordinals that have no pod, and the pods to delete.
func planPods(set *appsv1.StatefulSet, revision string, pods []*corev1.Pod) (missing []int, unwanted []*corev1.Pod) {
	wanted := map[string]bool{}
	for ordinal := range int(*set.Spec.Replicas) {
		name := podName(set, ordinal)
		wanted[name] = true
		if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == name }) {
			missing = append(missing, ordinal)
		}
	}
	rolling := set.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
	for _, pod := range pods {
		outdated := rolling && pod.Labels[appsv1.StatefulSetRevisionLabel] != revision
		if pod.DeletionTimestamp == nil && (!wanted[pod.Name] || finished(pod) || outdated) {
			unwanted = append(unwanted, pod)
		}
	}
	return missing, unwanted
}

func newPod(set *appsv1.StatefulSet, revision string, ordinal int) *corev1.Pod {
	template, name := set.Spec.Template.DeepCopy(), podName(set, ordinal)
	template.Spec.Hostname, template.Spec.Subdomain = name, set.Spec.ServiceName
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: set.Namespace, Name: name, Annotations: template.Annotations, Finalizers: template.Finalizers,
			Labels: labels.Merge(template.Labels, labels.Set{
				appsv1.StatefulSetPodNameLabel:  name,
				appsv1.StatefulSetRevisionLabel: revision,
				appsv1.PodIndexLabel:            strconv.Itoa(ordinal),
			}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		},
		Spec: template.Spec,
	}
}

func statusOf(set *appsv1.StatefulSet, revision string, pods []*corev1.Pod) appsv1.StatefulSetStatus {
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: set.Generation,
		CurrentRevision:    cmp.Or(set.Status.CurrentRevision, revision),
		UpdateRevision:     revision,
	}
	byRevision := map[string]int32{}
	for _, pod := range pods {
		status.Replicas++
		if ready(pod) {
			status.ReadyReplicas++
		}
		if pod.DeletionTimestamp == nil {
			byRevision[pod.Labels[appsv1.StatefulSetRevisionLabel]]++
		}
	}
	if byRevision[revision] == status.Replicas {
		status.CurrentRevision = revision
	}
	status.AvailableReplicas = status.ReadyReplicas
	status.CurrentReplicas, status.UpdatedReplicas = byRevision[status.CurrentRevision], byRevision[revision]
	return status
}
