package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"text/tabwriter"
	"time"
)

// row names one figure, in the words of the printed table.
type row string

const (
	rowDelivery        row = "Create on the hub to StatefulSet on the member, median"
	rowStatus          row = "Ready on the member to Running on the hub, median"
	rowBurst           row = "Created at once until all are Running, per workspace"
	rowHubWrites       row = "Hub API writes per workspace, the create and Events included"
	rowCPU             row = "Our processes' CPU time in that burst, per workspace"
	rowAgentMemory     row = "Peak memory of an agent in that burst"
	rowScale           row = "10,000 at once, per workspace, against 1,000"
	rowDeliveryFloor   row = "The first row's writes, replayed with no controller"
	rowBurstFloor      row = "The burst's writes, replayed with no controller"
	rowClaimBound      row = "A local claim, from the choice of its node to Bound, median"
	rowUnbound         row = "Of 100 claims at once, on disks with room for just that many: not bound"
	rowOverCommitted   row = "Disks over-committed by those claims and 10 more"
	rowAddedLatency    row = "Time that the gateway adds to a plain TLS proxy's, median"
	rowDownload        row = "Time of a download, against that proxy's"
	rowUpload          row = "Time of an upload, against that proxy's"
	rowMemoryGrowth    row = "Growth of the hub's or the agent's memory in a large transfer"
	rowSocketsLost     row = "WebSockets that did not stay open"
	rowMoveOutage      row = "Time without service in a move, against stop, restic backup, restic restore and start"
	rowMoveOverRestart row = "That time, less a plain restart's"
	rowSidecarMemory   row = "Memory of the snapshot sidecar between snapshots"
	rowConsoleList     row = "The slowest of five pages and searches of 5,000 workspaces in the console, median"
	rowDecision        row = "A large fleet: one placement decision, p99"
	rowRestMemory      row = "That fleet at rest: the hub's memory"
	rowRestCPU         row = "That fleet at rest: the hub's share of a core"
	rowRestWrites      row = "That fleet at rest: the hub's API writes"
	rowRecovery        row = "From its restarted hub taking the lead until all status is right and new work runs"
	rowRewrites        row = "Writes of that hub that nothing new called for"
)

const unitW = " W"

// figures are measurements, each in the unit of its row's limit, except that W is known only at the end
// of a stage. Until then those rows are in milliseconds.
type figures map[row]float64

func (f figures) inW(w time.Duration) figures {
	converted := maps.Clone(f)
	for _, l := range limits() {
		if ms, found := f[l.row]; found && l.unit == unitW {
			converted[l.row] = ms / inMs(w)
		}
	}
	return converted
}

type limit struct {
	row          row
	unit         string
	karmada, max float64
	// enforced makes a miss fail the run.
	enforced bool
}

// limits gives Karmada's figures for v1.18.2 in pull mode, on two cores.
func limits() []limit {
	return []limit{
		{row: rowDelivery, unit: unitW, karmada: 39, max: 18, enforced: true},
		{row: rowStatus, unit: unitW, karmada: 41, max: 10, enforced: true},
		{row: rowBurst, unit: unitW, karmada: 52, max: 17, enforced: true},
		{row: rowHubWrites, karmada: 29, max: 6, enforced: true},
		{row: rowCPU, unit: unitW, karmada: 29, max: 7, enforced: true},
		{row: rowAgentMemory, unit: " MiB", karmada: 99, max: 70, enforced: true},
		{row: rowScale, unit: "x", max: 1.2, enforced: true},
		{row: rowDeliveryFloor, unit: unitW, max: 18},
		{row: rowBurstFloor, unit: unitW, max: 17},
		{row: rowClaimBound, unit: " ms", max: 1000, enforced: true},
		{row: rowUnbound, enforced: true},
		{row: rowOverCommitted, enforced: true},
		{row: rowAddedLatency, unit: " ms", max: 1, enforced: true},
		{row: rowDownload, unit: "x", max: 2, enforced: true},
		{row: rowUpload, unit: "x", max: 2, enforced: true},
		{row: rowMemoryGrowth, unit: " MiB", max: 32, enforced: true},
		{row: rowSocketsLost, enforced: true},
		{row: rowMoveOutage, unit: "x", max: 0.25, enforced: true},
		{row: rowMoveOverRestart, unit: " s", max: 3},
		{row: rowSidecarMemory, unit: " MB", max: 30, enforced: true},
		{row: rowConsoleList, unit: " ms", max: 100, enforced: true},
		{row: rowDecision, unit: unitW, max: 3, enforced: true},
		{row: rowRestMemory, unit: " MiB", max: 600, enforced: true},
		{row: rowRestCPU, unit: "%", max: 10, enforced: true},
		{row: rowRestWrites, enforced: true},
		{row: rowRecovery, unit: unitW, max: 7000, enforced: true},
		{row: rowRewrites, enforced: true},
	}
}

// report prints a Markdown table, and returns an error for each enforced limit that was not met.
func report(out io.Writer, limits []limit, measured figures) error {
	table := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	fmt.Fprintln(table, "| \t| Karmada\t| Limit\t| Berth\t| Result\t|")
	fmt.Fprintln(table, "| ---\t| ---\t| ---\t| ---\t| ---\t|")
	var failures []error
	for _, l := range limits {
		figure, result := "", "not measured"
		value, found := measured[l.row]
		met := found && value <= l.max
		if found {
			figure, result = fmt.Sprintf("%.2f%s", value, l.unit), "missed"
		}
		if met {
			result = "met"
		} else if l.enforced {
			failures = append(failures, fmt.Errorf("%s: the limit of %g%s is %s", l.row, l.max, l.unit, result))
		}
		var karmada string
		if l.karmada > 0 {
			karmada = fmt.Sprintf("%g%s", l.karmada, l.unit)
		}
		fmt.Fprintf(table, "| %s\t| %s\t| %g%s\t| %s\t| %s\t|\n", l.row, karmada, l.max, l.unit, figure, result)
	}
	return errors.Join(append(failures, table.Flush())...)
}
