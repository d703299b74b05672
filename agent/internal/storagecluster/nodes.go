package storagecluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/storagepod"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// nodeLabelPrefix, with a store's name, marks its nodes. The agent's admission policy lets it change no other label.
	nodeLabelPrefix = "storage.berth.dev/"
	maxNodes        = 128
)

// wishOf also says what is wrong with a listed node. One that is in the store already is not taken out
// for a taint, or for being away.
func wishOf(settings *berth.StorageClusterSettings, nodes []corev1.Node, present []server) (w wish, err error) {
	w = wish{nodes: map[string]berth.StorageDisks{}, lost: sets.New[string](), hostNetwork: settings.Network.HostNetwork}
	for _, name := range settings.LostNodes {
		w.lost.Insert(string(name))
	}
	add := func(name string, own *berth.StorageDisks) {
		if disks := cmp.Or(own, settings.Disks); disks != nil && !w.lost.Has(name) {
			w.nodes[name] = *disks.DeepCopy()
		}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(present, func(s server) bool { return s.Node == name })
	}
	selector := labels.SelectorFromSet(labels.Merge(settings.Placement.NodeSelector, labels.Set{corev1.LabelOSStable: "linux"}))
	admits := func(node *corev1.Node) bool {
		repels := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
		_, tainted := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, settings.Placement.Tolerations, repels, true)
		return selector.Matches(labels.Set(node.Labels)) && (!tainted || has(node.Name))
	}
	for _, listed := range settings.Nodes {
		name := string(listed.Name)
		i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Name == name })
		switch {
		case has(name) || w.lost.Has(name) || i >= 0 && admits(&nodes[i]):
			add(name, listed.Disks)
		case i < 0:
			err = cmp.Or(err, storagepod.Refusef("the member has no node %q; correct spec.nodes", name))
		default:
			err = cmp.Or(err, storagepod.Refusef("node %q does not match spec.placement, or has a taint that it does not tolerate", name))
		}
	}
	if settings.AllNodes {
		newcomers := maxNodes - len(present)
		for i := range nodes {
			if name := nodes[i].Name; admits(&nodes[i]) && (has(name) || newcomers > 0) {
				if add(name, nil); !has(name) {
					newcomers--
				}
			}
		}
	}
	return w, err
}

// labelNodes puts the store's label on the servers' nodes, and takes it off all others.
func (p *pass) labelNodes(ctx context.Context, servers []server) error {
	key := nodeLabelPrefix + p.store.Name
	for i := range p.nodes {
		node := p.nodes[i].DeepCopy()
		_, labelled := node.Labels[key]
		value := "null"
		if slices.ContainsFunc(servers, func(s server) bool { return s.Node == node.Name }) {
			value = `"true"`
		}
		if labelled == (value != "null") {
			continue
		}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, key, value)
		if err := p.Client.Patch(ctx, node, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("labelling node %q: %w", node.Name, err)
		}
	}
	return nil
}

func (p *pass) hasNode(name string) bool {
	return slices.ContainsFunc(p.nodes, func(node corev1.Node) bool { return node.Name == name })
}
