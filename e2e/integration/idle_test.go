package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// idleTime is the shortest that a kind can set.
const idleTime = 16 * time.Second

// idleKind creates a kind that probes every second, and pauses after idleTime.
func (s *scenario) idleKind(name string, probe berth.ActivityProbe) option {
	s.Helper()
	name = s.kind(name, requesting("10m"))
	probe.ProbeIntervalSeconds, probe.MinProbeIntervalSeconds = 1, 1
	edit(s, hub.Client, client.ObjectKey{Name: name}, func(k *berth.WorkspaceKind) {
		k.Spec.PodTemplate.ActivityProbe = &probe
		k.Spec.ActivityRules = []berth.ActivityRule{{
			Config: berth.ActivityRuleConfig{SecondsSinceActive: int32(idleTime.Seconds())},
			Effect: berth.ActivityRuleEffect{PauseWorkspace: new(true)},
		}}
	})
	return ofKind(name)
}

// jupyter serves one kernel, which last spoke long ago, in the workspace's pod on east. It counts probes.
func (s *scenario) jupyter(name string, code int, kernelState string) *atomic.Int64 {
	var probes atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/kernels", func(w http.ResponseWriter, _ *http.Request) {
		probes.Add(1)
		w.WriteHeader(code)
		fmt.Fprintf(w, `[{"last_activity": "2020-01-01T00:00:00.000000Z", "execution_state": %q}]`, kernelState)
	})
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)
	east.Pods.Set(s.namespace, name, stack.Pod{Ports: map[uint16]string{8080: server.Listener.Addr().String()}})
	return &probes
}

func (s *scenario) awaitActivity(name, what string, holds func(berth.Activity) bool) (ws *berth.Workspace) {
	s.Helper()
	s.eventually(name+" to show "+what, func() error {
		if ws = s.get(name); !holds(ws.Status.Activity) {
			return fmt.Errorf("it shows %s", cmp.Diff(berth.Activity{}, ws.Status.Activity))
		}
		return nil
	})
	return ws
}

func (s *scenario) awaitProbes(probes *atomic.Int64, more int64) {
	s.Helper()
	want := probes.Load() + more
	s.eventually("more probes", func() error {
		if got := probes.Load(); got < want {
			return fmt.Errorf("%d of %d", got, want)
		}
		return nil
	})
}

// keepTabOpen creates a workspace, whose owner's browser sends it a request every second until the test ends.
func (s *scenario) keepTabOpen(name, method string, kind option) (answered *atomic.Int64) {
	s.jupyter(name, http.StatusOK, "idle")
	s.create(name, on(east), kind, ownedBy(ownerName))
	s.eventually("its URL", func() error {
		if s.get(name).Status.URL == "" {
			return fmt.Errorf("%s has none", name)
		}
		return nil
	})
	b, answered := s.browser(), new(atomic.Int64)
	b.visit(s.linkFor(ownerName, name))
	ctx, cancel := context.WithCancel(s.ctx)
	request, err := http.NewRequestWithContext(ctx, method, s.get(name).Status.URL, nil)
	var tab sync.WaitGroup
	s.Cleanup(func() { cancel(); tab.Wait() })
	s.must(err)
	request.Header.Set("Sec-Fetch-Mode", "cors")
	tab.Go(func() {
		for seconds := time.Tick(time.Second); ctx.Err() == nil; <-seconds {
			if response, err := b.Do(request.Clone(ctx)); err == nil {
				if _ = response.Body.Close(); response.Header.Get("Origin-Agent-Cluster") != "" { // the workspace's own answer
					answered.Add(1)
				}
			}
		}
	})
	return answered
}

func hasNextPause(a berth.Activity) bool { return a.NextPause != nil }

// The workspaces share one wait for the idle time.
func TestOnlyIdleAndOverdueWorkspacesArePaused(t *testing.T) {
	d := newEmptyDesk(t)
	s := d.scenario
	s.grant("berth-user", rbacv1.UserKind, ownerName)
	jupyter := s.idleKind("jupyter", berth.ActivityProbe{Jupyter: &berth.JupyterProbe{LastActivity: true, PortID: "http"}})
	script := s.idleKind("script", berth.ActivityProbe{PodExec: &berth.ExecProbe{Script: "#!/bin/sh\necho '{\"has_activity\": false}' >$OUTPUT_JSON_PATH"}})
	limited := s.kind("limited", requesting("10m"))
	edit(s, hub.Client, client.ObjectKey{Name: limited}, func(k *berth.WorkspaceKind) { k.Spec.MaxRunSeconds = int32(idleTime.Seconds()) })
	s.jupyter("busy", http.StatusOK, "busy")
	s.jupyter("forbidden", http.StatusForbidden, "idle")
	idleProbes := s.jupyter("idle", http.StatusOK, "idle")
	east.Pods.Set(s.namespace, "scripted", stack.Pod{Exec: stack.ExecIn(t.TempDir())})

	// These start first, so their time is up before that of the others.
	s.keepTabOpen("edited", http.MethodPut, jupyter)
	polls := s.keepTabOpen("polled", http.MethodGet, jupyter)
	s.run("a", on(east), script)
	s.awaitTunnel(east, 1, 2)
	shell := d.berth("exec", "a", "--", "sh", "-c", "echo open; exec sleep 170")
	_, shellEnded := d.begin(shell)
	defer func() { _ = shell.Process.Kill(); shellEnded() }()
	s.run("busy", on(east), jupyter)
	s.run("forbidden", on(east), jupyter)
	s.create("scripted", on(east), script)
	s.create("limited", on(east), ofKind(limited))
	s.create("idle", on(east), jupyter)
	announced := s.awaitActivity("idle", "when it will be paused", hasNextPause).Status.Activity

	first := s.await("idle", berth.WorkspacePaused, "had not been used for 16s").Status.Activity.Pause
	if first.Reason != berth.PauseIdle || first.Time < announced.RunningSince+idleTime.Milliseconds() {
		t.Errorf("paused as %+v, after running since %d", first, announced.RunningSince)
	}
	s.await("scripted", berth.WorkspacePaused, "had not been used for 16s")
	s.await("limited", berth.WorkspacePaused, "had run for 16s")
	if s.await("polled", berth.WorkspacePaused, "had not been used for 16s"); polls.Load() == 0 {
		t.Error("no poll reached the workspace")
	}

	s.set("limited", paused(false))
	s.set("idle", paused(false))
	s.awaitActivity("idle", "a new run", func(a berth.Activity) bool {
		return a.Pause == nil && a.RunningSince > first.Time && a.LastProbe != nil
	})
	s.awaitProbes(idleProbes, 2)
	for _, name := range []string{"idle", "limited", "busy", "forbidden", "edited", "a"} {
		if ws := s.get(name); ws.Spec.Paused {
			t.Errorf("%s was paused: %+v", name, ws.Status.Activity.Pause)
		}
	}
	if a := s.get("busy").Status.Activity; a.LastActivitySource != "a busy kernel" {
		t.Errorf("the last activity of a busy kernel is %q", a.LastActivitySource)
	}
	if a := s.get("forbidden").Status.Activity; a.LastProbe.Result != berth.ProbeFailure || !strings.Contains(a.LastProbe.Message, "403 Forbidden") || a.NextPause != nil {
		t.Errorf("a refused probe shows as %+v, with the next pause %+v", a.LastProbe, a.NextPause)
	}
}

// Invariant 9.
func TestProbesWriteNothingAtRest(t *testing.T) {
	s := newScenario(t)
	jupyter := s.idleKind("jupyter", berth.ActivityProbe{Jupyter: &berth.JupyterProbe{LastActivity: true, PortID: "http"}})
	edit(s, hub.Client, client.ObjectKey{Name: s.namespace + "-jupyter"}, func(k *berth.WorkspaceKind) { k.Spec.ActivityRules[0].Config.SecondsSinceActive = 3600 })
	probes := s.jupyter("idle", http.StatusOK, "idle")
	s.jupyter("forbidden", http.StatusForbidden, "idle")
	s.run("idle", on(east), jupyter)
	s.run("forbidden", on(east), jupyter)
	s.awaitActivity("idle", "when it will be paused", hasNextPause)
	s.awaitActivity("forbidden", "its probe", func(a berth.Activity) bool { return a.LastProbe != nil })
	s.awaitRest()

	before := writes()
	s.awaitProbes(probes, 2)
	s.must(hub.Start(s.ctx))
	s.awaitSessions(2)
	s.awaitProbes(probes, 3)
	if now := writes(); now != before {
		t.Errorf("%d writes while probes found nothing new, and the hub restarted", now-before)
	}
	s.must(hub.AwaitAdmission(s.ctx))
}
