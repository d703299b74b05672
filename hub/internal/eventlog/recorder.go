// Package eventlog writes the hub's Events in the background, behind the work that they tell of.
//
// client-go's recorder would write them all at once, in a race with that work, and keep each for
// minutes to find repeats. The hub records only transitions, which do not repeat.
package eventlog

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record/util"
	"k8s.io/client-go/tools/reference"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/pkg/operator"
)

const (
	controllerName = "berth-hub"
	writers        = 2
	// maxWaiting holds the Events of 25,000 workspaces that start at once.
	maxWaiting = 50_000
	// maxNote is the API server's limit.
	maxNote = 1024
)

// retries outlast a restart of the API server.
var retries = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Steps: 9}

// occurrence is a third the size of the Event that it becomes.
type occurrence struct {
	about *corev1.ObjectReference
	at    time.Time

	severity, reason, action, note string
}

// Recorder is safe for concurrent use. It writes while it runs in a manager.
type Recorder struct {
	client   client.Client
	instance string
	log      logr.Logger
	logLimit rate.Sometimes
	waiting  chan *occurrence
}

// NewRecorder returns a Recorder whose Events name the replica. The client must not remember its writes.
func NewRecorder(c client.Client, replica string, log logr.Logger) *Recorder {
	return &Recorder{
		client: c, instance: operator.Truncate(replica, 128), log: log,
		logLimit: rate.Sometimes{Interval: 10 * time.Second}, waiting: make(chan *occurrence, maxWaiting),
	}
}

// Record never blocks. It cuts the note to fit, and drops the Event if too many are waiting.
func (r *Recorder) Record(about client.Object, severity, reason, action, note string) {
	ref, err := reference.GetReference(r.client.Scheme(), about)
	if err != nil {
		r.dropped(reason, err)
		return
	}
	select {
	case r.waiting <- &occurrence{ref, time.Now(), severity, reason, action, operator.Truncate(note, maxNote)}:
	default:
		r.dropped(reason, fmt.Errorf("%d are waiting to be written", maxWaiting))
	}
}

// Start writes Events until the context ends. Those that still wait are lost.
func (r *Recorder) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for range writers {
		running.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case next := <-r.waiting:
					r.write(ctx, r.event(next))
				}
			}
		})
	}
	running.Wait()
	if unwritten := len(r.waiting); unwritten > 0 {
		r.log.Info("Stopped before all Events were written", "dropped", unwritten)
	}
	return nil
}

func (r *Recorder) write(ctx context.Context, event *eventsv1.Event) {
	var err error
	_ = wait.ExponentialBackoffWithContext(ctx, retries, func(ctx context.Context) (bool, error) {
		err = r.client.Create(ctx, event)
		return !mayPass(err), nil
	})
	// A namespace that is going takes no more Events, and one that exists was stored by an earlier try.
	expected := apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
	if err != nil && !expected && ctx.Err() == nil {
		r.dropped(event.Reason, err)
	}
}

// mayPass is true for a failure that is not the API server's verdict on the Event.
func mayPass(err error) bool {
	return err != nil && (apierrors.ReasonForError(err) == metav1.StatusReasonUnknown || apierrors.IsTooManyRequests(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsInternalError(err))
}

func (r *Recorder) event(o *occurrence) *eventsv1.Event {
	namespace := cmp.Or(o.about.Namespace, metav1.NamespaceDefault)
	return &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: util.GenerateEventName(o.about.Name, o.at.UnixNano())},
		EventTime:  metav1.NewMicroTime(o.at), ReportingController: controllerName, ReportingInstance: r.instance,
		Regarding: *o.about, Type: o.severity, Reason: o.reason, Action: o.action, Note: o.note,
	}
}

func (r *Recorder) dropped(reason string, cause error) {
	r.logLimit.Do(func() { r.log.Error(cause, "Dropped an Event", "reason", reason) })
}
