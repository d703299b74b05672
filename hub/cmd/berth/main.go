// Command berth installs Berth, joins clusters to it and manages workspaces. Under the name
// kubectl-berth it is a kubectl plugin.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/kube"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // kubeconfigs with an OIDC provider
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/berth-project/berth/hub/internal/cli"
)

func main() {
	// Commands report their own errors, so the libraries' logs would only repeat them.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	// Helm would use the program's name. With one manager, berth, kubectl-berth and helm can each
	// upgrade what another installed.
	kube.ManagedFieldsManager = "helm"

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	code := cli.Run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
	stop()
	os.Exit(code)
}
