// Package s3guard stands before SeaweedFS's S3 server, which checks an account's rights only on the bucket
// that a request's path begins with. It refuses what could reach past that bucket or open it to others.
package s3guard

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/internal/seaweed/objectname"
)

// maxDeleteBytes holds the 1,000 names that S3 allows in one request.
const maxDeleteBytes = 2 << 20

// New returns a handler that passes requests on to the S3 server at HOST:PORT, which authenticates them.
func New(server string) http.Handler {
	proxy := &httputil.ReverseProxy{
		// Signatures cover the Host header, so it stays the client's.
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", server },
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			refuse(w, http.StatusServiceUnavailable, "ServiceUnavailable", "the store does not answer; try again")
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch err := check(r); {
		case err == nil:
			proxy.ServeHTTP(w, r)
		case errors.Is(err, errors.ErrUnsupported):
			refuse(w, http.StatusNotImplemented, "NotImplemented", err.Error())
		default:
			refuse(w, http.StatusBadRequest, "InvalidArgument", err.Error())
		}
	})
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/xml")
	w.WriteHeader(status)
	_ = xml.NewEncoder(w).Encode(struct { // the client may have gone
		XMLName       xml.Name `xml:"Error"`
		Code, Message string
	}{Code: code, Message: message})
}

func unsupported(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errors.ErrUnsupported, fmt.Sprintf(format, args...))
}

func check(r *http.Request) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("the query is malformed: %w", err)
	}
	bucket, key, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	if err := cmp.Or(checkPath(r, bucket, key), checkQuery(r.Method, query), checkHeaders(r.Header, bucket)); err != nil {
		return err
	}
	switch {
	case r.Method != http.MethodPost:
		return nil
	case query.Has("delete"):
		return checkDeletes(r)
	case key != "" && (query.Has("uploads") || query.Has("uploadId")):
		return nil
	default:
		return unsupported("uploads from a form; use PUT, which a presigned URL allows")
	}
}

func checkPath(r *http.Request, bucket, key string) error {
	if r.URL.Path == "/" && r.Method == http.MethodGet {
		return nil
	}
	if err := objectname.CheckBucket(bucket); err != nil || key == "" {
		return err
	}
	return objectname.CheckKey(key)
}

// The query parameters that are passed on. Those that name a setting may only be read.
var (
	parameters = strings.Fields(`attributes awsaccesskeyid continuation-token delete delimiter encoding-type expires fetch-owner key-marker
		list-type location marker max-keys max-parts max-uploads metadata part-number-marker partnumber prefix signature start-after tagging
		upload-id-marker uploadid uploads x-id x-amz-algorithm x-amz-content-sha256 x-amz-credential x-amz-date x-amz-expires
		x-amz-sdk-checksum-algorithm x-amz-signature x-amz-signedheaders`)
	parameterPrefixes = []string{"response-", "x-amz-checksum-", "x-amz-meta-"}
	settings          = []string{"acl", "object-lock", "versioning"}
)

func hasPrefix(text string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

func checkQuery(method string, query url.Values) error {
	for name, values := range query {
		lower := strings.ToLower(name)
		switch {
		case hasPrefix(lower, parameterPrefixes), slices.Contains(settings, lower) && method == http.MethodGet:
			continue
		case !slices.Contains(parameters, lower):
			return unsupported("%s with the parameter %.40q", method, name)
		}
		for _, value := range values {
			// A prefix that ends in "." lists the hidden files of a directory.
			if lower == "prefix" && !strings.HasSuffix(value, "..") {
				value = strings.TrimSuffix(value, ".")
			}
			if err := objectname.CheckPrefix(value); err != nil && lower != "delimiter" {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

// refusedHeaders grant rights, lock objects, choose another API, or are SeaweedFS's own.
var refusedHeaders = []string{
	"x-amz-grant-", "x-amz-object-lock-", "x-amz-bucket-object-lock-", "x-amz-target", "x-amz-account-id", "x-seaweedfs-", "seaweed-", "s3-", "x-forwarded-prefix",
}

func checkHeaders(header http.Header, bucket string) error {
	for name, values := range header {
		lower := strings.ToLower(name)
		for _, value := range values {
			switch {
			case hasPrefix(lower, refusedHeaders), lower == "x-amz-acl" && value != "private" && value != "bucket-owner-full-control":
				return unsupported("the header %.60q", name)
			case lower == "x-amz-copy-source":
				if err := checkSource(value, bucket); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkSource keeps a copy within its bucket, since SeaweedFS does not ask whether the account may read the source.
func checkSource(source, bucket string) error {
	decoded, err := url.PathUnescape(source)
	if err != nil || strings.Contains(source, "?") {
		return fmt.Errorf("the source of the copy, %.100q, is malformed or names a version", source)
	}
	key, within := strings.CutPrefix(strings.TrimPrefix(decoded, "/"), bucket+"/")
	if !within {
		return unsupported("a copy from another bucket; download and upload instead")
	}
	return objectname.CheckKey(key)
}

func checkDeletes(r *http.Request) error {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxDeleteBytes+1))
	if err != nil || len(body) > maxDeleteBytes {
		return fmt.Errorf("the list of objects to delete was cut short, or has more than %d bytes", maxDeleteBytes)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	var list struct {
		Objects []struct {
			Key     string
			Version string `xml:"VersionId"`
		} `xml:"Object"`
	}
	if err := xml.Unmarshal(body, &list); err != nil || strings.HasPrefix(r.Header.Get("X-Amz-Content-Sha256"), "STREAMING") {
		return errors.New("the list of objects to delete must be plain XML")
	}
	for _, object := range list.Objects {
		if err := cmp.Or(objectname.CheckKey(object.Key), objectname.CheckPrefix(object.Version)); err != nil {
			return fmt.Errorf("%.100q: %w", object.Key, err)
		}
	}
	return nil
}
