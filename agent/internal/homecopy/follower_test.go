package homecopy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-project/berth/agent/internal/mover"
)

// movers answers for a mover at each address. One without a status is down.
type movers struct {
	mu       sync.Mutex
	status   map[string]mover.Status
	finishes int
	changed  chan struct{}
}

func (m *movers) set(address string, phase mover.Phase) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.status[address] = (mover.Status{Revision: m.status[address].Revision + 1, Task: mover.TaskWatch, Phase: phase}); phase == "" {
		delete(m.status, address)
	}
	close(m.changed)
	m.changed = make(chan struct{})
}

func (m *movers) get(address string) (status mover.Status, finishes int, changed chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status[address], m.finishes, m.changed
}

func (m *movers) RoundTrip(r *http.Request) (*http.Response, error) {
	switch r.URL.Path {
	case "/admit":
		m.set(r.URL.Host, mover.PhaseSaving)
	case "/finish":
		m.mu.Lock()
		m.finishes++
		m.mu.Unlock()
	}
	for timeout, waiting := time.After(mover.MaxWait), true; ; {
		status, _, changed := m.get(r.URL.Host)
		if status.Phase == "" {
			return nil, errors.New("connection refused")
		}
		if !waiting || r.URL.Query().Get("after") != strconv.FormatInt(status.Revision, 10) {
			body, err := json.Marshal(status)
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, err
		}
		select {
		case <-changed:
		case <-timeout:
			waiting = false
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func start(t *testing.T) (*Follower[string], *movers) {
	m := &movers{status: map[string]mover.Status{}, changed: make(chan struct{})}
	f := NewFollower[string](nil, 1)
	f.transport = m
	f.Start(t.Context(), func(string) {})
	return f, m
}

func target(name, node string) Target { return Target{types.UID(name), name, "key", node} }

func TestMoversOfANodeTakeTurnsInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, m := start(t)
		expect := func(want map[string]mover.Phase) {
			t.Helper()
			synctest.Wait()
			for name, phase := range want {
				if got, _, _ := m.get(name); got.Phase != phase {
					t.Fatalf("%s is %s, want %s", name, got.Phase, phase)
				}
			}
		}
		for _, queued := range []Target{target("a", "one"), target("b", "one"), target("c", "one"), target("d", "one"), target("far", "two")} {
			m.set(queued.address, mover.PhaseQueued)
			f.Follow(queued.address, queued, false)
			time.Sleep(time.Second)
		}
		expect(map[string]mover.Phase{"a": mover.PhaseSaving, "b": mover.PhaseQueued, "c": mover.PhaseQueued, "far": mover.PhaseSaving})
		m.set("a", mover.PhaseIdle)
		expect(map[string]mover.Phase{"b": mover.PhaseSaving, "c": mover.PhaseQueued})
		m.set("b", "") // it has crashed
		expect(map[string]mover.Phase{"c": mover.PhaseSaving, "d": mover.PhaseQueued})
		f.Follow("c", Target{}, false) // its pod has gone
		expect(map[string]mover.Phase{"d": mover.PhaseSaving})
	})
}

func TestEachProcessIsToldToFinishOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, m := start(t)
		keeper := target("a", "one")
		expect := func(want int) {
			t.Helper()
			synctest.Wait()
			if _, got, _ := m.get("a"); got != want {
				t.Fatalf("told to finish %d times, want %d", got, want)
			}
		}
		m.set("a", mover.PhaseIdle)
		f.Follow("a", keeper, false)
		expect(0)
		f.Follow("a", keeper, true)
		expect(1) // with no time passed, so no long poll was waited out
		time.Sleep(time.Minute)
		expect(1)

		m.set("a", "")
		time.Sleep(patience + slowRetry)
		if !f.Follow("a", keeper, true).Unreachable {
			t.Error("a mover that is down is not reported")
		}
		_, before, _ := m.get("a")
		m.set("a", mover.PhaseIdle)
		time.Sleep(time.Minute)
		if expect(before + 1); f.Follow("a", keeper, true).Unreachable {
			t.Error("it is still unreachable")
		}
	})
}
