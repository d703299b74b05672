package launcher

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/berth-project/berth/agent/internal/seaweed"
)

func TestAServerDoesNotStartWithoutADeviceThatItFound(t *testing.T) {
	disks := make([]seaweed.Disk, 4)
	for i := range disks {
		disks[i].Path = t.TempDir()
	}
	directory, first, second, blank := disks[0], disks[1], disks[2], disks[3]
	for i, step := range []struct {
		found []seaweed.Disk
		want  error
	}{
		{nil, nil},
		{[]seaweed.Disk{first}, nil},
		{nil, errDiskMissing},
		{[]seaweed.Disk{second, first}, nil},
		{[]seaweed.Disk{first, blank}, errDiskMissing},
		{[]seaweed.Disk{first, second}, nil},
	} {
		if err := callRoll(append(step.found, directory), step.found); !errors.Is(err, step.want) {
			t.Errorf("start %d gave %v, want %v", i, err, step.want)
		}
	}
}

func TestADiskImageIsNeverALink(t *testing.T) {
	secret, image := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "disk.img")
	must(t, errors.Join(os.WriteFile(secret, nil, 0o600), os.Symlink(secret, image)))
	if file, err := openImage(image, 512); err == nil {
		t.Errorf("it opened %s", file.Name())
	}
}
