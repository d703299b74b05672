// Command berth-hub runs Berth's hub.
package main

import (
	"context"
	"flag"
	"net"
	"os"

	"github.com/berth-project/berth/hub"
	"github.com/berth-project/berth/pkg/operator"
)

func main() {
	var options hub.Options
	port := flag.String("listen", ":8443", "the address of the port that members dial")
	webhook := flag.String("webhook-listen", ":9443", "the address of the admission webhooks")
	flag.StringVar(&options.URL, "url", "", "the https address at which members reach the port, for `berth join` to pass on")
	flag.StringVar(&options.NATSURL, "nats-url", "", "the ws or wss address of an external NATS server to use instead of the embedded one")
	flag.Func("nats-ca-file", "a PEM bundle of the CAs to trust for --nats-url", func(path string) (err error) {
		options.NATSCAs, err = os.ReadFile(path) //nolint:gosec // The admin chooses the path.
		return err
	})
	flag.DurationVar(&options.MemberGrace, "member-grace", hub.DefaultMemberGrace, "how long a member may be silent before its workspaces show Unknown")
	flag.DurationVar(&options.CALifetime, "ca-lifetime", hub.DefaultCALifetime, "how long each certificate of the hub's CA lasts")
	ip := flag.String("replica-ip", "", "this replica's IP address, if the hub has several")
	natsPort := flag.String("replica-nats-port", "6222", "the port at which replicas' NATS servers meet")
	flag.StringVar((*string)(&options.Replicas.PodUID), "pod-uid", "", "the UID of this replica's pod")
	addStoreFlags(&options.Store)
	flag.StringVar(&options.StoreCluster, "store-cluster", "", "the StorageCluster that holds the snapshot store")
	addGatewayFlags(&options.Gateway)
	addConsoleFlags(&options.Console)
	operator.Main(func(ctx context.Context, process operator.Process) (err error) {
		var listen net.ListenConfig
		if options.Port, err = listen.Listen(ctx, "tcp", *port); err != nil {
			return err
		}
		if options.Webhook, err = listen.Listen(ctx, "tcp", *webhook); err != nil {
			return err
		}
		if *ip != "" {
			_, own, _ := net.SplitHostPort(options.Port.Addr().String()) // it is a TCP address
			options.Replicas.Address, options.Replicas.NATSAddress = net.JoinHostPort(*ip, own), net.JoinHostPort(*ip, *natsPort)
		}
		options.Namespace, options.LeaseIdentity = process.Namespace, process.LeaseIdentity
		options.Status, options.Log = process.Status, process.Log
		return hub.Run(ctx, process.Config, options)
	})
}
