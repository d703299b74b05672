// Package nfs serves a directory by NFS version 3, with go-nfs, to listed clients.
package nfs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/go-git/go-billy/v5"
	"github.com/willscott/go-nfs"
	"github.com/willscott/go-nfs/helpers"
	"golang.org/x/sys/unix"
)

// The files, and the listings of directories, that clients can have open at once.
const (
	maxHandles  = 250_000
	maxListings = 256
)

// Export says what is served to whom.
type Export struct {
	Directory string
	// Clients are addresses or CIDR ranges.
	Clients  []string
	ReadOnly bool
}

// Serve serves the export, with its mount protocol on the same port, until the context ends.
func Serve(ctx context.Context, listener net.Listener, export Export) error {
	clients, err := parseClients(export.Clients)
	if err != nil {
		return err
	}
	if err := answerExportCalls(); err != nil {
		return fmt.Errorf("adding the procedure EXPORT: %w", err)
	}
	root, err := os.OpenRoot(export.Directory)
	if err != nil {
		return err
	}
	defer root.Close()
	files := sized{helpers.NewNullAuthHandler(&rooted{root, export.ReadOnly}), export.Directory}
	server := &nfs.Server{Handler: helpers.NewCachingHandlerWithVerifierLimit(files, maxHandles, maxListings), EnabledNFSVersions: []uint32{3}}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(limited{listener, clients}); !errors.Is(err, nfs.ErrServerClosed) {
		return err
	}
	return nil
}

// answerExportCalls adds what go-nfs lacks, and libnfs cannot mount without: it asks for exports inside the one it mounts.
var answerExportCalls = sync.OnceValue(func() error {
	const mountProgram, version = 100005, 3
	return nfs.RegisterVersionedMessageHandler(mountProgram, version, uint32(nfs.MountProcExport), listNoExports)
})

// listNoExports is generic because go-nfs does not export the type of its reply.
func listNoExports[Reply interface{ Write(body []byte) error }](_ context.Context, reply Reply, _ nfs.Handler) error {
	const emptyList = "\x00\x00\x00\x00"
	return reply.Write([]byte(emptyList))
}

func parseClients(texts []string) (clients []netip.Prefix, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if address, addressErr := netip.ParseAddr(text); addressErr == nil {
			prefix, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("the client %q is neither an address nor a CIDR range", text)
		}
		clients = append(clients, prefix)
	}
	return clients, nil
}

// limited closes connections from anyone but the clients before it reads from them.
type limited struct {
	net.Listener

	clients []netip.Prefix
}

func (l limited) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
		if slices.ContainsFunc(l.clients, func(client netip.Prefix) bool { return client.Contains(peer.Addr().Unmap()) }) {
			return conn, nil
		}
		slog.Info("Refused a client that is not listed", "address", peer.Addr())
		_ = conn.Close()
	}
}

// sized tells clients how full the store is.
type sized struct {
	nfs.Handler

	directory string
}

func (s sized) FSStat(_ context.Context, _ billy.Filesystem, stat *nfs.FSStat) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.directory, &disk); err != nil {
		return err
	}
	block := uint64(disk.Bsize)
	stat.TotalSize, stat.FreeSize, stat.AvailableSize = disk.Blocks*block, disk.Bfree*block, disk.Bavail*block
	return nil
}
