package fleet

import "testing"

func TestHasImage(t *testing.T) {
	listing := []string{
		"REF TYPE DIGEST SIZE PLATFORMS LABELS",
		"example.com/app:dev manifest sha256:new 1.0 MiB linux/amd64 -",
		"sha256:newconfig manifest sha256:new 1.0 MiB linux/amd64 -",
		"sha256:oldconfig manifest sha256:old 1.0 MiB linux/amd64 -",
		"docker.io/library/busybox:latest index sha256:busybox 1.0 MiB linux/amd64 -",
		"docker.io/team/app:1 index sha256:team 1.0 MiB linux/amd64 -",
		"localhost:5000/app:latest index sha256:local 1.0 MiB linux/amd64 -",
	}
	for name, tc := range map[string]struct {
		image, id string
		want      bool
	}{
		"an id from the classic store":     {"example.com/app:dev", "sha256:newconfig", true},
		"an id from the containerd store":  {"example.com/app:dev", "sha256:new", true},
		"a build that the tag has left":    {"example.com/app:dev", "sha256:oldconfig", false},
		"a build the node never saw":       {"example.com/app:dev", "sha256:other", false},
		"the same build under another tag": {"example.com/app:v2", "sha256:newconfig", false},
		"a bare name":                      {"busybox", "sha256:busybox", true},
		"a name without a registry":        {"team/app:1", "sha256:team", true},
		"a registry's port is not a tag":   {"localhost:5000/app", "sha256:local", true},
	} {
		t.Run(name, func(t *testing.T) {
			if got := hasImage(listing, tc.image, tc.id); got != tc.want {
				t.Errorf("hasImage(%q, %q) = %t, want %t", tc.image, tc.id, got, tc.want)
			}
		})
	}
}
