package localpv

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// doubtFor is how long a reservation counts that the cache never shows, as after a write that timed out.
const doubtFor = 2 * time.Minute

// ledger adds to the cached LocalVolumes the reservations that the cache does not show yet. Whoever
// reserves holds its lock from reading the room until the reservation is noted.
type ledger struct {
	sync.Mutex

	recent map[string]reservation
}

type reservation struct {
	volume *member.LocalVolume
	noted  time.Time
}

// note records a write of a volume's size, unless the API server surely refused it.
func (l *ledger) note(volume *member.LocalVolume, err error) {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && status.ErrStatus.Code < 500 {
		return
	}
	if l.recent == nil {
		l.recent = map[string]reservation{}
	}
	l.recent[volume.Name] = reservation{volume.DeepCopy(), time.Now()}
}

// seen drops the reservation that a cached volume accounts for.
func (l *ledger) seen(cached *member.LocalVolume) bool {
	r, recent := l.recent[cached.Name]
	if recent && cached.Spec.Size.Value() < r.volume.Spec.Size.Value() {
		return false
	}
	delete(l.recent, cached.Name)
	return true
}

// volumes returns the cached volumes, with the recent reservations that match in their place.
func (l *ledger) volumes(cached []member.LocalVolume, matches func(*member.LocalVolume) bool) []member.LocalVolume {
	volumes := slices.DeleteFunc(cached, func(v member.LocalVolume) bool { return !l.seen(&v) })
	for name, r := range l.recent {
		if matches(r.volume) {
			volumes = append(volumes, *r.volume)
		}
		if time.Since(r.noted) > doubtFor {
			delete(l.recent, name)
		}
	}
	return volumes
}

func (l *ledger) forget(name string) {
	l.Lock()
	defer l.Unlock()
	delete(l.recent, name)
}

// cachedSite describes a node as the cache has it. What it returns must not be changed.
func cachedSite(ctx context.Context, cache client.Reader, node *corev1.Node) (plan.Site, error) {
	var reports member.LocalNodeList
	var volumes member.LocalVolumeList
	here := client.MatchingFields{indexNode: node.Name}
	if err := errors.Join(cache.List(ctx, &reports, here), cache.List(ctx, &volumes, here, client.UnsafeDisableDeepCopy)); err != nil {
		return plan.Site{}, fmt.Errorf("listing the volumes of node %q: %w", node.Name, err)
	}
	return plan.Site{Node: node, Reports: reports.Items, Volumes: volumes.Items}, nil
}

// site needs the ledger's lock.
func (p *provisioner) site(ctx context.Context, node *corev1.Node) (plan.Site, error) {
	site, err := cachedSite(ctx, p.client, node)
	site.Volumes = p.ledger.volumes(site.Volumes, func(v *member.LocalVolume) bool { return v.Spec.Node == node.Name })
	return site, err
}

// sites needs the ledger's lock.
func (p *provisioner) sites(ctx context.Context) ([]plan.Site, error) {
	var nodes corev1.NodeList
	if err := p.client.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	sites := make([]plan.Site, len(nodes.Items))
	for i := range nodes.Items {
		var err error
		if sites[i], err = p.site(ctx, &nodes.Items[i]); err != nil {
			return nil, err
		}
	}
	return sites, nil
}

// volumesOf needs the ledger's lock.
func (p *provisioner) volumesOf(ctx context.Context, storage string) ([]member.LocalVolume, error) {
	var list member.LocalVolumeList
	if err := p.client.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing LocalVolumes: %w", err)
	}
	all := p.ledger.volumes(list.Items, func(*member.LocalVolume) bool { return true })
	return slices.DeleteFunc(all, func(v member.LocalVolume) bool { return v.Spec.Storage != storage }), nil
}
