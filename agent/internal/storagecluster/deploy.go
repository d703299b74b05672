package storagecluster

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// deploy gives the saved layout its objects, and removes any others.
func (p *pass) deploy(ctx context.Context, all []standing) error {
	filer := all[len(all)-1]
	wanted := sets.New[string]()
	problems := []error{p.expose(ctx, filer, wanted), p.abandonLostPods(ctx)}
	for _, s := range all {
		wanted.Insert(s.Name)
		if !slices.ContainsFunc(p.seen.services.Items, func(service corev1.Service) bool { return service.Name == s.Name }) {
			service := storagepod.Service(s.Name, &s.Spec, s.Ports, nil)
			service.Spec.PublishNotReadyAddresses = true // masters become ready by talking to each other
			_, err := p.ApplyService(ctx, service)
			problems = append(problems, err)
		}
		problems = append(problems, p.ensureClaim(ctx, s.part))
	}
	for _, each := range due(all) {
		// A new filer waits until the servers have said whether they hold files of an earlier one.
		if each == filer.part && filer.set == nil && len(each.used) == 0 && len(p.usage) < len(p.layout.Servers) {
			problems = append(problems, p.awaitAnswers(all))
			continue
		}
		problems = append(problems, p.ApplyStatefulSet(ctx, storagepod.StatefulSet(&each.Spec, each.template, 1)))
	}
	for i := range p.layout.Keepers {
		if k := &p.layout.Keepers[i]; k.MovingTo != "" {
			taker := p.taker(k)
			wanted.Insert(taker.Name)
			problems = append(problems, p.runErrand(ctx, taker, "moving the state of "+k.Name+" from node "+k.Node+" to"))
		}
	}
	return storagepod.Gravest(append(problems, p.prune(ctx, wanted))...)
}

// abandonLostPods removes those that no kubelet will report ended, since their StatefulSets make no others until then.
func (p *pass) abandonLostPods(ctx context.Context) (err error) {
	for name := range p.seen.pods {
		if pod := p.seen.pod(name); pod.DeletionTimestamp != nil && p.isLost(pod.Spec.NodeName) {
			err = cmp.Or(err, client.IgnoreNotFound(p.Client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})))
		}
	}
	return err
}

// awaitAnswers says nothing while a server's pod has a better reason to give.
func (p *pass) awaitAnswers(all []standing) error {
	if slices.ContainsFunc(all, func(s standing) bool { return s.Config.Role == seaweed.RoleVolume && !s.settled() }) {
		return nil
	}
	return storagepod.Waitf(berth.ReasonStarting, "waiting for the volume servers to answer the agent on port %d", seaweed.VolumePort)
}

// expose keeps the Service by which other members' SiteLinks reach the filer.
func (p *pass) expose(ctx context.Context, filer standing, wanted sets.Set[string]) error {
	exposed := p.store.Spec.LinkService
	if exposed == nil {
		p.summary.LinkAddresses = berth.FilerAddresses{}
		return nil
	}
	wanted.Insert(p.nameOf("link"))
	service, err := p.ApplyService(ctx, storagepod.Service(p.nameOf("link"), &filer.Spec, filer.Ports, exposed))
	if err == nil && storagepod.Serves(filer.pod) {
		node := filer.pod.Status.HostIP
		p.summary.LinkAddresses = berth.FilerAddresses{HTTP: storagepod.ExternalAddress(service, 0, exposed, node), RPC: storagepod.ExternalAddress(service, 1, exposed, node)}
	}
	return err
}

func (p *pass) ensureClaim(ctx context.Context, each *part) error {
	if each.claim == nil {
		return nil
	}
	want := p.claimOf(each)
	if slices.Contains(each.used, claimDisk) {
		if err := p.Live.Get(ctx, client.ObjectKeyFromObject(want), &corev1.PersistentVolumeClaim{}); err != nil {
			return cmp.Or(client.IgnoreNotFound(err), storagepod.Refusef("claim %s had data of the store, and is gone; restore it", client.ObjectKeyFromObject(want)))
		}
	}
	_, err := storagepod.Apply(ctx, p.Member, want, func(got *corev1.PersistentVolumeClaim) bool {
		grows := got.Status.Phase == corev1.ClaimBound && got.Spec.Resources.Requests.Storage().Cmp(each.claim.Size) < 0
		got.Spec.Resources.Requests = want.Spec.Resources.Requests
		return grows
	})
	return err
}

// releaseClaims deletes the claim of a server that this pass has found empty. A lost node's stays.
func (p *pass) releaseClaims(ctx context.Context, before []server) error {
	for _, s := range before {
		has := func(other server) bool { return other.Node == s.Node }
		if s.Disks.Claim != nil && !slices.ContainsFunc(p.layout.Servers, has) && slices.ContainsFunc(p.layout.Former, has) {
			return p.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: storagepod.Meta(p.nameOf(s.name()), nil)})
		}
	}
	return nil
}

// runErrand returns nil once the pod has succeeded. Doing goes before its node's name in the wait.
func (p *pass) runErrand(ctx context.Context, want *corev1.Pod, doing string) error {
	switch pod := p.seen.pod(want.Name); {
	case pod == nil:
		if err := p.Client.Create(ctx, want); err != nil {
			return err
		}
	case pod.Status.Phase == corev1.PodSucceeded:
		return nil
	case pod.Status.Phase == corev1.PodFailed || storagepod.HashOf(&pod.ObjectMeta) != storagepod.HashOf(&want.ObjectMeta):
		if err := p.Delete(ctx, pod); err != nil {
			return err
		}
	default:
		if wait, _ := storagepod.Expected(storagepod.Trouble(want.Name, pod)); wait.Refused {
			return wait
		}
	}
	node := want.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms[0].MatchFields[0].Values[0]
	return storagepod.Waitf(berth.ReasonMovingData, "%s %s, with pod %s/%s", doing, node, want.Namespace, want.Name)
}

// prune removes the store's StatefulSets, Services and errands but those that are wanted. It never touches data.
func (p *pass) prune(ctx context.Context, wanted sets.Set[string]) (err error) {
	var objects []client.Object
	for i := range p.seen.sets.Items {
		objects = append(objects, &p.seen.sets.Items[i])
	}
	for i := range p.seen.services.Items {
		objects = append(objects, &p.seen.services.Items[i])
	}
	for name := range p.seen.pods {
		if pod := p.seen.pod(name); metav1.GetControllerOfNoCopy(pod) == nil {
			objects = append(objects, pod)
		}
	}
	for _, object := range objects {
		if !wanted.Has(object.GetName()) {
			err = cmp.Or(err, p.Delete(ctx, object))
		}
	}
	return err
}
