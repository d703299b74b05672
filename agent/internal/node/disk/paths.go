package disk

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// CheckPaths refuses paths that overlap one another or the directories of the system, the kubelet and
// container runtimes.
func CheckPaths(paths []string) error {
	system := strings.Fields(`/bin /boot /dev /etc /lib /lib32 /lib64 /proc /root /run /sbin /sys /usr /var/run /var/log
		/var/lib/kubelet /var/lib/containerd /var/lib/containers /var/lib/docker /var/lib/etcd`)
	shared := []string{"/home", "/tmp", "/var/tmp", "/opt"} // a directory inside these will do
	for i, dir := range paths {
		overlaps := func(other string) bool { return Overlap(dir, other) }
		if !path.IsAbs(dir) || path.Clean(dir) != dir {
			return fmt.Errorf("localPath %q is not a clean, absolute path", dir)
		}
		if slices.ContainsFunc(system, overlaps) || slices.Contains(shared, dir) {
			return fmt.Errorf("localPath %s belongs to the node's system; use a directory of its own, such as /var/lib/berth", dir)
		}
		if j := slices.IndexFunc(paths[:i], overlaps); j >= 0 {
			return fmt.Errorf("localPath %s overlaps %s; list only one of them", dir, paths[j])
		}
	}
	return nil
}

// Overlap reports whether two clean paths are the same, or one is inside the other.
func Overlap(a, b string) bool {
	a, b = strings.TrimSuffix(a, "/")+"/", strings.TrimSuffix(b, "/")+"/"
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}
