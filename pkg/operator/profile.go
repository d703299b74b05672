package operator

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"

	"github.com/go-logr/logr"
)

// serveProfiles serves Go's profiles in the background. They are for whoever may port-forward to the pod,
// so any address but loopback is refused.
func serveProfiles(ctx context.Context, address string, log logr.Logger) error {
	host, _, _ := net.SplitHostPort(address)
	if !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("--profile-listen is %q; give a loopback address and a port, such as 127.0.0.1:6060", address)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("listening for profiles: %w", err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	go func() {
		if err := Serve(ctx, listener, mux, log); err != nil {
			log.Error(err, "Profiles are no longer served")
		}
	}()
	return nil
}
