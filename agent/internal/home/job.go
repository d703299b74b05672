package home

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace/render"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// evicted is the kubelet's reason for a pod that it ends or turns away for lack of disk or memory.
const evicted = "Evicted"

// runJob returns nil once the clean-up Job has erased the home.
func (h *Home) runJob(ctx context.Context) error {
	if err := checkID(h.ws.Name); err != nil {
		return fail(berth.ReasonCleanUpFailed, "%v", err)
	}
	if h.member.Image.Name == "" {
		return fail(berth.ReasonCleanUpFailed, "the member's agent does not know Berth's image, so it cannot run Job %q; ask its admin to set --image",
			render.EraseJobName(h.ws))
	}
	job, pods, err := h.findJob(ctx)
	if err != nil {
		return err
	}
	if job != nil && !render.BelongsTo(job, h.ws) {
		return fail(berth.ReasonCleanUpFailed, "Job %q exists on the member but is not this workspace's; remove it there", job.Name)
	}
	r, _ := h.record()
	if !r.Critical && slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Status.Reason == evicted }) {
		r.Critical = true
		if err := h.editClaim(ctx, func(claim *corev1.PersistentVolumeClaim) { h.setRecord(claim, r) }); err != nil {
			return err
		}
	}
	want, err := h.renderJob(ctx, r)
	switch {
	case err != nil:
		return err
	case job == nil:
		return h.createJob(ctx, want)
	case job.DeletionTimestamp != nil || drifted(job, want):
		return cmp.Or(h.removeJob(ctx), wait(berth.ReasonCleaningUp, "replacing Job %q, which erases the home", job.Name))
	default:
		return progress(job, pods)
	}
}

func (h *Home) createJob(ctx context.Context, job *batchv1.Job) error {
	err := h.member.Client.Create(ctx, job)
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return fail(berth.ReasonCleanUpFailed, "the member refuses Job %q, which is to erase the home: %v; ask its admin", job.Name, err)
	}
	if err != nil {
		return fmt.Errorf("creating Job %q: %w", job.Name, err)
	}
	return progress(job, nil)
}

func (h *Home) renderJob(ctx context.Context, r record) (*batchv1.Job, error) {
	tied, err := h.findPeers(ctx, []string{h.want.Name})
	if err != nil {
		return nil, err
	}
	users, err := h.podsOnClaim(ctx)
	if err != nil {
		return nil, err
	}
	erasure := &render.Erasure{
		Storage: render.Storage{Claim: h.want.Name, Group: h.group(), Image: h.member.Image, Peers: tied}, User: r.User, Critical: r.Critical,
	}
	for i := range users {
		erasure.Tolerations = append(erasure.Tolerations, users[i].Spec.Tolerations...)
	}
	return render.EraseJob(h.ws, erasure)
}

// drifted need not compare the pod templates, since a Job's cannot be edited.
func drifted(got, want *batchv1.Job) bool {
	return got.Annotations[render.AnnotationSpecHash] != want.Annotations[render.AnnotationSpecHash] ||
		!ptr.Equal(got.Spec.Parallelism, want.Spec.Parallelism) || !ptr.Equal(got.Spec.BackoffLimit, want.Spec.BackoffLimit)
}

// progress returns nil for a Job that has succeeded, and otherwise says where it stands.
func progress(job *batchv1.Job, pods []corev1.Pod) error {
	var cause string
	if len(pods) > 0 {
		newest := slices.MaxFunc(pods, func(a, b corev1.Pod) int {
			return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
		})
		cause = Trouble(&newest)
	}
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return nil
		case c.Type == batchv1.JobFailed:
			return fail(berth.ReasonCleanUpFailed, "Job %q could not erase the home (%s); remove the cause, then try again by running on the member: kubectl delete job -n %s %s",
				job.Name, cmp.Or(cause, c.Reason), job.Namespace, job.Name)
		}
	}
	if cause != "" {
		cause = " (" + cause + ")"
	}
	return wait(berth.ReasonCleaningUp, "waiting for Job %q to erase the home%s; if this lasts, run on the member: kubectl describe job,pod -n %s -l %s=%s",
		job.Name, cause, job.Namespace, berth.LabelWorkspaceID, job.Labels[berth.LabelWorkspaceID])
}

// Trouble says what keeps one of Berth's own pods from its work, if anything does.
func Trouble(pod *corev1.Pod) string {
	const limit = 400
	cause := pod.Status.Message
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			cause = cmp.Or(cause, c.Message)
		}
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := c.State.Waiting; waiting != nil {
			cause = cmp.Or(cause, waiting.Message)
		}
		if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
			cause = cmp.Or(cause, exit.Message, exit.Reason)
		}
	}
	return operator.Truncate(strings.Join(strings.Fields(cause), " "), limit)
}

// findJob returns the Job of the clean-up's name, or nil, and the pods that any Job of that name has made.
func (h *Home) findJob(ctx context.Context) (*batchv1.Job, []corev1.Pod, error) {
	name := render.EraseJobName(h.ws)
	var pods corev1.PodList
	err := h.member.Client.List(ctx, &pods, client.InNamespace(h.ws.Spec.Namespace),
		client.MatchingLabels{berth.LabelWorkspaceID: h.ws.Name, batchv1.JobNameLabel: name})
	if err != nil {
		return nil, nil, fmt.Errorf("listing the pods of Job %q: %w", name, err)
	}
	job := &batchv1.Job{}
	if err = h.member.Live.Get(ctx, h.key(name), job); apierrors.IsNotFound(err) {
		return nil, pods.Items, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("reading Job %q: %w", name, err)
	}
	return job, pods.Items, nil
}

func (h *Home) removeJob(ctx context.Context) error {
	job, pods, err := h.findJob(ctx)
	if job != nil && render.BelongsTo(job, h.ws) {
		err = h.remove(ctx, job)
	}
	for i := range pods {
		err = cmp.Or(err, h.remove(ctx, &pods[i]))
	}
	return err
}

func (h *Home) remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	err := h.member.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %q: %w", object.GetName(), err)
	}
	return nil
}
