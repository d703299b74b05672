//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

var (
	chaosTime  = flag.Duration("chaos", 0, "how long to cause faults with each seed; each kind of fault happens at least once")
	chaosSeeds = flag.String("seeds", "1", "the seeds of the faults, between commas")
)

// writeRecords marks each record with its process, so that an older home cannot grow to look like the real one.
const writeRecords = `httpd -p 8080; cd; touch records; n=$(wc -l <records); run=$(cat /proc/sys/kernel/random/uuid); trap exit TERM
while n=$((n + 1)); do echo "$n ${run%%-*}" >>records; sleep 0.5; done`

// chaos is one seed's run.
type chaos struct {
	team

	random  *rand.Rand
	writers []*writer
}

// writer is a workspace, and all that has been seen of it.
type writer struct {
	name       string
	records    string
	generation int64
	cluster    string
	moves      int
}

func (s *suite) testChaos(t *testing.T) {
	must(t, s.cordonWorker(t.Context(), false))
	for text := range strings.SplitSeq(*chaosSeeds, ",") {
		seed, err := strconv.ParseUint(text, 10, 64)
		must(t, err)
		t.Run(text, func(t *testing.T) {
			c := &chaos{team: s.newTeamWithClaims(t), random: rand.New(rand.NewPCG(seed, 0))}
			c.create(t)
			c.run(t)
			c.settle(t)
		})
	}
}

func (c *chaos) create(t *testing.T) {
	kind := c.newKind(t, func(p *berth.KindPodTemplate) { p.Command = []string{"sh", "-c", writeRecords} }).Name
	for i, storage := range []berth.StorageType{berth.StorageAsync, berth.StorageAsync, berth.StoragePerWorkspace} {
		w := &writer{name: fmt.Sprint("writer-", i)}
		c.writers = append(c.writers, w)
		must(t, kindstack.Apply(t.Context(), c.clients[hub], c.namespace, fmt.Appendf(nil, `
apiVersion: berth.dev/v1alpha1
kind: Workspace
metadata: {name: %s}
spec: {kind: %s, storage: {type: %s, storageClassName: %s, size: 32Mi}}
`, w.name, kind, storage, homesClass)))
	}
	for _, w := range c.writers {
		c.await(t, w.name, berth.WorkspaceRunning)
	}
}

// run goes on when a move is refused or a fault finds no victim, as both happen in the midst of the last fault.
func (c *chaos) run(t *testing.T) {
	watching, stop := context.WithCancel(t.Context())
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stop()
	for _, w := range c.writers {
		watchers.Go(func() {
			wait.UntilWithContext(watching, func(ctx context.Context) { _ = c.observe(ctx, t, w) }, 3*time.Second)
		})
	}
	faults := c.faults(t)
	end := time.Now().Add(*chaosTime)
	for n := 0; (n < len(faults) || time.Now().Before(end)) && !t.Failed(); n++ {
		if n%len(faults) == 0 {
			c.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		}
		fault := faults[n%len(faults)]
		name := c.writers[c.random.IntN(len(c.writers))].name
		out, _ := c.Command(t.Context(), "move", name, "--wait=false", "--namespace", c.namespace).CombinedOutput()
		time.Sleep(c.upTo(8 * time.Second))
		t.Logf("%s %s; %s: %v", time.Now().Format(time.TimeOnly), strings.TrimSpace(string(out)), fault.name, fault.cause(t.Context()))
		time.Sleep(10*time.Second + c.upTo(15*time.Second))
	}
}

func (c *chaos) upTo(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit)))
}

type fault struct {
	name  string
	cause func(context.Context) error
}

func (c *chaos) faults(t *testing.T) []fault {
	every := func(string) bool { return true }
	return []fault{
		{"kill the leader", func(ctx context.Context) error { return c.slayReplica(ctx, true) }},
		{"kill a follower's NATS", func(ctx context.Context) error { return c.slayReplica(ctx, false) }},
		{"kill east's agent", func(ctx context.Context) error { return c.slay(ctx, east, "berth-agent", every) }},
		{"kill west's agent", func(ctx context.Context) error { return c.slay(ctx, west, "berth-agent", every) }},
		{"partition east", func(ctx context.Context) error {
			must(t, c.Partition(ctx, hub, east))
			time.Sleep(c.upTo(30 * time.Second))
			must(t, c.Heal(ctx, hub, east))
			return nil
		}},
		{"restart east's worker", func(ctx context.Context) error {
			_, err := kindstack.Docker(ctx, "restart", "--time=1", c.Worker(east))
			must(t, err)
			return nil
		}},
	}
}

// observe fails the test if an invariant is broken, and returns an error if it could not read the records.
func (c *chaos) observe(ctx context.Context, t *testing.T, w *writer) error {
	var ws berth.Workspace
	if err := c.clients[hub].Get(ctx, c.key(w.name), &ws); err != nil {
		return err
	}
	status := ws.Status
	if status.StateMessage == "" || status.ObservedGeneration < w.generation {
		t.Errorf("after generation %d, the status is %+v", w.generation, status)
	}
	if w.generation = status.ObservedGeneration; status.State != berth.WorkspaceRunning {
		return errors.New(describe(ws))
	}
	records, err := c.trySh(ctx, &ws, "cat ~/records")
	if err != nil {
		return err
	}
	if !strings.HasPrefix(records, w.records) {
		t.Errorf("%s has lost records: it had %d bytes on %s, and has %d on %s", w.name, len(w.records), w.cluster, len(records), status.Cluster)
	}
	if w.cluster != "" && w.cluster != status.Cluster {
		w.moves++
	}
	w.records, w.cluster = records, status.Cluster
	return nil
}

// awaitCalm first outlasts a takeover and a member's grace, within which the hub may not yet know of the last fault.
func (c *chaos) awaitCalm(t *testing.T) {
	time.Sleep(30 * time.Second)
	c.awaitHealth(t)
	eventuallyWithin(t, 5*time.Minute, "the moves to end", func(ctx context.Context) error {
		var operations berth.WorkspaceOperationList
		err := c.clients[hub].List(ctx, &operations, client.InNamespace(c.namespace))
		for i := range operations.Items {
			if op := &operations.Items[i]; op.Status.CompletionTime == nil {
				return fmt.Errorf("%s is %+v", op.Name, op.Status)
			}
		}
		return err
	})
}

func (c *chaos) settle(t *testing.T) {
	c.awaitCalm(t)
	moves := 0
	for _, w := range c.writers {
		runsOnce := func(ctx context.Context) error { return c.runsOnce(ctx, t, w) }
		eventuallyWithin(t, 5*time.Minute, w.name+" to run in one place", runsOnce)
		amidFaults, from := w.moves, w.cluster
		// The faults must have left nothing in the way of the next move.
		c.berth(t, "move", w.name)
		if eventually(t, w.name+" to run in one place", runsOnce); w.cluster == from {
			t.Errorf("%s is still on %s", w.name, from)
		}
		for i, line := range strings.Split(w.records, "\n") {
			if !strings.HasPrefix(line, fmt.Sprint(i+1, " ")) {
				t.Fatalf("record %d of %s is %q", i+1, w.name, line)
			}
		}
		t.Logf("%s was seen to move %d times amid the faults, and has all %d records", w.name, amidFaults, strings.Count(w.records, "\n")+1)
		moves += amidFaults
		c.berth(t, "pause", w.name)
	}
	// One round of faults may rightly end every move that it meets.
	if moves == 0 && *chaosTime > 0 {
		t.Error("nothing moved amid the faults")
	}
	eventually(t, "no more writes", func(ctx context.Context) error {
		before, beforeErr := c.versions(ctx)
		time.Sleep(10 * time.Second)
		if after, err := c.versions(ctx); errors.Join(beforeErr, err) != nil || !maps.Equal(before, after) {
			return errors.Join(beforeErr, err, fmt.Errorf("%v became %v", before, after))
		}
		return nil
	})
}

func (c *chaos) runsOnce(ctx context.Context, t *testing.T, w *writer) error {
	var ws berth.Workspace
	if err := errors.Join(c.observe(ctx, t, w), c.clients[hub].Get(ctx, c.key(w.name), &ws)); err != nil {
		return err
	}
	if ws.Status.State != berth.WorkspaceRunning || !onlyOn(w.cluster)(ws.Status) {
		return fmt.Errorf("its status is %+v", ws.Status)
	}
	other := map[string]string{east: west, west: east}[w.cluster]
	return gone(ctx, c.clients[other], c.key(podName(w.name)), &corev1.Pod{})
}

func (c *chaos) versions(ctx context.Context) (map[string]string, error) {
	var workspaces berth.WorkspaceList
	var members berth.MemberClusterList
	err := errors.Join(c.clients[hub].List(ctx, &workspaces, client.InNamespace(c.namespace)), c.clients[hub].List(ctx, &members))
	versions := map[string]string{}
	for i := range workspaces.Items {
		versions[workspaces.Items[i].Name] = workspaces.Items[i].ResourceVersion
	}
	for i := range members.Items {
		versions[members.Items[i].Name] = members.Items[i].ResourceVersion
		if orphans := members.Items[i].Status.Orphans; len(orphans) > 0 {
			err = errors.Join(err, fmt.Errorf("%s has the orphans %+v", members.Items[i].Name, orphans))
		}
	}
	return versions, err
}
