package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
	"github.com/berth-project/berth/pkg/operator"
)

const floorNamespace = "floor"

// floor is a rig whose hub only serves its webhooks, and that has no agents. The benchmark itself replays the
// writes that Berth needs for a start, to show about how fast it would be if its controllers took no time.
type floor struct {
	*rig

	specimen *specimen
	// hub and members write under Berth's own accounts.
	hub              client.Client
	members          []client.Client
	delivered, ready *sightings
}

func measureFloor(ctx context.Context, r *rig, details io.Writer) (figures, error) {
	ctx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	f := &floor{rig: r, delivered: newSightings("StatefulSet"), ready: newSightings("Ready pod")}
	if err := f.prepare(ctx); err != nil {
		return nil, err
	}
	delivery, err := f.oneAtATime(ctx)
	if err != nil {
		return nil, err
	}
	before, beforeErr := r.cpuTimes()
	burst, err := f.allAtOnce(ctx)
	after, afterErr := r.cpuTimes()
	if err := errors.Join(beforeErr, err, afterErr); err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "\nWith no controller, the writes of a burst of %d took %s.\n", r.burst, burst.Round(time.Millisecond))
	after.since(before).describe(details, r.burst)
	return figures{rowDeliveryFloor: inMs(delivery), rowBurstFloor: inMs(burst) / float64(r.burst)}, nil
}

func (f *floor) prepare(ctx context.Context) (err error) {
	if f.specimen, err = f.takeSpecimen(ctx, floorNamespace); err != nil {
		return err
	}
	for _, agent := range f.agents {
		agent.stop()
	}
	f.agents = nil
	if err := f.standBy(ctx); err != nil {
		return err
	}
	if f.hub, err = clientAs(&f.clusters.Hub.Cluster); err != nil {
		return err
	}
	for _, m := range f.clusters.Members {
		agent, err := clientAs(&m.Cluster)
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: floorNamespace, Labels: map[string]string{berth.LabelManaged: "true"}}}
		if err := errors.Join(err, client.IgnoreAlreadyExists(m.Client.Create(ctx, namespace)),
			watch(ctx, f.delivered, m.Admin, floorNamespace, &appsv1.StatefulSet{}, func(*appsv1.StatefulSet) bool { return true }),
			watch(ctx, f.ready, m.Admin, floorNamespace, &corev1.Pod{}, isReady)); err != nil {
			return err
		}
		f.members = append(f.members, agent)
	}
	return nil
}

func clientAs(cluster *stack.Cluster) (client.Client, error) {
	return client.New(operator.Unthrottled(cluster.Account, "bench"), client.Options{Scheme: operator.NewScheme()})
}

// standBy restarts the hub with its lease in other hands.
func (r *rig) standBy(ctx context.Context) error {
	r.hub.stop()
	lease := &coordinationv1.Lease{}
	if err := r.clusters.Hub.Client.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: hubProgram}, lease); err != nil {
		return err
	}
	lease.Spec.HolderIdentity, lease.Spec.LeaseDurationSeconds = new("the-benchmark"), new(int32(r.timeout.Seconds()))
	if err := r.clusters.Hub.Client.Update(ctx, lease); err != nil {
		return err
	}
	_, err := r.startHub(ctx)
	return err
}

// oneAtATime returns the median time from before a create until a watch shows the StatefulSet.
func (f *floor) oneAtATime(ctx context.Context) (time.Duration, error) {
	var times []time.Duration
	for i := range warmUps + f.samples {
		next, err := f.specimen.copy(i)
		if err != nil {
			return 0, err
		}
		began := time.Now()
		if err := f.write(ctx, i, next); err != nil {
			return 0, err
		}
		at, err := f.delivered.await(ctx, workspaceName(i))
		if _, readyErr := f.ready.await(ctx, workspaceName(i)); err != nil || readyErr != nil {
			return 0, errors.Join(err, readyErr)
		}
		times = append(times, at.Sub(began))
	}
	return median(times[warmUps:]), nil
}

// allAtOnce returns the time until all is written and every pod is Ready.
func (f *floor) allAtOnce(ctx context.Context) (took time.Duration, err error) {
	first, copies := warmUps+f.samples, make([]*specimen, f.burst)
	for i := range copies {
		if copies[i], err = f.specimen.copy(first + i); err != nil {
			return 0, err
		}
	}
	began := time.Now()
	if err := inParallel(ctx, f.burst, func(ctx context.Context, i int) error { return f.write(ctx, first+i, copies[i]) }); err != nil {
		return 0, err
	}
	for i := range copies {
		if _, err := f.ready.await(ctx, workspaceName(first+i)); err != nil {
			return 0, err
		}
	}
	return time.Since(began), nil
}

// write leaves out Events and the member's status, and puts the Service after the StatefulSet.
func (f *floor) write(ctx context.Context, i int, s *specimen) error {
	ws := ephemeral(floorNamespace, i)
	if err := f.clusters.Hub.Client.Create(ctx, ws); err != nil {
		return err
	}
	ws.Status = s.Running
	ws.Status.State, ws.Status.PodTemplatePod = berth.WorkspacePending, berth.PodDetails{}
	if err := f.hub.Status().Update(ctx, ws); err != nil {
		return err
	}
	for _, object := range s.objects() {
		if err := f.members[i%len(f.members)].Create(ctx, object); err != nil {
			return err
		}
	}
	ws.Status = s.Running
	return f.hub.Status().Update(ctx, ws)
}
