package activity

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/uplink"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

const (
	concurrentProbes = 32
	// trafficInterval is how soon use that the Tracker saw is reported, if no probe comes first.
	trafficInterval = time.Minute
	// spread keeps the probes of an agent that has just started from staying in step.
	spread = 0.05
)

// Source probes each running workspace that has a probe, and reports its use.
type Source struct {
	cache   cache.Cache
	tracker *Tracker
	prober  Prober
	slots   chan struct{}

	mu   sync.Mutex
	byID map[string]*watch
}

var _ uplink.Source = (*Source)(nil)

// watch is what is known of one pod. It outlasts a lapse in readiness, and a change of the probe.
type watch struct {
	key   link.Key
	pod   types.UID
	since time.Time
	found use
	last  outcome

	// probing is the probe that is being run, or nil, and stop ends that.
	probing *member.ActivityProbe
	stop    context.CancelFunc
}

// NewSource returns the Source of one member.
func NewSource(memberCache cache.Cache, tracker *Tracker, prober Prober) *Source {
	return &Source{cache: memberCache, tracker: tracker, prober: prober, slots: make(chan struct{}, concurrentProbes), byID: map[string]*watch{}}
}

// Watch implements [uplink.Source]. Probes run until the context ends.
func (s *Source) Watch(ctx context.Context, changed func(link.Key)) error {
	go s.announceTraffic(ctx, changed)
	return uplink.Watch(ctx, s.cache, &member.AssignedWorkspace{}, func(seen *member.AssignedWorkspace) {
		var ws member.AssignedWorkspace
		switch err := s.cache.Get(ctx, client.ObjectKeyFromObject(seen), &ws, client.UnsafeDisableDeepCopy); {
		case err == nil:
			s.follow(ctx, seen.Name, &ws, changed)
		case apierrors.IsNotFound(err):
			s.follow(ctx, seen.Name, &member.AssignedWorkspace{}, changed)
			s.tracker.forget(seen.Name)
		}
	})
}

// follow starts and stops probing to match the workspace.
func (s *Source) follow(ctx context.Context, id string, ws *member.AssignedWorkspace, changed func(link.Key)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	probe, pod, w := ws.Spec.Template.ActivityProbe, ws.Status.Pod, s.byID[id]
	if w != nil && (probe == nil || w.pod != pod.UID) {
		w.stop()
		delete(s.byID, id)
		changed(w.key)
		w = nil
	}
	if ws.Status.State != berth.WorkspaceRunning {
		probe = nil
	}
	switch {
	case w == nil && probe == nil:
		return
	case w == nil:
		w = &watch{key: link.Key{Kind: link.KindActivity, Namespace: ws.Spec.Namespace, Name: ws.Spec.Name, ID: id}, pod: pod.UID, since: time.Now()}
		s.byID[id] = w
	case equality.Semantic.DeepEqual(w.probing, probe):
		return
	default:
		w.stop()
	}
	if w.probing = probe; probe != nil {
		ctx, w.stop = context.WithCancel(ctx)
		go s.keepProbing(ctx, w, pod.Name, probe, changed)
	}
}

func (s *Source) keepProbing(ctx context.Context, w *watch, podName string, probe *member.ActivityProbe, changed func(link.Key)) {
	for {
		select {
		case s.slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		o := s.probeOnce(ctx, w, podName, probe)
		<-s.slots
		if ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		w.last, w.found = o, later(w.found, o.found)
		s.mu.Unlock()
		changed(w.key)

		rest := probe.IntervalSeconds
		if o.result != berth.ProbeSuccess {
			rest = probe.RetrySeconds
		}
		select {
		case <-time.After(wait.Jitter(seconds(rest), spread)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *Source) probeOnce(ctx context.Context, w *watch, podName string, probe *member.ActivityProbe) outcome {
	var pod corev1.Pod
	if err := s.cache.Get(ctx, client.ObjectKey{Namespace: w.key.Namespace, Name: podName}, &pod); err != nil || pod.UID != w.pod {
		return outcome{start: time.Now(), end: time.Now(), result: berth.ProbeFailure, cause: "The pod is gone"}
	}
	return s.prober.probe(ctx, &pod, probe)
}

func (s *Source) announceTraffic(ctx context.Context, changed func(link.Key)) {
	announced := time.Now()
	wait.UntilWithContext(ctx, func(context.Context) {
		s.mu.Lock()
		defer s.mu.Unlock()
		now := time.Now()
		for id, w := range s.byID {
			if s.tracker.lastUse(id).at.After(announced) {
				changed(w.key)
			}
		}
		announced = now
	}, trafficInterval)
}

// Report implements [uplink.Source]. The uplink calls it just before it sends, which keeps the ages true.
func (s *Source) Report(_ context.Context, key link.Key) (*link.Report, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w := s.byID[key.ID]
	if w == nil || w.key != key || w.last.result == "" {
		return nil, nil
	}
	latest, now := later(w.found, s.tracker.lastUse(key.ID)), time.Now()
	facts := link.ActivityFacts{Pod: w.pod, WatchAge: now.Sub(w.since), Probe: link.ProbeFacts{
		StartAge: now.Sub(w.last.start), EndAge: now.Sub(w.last.end), Result: w.last.result, Cause: w.last.cause, Detail: w.last.detail,
	}}
	if !latest.at.IsZero() {
		facts.LastUse = &link.UseFacts{Age: now.Sub(latest.at), Source: latest.by}
	}
	return link.WithBody(&link.Report{Key: key}, facts)
}
