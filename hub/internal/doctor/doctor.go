// Package doctor examines an install through the hub's API server, and says what to fix. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Verdict is how a check came out.
type Verdict string

// A Warning needs attention, but stops nothing yet.
const (
	OK      Verdict = "OK"
	Warning Verdict = "Warning"
	Problem Verdict = "Problem"
)

// Finding is one result of a check.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Detail  string  `json:"detail"`
	Fix     string  `json:"fix,omitempty"`
}

func fine(format string, args ...any) Finding {
	return Finding{Verdict: OK, Detail: fmt.Sprintf(format, args...)}
}

func warning(detail, fix string) Finding { return Finding{Verdict: Warning, Detail: detail, Fix: fix} }
func problem(detail, fix string) Finding { return Finding{Verdict: Problem, Detail: detail, Fix: fix} }

// checkTimeout keeps one hung check from hiding the rest.
const checkTimeout = 20 * time.Second

// Doctor examines the hub in a namespace.
type Doctor struct {
	Client    client.Client
	Namespace string
	Now       time.Time
}

// Examine runs every check. One that cannot run is a Problem.
func (d Doctor) Examine(ctx context.Context) (findings []Finding) {
	for _, check := range []struct {
		name string
		run  func(context.Context) ([]Finding, error)
	}{
		{"api", d.kindsServed}, {"hub", d.replicas}, {"leader", d.leader}, {"keys", d.keys}, {"webhooks", d.webhooks},
		{"connect", d.connectAPI}, {"members", d.members}, {"kinds", d.workspaceKinds}, {"workspaces", d.workspaces},
	} {
		limited, cancel := context.WithTimeout(ctx, checkTimeout)
		found, err := check.run(limited)
		cancel()
		if err != nil {
			found = append(found, problem("could not be checked: "+err.Error(), "Run this as an admin of the hub's cluster, after fixing what is listed above."))
		}
		for _, f := range found {
			f.Check = check.name
			findings = append(findings, f)
		}
	}
	return findings
}

// some names the first few of a list.
func some(names []string) string {
	const shown = 3
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
