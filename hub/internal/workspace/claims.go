package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/dependency"
	"github.com/berth-project/berth/hub/internal/scheduler"
	"github.com/berth-project/berth/pkg/link"
)

// claim is what is known of one claim that a workspace names.
type claim struct {
	name   string
	isHome bool
	// holders maps each member that has it to the nodes that can mount it.
	holders map[string]*corev1.NodeSelector
	bound   bool
	// onHub is the hub's claim of that name, if any.
	onHub *corev1.PersistentVolumeClaim
}

// whereabouts is what else decides where claims may be used.
type whereabouts struct {
	// placedOn is the workspace's member, if it has one, and pin its spec.placement.cluster.
	placedOn, pin string
	// unheard are the members that may have any claim without the hub knowing.
	unheard []string
}

func claimsOf(p *plan) []string {
	var names []string
	for _, ref := range p.resolution.Template.References() {
		if ref.Kind == member.ReferenceClaim {
			names = append(names, ref.Name)
		}
	}
	if p.copiesFromClaim() {
		names = append(names, string(p.workspace.Spec.Storage.CopyFrom))
	}
	return names
}

// claimFacts returns the zero facts for a claim that is absent or cannot be read.
func claimFacts(report *link.Report) (facts link.ClaimFacts) {
	if report != nil {
		facts, _ = link.Decode[link.ClaimFacts](report.Key, report.Body)
	}
	return facts
}

// tieClaims adds to the demand where the workspace's claims are, and returns the templates of those
// that have no volume yet.
func (r *reconciler) tieClaims(ctx context.Context, p *plan, demand *scheduler.Demand) ([]*corev1.PersistentVolumeClaim, error) {
	names := claimsOf(p)
	if len(names) == 0 {
		return nil, nil
	}
	// Who is unheard is read before what they hold, so that a member reporting in between is in one of the two.
	members, err := r.roster.current(ctx)
	if err != nil {
		return nil, err
	}
	where := whereabouts{
		placedOn: p.site().member,
		pin:      demand.Policy.Cluster,
		unheard:  scheduler.Permitted(p.workspace.Spec.Placement, demand.Namespace, slices.Concat(members.awaited, members.unheard)),
	}
	claims := make([]claim, len(names))
	for i, name := range names {
		if claims[i], err = r.findClaim(ctx, p, name); err != nil {
			return nil, err
		}
	}
	ties, templates, err := tie(claims, where)
	demand.Ties = ties
	return templates, err
}

func (r *reconciler) findClaim(ctx context.Context, p *plan, name string) (claim, error) {
	ws := p.workspace
	isHome := name == string(ws.Spec.PodTemplate.Volumes.Home) || (p.copiesFromClaim() && name == string(ws.Spec.Storage.CopyFrom))
	found := claim{name: name, isHome: isHome, holders: map[string]*corev1.NodeSelector{}}
	var onHub corev1.PersistentVolumeClaim
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: ws.Namespace, Name: name}, &onHub); err == nil {
		found.onHub = &onHub
	} else if !apierrors.IsNotFound(err) {
		return found, fmt.Errorf("reading claim %q: %w", name, err)
	}
	key := link.Key{Kind: link.KindClaim, Namespace: ws.Namespace, Name: name}
	copies, err := dependency.Holders(ctx, r.client, r.exchange, key, found.assignedTo(), p.site().member)
	for _, held := range copies {
		facts := claimFacts(held.Report)
		found.holders[held.Member], found.bound = facts.Nodes, found.bound || facts.Bound
	}
	return found, err
}

func (c claim) assignedTo() string {
	if c.onHub == nil {
		return ""
	}
	return c.onHub.Annotations[berth.AnnotationClaimCluster]
}

// tie decides where a set of claims can be mounted together. When in doubt it waits: an empty volume
// is never made in place of one that may hold files.
func tie(claims []claim, where whereabouts) (ties []scheduler.Tie, templates []*corev1.PersistentVolumeClaim, err error) {
	for _, c := range claims {
		members, problem := c.usableOn(where)
		if problem == "" && c.onHub != nil && !c.bound && c.onHub.Spec.VolumeName == "" {
			templates = append(templates, c.onHub)
		}
		switch _, here := members[where.placedOn]; {
		case problem != "":
			return nil, nil, waitFor(berth.ReasonClaimUnavailable, problem)
		case members == nil:
			continue
		case where.placedOn != "" && !here:
			return nil, nil, waitFor(berth.ReasonClaimUnavailable, fmt.Sprintf(
				"Claim %q is on %s, but the workspace is on %s; name a claim that is there", c.name, namesIn(members), where.placedOn))
		}
		for _, other := range ties {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(members)), func(name string) bool { _, both := other.Members[name]; return both }) {
				return nil, nil, waitFor(berth.ReasonClaimUnavailable, fmt.Sprintf(
					"Claim %q is on %s and claim %q is on %s; a workspace can mount the claims of only one member",
					other.Claim, namesIn(other.Members), c.name, namesIn(members)))
			}
		}
		ties = append(ties, scheduler.Tie{Claim: c.name, Members: members})
	}
	return ties, templates, nil
}

// usableOn returns the members on which the claim can be used, or nil if it can be made on any.
func (c claim) usableOn(where whereabouts) (members map[string]*corev1.NodeSelector, problem string) {
	assigned := c.assignedTo()
	isTemplate := c.onHub != nil && dependency.IsTemplate(c.onHub)
	nodes, heldWhereAssigned := c.holders[assigned]
	switch {
	case heldWhereAssigned || (assigned != "" && isTemplate && len(c.holders) == 0):
		return map[string]*corev1.NodeSelector{assigned: nodes}, ""
	case assigned != "":
		return nil, fmt.Sprintf("Claim %q belongs on %s, which does not report it. Berth will not put an empty one in its place; "+
			"restore it there, or delete the hub's claim and create it again to start afresh", c.name, assigned)
	case len(c.holders) > 1 && c.isHome && where.placedOn == "" && where.pin == "":
		return nil, fmt.Sprintf("There is a home claim %q on each of %s; set spec.placement.cluster to the one with your files", c.name, namesIn(c.holders))
	case len(c.holders) > 0 && c.isHome && where.placedOn == "" && len(where.unheard) > 0:
		return nil, fmt.Sprintf("Home claim %q is on %s, but may also be on %s, which the hub cannot hear; bring that back, or set spec.placement.cluster",
			c.name, namesIn(c.holders), strings.Join(where.unheard, ", "))
	case len(c.holders) > 0:
		return c.holders, ""
	case c.onHub == nil:
		return nil, fmt.Sprintf("No member has claim %q; create it on a member, or on the hub as a template", c.name)
	case !isTemplate:
		return nil, fmt.Sprintf("Claim %q has been in use, so Berth will not make an empty one; waiting for the member that has it "+
			"to join, with the label %s=true on its namespace", c.name, berth.LabelManaged)
	case len(where.unheard) > 0:
		return nil, fmt.Sprintf("Claim %q may exist on %s, which the hub cannot hear; bring that back, or annotate the hub's claim with %s=MEMBER to create it anew",
			c.name, strings.Join(where.unheard, ", "), berth.AnnotationClaimCluster)
	default:
		return nil, ""
	}
}

func namesIn(members map[string]*corev1.NodeSelector) string {
	return strings.Join(slices.Sorted(maps.Keys(members)), ", ")
}

// assignTemplates records the member on each template before the workspace's placement is recorded.
// The lock on the resource version keeps two workspaces from sending one template to two members.
func (r *reconciler) assignTemplates(ctx context.Context, templates []*corev1.PersistentVolumeClaim, memberName string) error {
	for _, template := range templates {
		if template.Annotations[berth.AnnotationClaimCluster] != "" || !dependency.IsTemplate(template) {
			continue
		}
		patch := client.MergeFromWithOptions(template.DeepCopy(), client.MergeFromWithOptimisticLock{})
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, berth.AnnotationClaimCluster, memberName)
		if err := r.client.Patch(ctx, template, patch); err != nil {
			return fmt.Errorf("assigning claim %q to %s: %w", template.Name, memberName, err)
		}
	}
	return nil
}
