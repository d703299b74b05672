// Command berth-agent runs Berth's agent in a member cluster.
package main

import (
	"context"
	"flag"
	"os"
	"runtime/debug"

	"golang.org/x/net/http/httpproxy"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/pkg/operator"
)

// gcPercent gives up a little CPU time for memory, since an agent is a guest in its cluster.
const gcPercent = 75

// helpers are the other programs in this binary, by their first argument. Each has flags of its own.
var helpers = map[string]func(args []string){
	"node":  nodeMain,
	"host":  hostMain,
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

func hostMain(args []string) {
	os.Args = append(os.Args[:1:1], args...)
	operator.Main(func(ctx context.Context, process operator.Process) error {
		return agent.RunHost(ctx, process.Config, agent.HostOptions{
			Namespace: process.Namespace, LeaseIdentity: process.LeaseIdentity, Status: process.Status, Log: process.Log,
		})
	})
}

func main() {
	if len(os.Args) > 1 && helpers[os.Args[1]] != nil {
		helpers[os.Args[1]](os.Args[2:])
		return
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	options := agent.Options{Proxy: httpproxy.FromEnvironment().ProxyFunc()}
	options.AddFlags(flag.CommandLine)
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
