package console

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const fleetRefresh = 5 * time.Second

// table is one page of a list.
type table[Row any] struct {
	Rows  []Row
	Pager pager
}

func fleetFrame(tab, title string) frame {
	return frame{template: "fleet-" + tab, Title: title, Section: "fleet", Tab: tab, Refresh: fleetRefresh}
}

type queueRow struct {
	summary

	Position int
	Priority berth.Priority
	Since    time.Time
}

func (c *Console) showQueue(v *visit) error {
	if !c.forecasts.affordable() {
		return refuse(http.StatusServiceUnavailable, "The scheduler is starting or busy. Try again in a few seconds.")
	}
	line, pager := paged(c.Line(), v.r.URL)
	view := table[queueRow]{Pager: pager}
	for i, waiting := range line {
		var ws berth.Workspace
		if err := c.cache.Get(v.ctx, waiting.Key, &ws, client.UnsafeDisableDeepCopy); err != nil {
			continue // it has just been deleted
		}
		s, err := c.summarize(v, &ws, "")
		if err != nil {
			return err
		}
		view.Rows = append(view.Rows, queueRow{s, pager.First + i, waiting.Priority, waiting.Since})
	}
	return render(v, fleetFrame("queue", "Queue"), view)
}

type orphanRow struct {
	berth.Orphan

	Member string
}

type orphansView struct {
	table[orphanRow]

	// Unlisted counts those beyond what members' statuses list.
	Unlisted int
}

func (c *Console) showOrphans(v *visit) error {
	members, err := c.members(v)
	if err != nil {
		return err
	}
	var view orphansView
	for i := range members {
		status := &members[i].Status
		view.Unlisted += int(status.OrphanCount) - len(status.Orphans)
		for _, orphan := range status.Orphans {
			view.Rows = append(view.Rows, orphanRow{orphan, members[i].Name})
		}
	}
	view.Rows, view.Pager = paged(view.Rows, v.r.URL)
	return render(v, fleetFrame("orphans", "Orphans"), view)
}

type storageRow struct {
	Name, What, Where, State, Message string
	// Room is nil if it holds no data itself, or has yet to report.
	Room *gauge
}

func (c *Console) showStorage(v *visit) error {
	var (
		locals   berth.LocalStorageList
		stores   berth.StorageClusterList
		gateways berth.StorageGatewayList
	)
	if err := errors.Join(
		c.listIfAllowed(v, to("list", "localstorages"), "", &locals),
		c.listIfAllowed(v, to("list", "storageclusters"), "", &stores),
		c.listIfAllowed(v, to("list", "storagegateways"), "", &gateways),
	); err != nil {
		return err
	}
	var view table[storageRow]
	view.Rows, view.Pager = paged(storageRows(locals.Items, stores.Items, gateways.Items), v.r.URL)
	return render(v, fleetFrame("storage", "Storage"), view)
}

func storageRows(locals []berth.LocalStorage, stores []berth.StorageCluster, gateways []berth.StorageGateway) (rows []storageRow) {
	for i := range locals {
		local := &locals[i]
		if len(local.Status.Members) == 0 {
			rows = append(rows, storageRow{Name: local.Name, What: "Local disks", State: string(local.Status.State), Message: local.Status.StateMessage})
		}
		for _, m := range local.Status.Members {
			what := "Local disks, " + count(m.Volumes, "volume")
			rows = append(rows, storageRow{local.Name, what, m.Cluster, string(m.State), m.Message, diskOf(m.LocalStorageSummary)})
		}
	}
	for i := range stores {
		status := &stores[i].Status
		row := storageRow{stores[i].Name, "Distributed store", stores[i].Spec.Member, string(status.State), status.StateMessage, nil}
		if status.Used != nil && status.Capacity != nil {
			row.Room = new(gaugeOf(corev1.ResourceStorage, *status.Used, *status.Capacity))
		}
		rows = append(rows, row)
	}
	for i := range gateways {
		g := &gateways[i]
		rows = append(rows, storageRow{g.Name, fmt.Sprintf("%s gateway", g.Spec.Protocol), "store " + string(g.Spec.StorageCluster), string(g.Status.State), g.Status.StateMessage, nil})
	}
	slices.SortStableFunc(rows, func(a, b storageRow) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Where, b.Where)) })
	return rows
}
