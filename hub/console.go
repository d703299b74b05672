package hub

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/berth-project/berth/hub/internal/console"
	"github.com/berth-project/berth/hub/internal/gateway"
	"github.com/berth-project/berth/hub/internal/home"
	"github.com/berth-project/berth/hub/internal/onboard"
)

// ConsoleOptions say whether the hub serves its web console.
type ConsoleOptions struct {
	// Enabled needs a domain in [GatewayOptions], and the right to impersonate users.
	Enabled bool
	// NamespaceRules apply when someone signs in with OIDC.
	NamespaceRules []NamespaceRule
}

// NamespaceRule gives the members of a group a namespace, with roles and a quota.
type NamespaceRule = onboard.Rule

func (o *Options) validateConsole() error {
	switch rules := o.Console.NamespaceRules; {
	case o.Console.Enabled && o.Gateway.Domain == "":
		return errors.New("the console needs a domain for workspaces, or any workspace's page could act in it")
	case len(rules) > 0 && (!o.Console.Enabled || o.Gateway.OIDC.Issuer == ""):
		return errors.New("namespace rules need the console and an OIDC issuer")
	}
	for i := range o.Console.NamespaceRules {
		if err := o.Console.NamespaceRules[i].Validate(o.Namespace); err != nil {
			return fmt.Errorf("namespace rule %d: %w", i+1, err)
		}
	}
	return nil
}

// newConsole must run before the manager starts, since it adds to its cache.
func (r *replica) newConsole(ctx context.Context, mgr manager.Manager, direct client.Client, g *gateway.Gateway) (*console.Console, error) {
	return console.New(ctx, mgr, console.Config{
		Gateway: g, HubNamespace: r.Namespace, Homes: home.New(r.store), Line: r.ledger.Line,
		Onboarding: &onboard.Desk{Client: direct, Rules: r.Console.NamespaceRules}, Log: r.Log.WithName("console"),
	})
}
