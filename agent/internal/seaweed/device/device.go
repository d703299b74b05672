// Package device gives a store whole block devices. One that holds anything, be it a single byte, is never formatted.
package device

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

const (
	blockBytes = 4096
	minBytes   = 64 << 20
	// Where ext4 keeps its magic number and its label.
	magicOffset, labelOffset, labelBytes = 1080, 1144, 16
)

// ErrNotOurs says that a device has something else on it, or is in use.
var ErrNotOurs = errors.New("it is not blank")

// Device is a block device, as one store sees it.
type Device struct {
	Path, Store string
}

// label marks the store's file systems.
func (d Device) label() string {
	return fmt.Sprintf("berth-%x", sha256.Sum256([]byte(d.Store)))[:labelBytes]
}

// claim is in a device's last block while it is being formatted or erased, so that either can be finished.
func (d Device) claim() []byte {
	return append([]byte("being prepared for "+d.label()), make([]byte, blockBytes)...)[:blockBytes]
}

// exclusively fails on a device that is mounted, or that anything else has opened in the same way.
const exclusively = os.O_RDWR | os.O_EXCL

type opened struct {
	*os.File

	// last is the offset of the last whole block.
	last, size int64
}

func (d Device) open(flags int) (opened, error) {
	file, err := os.OpenFile(d.Path, flags, 0)
	if err != nil {
		return opened{}, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size < minBytes {
		err = fmt.Errorf("%s has fewer than %d bytes", d.Path, minBytes)
	}
	if err != nil {
		return opened{}, errors.Join(err, file.Close())
	}
	return opened{file, size/blockBytes*blockBytes - blockBytes, size}, nil
}

func (o opened) has(offset int64, want []byte) bool {
	got := make([]byte, len(want))
	_, err := o.ReadAt(got, offset)
	return err == nil && bytes.Equal(got, want)
}

func (o opened) put(offset int64, data []byte) error {
	_, err := o.WriteAt(data, offset)
	return errors.Join(err, o.Sync())
}

func (o opened) labelled(label string) bool {
	return o.has(magicOffset, []byte{0x53, 0xef}) && o.has(labelOffset, []byte(label))
}

// eachPiece calls do with zeros for each piece of the device before the end.
func eachPiece(ctx context.Context, end int64, do func(offset int64, zeros []byte) error) error {
	zeros := make([]byte, 4<<20)
	for offset := int64(0); offset < end; offset += int64(len(zeros)) {
		if err := errors.Join(ctx.Err(), do(offset, zeros[:min(int64(len(zeros)), end-offset)])); err != nil {
			return err
		}
	}
	return nil
}

// Holds reports whether the device has the store's file system.
func (d Device) Holds() (bool, error) {
	o, err := d.open(exclusively)
	if err != nil {
		return false, err
	}
	defer o.Close()
	return o.labelled(d.label()) && !o.has(o.last, d.claim()), nil
}

// Format gives a blank device the store's file system. It reads all of the device first.
func (d Device) Format(ctx context.Context) error {
	blocks, err := d.claimBlank(ctx)
	if err != nil {
		return err
	}
	//nolint:gosec // The path is an admin's, and comes after the options.
	mkfs := exec.CommandContext(ctx, "mkfs.ext4", "-q", "-F", "-m", "0", "-b", strconv.Itoa(blockBytes), "-L", d.label(), "--", d.Path, strconv.FormatInt(blocks, 10))
	if output, err := mkfs.CombinedOutput(); err != nil {
		return fmt.Errorf("formatting %s: %w: %s", d.Path, err, output)
	}
	o, err := d.open(exclusively)
	if err != nil {
		return err
	}
	defer o.Close()
	return o.put(o.last, make([]byte, blockBytes))
}

// claimBlank returns the number of blocks before the claim.
func (d Device) claimBlank(ctx context.Context) (int64, error) {
	o, err := d.open(exclusively)
	if err != nil {
		return 0, err
	}
	defer o.Close()
	if !o.has(o.last, d.claim()) {
		err = eachPiece(ctx, o.size, func(offset int64, zeros []byte) error {
			if !o.has(offset, zeros) {
				return ErrNotOurs
			}
			return nil
		})
	}
	if err != nil {
		return 0, err
	}
	return o.last / blockBytes, o.put(o.last, d.claim())
}

// marked is true if the device has the store's label or claim, even while it is in use.
func (d Device) marked() bool {
	o, err := d.open(os.O_RDONLY)
	if err != nil {
		return false
	}
	defer o.Close()
	return o.labelled(d.label()) || o.has(o.last, d.claim())
}

// Erase makes the device blank again if it is the store's, and otherwise leaves it alone.
func (d Device) Erase(ctx context.Context) error {
	if !d.marked() {
		return nil
	}
	o, err := d.open(exclusively)
	if err != nil {
		return err
	}
	defer o.Close()
	if err := o.put(o.last, d.claim()); err != nil {
		return err
	}
	err = eachPiece(ctx, o.last, func(offset int64, zeros []byte) error {
		_, err := o.WriteAt(zeros, offset)
		return err
	})
	if err := errors.Join(err, o.Sync()); err != nil {
		return err
	}
	return o.put(o.last, make([]byte, blockBytes))
}

// localDisk leaves out loop devices, network disks, and devices that are made of others.
var localDisk = regexp.MustCompile(`^((sd|vd|xvd)[a-z]+|nvme\d+n\d+)$`)

// overNetwork matches the place in sysfs of a disk that has a local one's name: iSCSI, Fibre Channel, or NVMe that may be over Fabrics.
var overNetwork = regexp.MustCompile(`/(session\d+|rport-[^/]+|nvme-fabrics|nvme-subsystem)/`)

// Disks lists the paths of the machine's whole, fixed, writable disks. Sys is where sysfs is mounted.
func Disks(sys string) (paths []string, err error) {
	entries, err := os.ReadDir(filepath.Join(sys, "block"))
	for _, entry := range entries {
		is := func(property string) bool {
			value, _ := os.ReadFile(filepath.Join(sys, "block", entry.Name(), property)) //nolint:gosec // The kernel names it.
			return strings.TrimSpace(string(value)) != "0"
		}
		place, _ := os.Readlink(filepath.Join(sys, "block", entry.Name()))
		if localDisk.MatchString(entry.Name()) && !overNetwork.MatchString(place) && !is("removable") && !is("ro") && is("size") {
			paths = append(paths, "/dev/"+entry.Name())
		}
	}
	return paths, err
}
