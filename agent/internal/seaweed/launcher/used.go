package launcher

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

// usedFile, in the scratch directory, tells a restarted container which disks its pod has served from. The layout
// says so too, but the kubelet may take over a minute to bring a change of it into a running pod.
const usedFile = "used-disks"

// usedDisks returns the ids of the disks that must have the server's data.
func (p *pod) usedDisks() ([]string, error) {
	layout, layoutErr := p.input(seaweed.LayoutFiles, p.Name)
	noted, err := os.ReadFile(p.scratch(usedFile))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return slices.Concat(strings.Fields(string(layout)), strings.Fields(string(noted))), errors.Join(layoutErr, err)
}

// noteUsedDisks syncs, since a disk is most likely to go missing when its node restarts.
func (p *pod) noteUsedDisks() error {
	path := p.scratch(usedFile)
	if err := os.WriteFile(path, []byte(strings.Join(p.DiskIDs(), "\n")), 0o600); err != nil {
		return err
	}
	return syncPaths(path, p.Scratch)
}
