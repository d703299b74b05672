// Package e2e holds the harness, the demo, the benchmarks and the tests that span hub and agent.
package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

const module = "github.com/berth-project/berth/"

func TestImportsKeepToTheLayout(t *testing.T) {
	tooling := []string{"sigs.k8s.io/kind", "sigs.k8s.io/controller-runtime/pkg/envtest", "helm.sh/", module + "e2e"}
	for packages, banned := range map[string][]string{
		"hub/...":           {module + "agent"},
		"agent/...":         append([]string{module + "hub", "github.com/nats-io/nats-server"}, tooling...),
		"hub/cmd/berth-hub": tooling,
		"api/...":           {module + "pkg", "sigs.k8s.io/controller-runtime"},
		"pkg/...":           {module + "hub", module + "agent"},
		"e2e/fleet/...":     {module + "api", module + "pkg", module + "hub", module + "agent", module + "deploy"},
	} {
		for _, imported := range goList(t, "-deps", module+packages) {
			for _, prefix := range banned {
				if strings.HasPrefix(imported, prefix) {
					t.Errorf("%s depends on %s", packages, imported)
				}
			}
		}
	}
}

func TestNoReconcilerImportsNATS(t *testing.T) {
	allowed := " hub hub/internal/server hub/internal/delivery agent/internal/uplink "
	for _, edge := range goList(t, "-f", `{{range .Imports}}{{$.ImportPath}}>{{.}} {{end}}`, module+"hub/...", module+"agent/...") {
		importer, imported, _ := strings.Cut(strings.TrimPrefix(edge, module), ">")
		if imported == "github.com/nats-io/nats.go" && !strings.Contains(allowed, " "+importer+" ") {
			t.Errorf("%s imports NATS", importer)
		}
	}
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil || len(output) == 0 {
		t.Fatalf("go list %v printed %d bytes: %v", args, len(output), err)
	}
	return strings.Fields(string(output))
}
