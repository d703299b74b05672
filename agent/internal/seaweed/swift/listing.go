package swift

import (
	"cmp"
	"encoding/json"
	"fmt"
	"mime"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/agent/internal/seaweed/objectname"
)

// page is the part of a listing that a request asks for.
type page struct {
	prefix, delimiter, marker, endMarker string
	limit                                int
}

func pageOf(r *http.Request) (page, error) {
	query := r.URL.Query()
	p := page{prefix: query.Get("prefix"), delimiter: query.Get("delimiter"), marker: query.Get("marker"), endMarker: query.Get("end_marker")}
	if query.Has("path") {
		p.prefix, p.delimiter = strings.TrimPrefix(strings.TrimSuffix(query.Get("path"), "/")+"/", "/"), "/"
	}
	var err error
	switch p.limit, err = strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(maxListing))); {
	case err != nil || p.limit < 0 || p.limit > maxListing:
		return p, refuse(http.StatusPreconditionFailed, "limit must be from 0 to %d", maxListing)
	case p.delimiter != "" && p.delimiter != "/", query.Has("reverse"):
		return p, refuse(http.StatusNotImplemented, `listings go forward, and their only delimiter is "/"`)
	}
	if err := cmp.Or(objectname.CheckPrefix(p.prefix), objectname.CheckPrefix(p.marker)); err != nil {
		return p, refusalError{http.StatusBadRequest, err}
	}
	return p, nil
}

// holds is for names that come in the order of their bytes.
func (p page) holds(name string) bool {
	return strings.HasPrefix(name, p.prefix) && name > p.marker && (p.endMarker == "" || name < p.endMarker)
}

// objectRow is an object, or with Subdir a prefix that objects share.
type objectRow struct {
	Subdir       string `json:"subdir,omitempty"`
	Name         string `json:"name,omitempty"`
	Hash         string `json:"hash,omitempty"`
	Bytes        *int64 `json:"bytes,omitempty"`
	ContentType  string `json:"content_type,omitempty"`
	LastModified string `json:"last_modified,omitempty"`
}

// byDirectory is the order in which SeaweedFS lists: all of a directory comes where its name would.
func byDirectory(a, b string) int {
	return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
}

func (g *gateway) list(r *http.Request, container string) (rows []objectRow, err error) {
	p, err := pageOf(r)
	for token, more := "", err == nil; more && len(rows) < p.limit; {
		result, err := g.S3.ListObjectsV2(container, p.prefix, p.marker, token, p.delimiter, min(p.limit-len(rows)+1, 1000))
		if err := cmp.Or(err, r.Context().Err()); err != nil {
			return nil, err
		}
		found := make([]objectRow, 0, len(result.Contents)+len(result.CommonPrefixes))
		for _, object := range result.Contents {
			found = append(found, objectRow{
				Name: object.Key, Hash: strings.Trim(object.ETag, `"`), Bytes: &object.Size,
				ContentType:  cmp.Or(mime.TypeByExtension(path.Ext(object.Key)), "application/octet-stream"),
				LastModified: object.LastModified.UTC().Format("2006-01-02T15:04:05.000000"),
			})
		}
		for _, shared := range result.CommonPrefixes {
			found = append(found, objectRow{Subdir: shared.Prefix})
		}
		slices.SortFunc(found, func(a, b objectRow) int { return byDirectory(a.Name+a.Subdir, b.Name+b.Subdir) })
		token, more = result.NextContinuationToken, result.IsTruncated
		for _, row := range found {
			if name := row.Name + row.Subdir; p.endMarker != "" && byDirectory(name, p.endMarker) >= 0 {
				more = false
			} else if byDirectory(name, p.marker) > 0 {
				rows = append(rows, row)
			}
		}
	}
	return rows[:min(len(rows), max(p.limit, 0))], err
}

func writeListing[Row containerRow | objectRow](w http.ResponseWriter, r *http.Request, rows []Row, name func(Row) string) {
	asJSON := r.URL.Query().Get("format") == "json" || strings.Contains(r.Header.Get("Accept"), "application/json")
	switch {
	case r.Method == http.MethodHead, len(rows) == 0 && !asJSON:
		w.WriteHeader(http.StatusNoContent)
	case asJSON:
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		_ = json.NewEncoder(w).Encode(append([]Row{}, rows...)) // the client may have gone
	default:
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		for _, row := range rows {
			fmt.Fprintln(w, name(row))
		}
	}
}
