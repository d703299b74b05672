package operator

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// Process is what [Main] makes of the flags that berth-hub and berth-agent share.
type Process struct {
	Config        *rest.Config
	Namespace     string
	LeaseIdentity string
	Status        net.Listener
	Log           logr.Logger
}

// Main adds the shared flags to the command line's, parses them all, and runs the program until a
// signal ends it. It exits with 1 if the program fails.
func Main(run func(ctx context.Context, process Process) error) {
	var level slog.Level
	flag.TextVar(&level, "log-level", slog.LevelInfo, "the least level to log: debug, info or error")
	namespace := flag.String("namespace", "berth-system", "the namespace that holds this program's Secrets and lease")
	statusAddress := flag.String("metrics-listen", ":8080", "the address of /metrics, /healthz and /readyz")
	profileAddress := flag.String("profile-listen", "", "a loopback address at which to serve Go's profiles, under /debug/pprof/")
	elect := flag.Bool("leader-elect", true, "act only while holding the lease, under this host's name")
	version := flag.Bool("version", false, "print the version and exit")
	flag.Parse()
	if *version {
		_, _ = fmt.Fprintln(os.Stdout, BuildVersion())
		return
	}

	process := Process{Namespace: *namespace, Log: newLogger(os.Stderr, level)}
	ctrllog.SetLogger(process.Log)
	klog.SetLogger(process.Log)
	ctx := signals.SetupSignalHandler()
	err := process.open(ctx, *statusAddress, *elect)
	if err == nil && *profileAddress != "" {
		err = serveProfiles(ctx, *profileAddress, process.Log)
	}
	if err == nil {
		process.Log.Info("Starting", "version", BuildVersion())
		go paceCollections(ctx)
		err = run(ctx, process)
	}
	if err != nil {
		process.Log.Error(err, "Exiting")
		os.Exit(1)
	}
}

func (p *Process) open(ctx context.Context, statusAddress string, elect bool) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", flag.Arg(0))
	}
	if p.Config, err = config.GetConfig(); err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	if elect {
		if p.LeaseIdentity, err = os.Hostname(); err != nil {
			return fmt.Errorf("naming this replica: %w", err)
		}
	}
	p.Status, err = new(net.ListenConfig).Listen(ctx, "tcp", statusAddress)
	return err
}
