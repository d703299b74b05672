package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	defaultTimeout = 5 * time.Minute
	retryInterval  = 250 * time.Millisecond
)

// waitFlags say whether and how long a command waits for what it asked for.
type waitFlags struct {
	enabled bool
	timeout time.Duration
}

func (f *waitFlags) addFlags(cmd *cobra.Command, until string) {
	cmd.Flags().BoolVar(&f.enabled, "wait", true, "Wait until "+until)
	f.addTimeoutFlag(cmd)
}

func (f *waitFlags) addTimeoutFlag(cmd *cobra.Command) {
	cmd.Flags().DurationVar(&f.timeout, "timeout", defaultTimeout, "How long to wait; 0 is without limit")
}

// waiter shows why a wait goes on, and repeats the last reason if time runs out. All waits of one waiter
// share its timeout.
type waiter struct {
	terminal *terminal
	timeout  time.Duration
	started  time.Time
	reason   string
}

func (a *app) newWaiter(f waitFlags) *waiter {
	return &waiter{terminal: a.terminal, timeout: f.timeout, started: time.Now()}
}

// pending records the reason to wait on, if there is one, and reports whether there is.
func (w *waiter) pending(reason string) bool {
	if reason != "" {
		w.reason = reason
		w.terminal.progress("%s", reason)
	}
	return reason != ""
}

// run calls wait under the timeout. The goal completes the phrase "waiting for".
func (w *waiter) run(ctx context.Context, goal string, wait func(context.Context) error) error {
	w.reason = "the API server has not answered"
	if w.timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, w.started.Add(w.timeout))
		defer cancel()
	}
	err := wait(ctx)
	switch {
	case err == nil || ctx.Err() == nil:
		return err
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("timed out after %s waiting for %s: %s", w.timeout, goal, w.reason)
	}
	return fmt.Errorf("interrupted while waiting for %s: %s", goal, w.reason)
}

// poll waits for something that no single watch shows. check returns the reason to wait on, or "".
func (w *waiter) poll(ctx context.Context, goal string, check func(context.Context) (string, error)) error {
	return w.run(ctx, goal, func(ctx context.Context) error {
		for {
			reason, err := check(ctx)
			if ctx.Err() == nil && transient(err) {
				reason, err = err.Error(), nil
			}
			if err != nil || !w.pending(reason) {
				return err
			}
			if err := pause(ctx); err != nil {
				return err
			}
		}
	})
}

// follow watches one object until judge, which is told whether the object is gone, has no more reason to
// wait. It returns the object as it last saw it.
func follow[T client.Object](ctx context.Context, w *waiter, goal string, source watchSource, object T,
	judge func(object T, gone bool) (string, error),
) (T, error) {
	source.options = []client.ListOption{
		client.InNamespace(object.GetNamespace()),
		client.MatchingFields{"metadata.name": object.GetName()},
	}
	source.onRetry = func(err error) { w.pending("lost the API server; trying again: " + err.Error()) }
	err := w.run(ctx, goal, func(ctx context.Context) error {
		// With no resource version, the object counts as changed when it is first listed.
		object.SetResourceVersion("")
		return watchAll(ctx, source, []T{object}, func(event watch.EventType, seen T) (bool, error) {
			if seen.GetUID() != object.GetUID() {
				return false, nil
			}
			object = seen
			reason, err := judge(seen, event == watch.Deleted)
			return !w.pending(reason), err
		})
	})
	return object, err
}

// transient reports whether a read that failed is worth repeating.
func transient(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsInternalError(err) || apierrors.IsTooManyRequests(err) ||
		apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) || apierrors.IsResourceExpired(err)
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(retryInterval):
		return nil
	}
}

// withMessage joins a summary and its optional detail.
func withMessage(summary, message string) string {
	if message == "" {
		return summary
	}
	return summary + ": " + message
}
