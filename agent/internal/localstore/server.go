package localstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (v *visit) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: v.ws.Spec.Namespace, Name: name}
}

// findPod returns nil if the store has none.
func (v *visit) findPod(ctx context.Context, from client.Reader, tenant *member.AssignedWorkspace) (pod *corev1.Pod, err error) {
	found := &corev1.Pod{ObjectMeta: v.meta(render.StorePod)}
	if err = from.Get(ctx, client.ObjectKeyFromObject(found), found); err == nil && render.BelongsTo(found, tenant) {
		pod = found
	}
	return pod, client.IgnoreNotFound(err)
}

// serve keeps the store running, and returns its pod's address. Until there is one, the error says why.
func (v *visit) serve(ctx context.Context) (string, error) {
	tenant := v.tenant()
	pod, err := v.findPod(ctx, v.Client, tenant)
	if err != nil {
		return "", err
	}
	files, err := home.Observe(ctx, v.Member, tenant, pod)
	if err != nil {
		return "", err
	}
	if err := files.Check(); err != nil {
		// As for a workspace: a pod that runs may be the last way to the files, and no other must start on a new claim.
		if pod == nil || pod.Status.Phase != corev1.PodRunning {
			return "", cmp.Or(v.remove(ctx, tenant, &appsv1.StatefulSet{ObjectMeta: v.meta(render.StoreName)}), err)
		}
		return pod.Status.PodIP, nil
	}
	if err := files.Strategy().Provision(ctx); err != nil {
		return "", err
	}
	status := files.Status(nil)
	if status.ClaimName != "" {
		if err := v.ledger.edit(ctx, func(notes map[string]string) { notes[annotationClaim] = status.ClaimName }); err != nil {
			return "", err
		}
	}
	if err := v.applyObjects(ctx, tenant, files); err != nil {
		return "", err
	}
	if pod != nil && pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" {
		return pod.Status.PodIP, nil
	}
	cause := status.Message
	if pod != nil {
		cause = cmp.Or(cause, home.Trouble(pod))
	}
	return "", fmt.Errorf("its pod is not running yet (%s); on the member, see: kubectl describe -n %s statefulset/%s pod/%s",
		cmp.Or(cause, "starting"), tenant.Spec.Namespace, render.StoreName, render.StorePod)
}

func (v *visit) applyObjects(ctx context.Context, tenant *member.AssignedWorkspace, files *home.Home) error {
	if v.Image.Name == "" {
		return errors.New("the member's agent does not know Berth's image; ask its admin to set --image")
	}
	storage, err := files.Plan(ctx)
	if err != nil {
		return err
	}
	want, err := render.StoreObjects(tenant, &storage, v.ledger.key())
	if err != nil {
		return err
	}
	if err := apply(ctx, v, tenant, want.Secret, &corev1.Secret{}, func(got *corev1.Secret) { got.Data = want.Secret.Data }); err != nil {
		return err
	}
	return cmp.Or(
		apply(ctx, v, tenant, want.Service, &corev1.Service{}, func(got *corev1.Service) {
			got.Spec.Selector, got.Spec.Ports = want.Service.Spec.Selector, want.Service.Spec.Ports
		}),
		apply(ctx, v, tenant, want.Set, &appsv1.StatefulSet{}, func(got *appsv1.StatefulSet) {
			got.Spec.Replicas = want.Set.Spec.Replicas
			if hash := want.Set.Annotations[render.AnnotationSpecHash]; got.Annotations[render.AnnotationSpecHash] != hash {
				got.Spec.Template = want.Set.Spec.Template
				metav1.SetMetaDataAnnotation(&got.ObjectMeta, render.AnnotationSpecHash, hash)
			}
		}))
}

// apply creates one of the store's objects, or lets repair change the one that it reads into got.
func apply[T client.Object](ctx context.Context, v *visit, tenant *member.AssignedWorkspace, want, got T, repair func(T)) error {
	key := client.ObjectKeyFromObject(want)
	err := v.Client.Get(ctx, key, got)
	if apierrors.IsNotFound(err) {
		err = v.Live.Get(ctx, key, got) // the cache has only Berth's own
	}
	switch {
	case apierrors.IsNotFound(err):
		return v.Client.Create(ctx, want)
	case err != nil:
		return err
	case !render.BelongsTo(got, tenant):
		return fmt.Errorf("the name %q is taken by an object that is not the store's; remove that on the member", key.Name)
	}
	before := got.DeepCopyObject()
	if repair(got); equality.Semantic.DeepEqual(before, got) {
		return nil
	}
	return v.Client.Update(ctx, got)
}

func (v *visit) remove(ctx context.Context, tenant *member.AssignedWorkspace, object client.Object) error {
	err := v.Live.Get(ctx, client.ObjectKeyFromObject(object), object)
	if err == nil && render.BelongsTo(object, tenant) && object.GetDeletionTimestamp() == nil {
		err = v.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting %q: %w", object.GetName(), err)
	}
	return nil
}

// stop returns nil once the store's objects are gone. Its files and its key stay.
func (v *visit) stop(ctx context.Context) error {
	tenant := v.tenant()
	if err := v.remove(ctx, tenant, &appsv1.StatefulSet{ObjectMeta: v.meta(render.StoreName)}); err != nil {
		return err
	}
	err := cmp.Or(
		v.remove(ctx, tenant, &corev1.Pod{ObjectMeta: v.meta(render.StorePod)}),
		v.remove(ctx, tenant, &corev1.Service{ObjectMeta: v.meta(render.StoreName)}),
		v.remove(ctx, tenant, &corev1.Secret{ObjectMeta: v.meta(render.StoreSecret)}))
	if err != nil {
		return err
	}
	pod, err := v.findPod(ctx, v.Live, tenant)
	if pod != nil {
		return &home.BlockedError{Reason: berth.ReasonStopping, Message: fmt.Sprintf("waiting for pod %q, the namespace's snapshot store, to stop", pod.Name)}
	}
	return err
}

// close returns nil once the store is gone, with its files and its key.
func (v *visit) close(ctx context.Context) error {
	if err := v.stop(ctx); err != nil {
		return err
	}
	tenant := v.tenant()
	tenant.DeletionTimestamp, tenant.Annotations = new(metav1.Now()), map[string]string{member.AnnotationErase: "true"}
	files, err := home.Observe(ctx, v.Member, tenant, nil)
	if err != nil {
		return err
	}
	if err := files.Strategy().CleanUp(ctx); err != nil {
		return err
	}
	return v.ledger.remove(ctx)
}
