package simmember

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

// pageBytes is where an agent cuts a Sync.
const pageBytes = 128 << 10

// Member is one simulated member.
type Member struct {
	Name string

	region    string
	key       nkeys.KeyPair
	publicKey string
	hello     link.Hello

	// resynced is when the hub acknowledged the present session's resync, or nil.
	resynced                 atomic.Pointer[time.Time]
	tunnelled                atomic.Bool
	sessions, items, repeats atomic.Int64

	// ready is signalled when something has changed.
	ready chan struct{}

	mu      sync.Mutex
	held    map[link.Key]heldReport
	changed sets.Set[link.Key]
	// digest covers all that is held.
	digest link.Digest
}

type heldReport struct {
	*link.Report

	digest link.Digest
}

func newMember(index, nodes int) (m *Member, err error) {
	m = &Member{
		Name: fmt.Sprintf("sim-%04d", index), region: regions[index%len(regions)],
		hello: link.Hello{ClusterID: string(uuid.NewUUID()), AgentVersion: operator.BuildVersion(), KubernetesVersion: "v1.36.0"},
		ready: make(chan struct{}, 1), held: map[link.Key]heldReport{}, changed: sets.New[link.Key](),
	}
	if m.key, err = nkeys.CreateUser(); err != nil {
		return nil, err
	}
	if m.publicKey, err = m.key.PublicKey(); err != nil {
		return nil, err
	}
	for i := range nodes {
		name, facts := makeNode(m.Name, m.region, index, i)
		report, err := link.WithBody(&link.Report{Key: link.Key{Kind: link.KindNode, Name: name}}, facts)
		if err != nil {
			return nil, err
		}
		m.set(report.Key, report)
	}
	return m, nil
}

// set stores or, with nil, removes a report. The caller holds the lock.
func (m *Member) set(key link.Key, report *link.Report) {
	m.digest ^= m.held[key].digest
	delete(m.held, key)
	if report != nil {
		m.held[key] = heldReport{report, report.Digest()}
		m.digest ^= m.held[key].digest
	}
	m.changed.Insert(key)
	signal(m.ready)
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// rewind makes everything be reported again, for a new session.
func (m *Member) rewind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.changed = sets.KeySet(m.held)
}

// nextPage takes the next page of changes. It has a digest if it took all that were waiting.
func (m *Member) nextPage() (page link.Sync, size int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key := range m.changed {
		if size >= pageBytes {
			return page, size
		}
		m.changed.Delete(key)
		if held, found := m.held[key]; found {
			page.Reports, size = append(page.Reports, *held.Report), size+held.Size()
		} else {
			page.Gone, size = append(page.Gone, key), size+(&link.Report{Key: key}).Size()
		}
	}
	page.Digest = new(m.digest)
	return page, size
}

func (m *Member) carryOut(items []link.Item) *link.Receipt {
	m.items.Add(int64(len(items)))
	m.mu.Lock()
	defer m.mu.Unlock()
	outcomes := make([]link.Outcome, len(items))
	for i, item := range items {
		if item.Deleted {
			m.set(item.Key, nil)
			outcomes[i].Absent = true
		} else if report, err := run(item); err != nil {
			outcomes[i].Failure = err.Error()
		} else {
			m.set(item.Key, report)
		}
	}
	return &link.Receipt{Outcomes: outcomes}
}

// run returns what an agent reports once the ordered workspace's pod is ready.
func run(item link.Item) (*link.Report, error) {
	order, err := link.Decode[link.WorkspaceOrder](item.Key, item.Body)
	spec := order.Spec
	if err != nil || item.Kind != link.KindWorkspace || spec == nil || spec.Paused || spec.Storage.Persistent() {
		return nil, errors.Join(errors.New("a simulated member only runs workspaces that have no home"), err)
	}
	name := "ws-" + spec.Name + "-" + item.ID
	return link.WithBody(&link.Report{Key: item.Key, Epoch: item.Epoch, Revision: item.Revision, Uses: item.Uses}, link.WorkspaceFacts{
		Owner: spec.Owner, Intent: spec.Intent, Generation: 1,
		Status: member.AssignedWorkspaceStatus{
			ObservedGeneration: 1, StatefulSetGeneration: 1,
			State: berth.WorkspaceRunning, Reason: berth.ReasonRunning, StateMessage: "the pod is ready",
			Pod: berth.PodDetails{
				Name: name + "-0", UID: uuid.NewUUID(), NodeName: spec.PreferredNode, ServiceAccountName: name,
				Containers: []berth.ContainerDetails{{Name: "main"}},
			},
			Requests: spec.Template.Size.Resources.Requests,
		},
	})
}

// RestartContainer makes the container of one of the member's workspaces count a restart. It returns
// the workspace's key, which is zero if the member has none.
func (m *Member) RestartContainer() (link.Key, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, held := range m.held {
		if key.Kind != link.KindWorkspace {
			continue
		}
		facts, err := link.Decode[link.WorkspaceFacts](key, held.Body)
		if err != nil {
			return key, err
		}
		facts.Status.Pod.Containers[0].Restarts++
		report, err := link.WithBody(new(*held.Report), facts)
		if err == nil {
			m.set(key, report)
		}
		return key, err
	}
	return link.Key{}, nil
}
