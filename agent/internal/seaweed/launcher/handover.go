package launcher

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

// handoverPath is not one that the server which the giver stands in for would answer with an archive.
const (
	handoverPath = "/berth/handover"
	archiveType  = "application/x-tar"
)

// give offers a stopped server's directory. Once that has been taken it is marked as an old copy, and kept.
func (p *pod) give(ctx context.Context) error {
	disk := p.Disks[0]
	if !exists(disk.Path, marker) && !exists(disk.Path, staleMarker) {
		return refuse("%s no longer has the store's data, so it cannot be moved; mount or restore it", disk.ID)
	}
	if err := p.signIn(p.Host); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+handoverPath, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", archiveType)
		archive := tar.NewWriter(w)
		if err := errors.Join(archive.AddFS(os.DirFS(disk.Path)), archive.Close()); err != nil {
			slog.Error("Could not hand over", "error", err)
			panic(http.ErrAbortHandler)
		}
	})
	routes.HandleFunc("DELETE "+handoverPath, func(w http.ResponseWriter, _ *http.Request) {
		if err := swapMarker(disk.Path, marker, staleMarker); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	listener, err := p.listen(ctx)
	if err == nil {
		p.startServer(ctx, listener, p.client.TLSClientConfig, routes)
	}
	return err
}

func swapMarker(directory, from, to string) error {
	if err := os.Rename(filepath.Join(directory, from), filepath.Join(directory, to)); err != nil && !exists(directory, to) {
		return err
	}
	return syncPaths(directory)
}

// stagingSuffix names the directory, beside a disk's, in which take gathers its files.
const stagingSuffix = ".incoming"

// take replaces the directory with the giver's. It can be cut off and run again.
func (p *pod) take(ctx context.Context) error {
	disk := p.Disks[0]
	if entries, _ := os.ReadDir(disk.Path); len(entries) > 0 && !exists(disk.Path, marker) && !exists(disk.Path, staleMarker) {
		return refuse("%s has files that are not the store's; move them away", disk.ID)
	}
	if err := p.signIn(); err != nil {
		return err
	}
	staging := disk.Path + stagingSuffix
	if err := await(ctx, "the old node's files", func() error { return p.fetch(ctx, staging) }); err != nil {
		return err
	}
	if err := swapMarker(staging, staleMarker, marker); err != nil {
		return err
	}
	if err := eraseDirectory(disk.Path); err != nil {
		return err
	}
	_ = os.Remove(disk.Path) // it may be an empty directory
	if err := errors.Join(os.Rename(staging, disk.Path), syncPaths(filepath.Dir(disk.Path))); err != nil {
		return err
	}
	_, err := p.client.Ask(ctx, seaweed.Call{Method: http.MethodDelete, Server: p.From, Path: handoverPath})
	return err
}

func (p *pod) fetch(ctx context.Context, staging string) error {
	if err := errors.Join(os.RemoveAll(staging), os.MkdirAll(staging, 0o700)); err != nil {
		return err
	}
	// The connection may be to the server that the giver has replaced.
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	silence := time.AfterFunc(10*time.Second, giveUp)
	response, err := p.client.Do(ctx, seaweed.Call{Method: http.MethodGet, Server: p.From, Path: handoverPath})
	if silence.Stop(); err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.Header.Get("Content-Type") != archiveType {
		return fmt.Errorf("%s answered %s", p.From, response.Status)
	}
	if err := unpack(staging, tar.NewReader(response.Body)); err != nil {
		return err
	}
	return filepath.WalkDir(staging, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, syncPaths(path)) })
}

func unpack(directory string, archive *tar.Reader) error {
	root, err := os.OpenRoot(directory)
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(header.Name, 0o700)
		default:
			var file *os.File
			if file, err = root.Create(header.Name); err == nil {
				_, err = io.CopyN(file, archive, header.Size)
				err = errors.Join(err, file.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}
