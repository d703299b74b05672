package peers

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/nats-io/nkeys"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/tunnel"
)

const (
	pathPrefix = "/replica"
	// Route is where a [Mesh] is served on the hub's port.
	Route = "GET " + pathPrefix + tunnel.Path

	rosterInterval = 250 * time.Millisecond
	// locateTimeout is how long a replica that has died, unnoticed so far, delays the news that nobody has a member's tunnel.
	locateTimeout = 2 * time.Second

	// serviceLocate is refused unless the replica has the tunnel of the target's member.
	serviceLocate tunnel.Service = "Locate"
)

// Config is what a mesh is made of.
type Config struct {
	Roster *Roster
	// Lease names the one that the leader holds.
	Lease string
	// Seed is 32 bytes that only the hub's replicas know, and Pin is that of the hub's CA.
	Seed []byte
	Pin  link.Pin
	// Members has the tunnels that members have opened to this replica.
	Members *tunnel.Switchboard
	Log     logr.Logger
}

// Mesh is one replica's part.
type Mesh struct {
	Config

	// Switchboard has the tunnels that the other replicas have opened to this one.
	*tunnel.Switchboard

	key     nkeys.KeyPair
	leases  client.Reader
	elected <-chan struct{}
	others  atomic.Pointer[[]Replica]
	doors   map[Door]*door
}

// Setup adds a mesh to the manager.
func Setup(mgr manager.Manager, config Config) (*Mesh, error) {
	key, err := nkeys.FromRawSeed(nkeys.PrefixByteUser, config.Seed)
	if err != nil {
		return nil, fmt.Errorf("making the replicas' key: %w", err)
	}
	leases, err := cache.New(mgr.GetConfig(), cache.Options{
		HTTPClient: mgr.GetHTTPClient(), Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(),
		DefaultNamespaces: map[string]cache.Config{config.Roster.Namespace: {}},
	})
	if err != nil {
		return nil, fmt.Errorf("making a cache of Leases: %w", err)
	}
	m := &Mesh{Config: config, key: key, leases: leases, elected: mgr.Elected(), doors: map[Door]*door{Port: newDoor(), API: newDoor()}}
	m.Switchboard = tunnel.NewSwitchboard(m, nil, config.Log)
	m.others.Store(new([]Replica))
	if err := mgr.Add(operator.OnEveryReplica(leases.Start)); err != nil {
		return nil, err
	}
	return m, mgr.Add(operator.OnEveryReplica(m.run))
}

// Admits lets in whoever has the replicas' key.
func (m *Mesh) Admits(_ context.Context, _, publicKey string) (bool, error) {
	own, err := m.key.PublicKey()
	return publicKey == own, err
}

// run keeps a tunnel to each replica that is listed.
func (m *Mesh) run(ctx context.Context) error {
	transport, err := link.Route{HubURL: &url.URL{}}.Transport(m.Pin)
	if err != nil {
		return err
	}
	var tunnels sync.WaitGroup
	defer tunnels.Wait()
	open := map[Replica]context.CancelFunc{}
	wait.UntilWithContext(ctx, func(context.Context) {
		others, err := m.Roster.others(ctx, m.leases)
		if err != nil {
			return // the cache has yet to start
		}
		m.others.Store(&others)
		maps.DeleteFunc(open, func(other Replica, stop context.CancelFunc) bool {
			listed := slices.Contains(others, other)
			if !listed {
				stop()
			}
			return !listed
		})
		for _, other := range others {
			if open[other] == nil {
				open[other] = m.connect(ctx, &tunnels, transport, other)
			}
		}
	}, rosterInterval)
	return nil
}

func (m *Mesh) connect(ctx context.Context, tunnels *sync.WaitGroup, transport *http.Transport, to Replica) context.CancelFunc {
	ctx, stop := context.WithCancel(ctx)
	tunnels.Go(func() {
		tunnel.Serve(ctx, tunnel.Config{
			HubURL: &url.URL{Scheme: "https", Host: to.Address, Path: pathPrefix}, Transport: transport,
			Member: m.Roster.Self.Name, Key: m.key, Open: m.open, Log: m.Log.WithValues("replica", to.Name),
		})
	})
	return stop
}

// open serves another replica.
func (m *Mesh) open(ctx context.Context, target tunnel.Target) (tunnel.Session, error) {
	member := target.Member
	switch door := m.doors[Door(target.Service)]; {
	case door != nil && m.leads():
		return door.admit, nil
	case door != nil:
		return nil, tunnel.Refuse(tunnel.NotRunning, "this replica does not lead")
	case target.Service == serviceLocate && m.Members.Connected(member):
		return func(context.Context, tunnel.Conn) error { return nil }, nil
	case target.Service == serviceLocate:
		return nil, tunnel.Refuse(tunnel.NotRunning, "its tunnel is not here")
	}
	target.Member = ""
	conn, err := m.Members.Dial(ctx, member, target)
	if err != nil {
		return nil, err
	}
	return tunnel.Splice(conn), nil
}

// Dial opens a stream to a target on the member, whichever replica has its tunnel.
func (m *Mesh) Dial(ctx context.Context, member string, target tunnel.Target) (tunnel.Conn, error) {
	if !m.Members.Connected(member) {
		if holder := m.locate(ctx, member); holder != "" {
			target.Member = member
			return m.Switchboard.Dial(ctx, holder, target)
		}
	}
	return m.Members.Dial(ctx, member, target)
}

// locate asks every replica at once, each time, so that there is no directory to go stale.
func (m *Mesh) locate(ctx context.Context, member string) (holder string) {
	ctx, cancel := context.WithTimeout(ctx, locateTimeout)
	defer cancel()
	others := *m.others.Load()
	answers := make(chan string, len(others))
	for _, other := range others {
		go func() {
			conn, err := m.Switchboard.Dial(ctx, other.Name, tunnel.Target{ID: "member/" + member, Member: member, Service: serviceLocate})
			if err != nil {
				answers <- ""
				return
			}
			_ = conn.Close()
			answers <- other.Name
		}()
	}
	for i := 0; i < len(others) && holder == ""; i++ {
		holder = <-answers
	}
	return holder
}
