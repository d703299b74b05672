package storagecluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-project/berth/agent/internal/storagepod"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// layoutFormat is the latest that this agent reads.
const layoutFormat = 1

// layout is where a store's data is. It is stored before anything acts on it, and outlives a StorageCluster
// whose data is retained.
type layout struct {
	Format   int                   `json:"format"`
	Copies   int32                 `json:"copies"`
	Metadata berth.StorageMetadata `json:"metadata"`
	// Keepers are the masters, and last the filer.
	Keepers []keeper `json:"keepers"`
	Servers []server `json:"servers,omitempty"`
	// Former have left, and may have old copies to erase.
	Former []server `json:"former,omitempty"`
}

// keeper is a master or the filer. It has no node if its state is on a claim.
type keeper struct {
	Name     string `json:"name"`
	Node     string `json:"node,omitempty"`
	MovingTo string `json:"movingTo,omitempty"`
	// Used is true once its state exists, and so must never be made anew.
	Used bool `json:"used,omitempty"`
}

const filerName = "filer"

// server is a volume server. Its Disks are all that it has ever been given.
type server struct {
	Node    string             `json:"node"`
	Disks   berth.StorageDisks `json:"disks"`
	Leaving bool               `json:"leaving,omitempty"`
	// Used lists the ids of the disks that it has served from.
	Used []string `json:"used,omitempty"`
}

func (s *server) name() string { return "volume-" + operator.Fingerprint([]byte(s.Node))[:8] }

func newLayout(settings *berth.StorageClusterSettings) *layout {
	l := &layout{Format: layoutFormat, Copies: settings.Copies, Metadata: settings.Metadata}
	for i := range settings.Masters {
		l.Keepers = append(l.Keepers, keeper{Name: fmt.Sprint("master-", i)})
	}
	l.Keepers = append(l.Keepers, keeper{Name: filerName})
	return l
}

func (l *layout) filer() *keeper { return &l.Keepers[len(l.Keepers)-1] }

// check refuses the data of an earlier store of the same name, if that was made otherwise.
func (l *layout) check(settings *berth.StorageClusterSettings) error {
	switch {
	case l.Format > layoutFormat || len(l.Keepers) < 2:
		return storagepod.Refusef("the store's ConfigMap is damaged, or was written by a later release; restore it, or upgrade the agent")
	case l.Copies != settings.Copies || len(l.Keepers)-1 != int(settings.Masters) || !operator.Same(l.Metadata, settings.Metadata):
		return storagepod.Refusef("the member has the data of an earlier StorageCluster of this name, with copies: %d, masters: %d and its metadata in %s; "+
			"make it again as it was, or under another name", l.Copies, len(l.Keepers)-1, describe(l.Metadata))
	default:
		return nil
	}
}

func describe(metadata berth.StorageMetadata) string {
	if claim := metadata.Claim; claim != nil {
		return fmt.Sprintf("claims of %s and the class %q", &claim.Size, claim.StorageClassName)
	}
	return string(metadata.Directory)
}

// wish is what the spec asks of the member's nodes.
type wish struct {
	// nodes maps each that should run a volume server to its disks.
	nodes map[string]berth.StorageDisks
	lost  sets.Set[string]
	// hostNetwork keeps masters apart.
	hostNetwork bool
}

// progress is what the pods of the present layout have done.
type progress struct {
	// serving has the parts that serve as rendered, by name, with the ids of their disks.
	serving map[string][]string
	// steady is true if all of them do.
	steady bool
	// volumes counts those of each server that has answered.
	volumes map[string]int
	// handedOver is true if the state of the keeper that moves has arrived.
	handedOver bool
}

// advance takes the layout one step towards the wish. It returns why it cannot, if it cannot, and
// never lets a server go that may have data.
func (l *layout) advance(w wish, p progress) error {
	l.noteUse(p)
	lostErr := l.giveUp(w.lost)
	l.admit(w)
	if len(w.nodes) < int(l.Copies) {
		return storagepod.Refusef("the store keeps %d copies, and has %d nodes that its spec allows; add nodes", l.Copies, len(w.nodes))
	}
	if err := cmp.Or(lostErr, l.seatKeepers(w)); err != nil {
		return err
	}
	if moving, err := l.moveKeeper(w, p); moving || err != nil {
		return err
	}
	l.retire(w, p)
	return nil
}

func (l *layout) noteUse(p progress) {
	for i := range l.Servers {
		s := &l.Servers[i]
		s.Used = union(s.Used, p.serving[s.name()])
		// Data without a layout means that a filer has run, and that its state is somewhere.
		l.filer().Used = l.filer().Used || p.volumes[s.name()] > 0
	}
	for i := range l.Keepers {
		_, serves := p.serving[l.Keepers[i].Name]
		l.Keepers[i].Used = l.Keepers[i].Used || serves
	}
}

func union[T cmp.Ordered](a, b []T) []T {
	if len(b) == 0 {
		return a
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// giveUp forgets lost nodes. A master learns again what it knew from the others, but nothing else has the filer's names.
func (l *layout) giveUp(lost sets.Set[string]) error {
	isLost := func(s server) bool { return lost.Has(s.Node) }
	if filer := l.filer(); filer.Used && lost.Has(filer.Node) {
		return storagepod.Refusef("node %s is in spec.lostNodes, but has the names of all files; bring it back and take it out of the list, "+
			"or delete the store with reclaimPolicy: Delete", filer.Node)
	}
	l.Servers, l.Former = slices.DeleteFunc(l.Servers, isLost), slices.DeleteFunc(l.Former, isLost)
	for i := range l.Keepers {
		if k := &l.Keepers[i]; lost.Has(k.Node) {
			*k = keeper{Name: k.Name}
		} else if lost.Has(k.MovingTo) {
			k.MovingTo = ""
		}
	}
	return nil
}

func (l *layout) admit(w wish) {
	for _, node := range slices.Sorted(maps.Keys(w.nodes)) {
		i := slices.IndexFunc(l.Servers, func(s server) bool { return s.Node == node })
		if i < 0 {
			i, l.Servers = len(l.Servers), append(l.Servers, server{Node: node})
		}
		s, disks := &l.Servers[i], w.nodes[node]
		s.Leaving = false
		if len(s.Used) == 0 { // so that a slip in a path can be mended
			s.Disks = disks
			continue
		}
		// One that never held data may go too.
		if !slices.Contains(s.Used, claimDisk) {
			s.Disks.Claim = nil
		}
		s.Disks = berth.StorageDisks{
			Directories: union(slices.DeleteFunc(s.Disks.Directories, func(d berth.HostPath) bool { return !slices.Contains(s.Used, string(d)) }), disks.Directories),
			Devices:     union(slices.DeleteFunc(s.Disks.Devices, func(d berth.DevicePath) bool { return !slices.Contains(s.Used, string(d)) }), disks.Devices),
			AllDevices:  s.Disks.AllDevices || disks.AllDevices, Claim: cmp.Or(disks.Claim, s.Disks.Claim),
		}
	}
}

// seatFor returns the first wished node with the fewest masters.
func (l *layout) seatFor(k *keeper, w wish) (string, error) {
	load := func(node string) (sum int) {
		for _, other := range l.Keepers {
			if cmp.Or(other.MovingTo, other.Node) == node && other.Name != filerName && k.Name != filerName {
				sum++
			}
		}
		return sum
	}
	best := slices.MinFunc(slices.Sorted(maps.Keys(w.nodes)), func(a, b string) int { return cmp.Compare(load(a), load(b)) })
	if w.hostNetwork && load(best) > 0 {
		return "", storagepod.Refusef("on the nodes' own network each master needs a node of its own; add nodes")
	}
	return best, nil
}

func (l *layout) seatKeepers(w wish) (err error) {
	for i := range l.Keepers {
		k := &l.Keepers[i]
		if _, wished := w.nodes[k.Node]; l.Metadata.Claim == nil && (k.Node == "" || !k.Used && !wished) {
			if k.Node, err = l.seatFor(k, w); err != nil {
				return err
			}
		}
	}
	return nil
}

// moveKeeper moves one keeper at a time off the nodes that are to leave, and reports whether any is left to move.
func (l *layout) moveKeeper(w wish, p progress) (moving bool, err error) {
	if i := slices.IndexFunc(l.Keepers, func(k keeper) bool { return k.MovingTo != "" }); i >= 0 {
		if k := &l.Keepers[i]; p.handedOver {
			k.Node, k.MovingTo = k.MovingTo, ""
		}
		return true, nil
	}
	for i := range l.Keepers {
		k := &l.Keepers[i]
		if _, wished := w.nodes[k.Node]; k.Node != "" && !wished {
			if p.steady {
				k.MovingTo, err = l.seatFor(k, w)
			}
			return true, err
		}
	}
	return false, nil
}

// retire empties one server at a time, so that none is given data by another that is leaving too.
func (l *layout) retire(w wish, p progress) {
	i := slices.IndexFunc(l.Servers, func(s server) bool { return s.Leaving })
	if i < 0 {
		i = slices.IndexFunc(l.Servers, func(s server) bool { _, wished := w.nodes[s.Node]; return !wished })
	}
	if i < 0 {
		return
	}
	s := &l.Servers[i]
	_, serves := p.serving[s.name()]
	if volumes, answered := p.volumes[s.name()]; s.Leaving && serves && answered && volumes == 0 {
		l.Former = append(slices.DeleteFunc(l.Former, func(former server) bool { return former.Node == s.Node }), *s)
		l.Servers = slices.Delete(l.Servers, i, i+1)
	} else {
		s.Leaving = true
	}
}
