// Package objectname says which names the gateways pass on. SeaweedFS keeps objects as files, and would
// read some names as the paths of others, even in another bucket.
package objectname

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// The limits of an object's name, and of each part between its slashes, in bytes.
const (
	maxKey     = 1024
	maxSegment = 255
)

// uploads is SeaweedFS's own directory in each bucket.
const uploads = ".uploads"

var bucketName = regexp.MustCompile(`^[a-z0-9][-a-z0-9]{1,61}[a-z0-9]$`)

// CheckBucket refuses a malformed name, Berth's own buckets, and names that SeaweedFS routes elsewhere.
func CheckBucket(name string) error {
	switch {
	case !bucketName.MatchString(name):
		return fmt.Errorf("%.70q is no bucket's name, which has 3 to 63 lowercase letters, digits and hyphens", name)
	case strings.HasPrefix(name, "berth-"), slices.Contains([]string{"buckets", "namespaces", "tables", "tag", "get-table", "status", "healthz"}, name):
		return fmt.Errorf("the bucket name %q is reserved", name)
	default:
		return nil
	}
}

// CheckKey refuses an object's name that would not be stored as it is written. It may end in a slash.
func CheckKey(key string) error {
	segments := strings.Split(strings.TrimSuffix(key, "/"), "/")
	switch {
	case len(key) > maxKey || slices.ContainsFunc(segments, func(s string) bool { return len(s) > maxSegment }):
		return fmt.Errorf("an object's name has at most %d bytes, and %d between slashes", maxKey, maxSegment)
	case slices.Contains(segments, "") || slices.Contains(segments, uploads):
		return fmt.Errorf("no part of an object's name may be empty or %q", uploads)
	default:
		return CheckPrefix(key)
	}
}

// CheckPrefix is for the start of a name, or any other text that SeaweedFS joins to a path.
func CheckPrefix(prefix string) error {
	segments := strings.Split(prefix, "/")
	switch {
	case !utf8.ValidString(prefix) || strings.ContainsAny(prefix, "\\\x00"):
		return errors.New("an object's name is UTF-8 without a backslash or a NUL")
	case slices.Contains(segments, "..") || slices.Contains(segments, "."):
		return errors.New(`no part of an object's name may be "." or ".."`)
	default:
		return nil
	}
}
