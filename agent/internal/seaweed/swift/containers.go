package swift

import (
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/tags"
)

const (
	containerMeta = "X-Container-Meta-"
	// maxCounted bounds the objects that a container's count and size cover, since the store keeps neither.
	maxCounted = 1000
)

type containerRow struct {
	Name  string `json:"name"`
	Count int64  `json:"count"`
	Bytes int64  `json:"bytes"`
}

func (g *gateway) count(ctx context.Context, container string) (containerRow, error) {
	row := containerRow{Name: container}
	for object := range g.S3.ListObjectsIter(ctx, container, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil || row.Count == maxCounted {
			return row, object.Err
		}
		row.Count, row.Bytes = row.Count+1, row.Bytes+object.Size
	}
	return row, ctx.Err()
}

func (g *gateway) serveAccount(w http.ResponseWriter, r *http.Request) error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return refuse(http.StatusMethodNotAllowed, "the account can only be read")
	}
	page, err := pageOf(r)
	if err != nil {
		return err
	}
	buckets, err := g.S3.ListBuckets(r.Context())
	if err != nil {
		return err
	}
	buckets = slices.DeleteFunc(buckets, func(b minio.BucketInfo) bool { return g.checkNames(b.Name, "") != nil })
	var total containerRow
	var rows []containerRow
	for _, bucket := range buckets {
		row, err := g.count(r.Context(), bucket.Name)
		if err != nil {
			return err
		}
		total.Count, total.Bytes = total.Count+row.Count, total.Bytes+row.Bytes
		if page.holds(row.Name) && len(rows) < page.limit {
			rows = append(rows, row)
		}
	}
	w.Header().Set("X-Account-Container-Count", strconv.Itoa(len(buckets)))
	w.Header().Set("X-Account-Object-Count", strconv.FormatInt(total.Count, 10))
	w.Header().Set("X-Account-Bytes-Used", strconv.FormatInt(total.Bytes, 10))
	writeListing(w, r, rows, func(row containerRow) string { return row.Name })
	return nil
}

func (g *gateway) serveContainer(w http.ResponseWriter, r *http.Request, container string) error {
	if err := refuseFeatures(r, "X-Container-Read", "X-Container-Write", "X-Versions-Location", "X-History-Location", "X-Container-Sync-To"); err != nil {
		return err
	}
	ctx, status := r.Context(), http.StatusNoContent
	exists, err := g.S3.BucketExists(ctx, container)
	switch {
	case err != nil:
	case r.Method == http.MethodPut:
		if status = http.StatusAccepted; !exists {
			status, err = http.StatusCreated, g.S3.MakeBucket(ctx, container, minio.MakeBucketOptions{})
		}
		if err == nil {
			err = g.changeMetadata(r, container)
		}
	case !exists:
		return refuse(http.StatusNotFound, "no such container")
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return g.showContainer(w, r, container)
	case r.Method == http.MethodPost:
		err = g.changeMetadata(r, container)
	case r.Method == http.MethodDelete:
		_ = g.Tidy(ctx, container) // if anything is left, S3 says so
		err = g.S3.RemoveBucket(ctx, container)
	default:
		return refuse(http.StatusMethodNotAllowed, "a container takes GET, HEAD, PUT, POST and DELETE")
	}
	if err == nil {
		w.WriteHeader(status)
	}
	return err
}

func (g *gateway) showContainer(w http.ResponseWriter, r *http.Request, container string) error {
	counted, err := g.count(r.Context(), container)
	if err != nil {
		return err
	}
	metadata, err := g.tagsOf(r.Context(), container)
	if err != nil {
		return err
	}
	var rows []objectRow
	if r.Method == http.MethodGet {
		if rows, err = g.list(r, container); err != nil {
			return err
		}
	}
	for tag, encoded := range metadata {
		value, err := base64.RawURLEncoding.DecodeString(encoded)
		if name, own := strings.CutPrefix(tag, tagPrefix); own && err == nil {
			w.Header().Set(containerMeta+name, string(value))
		}
	}
	w.Header().Set("X-Container-Object-Count", strconv.FormatInt(counted.Count, 10))
	w.Header().Set("X-Container-Bytes-Used", strconv.FormatInt(counted.Bytes, 10))
	writeListing(w, r, rows, func(row objectRow) string { return row.Name + row.Subdir })
	return nil
}

// tagPrefix marks the bucket's tags that hold a container's metadata. Their values are in base64, since
// tags allow fewer characters.
const tagPrefix = "swift:"

func (g *gateway) tagsOf(ctx context.Context, container string) (map[string]string, error) {
	found, err := g.S3.GetBucketTagging(ctx, container)
	if minio.ToErrorResponse(err).Code == minio.NoSuchTagSet {
		return map[string]string{}, nil
	} else if err != nil {
		return nil, err
	}
	return found.ToMap(), nil
}

// changeMetadata adds to a container's metadata. An empty value removes an entry.
func (g *gateway) changeMetadata(r *http.Request, container string) error {
	changes := withPrefix(r.Header, containerMeta)
	for name := range withPrefix(r.Header, "X-Remove-Container-Meta-") {
		changes[name] = ""
	}
	if len(changes) == 0 {
		return nil
	}
	all, err := g.tagsOf(r.Context(), container)
	if err != nil {
		return err
	}
	for name, value := range changes {
		all[tagPrefix+name] = base64.RawURLEncoding.EncodeToString([]byte(value))
	}
	maps.DeleteFunc(all, func(tag, value string) bool { return strings.HasPrefix(tag, tagPrefix) && value == "" })
	if len(all) == 0 {
		return g.S3.RemoveBucketTagging(r.Context(), container)
	}
	set, err := tags.MapToBucketTags(all)
	if err != nil {
		return refuse(http.StatusBadRequest, "a container has at most 50 entries of metadata, each of up to 192 bytes: %w", err)
	}
	return g.S3.SetBucketTagging(r.Context(), container, set)
}
