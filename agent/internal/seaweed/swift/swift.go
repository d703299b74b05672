// Package swift is a thin adapter from OpenStack Swift's API to S3: version 1 auth, containers, objects,
// listings, ranges and metadata. A container is a bucket.
package swift

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/objectname"
	"github.com/berth-project/berth/pkg/storagekey"
)

const (
	accountPath = "/v1/AUTH_berth"
	// maxObjectBytes is Swift's own limit for an object that has no segments.
	maxObjectBytes = 5 << 30
	maxListing     = 10_000
)

// Config describes a gateway.
type Config struct {
	S3      minio.Core
	Account storagekey.Account
	// Bucket is empty if all are served.
	Bucket string
	// Scratch holds uploads of unknown size until they end.
	Scratch string
	// Tidy removes the empty directories that deleted objects leave for some minutes, and that keep a bucket from going.
	Tidy func(ctx context.Context, bucket string) error
	Now  func() time.Time
}

type gateway struct{ Config }

// New returns the gateway's handler. It keeps no state, so any instance takes another's tokens.
func New(config Config) http.Handler { return &gateway{config} }

type refusalError struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusalError{status, fmt.Errorf(format, args...)}
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Security-Policy", "sandbox")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := g.serve(w, r)
	if err == nil {
		return
	}
	status := http.StatusBadGateway
	if refusal, refused := errors.AsType[refusalError](err); refused {
		status = refusal.status
	} else if code := minio.ToErrorResponse(err).StatusCode; code >= http.StatusNotModified && code < http.StatusInternalServerError {
		status = code
	}
	http.Error(w, err.Error(), status)
}

func (g *gateway) serve(w http.ResponseWriter, r *http.Request) error {
	rest, inAccount := strings.CutPrefix(r.URL.Path, accountPath)
	switch {
	case strings.TrimSuffix(r.URL.Path, "/") == seaweed.SwiftAuthPath:
		return g.signIn(w, r)
	case r.URL.Path == "/info":
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, fmt.Sprintf(`{"swift":{"max_file_size":%d,"container_listing_limit":%d}}`, maxObjectBytes, maxListing))
		return nil
	case !g.signedIn(r):
		return refuse(http.StatusUnauthorized, "get a token at %s", seaweed.SwiftAuthPath)
	case !inAccount || rest != "" && rest[0] != '/':
		return refuse(http.StatusNotFound, "the account is at %s", accountPath)
	}
	container, object, _ := strings.Cut(strings.TrimPrefix(rest, "/"), "/")
	if container == "" && object == "" {
		return g.serveAccount(w, r)
	}
	if err := g.checkNames(container, object); err != nil {
		return err
	}
	if object == "" {
		return g.serveContainer(w, r, container)
	}
	return g.serveObject(w, r, container, object)
}

func (g *gateway) checkNames(container, object string) error {
	err := objectname.CheckBucket(container)
	if err == nil && object != "" {
		err = objectname.CheckKey(object)
	}
	switch {
	case err != nil:
		return refusalError{http.StatusBadRequest, err}
	case g.Bucket != "" && container != g.Bucket:
		return refuse(http.StatusForbidden, "this gateway serves only the container %q", g.Bucket)
	default:
		return nil
	}
}

// withPrefix returns the request's headers that start with the prefix, by the rest of their names in lowercase.
func withPrefix(header http.Header, prefix string) map[string]string {
	found := map[string]string{}
	for name := range header {
		if rest, has := strings.CutPrefix(name, prefix); has && rest != "" {
			found[strings.ToLower(rest)] = header.Get(name)
		}
	}
	return found
}

func refuseFeatures(r *http.Request, headers ...string) error {
	for _, name := range headers {
		if r.Header.Get(name) != "" {
			return refuse(http.StatusNotImplemented, "this gateway does not support %s", name)
		}
	}
	return nil
}
