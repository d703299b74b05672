package storagepod

import (
	"testing"
	"time"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestStatesOverALife(t *testing.T) {
	waiting, refused := &WaitError{Reason: berth.ReasonStarting}, &WaitError{Reason: berth.ReasonInvalidSettings, Refused: true}
	var progress member.StorageProgress
	now := time.Unix(0, 0)
	for i, step := range []struct {
		after   time.Duration
		outcome Outcome
		state   berth.StorageState
		reason  string
	}{
		{0, Outcome{Generation: 1, Fingerprint: "a", Wait: waiting}, berth.StorageCreating, berth.ReasonStarting},
		{5 * time.Minute, Outcome{Generation: 1, Fingerprint: "a", Wait: waiting}, berth.StorageCreating, berth.ReasonStarting},
		{time.Second, Outcome{Generation: 1, Fingerprint: "a", Wait: waiting}, berth.StorageError, berth.ReasonTimedOut},
		{time.Second, Outcome{Generation: 1, Fingerprint: "a"}, berth.StorageCreated, berth.ReasonServing},
		{time.Second, Outcome{Generation: 1, Fingerprint: "a", Wait: waiting}, berth.StorageError, berth.ReasonDegraded},
		{time.Second, Outcome{Generation: 2, Fingerprint: "b", Wait: waiting}, berth.StorageUpdating, berth.ReasonStarting},
		{61 * time.Minute, Outcome{Generation: 2, Fingerprint: "b", Wait: waiting}, berth.StorageError, berth.ReasonTimedOut},
		{time.Second, Outcome{Generation: 3, Fingerprint: "a", Wait: waiting, TimeoutSeconds: 9}, berth.StorageUpdating, berth.ReasonStarting},
		{10 * time.Second, Outcome{Generation: 3, Fingerprint: "a", Wait: waiting, TimeoutSeconds: 9}, berth.StorageError, berth.ReasonTimedOut},
		{time.Second, Outcome{Generation: 4, Wait: refused}, berth.StorageError, berth.ReasonInvalidSettings},
		{time.Second, Outcome{Generation: 5, Wait: refused, Deleting: true}, berth.StorageDeleting, berth.ReasonDeleting},
	} {
		var condition berth.StorageCondition
		now = now.Add(step.after)
		if progress, condition = Conclude(progress, step.outcome, now); condition.State != step.state || condition.Reason != step.reason {
			t.Fatalf("step %d gave %+v, want %s for the reason %s", i, condition, step.state, step.reason)
		}
	}
}
