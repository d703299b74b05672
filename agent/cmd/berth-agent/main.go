// Command berth-agent runs Berth's agent in a member cluster.
package main

import (
	"context"
	"flag"
	"os"

	"golang.org/x/net/http/httpproxy"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/pkg/operator"
)

// helpers are the other programs in this binary, by their first argument. Each has flags of its own.
var helpers = map[string]func(args []string){
	"node":  nodeMain,
	"erase": home.EraseMain,
	"store": storeMain,
	"usage": home.UsageMain,
}

func nodeMain(args []string) {
	var options agent.NodeOptions
	options.AddFlags(flag.CommandLine)
	os.Args = append(os.Args[:1:1], args...) // operator.Main parses the command line
	operator.Main(func(ctx context.Context, process operator.Process) error {
		options.Status, options.Log = process.Status, process.Log
		return agent.RunNode(ctx, process.Config, options)
	})
}

func main() {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		helpers[os.Args[1]](os.Args[2:])
		return
	}
	options := agent.Options{Proxy: httpproxy.FromEnvironment().ProxyFunc()}
	flag.StringVar(&options.HubURL, "hub-url", "", "the https address of the hub's port (required)")
	flag.StringVar(&options.TokenSecret, "token-secret", "berth-join-token", `the Secret whose key "token" holds the join token`)
	flag.StringVar(&options.Image, "image", "", "Berth's own image, for node daemons, sidecars and clean-up Jobs")
	flag.StringVar((*string)(&options.ImagePullPolicy), "image-pull-policy", "IfNotPresent", "that image's pull policy")
	flag.StringVar(&options.StorageImage, "storage-image", "", "the image with SeaweedFS, for StorageClusters that name none")
	flag.BoolVar(&options.NoStorageClusters, "no-storage-clusters", false, "refuse StorageClusters and their gateways")
	options.NetworkPolicy.AddFlags(flag.CommandLine)
	flag.IntVar(&options.TransfersPerNode, "transfers-per-node", 2, "how many homes a node saves or restores in bulk at once")
	flag.Func("ca-file", "a PEM bundle of further CAs, for a proxy or an ingress on the way to the hub", func(path string) (err error) {
		options.ExtraCAs, err = os.ReadFile(path) //nolint:gosec // The admin chooses the path.
		return err
	})
	operator.Main(func(ctx context.Context, process operator.Process) error {
		options.Namespace, options.LeaseIdentity = process.Namespace, process.LeaseIdentity
		options.Status, options.Log = process.Status, process.Log
		return agent.Run(ctx, process.Config, options)
	})
}
