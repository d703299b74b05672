package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// warmUps are left out of the medians: they make the namespace on each member, and open connections.
const warmUps = 6

// measureLatency starts workspaces one at a time, and times the way down and the way up.
func measureLatency(ctx context.Context, r *rig, _ io.Writer) (figures, error) {
	const namespace = "latency"
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	running, err := r.watchRunning(ctx, namespace)
	delivered, ready := newSightings("StatefulSet"), newSightings("Ready pod")
	for _, m := range r.clusters.Members {
		err = errors.Join(err,
			watch(ctx, delivered, m.Admin, namespace, &appsv1.StatefulSet{}, func(*appsv1.StatefulSet) bool { return true }),
			watch(ctx, ready, m.Admin, namespace, &corev1.Pod{}, isReady))
	}
	if err := errors.Join(err, r.createNamespace(ctx, namespace)); err != nil {
		return nil, err
	}
	var down, up []time.Duration
	for i := range warmUps + r.samples {
		name, created := workspaceName(i), time.Now()
		if err := r.createWorkspace(ctx, namespace, i); err != nil {
			return nil, err
		}
		runningAt, err := r.awaitRunning(ctx, running, namespace, name)
		if err != nil {
			return nil, err
		}
		deliveredAt, deliveredErr := delivered.await(ctx, name)
		readyAt, readyErr := ready.await(ctx, name)
		if err := errors.Join(deliveredErr, readyErr); err != nil {
			return nil, err
		}
		down, up = append(down, deliveredAt.Sub(created)), append(up, runningAt.Sub(readyAt))
	}
	return figures{rowDelivery: r.inW(median(down[warmUps:])), rowStatus: r.inW(median(up[warmUps:]))}, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
