package home

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/workspace/render"
)

const (
	// firstRead doubles after each read, up to readInterval.
	firstRead    = time.Second
	readInterval = 30 * time.Second
	readTimeout  = 3 * time.Second
	maxAnswer    = 1 << 10
	maxBytes     = 1 << 62
)

// Gauge is where a home's usage can be read. The zero value is nowhere.
type Gauge struct {
	pod types.UID
	url string
}

// Gauge returns where the home's usage can be read now.
func (h *Home) Gauge() Gauge {
	if h.pod == nil || h.pod.DeletionTimestamp != nil || !isBound(h.claim) ||
		!slices.ContainsFunc(h.pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.Name == render.UsageContainer && c.State.Running != nil
		}) {
		return Gauge{}
	}
	ip, err := netip.ParseAddr(h.pod.Status.PodIP)
	if err != nil {
		return Gauge{}
	}
	var alone int64
	if !h.shared() {
		alone = h.claim.Status.Capacity.Storage().Value()
	}
	return Gauge{h.pod.UID, fmt.Sprintf("http://%s/?alone=%d", netip.AddrPortFrom(ip, render.UsagePort), alone)}
}

// Meter reads gauges in the background, so that no pod can hold up a reconciler.
type Meter[Key comparable] struct {
	client *http.Client

	mu sync.Mutex
	// follow starts reading a gauge. It is nil until Start.
	follow  func(Key, *reading) context.CancelFunc
	current map[Key]*reading
}

type reading struct {
	gauge Gauge
	stop  context.CancelFunc
	usage *Usage
}

// NewMeter returns a meter that reaches pods with dial or, if that is nil, directly.
func NewMeter[Key comparable](dial podexec.Dialer) *Meter[Key] {
	if dial == nil {
		dial = podexec.Dial
	}
	return &Meter[Key]{current: map[Key]*reading{}, client: &http.Client{
		Transport:     &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxAnswer},
		Timeout:       readTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Start makes the meter work until the context ends, and call changed after each new usage. It does not block.
func (m *Meter[Key]) Start(ctx context.Context, changed func(Key)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.follow = func(key Key, r *reading) context.CancelFunc {
		ctx, stop := context.WithCancel(ctx)
		go m.poll(ctx, r, func() { changed(key) })
		return stop
	}
}

// Read returns the gauge's latest usage, or nil, and has it read from now on in place of the key's last one.
func (m *Meter[Key]) Read(key Key, gauge Gauge) *Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	if r := m.current[key]; r != nil {
		if r.gauge == gauge {
			return r.usage
		}
		r.stop()
		delete(m.current, key)
	}
	if gauge != (Gauge{}) && m.follow != nil {
		r := &reading{gauge: gauge}
		r.stop, m.current[key] = m.follow(key, r), r
	}
	return nil
}

func (m *Meter[Key]) poll(ctx context.Context, r *reading, changed func()) {
	var last *Usage
	for pause := firstRead; ; pause = min(2*pause, readInterval) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		usage, err := m.fetch(ctx, r.gauge.url)
		if err != nil {
			log.FromContext(ctx).V(1).Info("Cannot read a home's disk use", "pod", r.gauge.pod, "cause", err)
		} else if last == nil || *usage != *last {
			m.mu.Lock()
			r.usage, last = usage, usage
			m.mu.Unlock()
			changed()
		}
	}
}

// fetch trusts nothing in the answer, since the workspace's owner may be the one who gives it.
func (m *Meter[Key]) fetch(ctx context.Context, url string) (*Usage, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer has the status %d", response.StatusCode)
	}
	u := &Usage{Used: -1}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(u); err != nil {
		return nil, fmt.Errorf("decoding the answer: %w", err)
	}
	if min(u.Used+1, u.Size, u.Free, u.Inodes, u.FreeInodes) < 0 || max(u.Used, u.Size, u.Free) > maxBytes {
		return nil, fmt.Errorf("the answer is out of range: %+v", *u)
	}
	return u, nil
}
