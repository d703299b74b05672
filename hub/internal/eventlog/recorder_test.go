package eventlog

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/pkg/operator"
)

// forgetful loses the first request to create something, and the answer to the second.
type forgetful struct {
	http.RoundTripper

	creates *atomic.Int32
}

func (f forgetful) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost {
		return f.RoundTripper.RoundTrip(request)
	}
	switch f.creates.Add(1) {
	case 1:
		return nil, errors.New("the request was lost")
	case 2:
		response, err := f.RoundTripper.RoundTrip(request)
		if err == nil {
			err = response.Body.Close()
		}
		return nil, errors.Join(err, errors.New("the answer was lost"))
	default:
		return f.RoundTripper.RoundTrip(request)
	}
}

func TestEachEventIsStoredOnceOverAFaultyNetwork(t *testing.T) {
	clusters, err := fleet.Start(t.Context(), fleet.Envtest{}, fleet.Spec{Name: "hub"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = clusters.Stop() })
	config := clusters.Cluster("hub").Config()
	var creates, complaints atomic.Int32
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return forgetful{next, &creates} })
	c, err := client.New(config, client.Options{Scheme: operator.NewScheme()})
	if err != nil {
		t.Fatal(err)
	}
	recorder := NewRecorder(c, "replica", funcr.New(func(_, _ string) { complaints.Add(1) }, funcr.Options{}))
	go func() { _ = recorder.Start(t.Context()) }()

	longest := strings.Repeat("n", 253)
	recorder.Record(&berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: longest}}, corev1.EventTypeWarning, "Crashed", "Observe", strings.Repeat("x", 5000))
	recorder.Record(&berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{Name: "east"}}, corev1.EventTypeNormal, "Connected", "Observe", "100%s there")

	var stored eventsv1.EventList
	err = wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		retried := creates.Load() == 4
		err := c.List(ctx, &stored, client.MatchingFields{"reportingController": controllerName})
		return retried && len(stored.Items) >= 2, err
	})
	if err != nil {
		t.Fatalf("%d Events after %d requests: %v", len(stored.Items), creates.Load(), err)
	}
	notes := map[string]string{}
	for _, event := range stored.Items {
		notes[event.Regarding.Kind+" "+event.Regarding.Name] += event.Note
	}
	want := map[string]string{"Workspace " + longest: strings.Repeat("x", maxNote-3) + "...", "MemberCluster east": "100%s there"}
	if diff := cmp.Diff(want, notes); diff != "" || complaints.Load() != 0 {
		t.Errorf("%d complaints, and notes (-want +got):\n%s", complaints.Load(), diff)
	}
}

func TestAFullQueueDropsEventsAndSaysSo(t *testing.T) {
	c, err := client.New(&rest.Config{}, client.Options{Scheme: operator.NewScheme()}) // never used: the Recorder is not started
	if err != nil {
		t.Fatal(err)
	}
	var logged []string
	recorder := NewRecorder(c, "replica", funcr.New(func(_, line string) { logged = append(logged, line) }, funcr.Options{}))
	for range maxWaiting + 10 {
		recorder.Record(&berth.MemberCluster{}, corev1.EventTypeNormal, "Connected", "Observe", "")
	}
	if len(recorder.waiting) != maxWaiting || len(logged) != 1 || !strings.Contains(logged[0], "50000 are waiting") {
		t.Errorf("%d are waiting, and the log has %q", len(recorder.waiting), logged)
	}
}
