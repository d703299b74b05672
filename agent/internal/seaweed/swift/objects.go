package swift

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
)

const (
	objectMeta = "X-Object-Meta-"
	s3Meta     = "X-Amz-Meta-"
	md5Bytes   = 16
)

type object struct{ container, name string }

func (g *gateway) serveObject(w http.ResponseWriter, r *http.Request, container, name string) error {
	if err := refuseFeatures(r, "X-Object-Manifest", "X-Symlink-Target", "X-Delete-At", "X-Delete-After"); err != nil {
		return err
	}
	o := object{container, name}
	switch source := r.Header.Get("X-Copy-From"); {
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return g.read(w, r, o)
	case r.Method == http.MethodPut && r.URL.Query().Has("multipart-manifest"):
		return refuse(http.StatusNotImplemented, "this gateway takes no objects in segments; put them whole, or use S3")
	case r.Method == http.MethodPut && source != "":
		from, err := g.parseObject(source)
		if err != nil {
			return err
		}
		return g.copy(w, r, from, o)
	case r.Method == http.MethodPut:
		return g.write(w, r, o)
	case r.Method == "COPY":
		to, err := g.parseObject(r.Header.Get("Destination"))
		if err != nil {
			return err
		}
		return g.copy(w, r, o, to)
	case r.Method == http.MethodPost:
		return g.copy(w, r, o, o)
	case r.Method == http.MethodDelete:
		return g.remove(w, r, o)
	default:
		return refuse(http.StatusMethodNotAllowed, "an object takes GET, HEAD, PUT, POST, COPY and DELETE")
	}
}

func (g *gateway) read(w http.ResponseWriter, r *http.Request, o object) error {
	info, err := g.S3.StatObject(r.Context(), o.container, o.name, minio.StatObjectOptions{})
	if err != nil {
		return err
	}
	// Clients check a download against its ETag, unless it is a large object's. One written in parts has no MD5.
	if sum, err := hex.DecodeString(info.ETag); err != nil || len(sum) != md5Bytes {
		w.Header().Set("X-Static-Large-Object", "True")
		if r.URL.Query().Get("multipart-manifest") == "get" {
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "[]")
			return nil
		}
	}
	for name, value := range withPrefix(info.Metadata, s3Meta) {
		w.Header().Set(objectMeta+name, value)
	}
	w.Header().Set("Content-Type", info.ContentType)
	w.Header().Set("X-Timestamp", strconv.FormatInt(info.LastModified.Unix(), 10))
	content, err := g.S3.Client.GetObject(r.Context(), o.container, o.name, minio.GetObjectOptions{})
	if err != nil {
		return err
	}
	defer content.Close()
	if opened, err := content.Stat(); err != nil || opened.ETag != info.ETag {
		return cmp.Or(err, refuse(http.StatusServiceUnavailable, "the object has just changed; try again"))
	}
	// Swift's ETags have no quotes, and ServeContent compares only those that have.
	for _, name := range []string{"If-Match", "If-None-Match", "If-Range"} {
		if value := r.Header.Get(name); value != "" && value != "*" && !strings.ContainsAny(value, `" `) {
			r.Header.Set(name, strconv.Quote(value))
		}
	}
	w.Header().Set("Etag", strconv.Quote(info.ETag))
	http.ServeContent(bareETag{w}, r, "", info.LastModified, content)
	return nil
}

type bareETag struct{ http.ResponseWriter }

func (w bareETag) WriteHeader(status int) {
	if tag := w.Header().Get("Etag"); tag != "" {
		w.Header().Set("Etag", strings.Trim(tag, `"`))
	}
	w.ResponseWriter.WriteHeader(status)
}

func (g *gateway) write(w http.ResponseWriter, r *http.Request, o object) error {
	options := minio.PutObjectOptions{ContentType: r.Header.Get("Content-Type"), UserMetadata: s3Metadata(withPrefix(r.Header, objectMeta)), DisableContentSha256: true}
	if r.Header.Get("If-None-Match") == "*" {
		options.SetMatchETagExcept("*")
	}
	sum, err := hex.DecodeString(strings.Trim(r.Header.Get("Etag"), `"`))
	if err != nil || len(sum) != 0 && len(sum) != md5Bytes {
		return refuse(http.StatusUnprocessableEntity, "the ETag is no MD5")
	}
	// S3 would make a missing bucket.
	if exists, err := g.S3.BucketExists(r.Context(), o.container); !exists {
		return cmp.Or(err, refuse(http.StatusNotFound, "no such container"))
	}
	body, size := io.Reader(r.Body), r.ContentLength
	if size < 0 {
		spool, err := g.spool(r.Body)
		if err != nil {
			return err
		}
		defer spool.Close()
		body, size = spool, spool.size
	}
	if size > maxObjectBytes {
		return refuse(http.StatusRequestEntityTooLarge, "an object has at most %d bytes; use S3 for larger ones", maxObjectBytes)
	}
	stored, err := g.S3.PutObject(r.Context(), o.container, o.name, body, size, base64.StdEncoding.EncodeToString(sum), "", options)
	if minio.ToErrorResponse(err).Code == "BadDigest" {
		return refuse(http.StatusUnprocessableEntity, "the data does not have the MD5 in the ETag")
	} else if err != nil {
		return err
	}
	w.Header().Set("Etag", stored.ETag)
	w.WriteHeader(http.StatusCreated)
	return nil
}

// s3Metadata names each entry in full, or minio would take one such as "content-type" for the header itself.
func s3Metadata(metadata map[string]string) map[string]string {
	named := make(map[string]string, len(metadata))
	for name, value := range metadata {
		if value != "" {
			named[s3Meta+name] = value
		}
	}
	return named
}

type spooled struct {
	*os.File

	size int64
}

// spool finds the size of a body, which S3 must be told first. The file has no name.
func (g *gateway) spool(body io.Reader) (spooled, error) {
	file, err := os.CreateTemp(g.Scratch, "upload-")
	if err != nil {
		return spooled{}, err
	}
	removeErr := os.Remove(file.Name())
	size, err := io.Copy(file, io.LimitReader(body, maxObjectBytes+1))
	_, seekErr := file.Seek(0, io.SeekStart)
	if err := errors.Join(removeErr, err, seekErr); err != nil {
		return spooled{}, errors.Join(err, file.Close())
	}
	return spooled{file, size}, nil
}

func (g *gateway) parseObject(header string) (object, error) {
	decoded, err := url.PathUnescape(header)
	container, name, _ := strings.Cut(strings.TrimPrefix(decoded, "/"), "/")
	if err != nil || name == "" {
		return object{}, refuse(http.StatusPreconditionFailed, "name the other object as CONTAINER/OBJECT")
	}
	return object{container, name}, g.checkNames(container, name)
}

// copy keeps the source's metadata under the request's, except for a POST, which replaces it.
func (g *gateway) copy(w http.ResponseWriter, r *http.Request, from, to object) error {
	info, err := g.S3.StatObject(r.Context(), from.container, from.name, minio.StatObjectOptions{})
	if err != nil {
		return err
	}
	if exists, err := g.S3.BucketExists(r.Context(), to.container); !exists {
		return cmp.Or(err, refuse(http.StatusNotFound, "no such container"))
	}
	metadata, status := withPrefix(info.Metadata, s3Meta), http.StatusCreated
	if r.Method == http.MethodPost {
		status = http.StatusAccepted
	}
	if r.Method == http.MethodPost || strings.EqualFold(r.Header.Get("X-Fresh-Metadata"), "true") {
		clear(metadata)
	}
	maps.Copy(metadata, withPrefix(r.Header, objectMeta))
	headers := s3Metadata(metadata)
	headers["Content-Type"], headers["X-Amz-Metadata-Directive"] = cmp.Or(r.Header.Get("Content-Type"), info.ContentType), "REPLACE"
	if _, err := g.S3.CopyObject(r.Context(), from.container, from.name, to.container, to.name, headers, minio.CopySrcOptions{}, minio.PutObjectOptions{}); err != nil {
		return err
	}
	w.WriteHeader(status)
	return nil
}

func (g *gateway) remove(w http.ResponseWriter, r *http.Request, o object) error {
	if _, err := g.S3.StatObject(r.Context(), o.container, o.name, minio.StatObjectOptions{}); err != nil {
		return err
	}
	if err := g.S3.RemoveObject(r.Context(), o.container, o.name, minio.RemoveObjectOptions{}); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
