// Command bench measures a real hub and agents on envtest clusters, and prints the figures beside their
// limits. It needs Linux. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// maxCount bounds each count that a flag sets.
const maxCount = 50_000

type options struct {
	bin, only, profileDir      string
	unitWrites, samples, burst int
	largeBurst                 int
	transferMiB, sockets       int
	homeMiB, homeFiles         int
	fleet                      fleetOptions
	timeout                    time.Duration
}

// A benchmark measures some rows of [limits] on a rig that earlier ones have used. It may print details.
type benchmark struct {
	name string
	run  func(ctx context.Context, r *rig, details io.Writer) (figures, error)
}

// rigs lists the benchmarks that share one. Those in W have short ones, so that W is sampled close to them.
// The large burst is last, since its workspaces stay.
func rigs() [][]benchmark {
	return [][]benchmark{
		{{"latency", measureLatency}, {"burst", measureBurst}},
		{{"floor", measureFloor}},
		{{"claims", measureClaims}, {"gateway", measureGateway}, {"move", measureMove}, {"console", measureConsole}, {"scale", measureScale}},
	}
}

func main() {
	if len(os.Args) > 1 && (os.Args[1] == workspaceServer || os.Args[1] == plainProxy) {
		fmt.Fprintln(os.Stderr, runServer(os.Args[1], os.Args[2:]))
		os.Exit(1)
	}
	var o options
	flag.StringVar(&o.only, "only", "", "the one benchmark to run: latency, burst, floor, claims, gateway, move, console, scale or fleet")
	flag.StringVar(&o.bin, "bin", "bin", "the directory that holds berth-hub and berth-agent")
	flag.StringVar(&o.profileDir, "profile", "", "a directory for profiles of Berth and the API servers: in each burst, and of the large fleet")
	flag.IntVar(&o.unitWrites, "unit-writes", 10_000, "the writes in each sample of W")
	flag.IntVar(&o.samples, "samples", 50, "the workspaces that are started one at a time, for the medians")
	flag.IntVar(&o.burst, "burst", 1000, "the workspaces that are created at once")
	flag.IntVar(&o.largeBurst, "large-burst", 10_000, "the workspaces in the burst that is compared with that one")
	flag.IntVar(&o.transferMiB, "transfer", 2048, "the MiB that pass through the gateway each way while memory is watched")
	flag.IntVar(&o.sockets, "sockets", 2000, "the WebSockets that are held open through the gateway")
	flag.IntVar(&o.homeMiB, "home", 4096, "the MiB in the home that is moved")
	flag.IntVar(&o.homeFiles, "files", 25_000, "the files in that home")
	flag.DurationVar(&o.timeout, "timeout", time.Hour, "the time after which the run fails")
	o.fleet.addFlags()
	flag.Parse()
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	if err := run(o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// A stage has clusters of its own, and the machine to itself. It returns the figures that it got, even if it fails.
type stage func(ctx context.Context, o options, details io.Writer) (figures, error)

func (o options) stages() (stages []stage) {
	chosen := func(name string) bool { return o.only == "" || o.only == name }
	for _, all := range rigs() {
		if shared := slices.DeleteFunc(all, func(b benchmark) bool { return !chosen(b.name) }); len(shared) > 0 {
			stages = append(stages, onRig(shared...))
		}
	}
	if chosen(fleetBenchmark) {
		stages = append(stages, measureFleet)
	}
	return stages
}

func (o options) validate() error {
	counts := []int{o.unitWrites, o.samples, o.burst, o.largeBurst, o.transferMiB, o.sockets, o.homeMiB, o.homeFiles}
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case slices.Min(counts) < 1 || slices.Max(counts) > maxCount:
		return fmt.Errorf("-unit-writes, -samples, -burst, -large-burst, -transfer, -sockets, -home and -files must be from 1 to %d", maxCount)
	case len(o.stages()) == 0:
		return fmt.Errorf("there is no benchmark %q; see -help", o.only)
	case runtime.GOOS != "linux":
		return errors.New("CPU time and memory are read from /proc, so this needs Linux")
	}
	return errors.Join(o.fleet.validate(), findPrograms(o.bin))
}

func run(o options) error {
	if err := o.validate(); err != nil {
		return err
	}
	// A closed pipe must not end the run before it has stopped its processes.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("the -timeout of %s has passed", o.timeout))
	defer cancel()

	measured, units, err := runStages(ctx, o)
	if len(measured) == 0 {
		return err
	}
	fmt.Printf("\nW was %v before and after each stage, on %d cores; %d samples, a burst of %d\n\n", units, runtime.NumCPU(), o.samples, o.burst)
	due := slices.DeleteFunc(limits(), func(l limit) bool { _, found := measured[l.row]; return o.only != "" && !found })
	return errors.Join(err, report(os.Stdout, due, measured))
}

// runStages divides a stage's times by the mean of W before and after it: the speed of a shared core can halve
// from one minute to the next.
func runStages(ctx context.Context, o options) (measured figures, units []time.Duration, err error) {
	sample := func() error {
		fmt.Fprintln(os.Stderr, "Measuring W")
		w, err := measureUnit(ctx, o.unitWrites)
		if err != nil {
			return fmt.Errorf("measuring W: %w", err)
		}
		units = append(units, w.Round(time.Microsecond))
		return nil
	}
	measured, err = figures{}, sample()
	for i, stages := 0, o.stages(); i < len(stages) && err == nil; i++ {
		var found figures
		if found, err = stages[i](ctx, o, os.Stdout); err == nil {
			err = sample()
		}
		maps.Copy(measured, found.inW(mean(units[i:])))
	}
	return measured, units, err
}

// onRig runs the benchmarks in turn on one hub with three members.
func onRig(all ...benchmark) stage {
	return func(ctx context.Context, o options, details io.Writer) (measured figures, err error) {
		fmt.Fprintln(os.Stderr, "Starting the hub and its members")
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		r := &rig{options: o, fail: fail}
		defer func() { err = r.stop(err) }()
		if err := r.start(ctx); err != nil {
			return nil, fmt.Errorf("starting: %w", errors.Join(err, context.Cause(ctx)))
		}
		measured = figures{}
		for _, b := range all {
			fmt.Fprintln(os.Stderr, "Running", b.name)
			found, err := b.run(ctx, r, details)
			if err != nil {
				return measured, fmt.Errorf("%s: %w", b.name, errors.Join(err, context.Cause(ctx)))
			}
			maps.Copy(measured, found)
		}
		return measured, nil
	}
}
