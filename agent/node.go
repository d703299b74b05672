package agent

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/agent/internal/node"
)

// NodeOptions configure the daemon that keeps one LocalStorage's volumes on one node. Their method
// AddFlags reads them from the arguments of that LocalStorage's DaemonSet.
type NodeOptions = node.Options

// RunNode runs a node daemon until the context ends. It keeps no global state.
func RunNode(ctx context.Context, config *rest.Config, options NodeOptions) error {
	return node.Run(ctx, config, options)
}
