// Command berth-agent runs Berth's agent in a member cluster.
package main

import (
	"context"
	"flag"
	"os"

	"golang.org/x/net/http/httpproxy"

	"github.com/berth-project/berth/agent"
	"github.com/berth-project/berth/pkg/operator"
)

func main() {
	options := agent.Options{Proxy: httpproxy.FromEnvironment().ProxyFunc()}
	flag.StringVar(&options.HubURL, "hub-url", "", "the https address of the hub's port (required)")
	flag.StringVar(&options.TokenSecret, "token-secret", "berth-join-token", `the Secret whose key "token" holds the join token`)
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
