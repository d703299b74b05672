package homecopy

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/podexec"
	"github.com/berth-project/berth/agent/internal/workspace/render"
)

const (
	// firstRetry doubles after each failure, up to lastRetry.
	firstRetry = 50 * time.Millisecond
	lastRetry  = time.Second
	// A mover that has failed to answer for this long is unreachable, and is asked less often.
	patience  = 30 * time.Second
	slowRetry = 5 * time.Second
	// progressInterval spaces the news that only a transfer's progress has changed.
	progressInterval = time.Second
	// A mover is asked at most this many times a second, after a burst.
	pollRate, pollBurst = 5, 20
)

// Target is a pod with a mover. The zero value is none.
type Target struct {
	pod                types.UID
	address, key, node string
}

// TargetIn returns where the mover of a member's pod, which may be nil, can be asked now.
func TargetIn(memberName string, pod *corev1.Pod, key string) Target {
	if pod == nil || key == "" || Ended(pod) {
		return Target{}
	}
	ip, err := netip.ParseAddr(pod.Status.PodIP)
	saves := slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
		return c.Name == render.SaveContainer
	})
	if err != nil || !saves && moverState(pod, render.RestoreContainer).Running == nil {
		return Target{}
	}
	return Target{pod.UID, netip.AddrPortFrom(ip, render.MoverPort).String(), key, memberName + "/" + pod.Spec.NodeName}
}

// Follower holds a long poll open to one mover for each key, so that no pod can hold up a reconciler and
// no news waits for a timer. It also gives the movers of each node their turns.
type Follower[Key comparable] struct {
	transport http.RoundTripper
	perNode   int

	mu sync.Mutex
	// start is nil until Start.
	start   func(Key, *line)
	current map[Key]*line
	byNode  map[string][]*line
}

// line is the connection to one mover. The follower's lock guards it.
type line struct {
	target Target
	stop   context.CancelFunc
	// interrupt ends the present long poll, so that an order need not wait for it.
	interrupt context.CancelFunc
	report    Report
	// finish is true once the mover is to take its last snapshot, and told once this process of it knows.
	finish, told bool
	// queued is since when it has waited for a turn, and turn is true while it has one.
	queued time.Time
	turn   bool
}

// NewFollower returns a follower that lets perNode bulk transfers run on a node at once.
func NewFollower[Key comparable](dial podexec.Dialer, perNode int) *Follower[Key] {
	if dial == nil {
		dial = podexec.Dial
	}
	return &Follower[Key]{
		transport: &http.Transport{DialContext: dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: 4 << 10},
		perNode:   perNode, current: map[Key]*line{}, byNode: map[string][]*line{},
	}
}

// Start makes the follower work until the context ends, and call changed after each piece of news. It does not block.
func (f *Follower[Key]) Start(ctx context.Context, changed func(Key)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.start = func(key Key, l *line) {
		var polling context.Context
		polling, l.stop = context.WithCancel(ctx)
		go f.poll(polling, l, func() { changed(key) })
	}
}

// Follow returns what was last heard from the target, and follows it from now on in place of the key's
// last one. With finish, its mover is told that the workspace's containers have ended.
func (f *Follower[Key]) Follow(key Key, target Target, finish bool) Report {
	f.mu.Lock()
	defer f.mu.Unlock()
	l := f.current[key]
	if l != nil && l.target != target {
		f.drop(key, l)
		l = nil
	}
	if target == (Target{}) || f.start == nil {
		return Report{}
	}
	if l == nil {
		l = &line{target: target, interrupt: func() {}}
		f.current[key], f.byNode[target.node] = l, append(f.byNode[target.node], l)
		f.start(key, l)
	}
	if finish && !l.finish {
		l.finish = true
		l.interrupt()
	}
	return l.report
}

func (f *Follower[Key]) drop(key Key, l *line) {
	l.stop()
	node := l.target.node
	delete(f.current, key)
	if f.byNode[node] = slices.DeleteFunc(f.byNode[node], func(other *line) bool { return other == l }); len(f.byNode[node]) == 0 {
		delete(f.byNode, node)
	}
	f.giveTurns(node)
}

func (f *Follower[Key]) poll(ctx context.Context, l *line, changed func()) {
	pace := rate.NewLimiter(pollRate, pollBurst)
	var revision int64
	var announced Report
	var announcedAt time.Time
	for answered, pause := time.Now(), firstRetry; pace.Wait(ctx) == nil; {
		status, interrupted, err := f.ask(ctx, l, revision)
		if interrupted {
			continue
		}
		report := f.note(l, &status, err, time.Since(answered) >= patience)
		quiet := report
		quiet.Progress = announced.Progress
		if quiet != announced || report != announced && time.Since(announcedAt) >= progressInterval {
			announced, announcedAt = report, time.Now()
			changed()
		}
		if revision = status.Revision; err == nil {
			answered, pause = time.Now(), firstRetry
			continue
		}
		log.FromContext(ctx).V(1).Info("Cannot reach a mover", "pod", l.target.pod, "cause", err)
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if pause = min(2*pause, lastRetry); report.Unreachable {
			pause = slowRetry
		}
	}
}

// ask gives the mover any order that is due, or else waits for its status to change.
func (f *Follower[Key]) ask(ctx context.Context, l *line, revision int64) (status mover.Status, interrupted bool, err error) {
	waiting, interrupt := context.WithCancel(ctx)
	defer interrupt()
	f.mu.Lock()
	l.interrupt = interrupt
	finish, admit := l.finish && !l.told && l.report.Task == mover.TaskWatch, l.turn && l.report.Phase == mover.PhaseQueued
	l.told = l.told || finish
	f.mu.Unlock()

	client := mover.Client{Address: l.target.address, Key: l.target.key, Transport: f.transport}
	switch {
	case finish:
		status, err = client.Finish(ctx)
	case admit:
		status, err = client.Admit(ctx)
	default:
		status, err = client.Wait(waiting, revision)
		interrupted = err != nil && waiting.Err() != nil
	}
	return status, interrupted, err
}

// note records an answer, or its lack, and returns the report.
func (f *Follower[Key]) note(l *line, status *mover.Status, err error, overdue bool) Report {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		l.report = Report{Status: *status}
		l.report.Revision = 0
	} else {
		l.report.Unreachable, l.told = overdue, false // it may be another process that answers next
	}
	// A transfer that never had to wait takes room too.
	switch status.Phase {
	case mover.PhaseSaving, mover.PhaseRestoring:
		l.queued, l.turn = time.Time{}, true
	case mover.PhaseQueued:
		if l.queued.IsZero() {
			l.queued, l.turn = time.Now(), false
		}
	default:
		l.queued, l.turn = time.Time{}, false
	}
	f.giveTurns(l.target.node)
	return l.report
}

// giveTurns admits those who have waited longest, while the node has room.
func (f *Follower[Key]) giveTurns(node string) {
	room := f.perNode
	var waiting []*line
	for _, l := range f.byNode[node] {
		if l.turn {
			room--
		} else if !l.queued.IsZero() {
			waiting = append(waiting, l)
		}
	}
	slices.SortFunc(waiting, func(a, b *line) int { return a.queued.Compare(b.queued) })
	for _, l := range waiting[:min(max(room, 0), len(waiting))] {
		l.turn = true
		l.interrupt()
	}
}
