package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// warmUps are left out of the medians: they make the namespace on each member, and open connections.
const warmUps = 6

// stages are the steps of a start, in their order.
type stages struct{ created, placed, assigned, delivered, ready, running *sightings }

func (s stages) all() []*sightings {
	return []*sightings{s.created, s.placed, s.assigned, s.delivered, s.ready, s.running}
}

func (r *rig) watchStages(ctx context.Context, namespace string) (s stages, err error) {
	s = stages{
		created: newSightings("object"), placed: newSightings("placement"), assigned: newSightings("AssignedWorkspace"),
		delivered: newSightings("StatefulSet"), ready: newSightings("Ready pod"),
	}
	s.running, err = r.watchRunning(ctx, namespace)
	err = errors.Join(err, watch(ctx, s.placed, r.clusters.Hub.Admin, namespace, &berth.Workspace{}, func(ws *berth.Workspace) bool { return ws.Status.Cluster != "" }))
	for _, m := range r.clusters.Members {
		err = errors.Join(err,
			watch(ctx, s.assigned, m.Admin, namespace, &member.AssignedWorkspace{}, func(ws *member.AssignedWorkspace) bool { return ws.Spec.Namespace == namespace }),
			watch(ctx, s.delivered, m.Admin, namespace, &appsv1.StatefulSet{}, func(*appsv1.StatefulSet) bool { return true }),
			watch(ctx, s.ready, m.Admin, namespace, &corev1.Pod{}, isReady))
	}
	return s, err
}

// measureLatency starts workspaces one at a time, and times the way down and the way up.
func measureLatency(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	const namespace = "latency"
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	s, err := r.watchStages(ctx, namespace)
	if err := errors.Join(err, r.createNamespace(ctx, namespace)); err != nil {
		return nil, err
	}
	reached := map[*sightings][]time.Duration{}
	for i := range warmUps + r.samples {
		name, start := workspaceName(i), time.Now()
		if err := r.createWorkspace(ctx, namespace, i); err != nil {
			return nil, err
		}
		s.created.record(name)
		if _, err := r.awaitRunning(ctx, s.running, namespace, name); err != nil {
			return nil, err
		}
		for _, stage := range s.all() {
			at, err := stage.await(ctx, name)
			if err != nil {
				return nil, err
			}
			if i >= warmUps {
				reached[stage] = append(reached[stage], at.Sub(start))
			}
		}
	}
	up := make([]time.Duration, r.samples)
	for i := range up {
		up[i] = reached[s.running][i] - reached[s.ready][i]
	}
	fmt.Fprintln(details, "\nMedian time from the create until a workspace has its:")
	for _, stage := range s.all() {
		fmt.Fprintf(details, "  %-32s %7.1f ms\n", stage.what, inMs(median(reached[stage])))
	}
	return figures{rowDelivery: inMs(median(reached[s.delivered])), rowStatus: inMs(median(up))}, nil
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
