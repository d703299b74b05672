package fleet

import (
	"context"
	"fmt"
)

// Faults are rules in a chain of their own. It hangs off mangle's PREROUTING, which sees packets for
// the node and for its pods alike, after connection tracking and before a Service rewrites them. A
// pod's packets leave its cluster with its node's address, so rules need name only nodes.
const ensureChain = `iptables -w -t mangle -N FLEET 2>/dev/null || true
iptables -w -t mangle -C PREROUTING -j FLEET 2>/dev/null || iptables -w -t mangle -I PREROUTING -j FLEET
`

const resetFaults = ensureChain + "iptables -w -t mangle -F FLEET"

const (
	addRule    = "iptables -w -t mangle -C FLEET %[1]s 2>/dev/null || iptables -w -t mangle -A FLEET %[1]s\n"
	removeRule = "! iptables -w -t mangle -C FLEET %[1]s 2>/dev/null || iptables -w -t mangle -D FLEET %[1]s\n"

	dropAll = "-j DROP"
	dropNew = "-m conntrack --ctstate NEW -j DROP"
)

// Partition silently drops all packets between two kind clusters. The host still reaches both.
// On envtest it returns [errors.ErrUnsupported]: use a [Relay] there.
func (f *Fleet) Partition(ctx context.Context, a, b string) error {
	if err := f.filter(ctx, a, b, addRule, dropAll); err != nil {
		return err
	}
	return f.filter(ctx, b, a, addRule, dropAll)
}

// Heal ends a [Fleet.Partition]. A [Fleet.Block] stays.
func (f *Fleet) Heal(ctx context.Context, a, b string) error {
	if err := f.filter(ctx, a, b, removeRule, dropAll); err != nil {
		return err
	}
	return f.filter(ctx, b, a, removeRule, dropAll)
}

// Block makes the kind cluster to accept no new connection from the cluster from, as if it stood
// behind a firewall. Connections that it opens itself still work.
func (f *Fleet) Block(ctx context.Context, from, to string) error {
	return f.filter(ctx, from, to, addRule, dropNew)
}

// Unblock ends a [Fleet.Block].
func (f *Fleet) Unblock(ctx context.Context, from, to string) error {
	return f.filter(ctx, from, to, removeRule, dropNew)
}

// filter edits, on each node of to, one rule for each node of from.
func (f *Fleet) filter(ctx context.Context, from, to, edit, rule string) error {
	if from == to {
		return fmt.Errorf("cluster %s cannot be cut off from itself", from)
	}
	source, err := f.Cluster(from).kind()
	if err != nil {
		return err
	}
	target, err := f.Cluster(to).kind()
	if err != nil {
		return err
	}
	script := []byte(ensureChain) // a node that restarts forgets it
	for _, node := range source.nodes {
		script = fmt.Appendf(script, edit, "-s "+node.ip+" "+rule)
	}
	for _, node := range target.nodes {
		if err := node.run(ctx, string(script)); err != nil {
			return fmt.Errorf("filter traffic from %s to %s: %w", from, to, err)
		}
	}
	return nil
}
