package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	var o output
	cmd := &cobra.Command{
		Use:     "doctor",
		Short:   "Check the install, and say what to fix",
		Long:    "Check the hub, its members and its workspaces, and say what to fix. It changes nothing, and exits with 1 if it finds a problem.",
		Example: a.examples("doctor"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), o) },
	}
	o.addFlag(cmd)
	return cmd
}

func (a *app) doctor(ctx context.Context, o output) error {
	hub, err := a.hub()
	if err != nil {
		return err
	}
	if _, err := hub.id(ctx); err != nil { // else every check would fail for the one reason
		return err
	}
	findings := doctor.Doctor{Client: hub, Namespace: a.hubNamespace(), Now: time.Now()}.Examine(ctx)
	if err := a.printFindings(findings, o); err != nil {
		return err
	}
	if slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Verdict == doctor.Problem }) {
		return exitCodeError(1)
	}
	return nil
}

func (a *app) printFindings(findings []doctor.Finding, o output) error {
	if o.structured() {
		return o.print(a.Out, findings)
	}
	rows := [][]string{{"CHECK", "VERDICT", "DETAIL"}}
	for _, f := range findings {
		rows = append(rows, []string{f.Check, string(f.Verdict), f.Detail})
		if f.Fix != "" {
			rows = append(rows, []string{"", "", "Fix: " + f.Fix})
		}
	}
	return (&table{out: a.Out}).print(rows...)
}
