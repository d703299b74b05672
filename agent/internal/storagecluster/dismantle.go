package storagecluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-project/berth/agent/internal/storagepod"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// dismantle stops the store, erases it if the hub has said so, and returns nil once nothing is left to do.
func (p *pass) dismantle(ctx context.Context) (err error) {
	var gateways member.AssignedStorageGatewayList
	if err := p.Client.List(ctx, &gateways); err != nil {
		return fmt.Errorf("listing gateways: %w", err)
	}
	for i := range gateways.Items {
		if gateway := &gateways.Items[i]; string(gateway.Spec.Gateway.StorageCluster) == p.store.Name {
			return storagepod.Waitf(berth.ReasonInUse, "AssignedStorageGateway %q on the member still serves it", gateway.Name)
		}
	}
	if p.seen, err = p.look(ctx); err != nil {
		return err
	}
	var erasers []*corev1.Pod
	var unreachable error
	erase := p.store.Spec.Erase
	if erase {
		if err := cmp.Or(p.Member.Unable(), p.load(ctx)); err != nil {
			return err
		}
		// The data is an earlier store's if this one was refused it.
		if erase = p.layout.check(&p.store.Spec.StorageClusterSettings) == nil; erase {
			erasers, unreachable = p.erasers()
		}
	}
	wanted := sets.New[string]()
	for _, pod := range erasers {
		wanted.Insert(pod.Name)
	}
	if err := cmp.Or(p.prune(ctx, wanted), p.awaitStop(), unreachable); err != nil {
		return err
	}
	var waits []error
	for _, pod := range erasers {
		waits = append(waits, p.runErrand(ctx, pod, "erasing the data on node"))
	}
	if err := storagepod.Gravest(waits...); err != nil {
		return err
	}
	if erase {
		if err := p.forget(ctx); err != nil {
			return err
		}
	}
	return cmp.Or(p.prune(ctx, nil), p.labelNodes(ctx, nil))
}

func (p *pass) isLost(node string) bool {
	return slices.Contains(p.store.Spec.LostNodes, berth.ObjectName(node))
}

// awaitStop does not wait for a pod on a lost node, which may never be seen to end.
func (p *pass) awaitStop() error {
	for _, name := range sets.List(sets.KeySet(p.seen.pods)) {
		if pod := p.seen.pod(name); metav1.GetControllerOfNoCopy(pod) != nil && !p.isLost(pod.Spec.NodeName) {
			return storagepod.Waitf(berth.ReasonDeleting, "waiting for pod %s/%s to stop; if node %q is gone for good, add it to spec.lostNodes", pod.Namespace, pod.Name, pod.Spec.NodeName)
		}
	}
	return nil
}

// erasers has a pod for each node that may have files of the store.
func (p *pass) erasers() (pods []*corev1.Pod, err error) {
	visited := sets.New[string]()
	for i, s := range slices.Concat(p.layout.Servers, p.layout.Former) {
		switch {
		case p.isLost(s.Node) || visited.Has(s.Node):
		case p.hasNode(s.Node):
			pods = append(pods, p.eraser(&s))
		case i < len(p.layout.Servers):
			err = storagepod.Refusef("node %s is gone, so its data cannot be erased; add it to spec.lostNodes, or set reclaimPolicy: Retain", s.Node)
		}
		visited.Insert(s.Node)
	}
	return pods, err
}

// forget deletes the claims, and last the layout.
func (p *pass) forget(ctx context.Context) error {
	var claims corev1.PersistentVolumeClaimList
	err := p.List(ctx, &claims, p.owner())
	for i := range claims.Items {
		err = cmp.Or(err, p.Delete(ctx, &claims.Items[i]))
	}
	if err != nil {
		return err
	}
	return p.Delete(ctx, p.record)
}
