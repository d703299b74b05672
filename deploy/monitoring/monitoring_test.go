// Package monitoring holds Prometheus rules and a Grafana dashboard.
package monitoring

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/e2e/testbed"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func load[T any](t *testing.T, path string) (value T) {
	t.Helper()
	must(t, yaml.Unmarshal([]byte(read(t, path)), &value))
	return value
}

func promtool(t *testing.T, args ...string) {
	t.Helper()
	program, err := testbed.Tool(t.Context(), "promtool")
	must(t, err)
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Errorf("promtool %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "test", "rules", "alerts_test.yaml")

	quiet, firing := sets.New[string](), sets.New[string]()
	for _, test := range load[struct {
		Tests []struct {
			Checks []struct {
				Expr    string
				Samples []any `json:"exp_samples"`
			} `json:"promql_expr_test"`
		}
	}](t, "alerts_test.yaml").Tests {
		for _, check := range test.Checks {
			if len(check.Samples) == 0 {
				quiet.Insert(check.Expr)
			} else {
				firing.Insert(check.Expr)
			}
		}
	}
	page := read(t, "../../docs/monitoring.md")
	for _, group := range load[struct {
		Groups []struct {
			Rules []struct {
				Alert               string
				Labels, Annotations map[string]string
			}
		}
	}](t, "alerts.yaml").Groups {
		for _, rule := range group.Rules {
			if expr := `ALERTS{alertname="` + rule.Alert + `", alertstate="firing"}`; !quiet.Has(expr) || !firing.Has(expr) {
				t.Errorf("%s needs a test both before it fires and after", rule.Alert)
			}
			if rule.Labels["severity"] == "" || rule.Annotations["summary"] == "" || rule.Annotations["description"] == "" || !strings.Contains(page, rule.Alert) {
				t.Errorf("%s needs a severity, a summary, a description and a row in docs/monitoring.md", rule.Alert)
			}
		}
	}
}

func TestDashboardExpressionsParse(t *testing.T) {
	variables := strings.NewReplacer("$__rate_interval", "5m", "$__range", "6h")
	var rules []map[string]any
	for _, panel := range load[struct {
		Panels []struct {
			Title   string
			Targets []struct{ RefID, Expr string }
		}
	}](t, "dashboard.json").Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]any{
				"record": "query", "expr": variables.Replace(target.Expr), "labels": map[string]string{"panel": panel.Title, "query": target.RefID},
			})
		}
	}
	if len(rules) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	file, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, file, 0o600))
	promtool(t, "check", "rules", path)
}

func TestMetricsAreThoseThatTheCodeDefines(t *testing.T) {
	defined, literal := sets.New[string](), regexp.MustCompile(`"(berth_\w+)"`)
	for _, root := range []string{"../../hub", "../../agent", "../../pkg"} {
		must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
				if source := read(t, path); strings.Contains(source, "client_golang/prometheus") {
					for _, match := range literal.FindAllStringSubmatch(source, -1) {
						defined.Insert(match[1])
					}
				}
			}
			return err
		}))
	}
	named := func(path string) sets.Set[string] {
		names := sets.New[string]()
		for _, name := range regexp.MustCompile(`\bberth_\w+`).FindAllString(read(t, path), -1) {
			names.Insert(strings.TrimSuffix(name, "_bucket"))
		}
		return names
	}
	const page = "../../docs/monitoring.md"
	for _, path := range []string{"alerts.yaml", "dashboard.json", page} {
		if names := named(path); len(names) == 0 || !defined.IsSuperset(names) {
			t.Errorf("%s names %d metrics, of which the code does not define %q", path, len(names), sets.List(names.Difference(defined)))
		}
	}
	if missing := defined.Difference(named(page)); len(missing) > 0 {
		t.Errorf("%s does not list %q", page, sets.List(missing))
	}
}
