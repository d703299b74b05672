package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	pvhelper "k8s.io/component-helpers/storage/volume"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/e2e/internal/stack"
)

const (
	className     = "bench"
	claimBytes    = 64 << 20
	claimsAtOnce  = 100
	claimsTooMany = 10
)

// claimBench is a LocalStorage on three new nodes of one member: one for timing, and two for the burst.
type claimBench struct {
	*stack.Member

	disks []stack.Disk
	bound *sightings
}

// measureClaims times claims one at a time, and then fills two disks exactly with claims made at once.
func measureClaims(ctx context.Context, r *rig, details io.Writer) (_ figures, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	root, err := os.MkdirTemp("", "bench-disks-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(root)) }()
	b := &claimBench{Member: r.clusters.Members["east"], bound: newSightings("bound claim")}
	for i, claims := range []int{r.samples, claimsAtOnce / 2, claimsAtOnce / 2} {
		node := fmt.Sprint("disk-", i)
		b.disks = append(b.disks, stack.Disk{Node: node, Root: filepath.Join(root, node), Capacity: int64(claims) * claimBytes})
	}
	stops, err := b.start(ctx, r)
	defer func() {
		for _, stop := range stops {
			err = errors.Join(err, stop())
		}
	}()
	if err != nil {
		return nil, err
	}

	times := make([]time.Duration, r.samples)
	for i := range times {
		name, chosen := fmt.Sprint("timed-", i), time.Now()
		if err := b.claim(ctx, name, b.disks[0].Node); err != nil {
			return nil, err
		}
		boundAt, err := b.bound.await(ctx, name)
		if err != nil {
			return nil, err
		}
		times[i] = boundAt.Sub(chosen)
	}
	measured, err := b.burst(ctx, details)
	if err != nil {
		return nil, err
	}
	measured[rowClaimBound] = median(times).Seconds() * 1000
	return measured, nil
}

func (b *claimBench) start(ctx context.Context, r *rig) (stops []func() error, err error) {
	stopBinder, err := standin.Start(ctx, b.Admin, standin.Volumes{})
	if err != nil {
		return nil, err
	}
	stops = append(stops, func() error { stopBinder(); return nil })
	selector := map[string]string{"disks": "yes"}
	for _, disk := range b.disks {
		err = errors.Join(err, standin.AddNodes(ctx, b.Admin, standin.Node{Name: disk.Node, Labels: selector}))
	}
	hub := r.clusters.Hub.Client
	storage := &berth.LocalStorage{ObjectMeta: metav1.ObjectMeta{Name: className}, Spec: berth.LocalStorageSpec{LocalStorageSettings: berth.LocalStorageSettings{
		StorageClass: berth.LocalStorageClass{Name: className}, LocalPath: []string{"/srv/volumes"}, NodeSelector: selector,
	}}}
	if err := errors.Join(err, hub.Create(ctx, storage)); err != nil {
		return stops, err
	}
	for _, disk := range b.disks {
		stop, err := r.clusters.StartNodeDaemon(ctx, b.Member, className, disk)
		if err != nil {
			return stops, err
		}
		stops = append(stops, stop)
	}
	isBound := func(claim *corev1.PersistentVolumeClaim) bool { return claim.Status.Phase == corev1.ClaimBound }
	return stops, errors.Join(watch(ctx, b.bound, b.Admin, "default", &corev1.PersistentVolumeClaim{}, isBound), stack.Until(ctx, time.Minute, func() error {
		err := hub.Get(ctx, client.ObjectKeyFromObject(storage), storage)
		for _, m := range storage.Status.Members {
			if m.Cluster == b.Name && int(m.Nodes) == len(b.disks) {
				return nil
			}
		}
		return errors.Join(err, errors.New(storage.Status.StateMessage))
	}))
}

// claim creates a claim that already has the scheduler's choice on it.
func (b *claimBench) claim(ctx context.Context, name, node string) error {
	return b.Client.Create(ctx, &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Annotations: map[string]string{pvhelper.AnnSelectedNode: node}},
		Spec: corev1.PersistentVolumeClaimSpec{
			StorageClassName: new(className),
			AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:        corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(claimBytes, resource.BinarySI)}},
		},
	})
}

// burst makes more claims than fit, and waits until each is bound or has been given its node back.
func (b *claimBench) burst(ctx context.Context, details io.Writer) (figures, error) {
	began := time.Now()
	var creates errgroup.Group
	for i := range claimsAtOnce + claimsTooMany {
		creates.Go(func() error { return b.claim(ctx, fmt.Sprint("burst-", i), b.disks[1+i%2].Node) })
	}
	if err := creates.Wait(); err != nil {
		return nil, err
	}
	err := stack.Until(ctx, patience, func() error {
		var claims corev1.PersistentVolumeClaimList
		err := b.Client.List(ctx, &claims, client.InNamespace("default"))
		for _, claim := range claims.Items {
			if claim.Status.Phase != corev1.ClaimBound && claim.Annotations[pvhelper.AnnSelectedNode] != "" {
				return fmt.Errorf("claim %s is neither bound nor refused", claim.Name)
			}
		}
		return err
	})
	var volumes corev1.PersistentVolumeList
	if err := errors.Join(err, b.Client.List(ctx, &volumes)); err != nil {
		return nil, err
	}
	fmt.Fprintf(details, "\n%d claims at once were bound or refused in %.1f s\n", claimsAtOnce+claimsTooMany, time.Since(began).Seconds())

	measured := figures{rowUnbound: claimsAtOnce, rowOverCommitted: 0}
	for _, disk := range b.disks[1:] {
		var promised int64
		for _, volume := range volumes.Items {
			if _, err := os.Stat(filepath.Join(disk.Root, volume.Spec.Local.Path)); err == nil && volume.Status.Phase == corev1.VolumeBound {
				promised += volume.Spec.Capacity.Storage().Value()
				measured[rowUnbound] = max(0, measured[rowUnbound]-1)
			}
		}
		if promised > disk.Capacity {
			measured[rowOverCommitted]++
		}
	}
	return measured, nil
}
