package server

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/berth-project/berth/pkg/store"
)

var noon = time.Date(2030, 6, 15, 12, 30, 0, 0, time.UTC)

func TestSettle(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*store.Record)
		want   error
	}{
		"a move's target becomes active":  {change: func(r *store.Record) { r.Activate(r.Incoming) }},
		"a failover takes a new epoch":    {change: func(r *store.Record) { r.Activate(store.Holder{Member: "north", Epoch: 4}) }},
		"a listed snapshot is restored":   {change: func(r *store.Record) { r.Restore.Snapshot = "a" }},
		"a retired copy cannot come back": {func(r *store.Record) { r.Active, r.Retired = east, nil }, store.ErrConflict},
		"an epoch is not used twice":      {func(r *store.Record) { r.Incoming.Member = "south" }, store.ErrConflict},
		"a copy has one role":             {func(r *store.Record) { r.Retired = append(r.Retired, west) }, store.ErrInvalid},
		"head is the store's":             {func(r *store.Record) { r.Head = "" }, store.ErrInvalid},
		"the name is fixed":               {func(r *store.Record) { r.Name = "other" }, store.ErrInvalid},
		"a spec is JSON":                  {func(r *store.Record) { r.Spec = json.RawMessage("{") }, store.ErrInvalid},
		"an unlisted snapshot is refused": {func(r *store.Record) { r.Restore.Snapshot = "b" }, store.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			before := store.Record{
				Retired: []store.Holder{east}, Active: west, Incoming: store.Holder{Member: "north", Epoch: 3}, LastEpoch: 3,
				Head: "a", Snapshots: []store.Snapshot{{ID: "a"}},
			}
			after := clone(before)
			tc.change(&after)
			if err := settle(&before, &after); !errors.Is(err, tc.want) {
				t.Errorf("settle() = %v, want %v", err, tc.want)
			} else if err == nil && after.LastEpoch < after.Active.Epoch {
				t.Errorf("LastEpoch is %d with %v active", after.LastEpoch, after.Active)
			}
		})
	}
}

func TestCommitAnswersOnlyWhatItSaw(t *testing.T) {
	restore := store.Restore{Snapshot: "a", Path: "notes"}
	r := store.Record{Active: east, Head: "a", Snapshots: []store.Snapshot{{ID: "a"}}, Request: "second", Restore: restore}
	if err := commit(&r, east, store.Commit{Snapshot: "b", Parent: "a", Answers: "first"}, noon); err != nil || r.Request == "" || r.Restore != restore {
		t.Errorf("an older request's answer gave %+v, %v", r, err)
	}
	err := commit(&r, east, store.Commit{Snapshot: "b", Parent: "b", Answers: "second", Restored: restore, Reason: store.ReasonRequested}, noon)
	want := store.Record{
		Active: east, Head: "b", Answer: store.Answer{Request: "second", Snapshot: "b"},
		Snapshots: []store.Snapshot{{ID: "a"}, {ID: "b", Time: noon, Epoch: 1, Member: "east", Reason: store.ReasonRequested}},
	}
	if diff := cmp.Diff(want, r); diff != "" || err != nil {
		t.Errorf("commit() = %v, and the record differs:\n%s", err, diff)
	}
}

// Commits arrive late, twice or never while epochs change.
func TestOneEpochAtATimeMovesHeadForward(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("6"); err != nil {
			t.Fatal(err)
		}
	}
	type message struct {
		holder store.Holder
		store.Commit
	}
	rapid.Check(t, func(t *rapid.T) {
		r, holders := store.Record{Active: east, LastEpoch: 1}, []store.Holder{east}
		var sent []message
		heads := []store.SnapshotID{""}
		t.Repeat(map[string]func(*rapid.T){
			"fail over": func(t *rapid.T) {
				before := clone(r)
				r.Retired = nil
				r.Activate(store.Holder{Member: "east", Epoch: r.LastEpoch + 1})
				if err := settle(&before, &r); err != nil {
					t.Fatal(err)
				}
				holders = append(holders, r.Active)
			},
			"take a snapshot": func(t *rapid.T) {
				sent = append(sent, message{rapid.SampledFrom(holders).Draw(t, "holder"), store.Commit{Snapshot: store.SnapshotID(strconv.Itoa(len(sent))), Parent: r.Head}})
			},
			"deliver": func(t *rapid.T) {
				if len(sent) == 0 {
					return
				}
				m, before := sent[len(sent)-1-rapid.IntRange(0, len(sent)-1).Draw(t, "age")], clone(r)
				err := commit(&r, m.holder, m.Commit, noon)
				switch due := m.holder == before.Active && m.Parent == before.Head; {
				case due && (err != nil || r.Head != m.Snapshot || slices.Contains(heads, r.Head)):
					t.Fatalf("%+v gave head %q after %q: %v", m, r.Head, heads, err)
				case due:
					heads = append(heads, r.Head)
				case !same(&before, &r):
					t.Fatalf("%+v changed %+v to %+v", m, before, r)
				case (err == nil) != (m.holder == r.Active && m.Snapshot == r.Head):
					t.Fatalf("%+v gave %v at head %q", m, err, r.Head)
				}
			},
		})
	})
}

func TestExpired(t *testing.T) {
	r := store.Record{Head: "head", Restore: store.Restore{Snapshot: "being restored"}}
	var want []store.SnapshotID
	for _, s := range []struct {
		id     store.SnapshotID
		age    time.Duration
		reason store.Reason
		goes   bool
	}{
		{"head", 99 * day, store.ReasonInterval, false},
		{"rescued", 98 * day, store.ReasonRescue, false},
		{"being restored", 97 * day, store.ReasonInterval, false},
		{"being cloned", 96 * day, store.ReasonInterval, false},
		{"requested long ago", 30*day + time.Second, store.ReasonRequested, true},
		{"requested within retention", 30 * day, store.ReasonRequested, false},
		{"early in a day", 3*day + 5*time.Hour, store.ReasonInterval, true},
		{"at a stop", 3*day + 4*time.Hour, store.ReasonFinal, false},
		{"last of that day", 3*day + time.Hour, store.ReasonInterval, false},
		{"a rescue stands in for nothing", 3 * day, store.ReasonRescue, false},
		{"early in an hour", 5*time.Hour + time.Minute, store.ReasonInterval, true},
		{"last of that hour", 5 * time.Hour, store.ReasonInterval, false},
		{"the thirteenth newest", time.Minute, store.ReasonInterval, true},
	} {
		if r.Snapshots = append(r.Snapshots, store.Snapshot{ID: s.id, Time: noon.Add(-s.age), Reason: s.reason}); s.goes {
			want = slices.Insert(want, 0, s.id)
		}
	}
	for i := range keepLatest {
		r.Snapshots = append(r.Snapshots, store.Snapshot{ID: store.SnapshotID(strconv.Itoa(i)), Time: noon, Reason: store.ReasonInterval})
	}
	if diff := cmp.Diff(want, expired(&r, pins{"being cloned"}, noon, 30*day)); diff != "" {
		t.Error(diff)
	}
}

func TestFullRecordStillTakesACommit(t *testing.T) {
	r := store.Record{Active: east}
	for i := range store.MaxRescues + 1 {
		if err := rescue(&r, east, store.Commit{Snapshot: store.SnapshotID(fmt.Sprint("rescue", i))}, noon); (err == nil) != (i < store.MaxRescues) {
			t.Fatalf("rescue %d: %v", i, err)
		}
	}
	for i := range store.MaxSnapshots {
		if err := commit(&r, east, store.Commit{Snapshot: store.SnapshotID(strconv.Itoa(i)), Parent: r.Head, Reason: store.ReasonFinal}, noon); err != nil {
			t.Fatal(err)
		}
		makeRoom(&r, nil, noon, day)
	}
	if len(r.Snapshots) != store.MaxSnapshots || r.Snapshots[0].ID != "rescue0" || r.Snapshots[store.MaxRescues].ID != "16" {
		t.Errorf("the record lists %v", listed(r))
	}
}
