// Package disk keeps volumes in a node's directories. Every step may be repeated after a crash.
//
//	ROOT/.berth-storage   shows that the disk is the one that holds the volumes
//	ROOT/NAME/.berth      shows that Berth made the directory
//	ROOT/NAME/data        a plain volume's files
//	ROOT/NAME/image       an enforced volume's file system,
//	ROOT/NAME/mount/data  and its files, while that is mounted
package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

const (
	rootMarker   = ".berth-storage"
	volumeMarker = ".berth"
	dataDir      = "data"
	mountDir     = "mount"
	imageFile    = "image"
	draftFile    = "image.new"
)

// Volume is what a volume is to be.
type Volume struct {
	Name     string
	Size     int64
	Enforced bool
	// Made is true if the volume has existed before. Whatever is missing of it is then an error, and
	// is never made again empty.
	Made bool
	// Grow is true if it may be smaller than Size.
	Grow bool
}

// DataPath is the directory that pods mount. An enforced volume's exists only while that is mounted.
func DataPath(root, name string, enforced bool) string {
	if enforced {
		return path.Join(root, name, mountDir, dataDir)
	}
	return path.Join(root, name, dataDir)
}

// Root is an open entry of localPath.
type Root struct {
	dir   *os.Root
	tools Tools
}

// Open opens a directory for volumes. If it is known to hold some, it must be the disk that they were made on.
func Open(dir string, holdsVolumes bool, tools Tools) (*Root, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if holdsVolumes {
		_, err = root.Lstat(rootMarker)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("its volumes and the file %s are missing; mount its disk or, if that is lost for good, create the file", rootMarker)
	}
	if err != nil {
		return nil, errors.Join(err, root.Close())
	}
	return &Root{dir: root, tools: tools}, nil
}

func (r *Root) Close() error { return r.dir.Close() }

// Ensure makes, mounts and grows a volume, as far as is needed.
func (r *Root) Ensure(ctx context.Context, v Volume) error {
	if err := checkName(v.Name); err != nil {
		return err
	}
	if !v.Made {
		// No sooner: a mark on the bare mount point of a disk that comes later would pass for that disk.
		if err := touch(r.dir, rootMarker); err != nil {
			return err
		}
		if err := r.dir.Mkdir(v.Name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	dir, err := r.openVolume(v.Name)
	if err != nil {
		return explainMissing(err)
	}
	defer dir.Close()
	if !v.Made {
		if err := errors.Join(touch(dir, volumeMarker), syncDir(r.dir)); err != nil {
			return err
		}
	}
	if v.Enforced {
		return ensureImage(ctx, dir, v, r.tools)
	}
	return ensureData(dir, v)
}

// Wipe removes a volume's directory, if it has one.
func (r *Root) Wipe(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	dir, err := r.openVolume(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	if err := releaseImage(ctx, dir); err != nil {
		return err
	}
	if err := empty(ctx, dir); err != nil {
		return err
	}
	if err := dir.Remove(volumeMarker); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := r.dir.Remove(name); err != nil {
		return err
	}
	return syncDir(r.dir) // else a power cut could bring back what no record names any more
}

// checkName keeps a name to one entry of the root that is not Berth's marker.
func checkName(name string) error {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return fmt.Errorf("%q is not the name of a volume", name)
	}
	return nil
}

// openVolume opens a volume's directory if it is Berth's: marked, or as empty as a crash may leave it.
func (r *Root) openVolume(name string) (*os.Root, error) {
	dir, err := openDir(r.dir, name)
	if err != nil {
		return nil, err
	}
	mounted, err := isMountPoint(r.dir, dir)
	if _, unmarked := dir.Lstat(volumeMarker); err == nil && (mounted || unmarked != nil && !isEmpty(dir)) {
		err = fmt.Errorf("the directory %s was not made by Berth, which leaves it alone; move it away", name)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// openDir refuses a symlink, which os.Root would follow to a neighbour.
func openDir(parent *os.Root, name string) (*os.Root, error) {
	info, err := parent.Lstat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a directory that Berth made; move it away", name)
	}
	return parent.OpenRoot(name)
}

func isEmpty(dir *os.Root) bool {
	file, err := dir.Open(".")
	if err != nil {
		return false
	}
	defer file.Close()
	_, err = file.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// ensureData makes the directory that pods get, for any user to write in. Once made, its mode is theirs.
func ensureData(parent *os.Root, v Volume) error {
	if !v.Made {
		if err := parent.Mkdir(dataDir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	data, err := openDir(parent, dataDir)
	if err != nil {
		return explainMissing(err)
	}
	defer data.Close()
	if v.Made {
		return nil
	}
	return errors.Join(data.Chmod(".", 0o777), syncDir(data), syncDir(parent))
}

func explainMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the volume's files are missing, and Berth does not replace them with none; restore them or delete the claim: %w", err)
	}
	return err
}

func touch(dir *os.Root, name string) error {
	file, err := dir.OpenFile(name, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(file.Close(), syncDir(dir))
}

func syncDir(dir *os.Root) error {
	file, err := dir.Open(".")
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
