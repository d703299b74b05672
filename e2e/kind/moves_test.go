//go:build e2e

package kind_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// keepJournal appends the next number, twenty times a second, until the container stops. It prints the first.
const keepJournal = `cd; touch journal; n=$(($(wc -l <journal) + 1)); echo $n
setsid sh -c 'n=$0; while echo $n >>journal; do n=$((n + 1)); sleep 0.05; done' $n </dev/null >/dev/null 2>&1 &`

// onlyOn holds once every other copy is gone.
func onlyOn(member string) func(berth.WorkspaceStatus) bool {
	return func(status berth.WorkspaceStatus) bool {
		return status.Cluster == member && len(status.Placements) == 1
	}
}

// refused runs a command that must fail, and say all of the parts.
func (m team) refused(t *testing.T, args []string, parts ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	out, err := m.Command(ctx, append(args, "--namespace", m.namespace)...).CombinedOutput()
	t.Logf("berth %s:\n%s", strings.Join(args, " "), out)
	if err == nil || ctx.Err() != nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(string(out), part) }) {
		t.Fatalf("it ended with %v; want a failure that says %q", err, parts)
	}
}

func (p people) testThereAndBack(t *testing.T) {
	w := p.await(t, notebook, berth.WorkspaceRunning)
	url := w.Status.URL
	p.wantOutput(t, w, "mkdir -p .jupyter; touch .jupyter/migrated", "") // or Jupyter writes it at its next start
	b := p.newBrowser(t)
	for _, target := range []string{west, east} {
		source := p.disk(t, w)
		release := p.holdClaim(t, w.Status.Cluster, source.claim)
		first, err := p.trySh(t.Context(), w, keepJournal)
		must(t, err)
		t.Log(p.berth(t, "move", notebook, "--to", target))

		w = p.await(t, notebook, berth.WorkspaceRunning)
		if w.Status.Cluster != target || w.Status.URL != url {
			t.Fatalf("it runs on %s at %s, want %s and %s", w.Status.Cluster, w.Status.URL, target, url)
		}
		// The source's disk is as the stop left it, and so has every line that was written.
		arrived := p.disk(t, w)
		arrived.wantTree(t, source.tree(t))
		lines := strings.Fields(arrived.run(t, `cat "$1/journal"`))
		for i, line := range lines {
			if line != strconv.Itoa(i+1) {
				t.Fatalf("line %d of the journal is %q", i+1, line)
			}
		}
		t.Logf("lines %s to %d were written during the move to %s", first, len(lines), target)
		if slices.Index(lines[:max(len(lines)-20, 0)], first) < 0 {
			t.Error("that is too few for the writer to have run throughout")
		}
		release()

		if target == west {
			b.signIn(url, user)
		} else {
			b.open(url)
		}
		b.see(".jp-DirListing-itemText", "journal")
		b.open("about:blank") // an open tab saves its layout in the home
		w = p.await(t, notebook, berth.WorkspaceRunning, onlyOn(target))
	}
	t.Log(p.berth(t, "snapshots", notebook))
}

func (p people) testUnreadableFile(t *testing.T) {
	before := p.await(t, common, berth.WorkspaceRunning)
	pod := identify(p.pod(t, before))
	p.wantOutput(t, before, "echo secret >project/locked; chmod 0 project/locked", "")
	p.refused(t, []string{"move", common, "--to", west}, "project/locked")
	after := p.await(t, common, berth.WorkspaceRunning, onlyOn(east))
	wantInMessage(t, after, "project/locked")
	if got := identify(p.pod(t, after)); got != pod {
		t.Errorf("the pod is %+v, want %+v", got, pod)
	}
	p.wantOutput(t, after, "chmod 600 project/locked; cat project/locked", "secret")
}

func (p people) testFailover(t *testing.T) {
	if w := p.await(t, adopted, berth.WorkspaceRunning); !w.Spec.Storage.Async() {
		p.adopt(t)
	}
	p.edit(t, adopted, `{"spec": {"placement": {"failoverAfter": "10s"}}}`)
	p.berth(t, "snapshot", adopted)
	old := p.await(t, adopted, berth.WorkspaceRunning)
	saved := p.disk(t, old).tree(t)
	bystander := p.await(t, ownClaim, berth.WorkspaceRunning)
	b := p.newBrowser(t)
	b.signIn(bystander.Status.URL, user)
	b.see("body", "This is a Berth shell workspace")

	must(t, p.Partition(t.Context(), hub, east))
	t.Cleanup(func() { must(t, p.Heal(context.WithoutCancel(t.Context()), hub, east)) })
	moved := p.await(t, adopted, berth.WorkspaceRunning, func(status berth.WorkspaceStatus) bool { return status.Cluster == west })
	wantInMessage(t, moved, "failed over from east", old.Status.Snapshots.Head.ID.Short())
	p.disk(t, moved).wantTree(t, saved)
	p.wantOutput(t, old, "echo on east >late", "")
	p.wantOutput(t, moved, "echo on west >notes", "")
	b.open(bystander.Status.URL + "?uncached")
	b.see("h1", "is unreachable")
	b.screenshot("unreachable")

	must(t, p.Heal(t.Context(), hub, east))
	b.see("body", "This is a Berth shell workspace")
	snapshots := p.await(t, adopted, berth.WorkspaceRunning, onlyOn(west)).Status.Snapshots
	must(t, gone(t.Context(), p.clients[east], p.key(podName(adopted)), &corev1.Pod{}))
	t.Log(p.berth(t, "snapshots", adopted))
	rescue := slices.IndexFunc(snapshots.Items, func(s berth.Snapshot) bool { return s.Reason == "Rescue" && s.Cluster == east })
	if rescue < 0 || snapshots.Items[rescue].ID == snapshots.Head.ID {
		t.Fatal("want a rescued snapshot from east that is not head")
	}
	p.berth(t, "restore", adopted, snapshots.Items[rescue].ID.Short(), "--path", "late")
	p.wantOutput(t, p.await(t, adopted, berth.WorkspaceRunning), "cat late notes", "on east\non west")
}

func (p people) testDrain(t *testing.T) {
	if w := p.await(t, adopted, berth.WorkspaceRunning); !w.Spec.Storage.Async() {
		p.adopt(t)
	}
	trees := map[string][]string{}
	for _, name := range []string{ownClaim, common} {
		trees[name] = p.disk(t, p.await(t, name, berth.WorkspaceRunning, onlyOn(east))).tree(t)
	}
	p.wantOutput(t, p.await(t, notebook, berth.WorkspaceRunning, onlyOn(east)), "echo unsaved >notes", "")
	t.Cleanup(func() { must(t, p.Run(context.WithoutCancel(t.Context()), "uncordon", east)) })
	t.Log(p.berth(t, "drain", east))

	for name, tree := range trees {
		p.disk(t, p.await(t, name, berth.WorkspaceRunning, onlyOn(west))).wantTree(t, tree)
	}
	p.wantOutput(t, p.await(t, notebook, berth.WorkspaceRunning, onlyOn(west)), "cat notes", "unsaved")
	eventually(t, "east to be empty", func(ctx context.Context) error {
		var pods corev1.PodList
		if err := p.clients[east].List(ctx, &pods, client.InNamespace(p.namespace)); err != nil || len(pods.Items) > 0 {
			return fmt.Errorf("%d pods remain (%w)", len(pods.Items), err)
		}
		// Only the claim that was adopted is not Berth's to erase.
		homes, err := onNode(ctx, p.Node(east), `find "$1" -name same-notes`, "/var/lib/berth-"+homesClass)
		if err == nil && len(strings.Fields(homes)) != 1 {
			return fmt.Errorf("its disk has %q", homes)
		}
		return err
	})
}
