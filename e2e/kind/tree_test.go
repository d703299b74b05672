//go:build e2e

package kind_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// furnish gives a home what a careless copy would get wrong.
const furnish = `cd; echo first >notes; touch -d '2001-02-03 04:05:06' notes; ln notes same-notes
mkdir -p project/empty project/sealed; echo key >project/sealed/key; chmod 400 project/sealed/key; chmod 500 project/sealed
echo true >project/run; chmod 4751 project/run; chmod 1777 project/empty
ln -s /nowhere dangling; ln -s project linked; mkfifo project/pipe; truncate -s 8M sparse
echo odd >"$(printf 'project/odd \n$(name)\377')"`

// describeTree lists types, modes, owners, times to the nanosecond, link counts and targets, and sums.
const describeTree = `cd "$1"; export LC_ALL=C
find . -mindepth 1 -printf '%P: %y %m %U:%G %T@ %l' \( -type d -printf '\n' -o -printf ' %n links, %s bytes\n' \) | sort
find . -type f -exec sha256sum {} + | sort -k2
find . -type f -size +1M -printf '%P %b\n' | while read -r name blocks; do [ "$blocks" -gt 100 ] || echo "$name has holes"; done`

// disk is a home as its node sees it, whether or not a pod runs there.
type disk struct {
	node, dir string
	claim     *corev1.PersistentVolumeClaim
}

func (m team) disk(t *testing.T, w *berth.Workspace) disk {
	t.Helper()
	c, pod := m.clients[w.Status.Cluster], m.pod(t, w)
	mounts := pod.Spec.Containers[0].VolumeMounts
	home := mounts[slices.IndexFunc(mounts, func(mount corev1.VolumeMount) bool { return strings.HasPrefix(mount.MountPath, "/home/") })]
	source := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == home.Name })]
	var claim corev1.PersistentVolumeClaim
	var volume corev1.PersistentVolume
	must(t, c.Get(t.Context(), m.key(source.PersistentVolumeClaim.ClaimName), &claim))
	must(t, c.Get(t.Context(), client.ObjectKey{Name: claim.Spec.VolumeName}, &volume))
	return disk{pod.Spec.NodeName, filepath.Join(volume.Spec.Local.Path, home.SubPath), &claim}
}

func (d disk) run(t *testing.T, script string) string {
	t.Helper()
	out, err := onNode(t.Context(), d.node, script, d.dir)
	must(t, err)
	return out
}

func (d disk) tree(t *testing.T) []string {
	t.Helper()
	return strings.Split(d.run(t, describeTree), "\n")
}

func (d disk) wantTree(t *testing.T, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, d.tree(t)); diff != "" {
		t.Errorf("the tree in %s on %s (-want +got):\n%s", d.dir, d.node, diff)
	}
}

// holdClaim keeps a claim, and so its files, until release is called or the test ends.
func (s *suite) holdClaim(t *testing.T, member string, claim *corev1.PersistentVolumeClaim) (release func()) {
	t.Helper()
	must(t, s.patch(t.Context(), member, claim, `{"metadata": {"finalizers": ["kubernetes.io/pvc-protection", "example.com/hold"]}}`))
	release = sync.OnceFunc(func() {
		must(t, client.IgnoreNotFound(s.patch(context.WithoutCancel(t.Context()), member, claim, `{"metadata": {"finalizers": null}}`)))
	})
	t.Cleanup(release)
	return release
}
