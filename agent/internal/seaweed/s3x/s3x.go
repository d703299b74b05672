// Package s3x serves objects over plain HTTP from the filer's own API: whole, by range, appended to, and
// written at an offset. The filer has no accounts, and its other calls reach every bucket, so none is passed on.
package s3x

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"k8s.io/utils/keymutex"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/objectname"
	"github.com/berth-project/berth/pkg/storagekey"
)

const (
	pageSize  = 1000
	maxOffset = 1 << 40
	// writers is how many objects can be written at once, at best.
	writers = 1024
)

// Config describes a gateway.
type Config struct {
	Client  seaweed.Client
	Filer   string
	Account storagekey.Account
	// Bucket is empty if all are served.
	Bucket string
}

type gateway struct {
	Config

	// writing orders the writes to one object: the filer would lose one of two that overlap.
	writing keymutex.KeyMutex
}

// New returns the gateway's handler.
func New(config Config) http.Handler { return &gateway{config, keymutex.NewHashed(writers)} }

type refusalError struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusalError{status, fmt.Errorf(format, args...)}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An object may be a web page, and this origin takes a password.
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if id, secret, _ := r.BasicAuth(); !g.Account.Is(id, secret) {
		w.Header().Set("WWW-Authenticate", `Basic realm="berth"`)
		http.Error(w, "give the username and password of the gateway's Secret", http.StatusUnauthorized)
		return
	}
	err := g.serve(w, r)
	if refusal, refused := errors.AsType[refusalError](err); refused {
		http.Error(w, err.Error(), refusal.status)
	} else if errors.Is(err, fs.ErrNotExist) {
		http.Error(w, "no such bucket or object", http.StatusNotFound)
	} else if err != nil {
		http.Error(w, "the store failed: "+err.Error(), http.StatusBadGateway)
	}
}

func (g *gateway) serve(w http.ResponseWriter, r *http.Request) error {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	err := objectname.CheckBucket(bucket)
	if err == nil && key != "" {
		err = objectname.CheckKey(key)
	}
	name, reads := path.Join(seaweed.BucketsPath, bucket, key), r.Method == http.MethodGet || r.Method == http.MethodHead
	switch directory := key == "" || strings.HasSuffix(key, "/"); {
	case err != nil:
		return refusalError{http.StatusBadRequest, err}
	case g.Bucket != "" && bucket != g.Bucket:
		return refuse(http.StatusForbidden, "this gateway serves only the bucket %q", g.Bucket)
	case directory && reads:
		return g.list(w, r, name)
	case directory:
		return refuse(http.StatusMethodNotAllowed, "a bucket or a directory can only be listed")
	case reads:
		return g.read(w, r, name)
	case r.Method == http.MethodPut || r.Method == http.MethodDelete:
		g.writing.LockKey(name)
		defer g.writing.UnlockKey(name) //nolint:errcheck // It never fails.
		return g.change(w, r, path.Join(seaweed.BucketsPath, bucket), name)
	default:
		return refuse(http.StatusMethodNotAllowed, "use GET, HEAD, PUT or DELETE")
	}
}

// size returns that of an object. The filer would take a directory's name as the place for a file.
func (g *gateway) size(r *http.Request, name string) (int64, error) {
	entry, err := g.Client.Stat(r.Context(), g.Filer, name)
	if err == nil && entry.Mode.IsDir() {
		return 0, refuse(http.StatusConflict, "that is a directory; add a slash to list it")
	}
	return entry.FileSize, err
}

func (g *gateway) list(w http.ResponseWriter, r *http.Request, directory string) error {
	if entry, err := g.Client.Stat(r.Context(), g.Filer, directory); err != nil || !entry.Mode.IsDir() {
		return cmp.Or(err, fs.ErrNotExist)
	}
	entries, err := g.Client.List(r.Context(), g.Filer, directory, strings.TrimSuffix(r.URL.Query().Get("after"), "/"), pageSize)
	if err != nil {
		return err
	}
	type row struct {
		Name string `json:"name"`
		Size int64  `json:"size"`
	}
	rows := []row{}
	for _, entry := range entries {
		name := path.Base(entry.FullPath)
		if entry.Mode.IsDir() {
			name += "/"
		}
		if objectname.CheckKey(name) == nil {
			rows = append(rows, row{name, entry.FileSize})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(rows) // the client may have gone
	return nil
}

func copyHeaders(to, from http.Header, names ...string) http.Header {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
	return to
}

func (g *gateway) read(w http.ResponseWriter, r *http.Request, name string) error {
	if _, err := g.size(r, name); err != nil {
		return err
	}
	header := copyHeaders(http.Header{}, r.Header, "Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since")
	response, err := g.Client.Do(r.Context(), seaweed.Call{Method: r.Method, Server: g.Filer, Path: name, Header: header})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	copyHeaders(w.Header(), response.Header, "Content-Type", "Content-Length", "Content-Range", "Accept-Ranges", "Etag", "Last-Modified")
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler) // or the part would pass for the whole
	}
	return nil
}

func (g *gateway) change(w http.ResponseWriter, r *http.Request, bucket, name string) error {
	size, err := g.size(r, name)
	switch {
	case r.Method == http.MethodDelete && err == nil:
		_, err = g.Client.Ask(r.Context(), seaweed.Call{Method: http.MethodDelete, Server: g.Filer, Path: name, Query: url.Values{"recursive": {"false"}}})
	case r.Method == http.MethodDelete:
	case errors.Is(err, fs.ErrNotExist):
		if _, err = g.Client.Stat(r.Context(), g.Filer, bucket); err == nil { // the filer would make it
			err = g.write(r, name, 0)
		}
	case err == nil:
		err = g.write(r, name, size)
	}
	if err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}

// write changes an object that has the size now.
func (g *gateway) write(r *http.Request, name string, size int64) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	offset, offsetErr := strconv.ParseInt(query.Get("offset"), 10, 64)
	appends, patches := query.Get("op") == "append", offsetErr == nil && offset >= 0 && offset <= maxOffset
	if err != nil || len(query) > 1 || len(query) == 1 && !appends && !patches {
		return refuse(http.StatusBadRequest, "a PUT takes either op=append or offset=BYTES, from 0 to %d", maxOffset)
	}
	body := bufio.NewReader(r.Body)
	call := seaweed.Call{Method: http.MethodPut, Server: g.Filer, Path: name, Query: query, Header: copyHeaders(http.Header{}, r.Header, "Content-Type"), Body: body}
	if _, err := body.Peek(1); err != nil && patches { // the filer would empty the object
		return refuse(http.StatusBadRequest, "a write at an offset needs at least one byte")
	}
	if patches && offset == 0 { // the filer would drop the rest of the object
		rest := &remainder{gateway: g, request: r, name: name, size: size}
		defer rest.Close()
		call.Query, call.Body = nil, io.MultiReader(io.TeeReader(body, rest), rest)
	}
	response, err := g.Client.Do(r.Context(), call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusCreated {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 512))
		return refuse(response.StatusCode, "the store refused the write: %s", cause)
	}
	if len(call.Query) > 0 { // S3 would go on showing the checksum of what it was given
		_, err = g.Client.Ask(r.Context(), seaweed.Call{Method: http.MethodDelete, Server: g.Filer, Path: name, Query: url.Values{"tagging": {"X-Amz-ETag"}}})
	}
	return err
}
