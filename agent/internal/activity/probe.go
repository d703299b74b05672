package activity

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

const maxDetailBytes = 512

// Prober asks pods whether they are in use.
type Prober struct {
	Dial   podexec.Dialer
	Runner podexec.Runner
}

// outcome is what came of one probe.
type outcome struct {
	start, end time.Time
	// found is the latest use that the probe learned of, if any.
	found  use
	result string
	// cause and detail are as in link.ProbeFacts.
	cause, detail string
}

// probeError is a failed probe. Its cause never holds text that a pod chose.
type probeError struct{ cause, detail string }

func (e *probeError) Error() string { return e.cause + ": " + e.detail }

func (p Prober) probe(ctx context.Context, pod *corev1.Pod, spec *member.ActivityProbe) outcome {
	limit := jupyterTimeout
	if spec.PodExec != nil {
		limit = seconds(spec.PodExec.TimeoutSeconds)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	o := outcome{start: time.Now(), result: berth.ProbeSuccess}
	var err error
	switch {
	case spec.PodExec != nil:
		o.found, err = p.runScript(ctx, pod, spec.PodExec)
	case spec.Jupyter != nil:
		o.found, err = p.askJupyter(ctx, pod, spec.Jupyter)
	default:
		err = &probeError{cause: "The agent does not know this sort of probe; upgrade it"}
	}
	o.end = time.Now()
	switch known, isKnown := errors.AsType[*probeError](err); {
	case err == nil:
	case ctx.Err() != nil:
		o.result, o.cause = berth.ProbeTimeout, fmt.Sprintf("No answer within %s", limit)
	case isKnown:
		o.result, o.cause, o.detail = berth.ProbeFailure, known.cause, known.detail
	default:
		o.result, o.cause, o.detail = berth.ProbeFailure, "The pod could not be reached", err.Error()
	}
	o.detail = operator.Truncate(o.detail, maxDetailBytes)
	return o
}

// useAt moves a time from a pod's clock to the agent's. podNow is zero if the pod did not tell it.
// A time in the future counts as now.
func useAt(stamp, podNow time.Time, by string) use {
	now := time.Now()
	if podNow.IsZero() {
		podNow = now
	}
	const longAgo = 10 * 365 * 24 * time.Hour // keeps sums of ages from overflowing
	return use{now.Add(-min(max(podNow.Sub(stamp), 0), longAgo)), by}
}

// seconds is at least one, so that no order can make a loop spin.
func seconds(n int32) time.Duration { return time.Duration(max(n, 1)) * time.Second }
