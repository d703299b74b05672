package fleet

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
	kindexec "sigs.k8s.io/kind/pkg/exec"
)

// LoadImages does [Cluster.LoadImages] for every cluster.
func (f *Fleet) LoadImages(ctx context.Context, images ...string) error {
	return f.each(func(c *Cluster) error { return c.LoadImages(ctx, images...) })
}

// LoadImages copies images from the host's Docker to each node that lacks that very build of them.
// On envtest, which runs no containers, it returns [errors.ErrUnsupported].
func (c *Cluster) LoadImages(ctx context.Context, images ...string) error {
	k, err := c.kind()
	if err != nil {
		return err
	}
	for _, image := range images {
		id, err := docker(ctx, "image", "inspect", "--format={{.Id}}", image)
		if err != nil {
			return err
		}
		group, ctx := errgroup.WithContext(ctx)
		for _, node := range k.nodes {
			group.Go(func() error { return node.ensureImage(ctx, image, id) })
		}
		if err := group.Wait(); err != nil {
			return fmt.Errorf("load %s: %w", image, err)
		}
	}
	return nil
}

func (n kindNode) ensureImage(ctx context.Context, image, id string) error {
	listing, err := kindexec.OutputLines(n.CommandContext(ctx, "ctr", "--namespace=k8s.io", "images", "list"))
	if err != nil {
		return withOutput(err)
	}
	if hasImage(listing, image, id) {
		return nil
	}
	save := exec.CommandContext(ctx, "docker", "save", image)
	save.Stderr = os.Stderr
	archive, err := save.StdoutPipe()
	if err != nil {
		return err
	}
	if err := save.Start(); err != nil {
		return err
	}
	if err := nodeutils.LoadImageArchive(n.Node, archive); err != nil {
		// Closing the pipe ends a save that nothing reads any more.
		return errors.Join(withOutput(err), archive.Close(), save.Wait())
	}
	return save.Wait()
}

// hasImage reports whether, in the output of "ctr images list", image names the build with Docker's
// id. With Docker's containerd store, the id is the digest itself. With the classic store it is the
// digest of the image's config, which the node lists as a second name.
func hasImage(listing []string, image, id string) bool {
	const nameColumn, digestColumn = 0, 2
	digests := map[string]string{}
	for _, line := range listing {
		if columns := strings.Fields(line); len(columns) > digestColumn {
			digests[columns[nameColumn]] = columns[digestColumn]
		}
	}
	digest, ok := digests[qualified(image)]
	return ok && (digest == id || digest == digests[id])
}

// qualified spells out the parts of an image's name that Docker lets one omit.
func qualified(image string) string {
	switch registry, _, nested := strings.Cut(image, "/"); {
	case !nested:
		image = "docker.io/library/" + image
	case !strings.ContainsAny(registry, ".:") && registry != "localhost":
		image = "docker.io/" + image
	}
	if !strings.Contains(image[strings.LastIndex(image, "/"):], ":") {
		image += ":latest"
	}
	return image
}
