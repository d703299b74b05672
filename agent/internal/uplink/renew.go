package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nkeys"
	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/pkg/link"
)

// What the identity's Secret holds of renewals.
const (
	// keyNextSeed is a key that the hub may or may not have taken yet.
	keyNextSeed  = "nextSeed"
	keyHandovers = "handovers"
	keyRenewed   = "renewed"
)

// renew replaces the agent's key once it is old, and tells a hub that has forgotten it how it came about.
// It leaves in stored the identity to use.
func (e *enroller) renew(ctx context.Context, stored *corev1.Secret) {
	id := identityIn(stored)
	if id.member == "" || time.Now().Before(e.renewalPause) {
		return
	}
	next := stored.DeepCopy()
	if err := e.tryRenewal(ctx, next, id); err != nil {
		if e.renewalPause = time.Now().Add(refusedJoinRetry); ctx.Err() == nil {
			e.config.Log.Error(err, "Could not renew the agent's key")
		}
		return
	}
	*stored = *next
}

func (e *enroller) tryRenewal(ctx context.Context, stored *corev1.Secret, id identity) error {
	request := link.RenewRequest{Member: id.member}
	_ = json.Unmarshal(stored.Data[keyHandovers], &request.Handovers) // at first there are none
	made, err := time.Parse(time.RFC3339, string(stored.Data[keyRenewed]))
	if err != nil {
		made = stored.CreationTimestamp.Time
	}
	if len(stored.Data[keyNextSeed]) == 0 && time.Since(made) > e.config.KeyLifetime {
		if err := e.storeNextKey(ctx, stored, id, &request); err != nil {
			return err
		}
	}
	nextSeed := stored.Data[keyNextSeed]
	if len(nextSeed) == 0 && (len(request.Handovers) == 0 || !e.status.keyRefused()) {
		return nil
	}
	if _, err := post(ctx, e.config.Route, id.pin, link.RenewPath, request); err != nil || len(nextSeed) == 0 {
		return err
	}
	stored.Data[keySeed], stored.Data[keyRenewed] = nextSeed, []byte(time.Now().UTC().Format(time.RFC3339))
	delete(stored.Data, keyNextSeed)
	if err := e.config.Client.Update(ctx, stored); err != nil {
		return fmt.Errorf("storing Secret %s: %w", identitySecret, err)
	}
	e.config.Log.Info("Renewed the agent's key")
	return nil
}

// storeNextKey comes before the hub hears of that key, so that an agent which is killed in between asks again.
func (e *enroller) storeNextKey(ctx context.Context, stored *corev1.Secret, id identity, request *link.RenewRequest) error {
	present, presentErr := id.key()
	next, err := nkeys.CreateUser()
	if err := errors.Join(presentErr, err); err != nil {
		return err
	}
	handover, handoverErr := link.HandOver(id.member, present, next)
	request.Handovers = append(request.Handovers[max(0, len(request.Handovers)+1-link.MaxHandovers):], handover)
	seed, seedErr := next.Seed()
	handovers, err := json.Marshal(request.Handovers)
	if err := errors.Join(handoverErr, seedErr, err); err != nil {
		return fmt.Errorf("making a key: %w", err)
	}
	stored.Data[keyNextSeed], stored.Data[keyHandovers] = seed, handovers
	if err := e.config.Client.Update(ctx, stored); err != nil {
		return fmt.Errorf("storing Secret %s: %w", identitySecret, err)
	}
	return nil
}
