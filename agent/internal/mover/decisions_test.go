package mover

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

func TestNextStep(t *testing.T) {
	const active, incoming = store.RoleActive, store.RoleIncoming
	snapshots := []store.Snapshot{{ID: "old", Epoch: 1}, {ID: "head", Epoch: 2}}
	none, plain := &store.Record{}, &store.Record{Head: "head", Snapshots: snapshots}
	asked := &store.Record{Head: "head", Snapshots: snapshots, Restore: store.Restore{Snapshot: "old"}}
	ran := func(epoch int64, base store.SnapshotID) marker {
		return marker{Epoch: epoch, Started: true, Base: base, Digest: "d"}
	}
	restored, unfinished := marker{Epoch: 3, Base: "head", Digest: "d"}, marker{Epoch: 3, Base: "old"}
	for name, tc := range map[string]struct {
		facts facts
		want  step
	}{
		"a new home starts empty":                         {facts{role: active, record: none, empty: true}, stepStart},
		"a target waits for the first snapshot":           {facts{role: incoming, record: none, empty: true}, stepFollow},
		"a new home adopts":                               {facts{role: active, record: none, empty: true, canAdopt: true}, stepAdopt},
		"a home that has run does not adopt":              {facts{role: active, record: none, marker: ran(1, ""), canAdopt: true}, stepStart},
		"files outlive a store that lost them":            {facts{role: active, record: none, marker: ran(1, "old")}, stepStart},
		"half of the files never start":                   {facts{role: active, record: none, marker: unfinished}, stepRefuseMissing},
		"an empty volume gets head":                       {facts{role: active, record: plain, empty: true}, stepApplyHead},
		"unknown files are rescued":                       {facts{role: active, record: plain}, stepRescue},
		"older and clean is replaced":                     {facts{role: active, record: plain, marker: ran(1, "old"), clean: true}, stepApplyHead},
		"older and changed is rescued":                    {facts{role: active, record: plain, marker: ran(1, "old")}, stepRescue},
		"clean, but not in the store, is rescued":         {facts{role: active, record: plain, marker: ran(1, "lost"), clean: true}, stepRescue},
		"changes on top of head go on":                    {facts{role: active, record: plain, marker: ran(1, "head")}, stepStart},
		"a commit that missed the marker is still theirs": {facts{role: active, record: plain, marker: ran(2, "old").offering("head", "old")}, stepStart},
		"another volume's commit in the epoch is not":     {facts{role: active, record: plain, marker: ran(2, "old")}, stepRescue},
		"a target's copy does not start on a lost store":  {facts{role: active, record: none, marker: restored, clean: true}, stepRefuseMissing},
		"a target's own changes are rescued":              {facts{role: incoming, record: plain, marker: ran(2, "head")}, stepRescue},
		"an unfinished restore is not rescued":            {facts{role: active, record: plain, marker: unfinished}, stepApplyHead},
		"a complete target waits":                         {facts{role: incoming, record: plain, marker: restored, clean: true}, stepFollow},
		"a complete target starts once it is active":      {facts{role: active, record: plain, marker: restored, clean: true}, stepStart},
		"a restore saves the present":                     {facts{role: active, record: asked, marker: ran(2, "head")}, stepSavePresent},
		"a restore follows that":                          {facts{role: active, record: asked, marker: ran(2, "head"), clean: true}, stepApplyRestore},
		"a target leaves a restore alone":                 {facts{role: incoming, record: asked, empty: true}, stepApplyHead},
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, "the step", nextStep(tc.facts), tc.want) })
	}
}

func TestNewest(t *testing.T) {
	before, at, after := time.Unix(1, 0), time.Unix(2, 0), time.Unix(3, 0)
	record := &store.Record{Head: "head", Snapshots: []store.Snapshot{{ID: "old", Epoch: 1}, {ID: "head", Epoch: 1, Volume: 5, Time: at}}}
	ran := func(m marker) marker {
		m.Epoch, m.Started = 1, true
		return m
	}
	retried := ran(marker{Base: "old"}).offering("head", "old")
	for range 2 * maxOffered {
		retried = retried.offering("unanswered", "head")
	}
	for name, tc := range map[string]struct {
		marker marker
		want   bool
	}{
		"a volume that was replaced":              {ran(marker{Base: "old", Volume: 4}), false},
		"a volume from a backup":                  {ran(marker{Base: "old", Volume: 5}), false},
		"the replacement of head's volume":        {ran(marker{Base: "old", Volume: 6}), true},
		"the same, in a later epoch":              {ran(marker{Base: "old", Volume: 6}).starting(2, record.Snapshots[1], after), true},
		"an unanswered commit, many tries later":  {retried, true},
		"files whose snapshot was thinned out":    {ran(marker{Base: "gone", BaseTime: before}), false},
		"files that are ahead of a store's copy":  {ran(marker{Base: "gone", BaseTime: after}), true},
		"the same, having begun empty":            {ran(marker{Base: "gone", BaseTime: after, BeganEmpty: true, Volume: 5}), true},
		"files that began empty on a wrong store": {ran(marker{Base: "gone", BaseTime: after, BeganEmpty: true, Volume: 6}), false},
		"the same, never saved":                   {ran(marker{BeganEmpty: true, Volume: 6}), false},
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, "newest", facts{marker: tc.marker, record: record}.newest(), tc.want) })
	}
}

func TestBadArgumentsAreNamed(t *testing.T) {
	good := (&Options{Task: TaskSave, Home: homeID, Epoch: 1, Dir: "d", Config: "c", Scratch: "s", Store: "https://store"}).Args()
	for arg, want := range map[string]string{
		"--home=../x": "not a workspace's id", "--epoch=0": "at least 1", "--dir=": "required", "--store=ftp://x": "not an http",
		"--interval=-1s": "negative", "--exclude=../x": "inside the home", "--exclude=/x": "inside the home", "--exclude=x/..": "inside the home",
		"--typo": "not defined", "extra": "unexpected",
	} {
		if _, err := ParseArgs(append(good, arg)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("with %s, the error is %v; want one with %q", arg, err, want)
		}
	}
}

func TestQueueEndsOnlyWhenNobodyWatches(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, began := newBoard(Status{}, "", nil), time.Now()
		b.count(+1)
		time.AfterFunc(time.Hour, func() { b.count(-1) })
		must(t, b.queue(t.Context()))
		wantEqual(t, "the wait", time.Since(began), time.Hour+unwatchedPatience)
	})
}

// trickle answers with a byte each second for a minute, and then hangs.
type trickle struct {
	ctx  context.Context
	sent int
}

func (r *trickle) RoundTrip(request *http.Request) (*http.Response, error) {
	r.ctx = request.Context()
	return &http.Response{Body: io.NopCloser(r)}, nil
}

func (r *trickle) Read([]byte) (int, error) {
	var next <-chan time.Time
	if r.sent++; r.sent <= 60 {
		next = time.After(time.Second)
	}
	select {
	case <-next:
		return 1, nil
	case <-r.ctx.Done():
		return 0, context.Cause(r.ctx)
	}
}

func TestTransferEndsOnlyWhenItStalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		guard := stallGuard{next: &trickle{}, timeout: 5 * time.Second}
		response, err := guard.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
		must(t, err)
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); len(body) != 60 || err == nil || err.Error() != "no data moved for 5s" {
			t.Errorf("read %d bytes, and then %v", len(body), err)
		}
	})
}

func TestLastStatusWaitsBrieflyForItsWatcher(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBoard(Status{}, "", nil)
		lingers := func() time.Duration {
			began := time.Now()
			b.linger()
			return time.Since(began)
		}
		wantEqual(t, "the wait with no watcher", lingers(), 0)
		b.count(+1)
		wantEqual(t, "the wait for a watcher that does not ask", lingers(), lingerLimit)
		b.served = b.get().Revision
		wantEqual(t, "the wait once it has the status", lingers(), 0)
	})
}
