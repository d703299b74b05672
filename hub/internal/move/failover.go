package move

import (
	"fmt"
	"time"
)

const (
	// A member that this hub has never heard may only be slow to find it.
	firstContactPatience = 10 * time.Minute
	// Silences that begin this close together may have one cause, such as the hub's own network.
	together = time.Minute
)

// Silence is the latest time for which the hub did not hear a member, by the hub's clock. Until is zero
// while it lasts, and both are zero if there has been none.
type Silence struct{ Since, Until time.Time }

// Outage is what a failover depends on.
type Outage struct {
	Now time.Time
	// After is the workspace's failoverAfter.
	After time.Duration
	// Since is when the hub last heard the workspace's member, or started if it never has.
	Since     time.Time
	EverHeard bool
	// Others has an entry for each other member that has joined.
	Others []Silence
}

// Hold says why there is no failover yet, and when to look again. It is empty once one is due.
func (o Outage) Hold() (reason string, again time.Duration) {
	silent, alike := o.Now.Sub(o.Since), 1
	for _, other := range o.Others {
		// One that has just returned still counts, or the slowest to reconnect would be taken for lost.
		if other.Since.Sub(o.Since).Abs() <= together && (other.Until.IsZero() || o.Now.Sub(other.Until) < max(o.After, together)) {
			alike++
		}
	}
	switch fleet := len(o.Others) + 1; {
	case !o.EverHeard && silent < max(o.After, firstContactPatience):
		wait := max(o.After, firstContactPatience)
		return fmt.Sprintf("The hub has just started, so it fails over only after %s", wait), wait - silent
	case silent < o.After:
		return fmt.Sprintf("It fails over after %s", o.After), o.After - silent
	case alike > 1 && alike*3 > fleet:
		return fmt.Sprintf("It does not fail over, since %d of %d members went silent together; check the hub's own network", alike, fleet), together / 4
	default:
		return "", 0
	}
}
