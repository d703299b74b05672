package moves

import (
	"context"
	"math/rand/v2"
	"testing"
	"time"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

type program interface {
	Start(ctx context.Context) error
	Stop() error
}

// replace cuts off whatever the program is doing, its start included, and runs a new one.
func replace(ctx context.Context, p program) error {
	_ = p.Stop()
	return p.Start(ctx)
}

// Each victim dies while a move is held at a step, and again a moment after the move is let go.
func TestMoveOutlivesEveryProcess(t *testing.T) {
	desks := []*desk{newDesk(t), newDesk(t, ofType(berth.StoragePerWorkspace))}
	d, random := desks[0], rand.New(rand.NewPCG(1, 1))
	if source := d.get().Status.Cluster; desks[1].get().Status.Cluster != source {
		desks[1].succeeds(desks[1].askToMove())
		desks[1].awaitRest()
	}
	victims := []struct {
		name string
		kill func(source string)
	}{
		{"the hub", func(string) { d.must(replace(d.ctx, fleet.Hub)) }},
		{"the source's agent", func(source string) { d.must(replace(d.ctx, fleet.Members[source])) }},
		{"the target's agent", func(source string) { d.must(replace(d.ctx, fleet.Members[other(source)])) }},
		{"the movers", func(string) {
			for _, kubelet := range fleet.Kubelets {
				for _, d := range desks {
					for _, mover := range kubelet.Movers(d.key) {
						_ = mover.Kill() // it may just have ended
					}
				}
			}
		}},
	}
	for _, victim := range victims {
		for _, step := range steps {
			t.Logf("%s, while %s", victim.name, step)
			source := d.get().Status.Cluster
			var operations []*berth.WorkspaceOperation
			var releases []func()
			for _, d := range desks {
				op, release := d.atStep(step)
				operations, releases = append(operations, op), append(releases, release)
			}
			victim.kill(source)
			for _, release := range releases {
				release()
			}
			<-time.After(time.Duration(random.IntN(500)) * time.Millisecond)
			victim.kill(source)
			for i, d := range desks {
				d.succeeds(operations[i])
				if d.awaitRest() == source {
					t.Fatalf("it is still on %s", source)
				}
			}
			d.must(fleet.Hub.AwaitAdmission(d.ctx))
		}
	}
}
