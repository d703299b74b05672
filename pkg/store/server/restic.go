package server

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/restic"
)

// restic runs restic on a home, and on the source of a copy if there is one. It reaches them through a port on
// loopback that lives as long as the run, so it needs no keys to a bucket, and can do nothing if it outlives the server.
func (s *Server) restic(ctx context.Context, target access, source *home, args ...string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	secret, routes := rand.Text(), http.NewServeMux()
	// restic's own account of a refusal is only its status.
	var trouble atomic.Pointer[error]
	offer := func(a access) restic.Repository {
		a.mayWrite = ctx.Err
		routes.Handle("/"+a.id+"/{file...}", handler(func(w http.ResponseWriter, r *http.Request) error {
			if !hmac.Equal([]byte(token(r)), []byte(secret)) {
				return store.ErrUnauthorized.Errorf("this port is for the store's own work")
			}
			err := s.serveRepository(w, r, a)
			if passing(err) {
				trouble.Store(&err)
			}
			return err
		}))
		return restic.Repository{
			Address:  fmt.Sprintf("rest:http://store:%s@%s/%s/", secret, listener.Addr(), a.id),
			Password: s.config.Key.Password(a.id),
		}
	}
	command := restic.Command{Program: s.config.Restic, Scratch: s.files.Scratch(), Repository: offer(target), Args: args}
	if source != nil {
		command.From = offer(access{home: source})
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: recordTimeout}
	go server.Serve(listener) //nolint:errcheck // restic fails if this does.
	err = command.Run(ctx)

	// A request that is still being served could write a lock after the caller has cleared them.
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if server.Shutdown(drain) != nil {
		_ = server.Close()
	}
	if refusal := trouble.Load(); err != nil && refusal != nil {
		return *refusal
	}
	return err
}
