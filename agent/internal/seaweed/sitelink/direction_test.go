package sitelink

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/berth-project/berth/pkg/storagekey"
)

func TestTheCheckpointStopsAtAChangeThatFails(t *testing.T) {
	progress := func(second string) string {
		return "I0101 00:00:09.000001 filer_sync.go:382 sync a:1.2 to b:3.4 progressed to 2026-01-01 00:00:0" + second + " +0000 UTC 0.50/sec\n"
	}
	const failure = "E0101 00:00:09.000002 filer_sync_jobs.go:178 process directory:\"/buckets/data\": create entry1 : full\n"
	// A file's name is in the log too.
	forged := "I0101 00:00:09.000003 filer_sink.go:20 create entry /buckets/data/" + progress("8")
	d, failures := &direction{what: "sending"}, 0
	advanced := d.follow(strings.NewReader(progress("1")+progress("2.5")+forged+failure+failure+progress("7")), func() { failures++ })
	if want := time.Date(2026, 1, 1, 0, 0, 2, 5e8, time.UTC); !advanced || !d.Copied.Equal(want) || failures != 1 || d.status().Problem == "" {
		t.Errorf("it has copied until %s, with %d failures and the status %+v; want %s, 1 and a problem", d.Copied, failures, d.status(), want)
	}
	if d.follow(strings.NewReader(progress("7")), nil); d.Copied.Second() != 7 || d.status().Problem != "" {
		t.Errorf("after another try it has copied until %s, with the status %+v", d.Copied, d.status())
	}
}

func TestAnErrorNeverPassesForData(t *testing.T) {
	identity, err := storagekey.New().Identity("filer", "filer")
	if err != nil {
		t.Fatal(err)
	}
	filer := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/data" {
			http.Error(w, "the volume server is down", http.StatusInternalServerError)
		}
	}))
	if filer.TLS, err = identity.TLS(); err != nil {
		t.Fatal(err)
	}
	filer.StartTLS()
	defer filer.Close()
	d, err := openDoor(t.Context(), Site{Identity: identity, HTTP: filer.Listener.Addr().String(), Dial: new(net.Dialer).DialContext})
	if err != nil {
		t.Fatal(err)
	}
	go d.serve(t.Context()) //nolint:errcheck // A failure shows below.
	for path, answered := range map[string]bool{"/data": true, "/lost": false} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+d.http.Addr().String()+path, nil)
		response, err := new(http.Transport).RoundTrip(request)
		if err == nil {
			response.Body.Close()
		}
		if (err == nil) != answered {
			t.Errorf("GET %s gave the error %v", path, err)
		}
	}
}
