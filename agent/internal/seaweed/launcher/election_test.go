package launcher

import (
	"bytes"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

func TestAStoreThatServesTakesItsFirstWritesAtOnce(t *testing.T) {
	t.Parallel()
	s := startStore(t, 1, 1, "data")
	for round := range 3 { // the first makes the store's first volume
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				name, content := "data/"+strconv.Itoa(round*16+i), noise(1<<10+i)
				_, err := s.client.Ask(t.Context(), seaweed.Call{Method: http.MethodPut, Server: s.filer.address(), Path: seaweed.BucketsPath + "/" + name, Body: bytes.NewReader(content)})
				if err := errors.Join(err, s.has(t.Context(), name, content)); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		writers.Wait()
	}
}

func TestAMasterIsReadyOnceOneLeaderHasWarmedUp(t *testing.T) {
	type term struct {
		from   time.Duration
		leader string
		err    error
	}
	for name, tc := range map[string]struct {
		terms []term
		ready time.Duration
	}{
		"a leader from the start": {[]term{{leader: "a"}}, 15 * time.Second},
		"a late election":         {[]term{{}, {from: time.Minute, leader: "a"}}, 75 * time.Second},
		"a second election":       {[]term{{leader: "a"}, {from: 10 * time.Second, leader: "b"}}, 25 * time.Second},
		"a gap in the answers":    {[]term{{leader: "a"}, {from: 5 * time.Second, err: errors.New("refused")}, {from: 10 * time.Second, leader: "a"}}, 25 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				must(t, awaitSettledLeader(t.Context(), func() (string, error) {
					var now term
					for _, each := range tc.terms {
						if time.Since(began) >= each.from {
							now = each
						}
					}
					return now.leader, now.err
				}))
				if got := time.Since(began); got != tc.ready {
					t.Errorf("ready after %s, want %s", got, tc.ready)
				}
			})
		})
	}
}
