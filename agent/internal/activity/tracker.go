// Package activity finds out when a member's workspaces were last used: by probing them as the hub
// orders, and by noting what passes through the agent. It decides nothing, and writes to no API server.
package activity

import (
	"sync"
	"time"
)

// Tracker notes the use of workspaces that passes through the agent. Its zero value is ready, and it is
// safe for concurrent use. An id is the name of an AssignedWorkspace.
type Tracker struct {
	mu   sync.Mutex
	byID map[string]*traffic
}

type traffic struct {
	last     use
	sessions int
}

// use is a moment at which a workspace was used, by the agent's monotonic clock, and what used it.
type use struct {
	at time.Time
	by string
}

func later(a, b use) use {
	if b.at.After(a.at) {
		return b
	}
	return a
}

const (
	byGateway = "traffic through the gateway"
	bySession = "an SSH session"
)

// Touch notes that a person has just used the workspace through the gateway.
func (t *Tracker) Touch(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entry(id).last = use{time.Now(), byGateway}
}

// Hold counts the workspace as in use until release is called, which may be done more than once.
func (t *Tracker) Hold(id string) (release func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.entry(id)
	held.sessions++
	return sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		held.sessions--
		held.last = use{time.Now(), bySession}
	})
}

func (t *Tracker) entry(id string) *traffic {
	if t.byID == nil {
		t.byID = map[string]*traffic{}
	}
	if t.byID[id] == nil {
		t.byID[id] = &traffic{}
	}
	return t.byID[id]
}

// lastUse returns the zero use if there has been none.
func (t *Tracker) lastUse(id string) use {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch seen := t.byID[id]; {
	case seen == nil:
		return use{}
	case seen.sessions > 0:
		return use{time.Now(), bySession}
	default:
		return seen.last
	}
}

func (t *Tracker) forget(id string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byID, id)
}
