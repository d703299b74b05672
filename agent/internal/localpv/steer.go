package localpv

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	pvhelper "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// maxHold is the longest that a claim keeps a node that was refused before. The node may yet have
// room, and giving it back at once would spin with the scheduler.
const maxHold = 30 * time.Second

// waits remembers what claims have been through. Losing it costs a repeated Event or attempt.
type waits struct{ byClaim sync.Map }

// wait is used only by the one pass that runs for its claim.
type wait struct {
	claim types.UID
	told  plan.Refusal
	// refused has the nodes that were given back, and failed those whose daemon let the claim down.
	refused, failed map[string]bool
	hold            time.Duration
	heldSince       time.Time
	volume          types.UID
	ordered         time.Time
}

func (w *waits) of(claim *corev1.PersistentVolumeClaim) *wait {
	key := client.ObjectKeyFromObject(claim)
	stored, _ := w.byClaim.Load(key)
	if known, ok := stored.(*wait); ok && known.claim == claim.UID {
		return known
	}
	fresh := &wait{claim: claim.UID, refused: map[string]bool{}, failed: map[string]bool{}, hold: time.Second}
	w.byClaim.Store(key, fresh)
	return fresh
}

func (w *waits) end(key client.ObjectKey) { w.byClaim.Delete(key) }

// began returns when this agent first saw the volume, by its own clock.
func (w *wait) began(volume types.UID) time.Time {
	if w.volume != volume {
		w.volume, w.ordered = volume, time.Now()
	}
	return w.ordered
}

// holdOn returns how much longer the claim keeps a node that was refused before.
func (w *wait) holdOn() time.Duration {
	if w.heldSince.IsZero() {
		w.heldSince = time.Now()
	}
	left := w.hold - time.Since(w.heldSince)
	if left <= 0 {
		w.hold, w.heldSince = min(2*w.hold, maxHold), time.Time{}
	}
	return left
}

// tell gives a claim an Event, unless that would repeat the last.
func (p *provisioner) tell(claim *corev1.PersistentVolumeClaim, refusal plan.Refusal) {
	if wait := p.waits.of(claim); wait.told != refusal {
		wait.told = refusal
		p.event(claim, corev1.EventTypeWarning, refusal.Reason, refusal.Message)
	}
}

// turnAway gives a node back to the scheduler. That knows nothing of room or groups, and may pick the
// node again for ever; the second time, the claim is pointed at a node where both it and its pod fit.
func (p *provisioner) turnAway(ctx context.Context, claim *corev1.PersistentVolumeClaim, storage string, node *corev1.Node, refusal plan.Refusal) (time.Duration, error) {
	wait := p.waits.of(claim)
	if refusal.Reason == plan.ReasonVolumeFailed {
		wait.failed[node.Name] = true
	}
	var better string
	var err error
	crowded := refusal.Reason == plan.ReasonGroupConflict
	if crowded || wait.refused[node.Name] {
		if better, err = p.betterNode(ctx, claim, storage, node.Name, crowded); err != nil {
			return 0, err
		}
	}
	if crowded && better == "" {
		if refusal, err = p.reserve(ctx, claim, storage, node, true); refusal == (plan.Refusal{}) || err != nil {
			return 0, err
		}
	}
	p.tell(claim, refusal)
	if !wait.refused[node.Name] {
		better = ""
	} else if better == "" {
		if left := wait.holdOn(); left > 0 {
			return min(left, time.Second), nil
		}
	}
	if err := p.selectNode(ctx, claim, better); err != nil {
		return 0, err
	}
	if wait.refused[node.Name] = true; better != "" {
		p.event(claim, corev1.EventTypeNormal, "Redirected", fmt.Sprintf("the scheduler chose node %q again, so the volume goes to node %q", node.Name, better))
	}
	return 0, nil
}

// selectNode changes a claim's node, or takes it away.
func (p *provisioner) selectNode(ctx context.Context, claim *corev1.PersistentVolumeClaim, node string) error {
	return p.patch(ctx, claim, func() {
		if claim.Annotations[pvhelper.AnnSelectedNode] = node; node == "" {
			delete(claim.Annotations, pvhelper.AnnSelectedNode)
		}
	})
}

// betterNode returns the best other node for the claim and its pods, if there is one. To relieve a
// crowded node, it must have fewer of the claim's group.
func (p *provisioner) betterNode(ctx context.Context, claim *corev1.PersistentVolumeClaim, storage, selected string, crowded bool) (string, error) {
	ranked, peers, err := p.rank(ctx, claim, storage)
	failed := p.waits.of(claim).failed
	ranked = slices.DeleteFunc(ranked, func(site plan.Site) bool {
		name := site.Node.Name
		return name == selected || failed[name] || crowded && peers[name] >= peers[selected]
	})
	if len(ranked) == 0 || err != nil {
		return "", err
	}
	consumers, err := p.consumers(ctx, claim)
	if len(consumers) == 0 || err != nil {
		return "", err
	}
	for _, site := range ranked {
		var running corev1.PodList
		if err := p.client.List(ctx, &running, client.MatchingFields{indexNode: site.Node.Name}, client.UnsafeDisableDeepCopy); err != nil {
			return "", fmt.Errorf("listing the pods of node %q: %w", site.Node.Name, err)
		}
		if !slices.ContainsFunc(consumers, func(c plan.Consumer) bool { return !c.Fits(site.Node, running.Items) }) {
			return site.Node.Name, nil
		}
	}
	return "", nil
}

func (p *provisioner) rank(ctx context.Context, claim *corev1.PersistentVolumeClaim, storage string) ([]plan.Site, map[string]int, error) {
	p.ledger.Lock()
	defer p.ledger.Unlock()
	request, err := p.request(ctx, claim, storage)
	if request.Storage == nil || err != nil {
		return nil, nil, err
	}
	sites, err := p.sites(ctx)
	return request.Rank(sites), request.Peers, err
}

// consumers asks the API server for the pods that wait for a claim, since the cache keeps too little of them.
func (p *provisioner) consumers(ctx context.Context, claim *corev1.PersistentVolumeClaim) ([]plan.Consumer, error) {
	var pods corev1.PodList
	if err := p.live.List(ctx, &pods, client.InNamespace(claim.Namespace), client.MatchingFields{"status.phase": string(corev1.PodPending)}); err != nil {
		return nil, fmt.Errorf("listing pending pods: %w", err)
	}
	var consumers []plan.Consumer
	for i := range pods.Items {
		consumer, names := plan.Consumer{Pod: &pods.Items[i]}, claimNames(&pods.Items[i])
		if !slices.Contains(names, claim.Name) {
			continue
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return name == claim.Name }) {
			if err := p.addTie(ctx, &consumer, name); err != nil {
				return nil, err
			}
		}
		consumers = append(consumers, consumer)
	}
	return consumers, nil
}

func claimNames(pod *corev1.Pod) (names []string) {
	for i := range pod.Spec.Volumes {
		if volume := &pod.Spec.Volumes[i]; volume.PersistentVolumeClaim != nil {
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		} else if volume.Ephemeral != nil {
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

// addTie notes where another of a pod's claims holds it.
func (p *provisioner) addTie(ctx context.Context, consumer *plan.Consumer, name string) error {
	other, err := find[corev1.PersistentVolumeClaim](ctx, p.client, consumer.Pod.Namespace, name)
	if other == nil {
		return err
	}
	pv, err := find[corev1.PersistentVolume](ctx, p.client, "", other.Spec.VolumeName)
	if pv != nil {
		consumer.Volumes = append(consumer.Volumes, pv)
	}
	if pv != nil || err != nil || selectedNode(other) == "" {
		return err
	}
	// A claim that was turned away too is free to follow.
	volume, err := find[member.LocalVolume](ctx, p.client, "", volumeOf(other))
	if _, waiting := p.waits.byClaim.Load(client.ObjectKeyFromObject(other)); !waiting || volume != nil && !volume.Spec.Wipe {
		consumer.Nodes = append(consumer.Nodes, selectedNode(other))
	}
	return err
}
