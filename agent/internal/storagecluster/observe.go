package storagecluster

import (
	"cmp"
	"context"
	"math/bits"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const parallelQuestions = 16

// sighting is what the member has of a store. Pods are by the names of their parts.
type sighting struct {
	sets     appsv1.StatefulSetList
	services corev1.ServiceList
	pods     map[string][]*corev1.Pod
}

func (p *pass) look(ctx context.Context) (s sighting, err error) {
	s.pods, err = p.Pods(ctx, p.owner())
	return s, cmp.Or(err, p.List(ctx, &s.sets, p.owner()), p.List(ctx, &s.services, p.owner()))
}

func (s *sighting) pod(name string) *corev1.Pod { return cmp.Or(s.pods[name]...) }

func (s *sighting) beside(parts []*part) []standing {
	all := make([]standing, len(parts))
	for i, each := range parts {
		all[i] = standing{part: each, pod: s.pod(each.Name)}
		if at := slices.IndexFunc(s.sets.Items, func(set appsv1.StatefulSet) bool { return set.Name == each.Name }); at >= 0 {
			all[i].set = &s.sets.Items[at]
		}
	}
	return all
}

// measure finds out how far the stored layout has come, and asks its volume servers what they hold.
func (p *pass) measure(ctx context.Context, engine seaweed.Client) progress {
	found := progress{serving: map[string][]string{}, volumes: map[string]int{}, steady: true}
	p.usage = map[string]seaweed.Usage{}
	var questions errgroup.Group
	var mu sync.Mutex
	questions.SetLimit(parallelQuestions)
	for _, s := range p.seen.beside(p.parts()) {
		if found.steady = found.steady && s.current(); s.current() {
			found.serving[s.id] = s.Config.DiskIDs()
		}
		if s.Config.Role != seaweed.RoleVolume || !storagepod.Serves(s.pod) {
			continue
		}
		questions.Go(func() error {
			usage, err := engine.Usage(ctx, storagepod.Address(s.pod.Status.PodIP, seaweed.VolumePort))
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				p.usage[s.id], found.volumes[s.id] = usage, usage.Volumes
			}
			return err
		})
	}
	if err := questions.Wait(); err != nil {
		log.FromContext(ctx).V(1).Info("A volume server does not answer", "cause", err.Error())
	}
	for i := range p.layout.Keepers {
		if k := &p.layout.Keepers[i]; k.MovingTo != "" {
			taker := p.seen.pod(p.taker(k).Name)
			found.handedOver = taker != nil && taker.DeletionTimestamp == nil && taker.Status.Phase == corev1.PodSucceeded
		}
	}
	return found
}

// summarize keeps a server's last figures while it does not answer.
func (p *pass) summarize(all []standing) {
	var nodes []berth.StorageNodeStatus
	var capacity, used int64
	var hashes []string
	for _, s := range all {
		if hashes = append(hashes, storagepod.HashOf(&s.template.ObjectMeta)); s.Config.Role != seaweed.RoleVolume {
			continue
		}
		node := berth.StorageNodeStatus{Name: s.Node, Ready: storagepod.Serves(s.pod), Leaving: s.Config.Leaving}
		if usage, answered := p.usage[s.id]; answered {
			node.Capacity, node.Used = rounded(usage.Capacity), rounded(usage.Used)
		} else if i := slices.IndexFunc(p.summary.Nodes, func(n berth.StorageNodeStatus) bool { return n.Name == s.Node }); i >= 0 {
			node.Capacity, node.Used = p.summary.Nodes[i].Capacity, p.summary.Nodes[i].Used
		}
		if nodes = append(nodes, node); node.Capacity != nil && node.Used != nil {
			capacity, used = capacity+node.Capacity.Value(), used+node.Used.Value()
		}
	}
	p.fingerprint = storagepod.Fingerprint(hashes)
	p.summary.Nodes, p.summary.MetadataNode, p.summary.Capacity, p.summary.Used = nodes, p.layout.filer().Node, rounded(capacity), rounded(used)
}

// rounded keeps whole mebibytes and the first seven bits, about 1%, so that status is not rewritten for every file.
func rounded(bytes int64) *resource.Quantity {
	shift := max(20, bits.Len64(uint64(bytes))-7)
	return resource.NewQuantity(bytes>>shift<<shift, resource.BinarySI)
}
