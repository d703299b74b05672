package mover

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

// MaxWait is how long a mover holds a request that waits for its status to change.
const MaxWait = 25 * time.Second

// Phase is what a mover is doing.
type Phase string

const (
	// PhaseIdle is between snapshots, or between attempts.
	PhaseIdle Phase = "Idle"
	// PhaseQueued waits for [Client.Admit]. The turn lasts until the phase is neither of the next two.
	PhaseQueued    Phase = "Queued"
	PhaseSaving    Phase = "Saving"
	PhaseRestoring Phase = "Restoring"
	// PhaseFollowing is an Incoming copy that waits for a new head, or to become Active.
	PhaseFollowing Phase = "Following"
	// PhaseDone is the last. Requests that are waiting get it before the program exits.
	PhaseDone Phase = "Done"
)

// Status is all that a mover tells. Fields that HomeCopyStatus also has mean the same, and fit its limits.
type Status struct {
	// Revision differs after each change, also from one process to the next.
	Revision int64 `json:"revision"`
	Task     Task  `json:"task"`
	Epoch    int64 `json:"epoch"`
	Phase    Phase `json:"phase"`

	Holds   store.SnapshotID `json:"holds,omitempty"`
	InPlace bool             `json:"inPlace,omitempty"`
	// Settled is set with PhaseDone by a final snapshot or a rescue: the store has all that the files hold.
	Settled bool `json:"settled,omitempty"`
	// Rescued is the snapshot that this process stored as a rescue, if any.
	Rescued  store.SnapshotID `json:"rescued,omitempty"`
	Progress string           `json:"progress,omitempty"`
	Problem  string           `json:"problem,omitempty"`
	Stuck    bool             `json:"stuck,omitempty"`
	Stale    bool             `json:"stale,omitempty"`
	// Excludes is the [ExcludeDigest] of the list by which the files were last looked at.
	Excludes string `json:"excludes,omitempty"`
}

// Client talks to one mover.
type Client struct {
	// Address is the host and port of Options.Listen, and Key the content of [KeyFile].
	Address, Key string
	Transport    http.RoundTripper
}

// Wait returns the status once its revision differs from the one given, or as it is after [MaxWait].
// With zero it returns at once.
func (c Client) Wait(ctx context.Context, revision int64) (Status, error) {
	return c.call(ctx, http.MethodGet, "/status?after="+strconv.FormatInt(revision, 10))
}

// Admit gives a queued mover its turn, and returns a status that is past PhaseQueued. Otherwise it does nothing.
func (c Client) Admit(ctx context.Context) (Status, error) {
	return c.call(ctx, http.MethodPost, "/admit")
}

// Finish tells TaskWatch that the workspace's containers have ended, which spares starting a pod for TaskSave.
// It is safe to repeat.
func (c Client) Finish(ctx context.Context) (Status, error) {
	return c.call(ctx, http.MethodPost, "/finish")
}

func (c Client) call(ctx context.Context, method, path string) (Status, error) {
	ctx, cancel := context.WithTimeout(ctx, MaxWait+5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://"+c.Address+path, nil)
	if err != nil {
		return Status{}, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Key)
	response, err := c.Transport.RoundTrip(request)
	if err != nil {
		return Status{}, fmt.Errorf("reaching the mover at %s: %w", c.Address, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Status{}, fmt.Errorf("the mover at %s answered with status %d", c.Address, response.StatusCode)
	}
	var status Status
	if err := json.NewDecoder(io.LimitReader(response.Body, 16<<10)).Decode(&status); err != nil {
		return Status{}, fmt.Errorf("reading the status of the mover at %s: %w", c.Address, err)
	}
	return status, nil
}
