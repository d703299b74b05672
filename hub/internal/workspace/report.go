package workspace

import (
	"cmp"
	"time"

	"github.com/berth-project/berth/pkg/link"
)

// deliveryPatience is how long an order may be on its way before status says so.
const deliveryPatience = 5 * time.Second

// recordedClaim is the claim that status knows to have held the home on the present member.
func (p *plan) recordedClaim() string {
	if p.workspace.Status.Cluster != p.site().member {
		return ""
	}
	return p.workspace.Status.Storage.ClaimName
}

// readReport reads what the member says of its copy.
func (r *reconciler) readReport(p *plan) {
	p.homeClaim, p.reported, p.current, p.overdue = p.recordedClaim(), nil, false, false
	p.failure, p.dependencyFailure, p.unboundClaims = "", "", nil
	at := p.site()
	report := r.exchange.View(at.member, at.key).Report
	if report == nil {
		return
	}
	facts, err := link.Decode[link.WorkspaceFacts](at.key, report.Body)
	if err != nil {
		p.failure = "its report cannot be read: " + err.Error()
		return
	}
	p.reported, p.reportedRevision = &facts, report.Revision
	p.homeClaim = cmp.Or(p.homeClaim, facts.Status.Storage.ClaimName)
	if p.placement.Arriving && report.Epoch == p.placement.Epoch && facts.Copy == nil { // it arrived before the hub was restored
		p.placement = new(*p.placement)
		p.placement.Arriving = false
	}
}

// observe compares the member's report with the order.
func (r *reconciler) observe(p *plan) {
	at, order := p.site(), p.order()
	view := r.exchange.View(at.member, at.key)
	if order == nil {
		return
	}
	// The revision covers the epoch, so a copy of another epoch never writes status.
	p.current = p.reported != nil && p.reportedRevision == order.Revision && p.reported.Status.ObservedGeneration == p.reported.Generation
	if view.Revision == order.Revision {
		p.failure, p.overdue = cmp.Or(p.failure, view.Failure), time.Since(view.Since) >= deliveryPatience
	}
	for _, used := range order.Uses {
		dependency := r.exchange.View(at.member, used)
		if p.dependencyFailure == "" {
			p.dependencyFailure = dependency.Failure
		}
		if used.Kind == link.KindClaim && !claimFacts(dependency.Report).Bound {
			p.unboundClaims = append(p.unboundClaims, used.Name)
		}
	}
}
