package launcher

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/device"
)

// A directory has one of these files once it is the store's. The second marks a copy that has been handed over.
const (
	marker      = ".berth-store"
	staleMarker = ".berth-store-moved"
)

// prepareDisks returns the directories that the server keeps its data in.
func (p *pod) prepareDisks(ctx context.Context) (directories []string, err error) {
	used, err := p.usedDisks()
	if err != nil {
		return nil, err
	}
	onDevices, err := p.mountDevices(ctx, used)
	if err != nil {
		return nil, err
	}
	all := slices.Concat(p.Disks, onDevices)
	if slices.Contains(used, seaweed.FoundDevices) && !slices.ContainsFunc(all, func(disk seaweed.Disk) bool { return exists(disk.Path, marker) }) {
		return nil, errDiskMissing
	}
	for _, disk := range all {
		if err := prepareDirectory(disk, slices.Contains(used, disk.ID)); err != nil {
			return nil, err
		}
		directories = append(directories, disk.Path)
	}
	if len(directories) == 0 {
		return nil, refuse("the node has no blank disk; add one, or give it directories")
	}
	if err := callRoll(all, onDevices[len(p.Devices):]); err != nil {
		return nil, err
	}
	return directories, p.noteUsedDisks()
}

func exists(parts ...string) bool {
	_, err := os.Lstat(filepath.Join(parts...))
	return !errors.Is(err, fs.ErrNotExist)
}

// prepareDirectory never lets a server start on nothing in place of what it had, nor on another's files.
func prepareDirectory(disk seaweed.Disk, used bool) error {
	entries, err := os.ReadDir(disk.Path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case exists(disk.Path, marker):
		return nil
	case exists(disk.Path, staleMarker):
		return refuse("%s has an old copy of what was moved to another node; correct the node in the store's ConfigMap", disk.ID)
	case used:
		return refuse("%s no longer has the store's data; mount or restore it, or give the node up with spec.lostNodes", disk.ID)
	case len(entries) > 0:
		return refuse("%s has files that are not the store's; move them away, or choose another directory", disk.ID)
	}
	if err := os.MkdirAll(disk.Path, 0o700); err != nil {
		return err
	}
	return errors.Join(touch(disk, marker), syncPaths(filepath.Dir(disk.Path)))
}

func syncPaths(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path) //nolint:gosec // The agent names it.
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// candidates returns the listed devices, and then the other disks that the server may take.
func (p *pod) candidates() (devices []device.Device, err error) {
	paths := slices.Clone(p.Devices)
	if p.AllDevices {
		var all []string
		all, err = device.Disks("/sys")
		paths = append(paths, all...)
	}
	for _, path := range paths {
		devices = append(devices, device.Device{Path: path, Store: p.Store})
	}
	return devices, err
}

func (p *pod) mountDevices(ctx context.Context, used []string) (disks []seaweed.Disk, err error) {
	devices, err := p.candidates()
	if err != nil {
		return nil, err
	}
	for i, d := range devices {
		// One that was listed under another name is mounted by now, and so passed over.
		if err := prepareDevice(ctx, d, slices.Contains(used, d.Path)); err != nil && i < len(p.Devices) {
			return nil, err
		} else if err != nil {
			slog.Info("Passing over a disk", "cause", err)
			continue
		}
		at := p.scratch(fmt.Sprint("device-", i))
		if err := errors.Join(os.MkdirAll(at, 0o700), mountExt4(d.Path, at)); err != nil {
			return nil, fmt.Errorf("mounting %s: %w", d.Path, err)
		}
		p.onStop(func() { unmount(at) })
		disks = append(disks, seaweed.Disk{ID: d.Path, Path: filepath.Join(at, "volumes")})
	}
	return disks, nil
}

func prepareDevice(ctx context.Context, d device.Device, used bool) error {
	switch holds, err := d.Holds(); {
	case err != nil:
		return refuse("the device %s cannot be used: %v", d.Path, err)
	case holds:
		return nil
	case used:
		return refuse("the device %s no longer has the store's data; put its disk back, or give the node up with spec.lostNodes", d.Path)
	}
	slog.Info("Reading all of a device, to format it if it is blank", "device", d.Path)
	err := d.Format(ctx)
	if errors.Is(err, device.ErrNotOurs) {
		return refuse("the device %s holds something, so it is not formatted; if that may go, run: blkdiscard --zeroout %[1]s", d.Path)
	}
	return err
}

// erase removes what the store has on a node, and nothing else. It can be cut off and run again.
func (p *pod) erase(ctx context.Context) error {
	for _, disk := range p.Disks {
		if err := errors.Join(eraseDirectory(disk.Path), os.RemoveAll(disk.Path+stagingSuffix)); err != nil {
			return fmt.Errorf("erasing %s: %w", disk.ID, err)
		}
	}
	devices, err := p.candidates()
	for _, d := range devices {
		if eraseErr := d.Erase(ctx); eraseErr != nil {
			return refuse("the device %s has the store's data, and cannot be erased: %v", d.Path, eraseErr)
		}
	}
	return err
}

func eraseDirectory(path string) error {
	if !exists(path, marker) && !exists(path, staleMarker) {
		return nil
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if name := entry.Name(); name != marker && name != staleMarker {
			err = errors.Join(err, os.RemoveAll(filepath.Join(path, name)))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(path)
}
