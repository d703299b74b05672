package idle

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	maxSourceBytes = 128
	maxTextBytes   = 1024
)

// sighting is a member's report of a pod's use, with its ages turned into the hub's times.
type sighting struct {
	pod          types.UID
	watchedSince time.Time
	// lastUse is zero if none is known.
	lastUse time.Time
	source  string

	probeStart, probeEnd  time.Time
	result, cause, detail string
}

// sightingOf errs late by the time that the report took to arrive, which can only put a pause off.
func sightingOf(facts link.ActivityFacts, arrived time.Time) *sighting {
	ago := func(age time.Duration) time.Time { return arrived.Add(-max(age, 0)) }
	s := &sighting{
		pod: facts.Pod, watchedSince: ago(facts.WatchAge),
		probeStart: ago(facts.Probe.StartAge), probeEnd: ago(facts.Probe.EndAge), result: facts.Probe.Result,
		cause: operator.Truncate(facts.Probe.Cause, maxTextBytes), detail: operator.Truncate(facts.Probe.Detail, maxTextBytes),
	}
	if s.result != berth.ProbeSuccess && s.result != berth.ProbeTimeout {
		s.result = berth.ProbeFailure
	}
	if use := facts.LastUse; use != nil {
		s.lastUse, s.source = ago(use.Age), operator.Truncate(use.Source, maxSourceBytes)
	}
	return s
}

type site struct {
	member string
	key    link.Key
}

// sightings holds one sighting for each report that delivery holds.
type sightings struct {
	mu     sync.Mutex
	bySite map[site]dated
}

type dated struct {
	digest   link.Digest
	sighting *sighting
}

// note must be called as the report arrives. One that is nil or cannot be read leaves use unknown.
func (s *sightings) note(at site, report *link.Report, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if report != nil && s.bySite[at].digest == report.Digest() {
		return
	}
	delete(s.bySite, at)
	if report == nil {
		return
	}
	if facts, err := link.Decode[link.ActivityFacts](at.key, report.Body); err == nil {
		s.bySite[at] = dated{report.Digest(), sightingOf(facts, now)}
	}
}

// of returns nil unless the workspace's own member has reported on the very pod that its status names.
func (s *sightings) of(ws *berth.Workspace, status *berth.WorkspaceStatus) *sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	at := site{status.Cluster, link.Key{Kind: link.KindActivity, Namespace: ws.Namespace, Name: ws.Name, ID: status.ID}}
	if seen := s.bySite[at].sighting; seen != nil && seen.pod == status.PodTemplatePod.UID {
		return seen
	}
	return nil
}
