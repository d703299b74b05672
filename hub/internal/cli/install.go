package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cli/release"
)

type installFlags struct {
	chart       chartFlags
	wait        waitFlags
	url         string
	serviceType choice
	nodePort    int
	print       bool
}

func (a *app) installCommand() *cobra.Command {
	f := installFlags{serviceType: choice{allowed: []string{"LoadBalancer", "NodePort", "ClusterIP"}}}
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Install or upgrade the hub",
		Long: "Install the hub in the namespace berth-system, or in that of -n. If it is installed, upgrade it and keep\n" +
			"the values given earlier. An upgrade restarts no workspace.",
		Example: a.examples("install --url https://members.example.com", "install --service-type NodePort --node-port 30443"),
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return a.install(cmd.Context(), f) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "The https:// address that members dial")
	flags.Var(&f.serviceType, "service-type", "The type of the Service that members dial (default LoadBalancer)")
	flags.IntVar(&f.nodePort, "node-port", 0, "A fixed node port for that Service")
	flags.BoolVar(&f.print, "print", false, "Print the manifests and change nothing")
	f.chart.addFlags(cmd)
	f.wait.addFlags(cmd, "the hub's webhook answers")
	return cmd
}

func (a *app) install(ctx context.Context, f installFlags) error {
	r, err := f.chart.release(release.Hub, a.hubNamespace())
	if err != nil {
		return err
	}
	setIfGiven(r.Values, "url", f.url)
	setIfGiven(r.Values, "service.type", f.serviceType.value)
	setIfGiven(r.Values, "service.nodePort", f.nodePort)
	if err := r.Validate(); err != nil {
		return err
	}
	if f.print {
		return a.printRelease(ctx, r)
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	if err := a.applyRelease(ctx, hub, r); err != nil {
		return err
	}
	if !f.wait.enabled {
		return a.say("hub installed in namespace %s", r.Namespace)
	}
	if err := awaitHub(ctx, a.newWaiter(f.wait), hub, r); err != nil {
		return err
	}
	return a.say("hub ready in namespace %s; add a member with: %s join NAME --member-context CONTEXT", r.Namespace, a.name)
}

// awaitHub asks the API server to admit a workspace without storing it. A ready pod proves too little:
// the API server also needs the Service's endpoints and the hub's CA.
func awaitHub(ctx context.Context, w *waiter, hub *cluster, r release.Release) error {
	if err := awaitUpgrade(ctx, w, hub, r); err != nil {
		return err
	}
	config := rest.CopyConfig(hub.config)
	config.WarningHandler = rest.NoWarnings{} // the probe's kind does not exist
	quiet, err := newCluster(config)
	if err != nil {
		return err
	}
	// The hub admits no workspace in its own namespace.
	namespace := metav1.NamespaceDefault
	if namespace == r.Namespace {
		namespace = metav1.NamespaceSystem
	}
	name := "install-probe-" + rand.String(8) // one for all tries, so that a repeated error is printed once
	return w.poll(ctx, "the hub's webhook", func(ctx context.Context) (string, error) {
		probe := &berth.Workspace{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
			Spec:       berth.WorkspaceSpec{Kind: "install-probe"},
		}
		switch err := quiet.Create(ctx, probe, client.DryRunAll); {
		case ctx.Err() != nil:
			return "", ctx.Err()
		case err != nil:
			return podTrouble(ctx, hub, r, fmt.Sprintf("the webhook does not answer yet: %v", err)), nil
		case probe.Spec.Owner == "": // only the webhook sets it
			return podTrouble(ctx, hub, r, "the API server does not call the webhook yet"), nil
		}
		return "", nil
	})
}
