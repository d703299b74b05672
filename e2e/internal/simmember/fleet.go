// Package simmember simulates members by the thousand. Each speaks the real link and holds a real tunnel,
// as an agent does, but has no cluster behind it: its nodes are made up, and a workspace runs at once.
package simmember

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

// Label is on each simulated member's MemberCluster, with the value "true".
const Label = "e2e.berth.dev/simulated"

// Options describe a Fleet.
type Options struct {
	// Client is an administrator's of the cluster in whose Namespace a hub has started.
	Client    client.Client
	Namespace string
	// HubURL is the https address of the hub's port.
	HubURL string
	// Members each have this many Nodes.
	Members, Nodes int
}

// Fleet is a set of simulated members.
type Fleet struct {
	Members []*Member

	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start declares the members on the hub, binds each to a key as a join does, and connects them. It does
// not wait for the hub to hear them. They run until the context ends or Stop is called.
func Start(ctx context.Context, o Options) (*Fleet, error) {
	hubURL, err := url.Parse(o.HubURL)
	if err != nil {
		return nil, err
	}
	pin, err := readPin(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("reading the hub's CA: %w", err)
	}
	f := &Fleet{Members: make([]*Member, o.Members)}
	ctx, f.stop = context.WithCancel(ctx)
	var starts errgroup.Group
	starts.SetLimit(16)
	for i := range f.Members {
		starts.Go(func() (err error) {
			if f.Members[i], err = newMember(i, o.Nodes); err != nil {
				return err
			}
			if err := f.Members[i].declare(ctx, o); err != nil {
				return err
			}
			return f.Members[i].connect(ctx, link.Route{HubURL: hubURL}, pin, &f.running)
		})
	}
	if err := starts.Wait(); err != nil {
		f.Stop()
		return nil, err
	}
	return f, nil
}

func readPin(ctx context.Context, o Options) (link.Pin, error) {
	var info corev1.ConfigMap
	if err := o.Client.Get(ctx, client.ObjectKey{Namespace: o.Namespace, Name: "berth-hub-info"}, &info); err != nil {
		return "", err
	}
	authorities, err := certutil.ParseCertsPEM([]byte(info.Data["ca.crt"]))
	if err != nil {
		return "", err
	}
	return link.PinOf(authorities[0]), nil
}

// declare writes what a join leaves behind. Real joins are limited to 50 a second.
func (m *Member) declare(ctx context.Context, o Options) error {
	binding := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: "berth-member-" + m.Name, Labels: map[string]string{berth.LabelInternal: "true"}},
		StringData: map[string]string{"publicKey": m.publicKey, "clusterID": m.hello.ClusterID},
	}
	cluster := &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{
		Name: m.Name, Labels: map[string]string{Label: "true", "region": m.region}, Finalizers: []string{berth.FinalizerMember},
	}}
	return errors.Join(o.Client.Create(ctx, binding), o.Client.Create(ctx, cluster))
}

// Stop disconnects the members. Their MemberClusters stay.
func (f *Fleet) Stop() {
	f.stop()
	f.running.Wait()
}

// CheckLinked returns an error unless each member has its tunnel, and a session whose resync the hub
// acknowledged after the given time.
func (f *Fleet) CheckLinked(since time.Time) error {
	var unlinked, untunnelled int
	for _, m := range f.Members {
		if at := m.resynced.Load(); at == nil || at.Before(since) {
			unlinked++
		}
		if !m.tunnelled.Load() {
			untunnelled++
		}
	}
	if unlinked+untunnelled > 0 {
		return fmt.Errorf("of %d members, %d have not resynced and %d have no tunnel", len(f.Members), unlinked, untunnelled)
	}
	return nil
}

// Traffic counts what has crossed the link, as the members see it.
type Traffic struct {
	// Sessions were opened, and Items came down.
	Sessions, Items int64
	// Repeats are syncs that were sent again for want of an answer.
	Repeats int64
}

// Traffic returns the counts since the start.
func (f *Fleet) Traffic() (total Traffic) {
	for _, m := range f.Members {
		total.Sessions += m.sessions.Load()
		total.Items += m.items.Load()
		total.Repeats += m.repeats.Load()
	}
	return total
}

// Since returns what was added after the earlier counts.
func (t Traffic) Since(earlier Traffic) Traffic {
	return Traffic{t.Sessions - earlier.Sessions, t.Items - earlier.Items, t.Repeats - earlier.Repeats}
}
