package uplink

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	statusConfigMap = "berth-agent-status"
	// patience is how long an error that may pass by itself must last before it is shown.
	patience = 10 * time.Second
	// rewordInterval limits writes for a failure whose wording varies, as with a port number.
	rewordInterval = time.Minute
)

// status shows the state of the link on the member itself, which is the only place where it can be
// seen while the link is down. `berth join` reads it.
type status struct {
	config Config

	mu         sync.Mutex
	token      string
	join, link trouble
	connected  bool
}

// trouble is an error, and when to start showing it.
type trouble struct {
	err  error
	from time.Time
}

func (t *trouble) set(err error, final bool) {
	if final {
		t.from = time.Time{}
	} else if t.err == nil {
		t.from = time.Now().Add(patience)
	}
	t.err = err
}

type summary struct{ state, message, token string }

func newStatus(config Config) *status { return &status{config: config} }

func (s *status) joining(token string, err error, final bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token != s.token {
		s.token, s.join, s.link = token, trouble{}, trouble{}
	}
	s.join.set(err, final)
}

func (s *status) linked(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.link.set(err, false)
	s.connected = err == nil
}

// keyRefused reports whether the link is down because the hub does not know the agent's key.
func (s *status) keyRefused() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Is(s.link.err, nats.ErrAuthorization)
}

// summary returns false while it is too early to say.
func (s *status) summary() (summary, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range []trouble{s.join, s.link} {
		if t.err != nil {
			return summary{"Failed", t.err.Error(), s.token}, time.Now().After(t.from)
		}
	}
	return summary{"Connected", "Connected to " + s.config.Route.HubURL.String(), s.token}, s.connected
}

func (s *status) publish(ctx context.Context) {
	var shown summary
	var shownAt time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		next, known := s.summary()
		reworded := next.state == shown.state && next.token == shown.token
		if !known || next == shown || (reworded && time.Since(shownAt) < rewordInterval) {
			return
		}
		s.config.Log.Info("The link's state changed", "state", next.state, "message", next.message)
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.config.Namespace, Name: statusConfigMap}}
		_, err := controllerutil.CreateOrUpdate(ctx, s.config.Client, object, func() error {
			object.Data = map[string]string{"state": next.state, "message": next.message, "token": next.token}
			return nil
		})
		if err != nil {
			s.config.Log.Error(err, "Could not write the link's status", "configMap", statusConfigMap)
			return
		}
		shown, shownAt = next, time.Now()
	}, time.Second)
}
