package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	filesPerDirectory = 100
	// Every largeEvery-th file is large, and together those hold three quarters of the bytes.
	largeEvery = 250
	// A change rewrites changedFiles small files, and adds to them so that changedBytes are new.
	changedFiles = 100
	changedBytes = 10e6
)

// homeTree is a home of random, and so incompressible, files.
type homeTree struct {
	files int
	bytes int64
}

func (t homeTree) path(home string, i int) string {
	return filepath.Join(home, fmt.Sprint("dir-", i/filesPerDirectory), fmt.Sprint("file-", i))
}

func (t homeTree) fill(home string) error {
	large := int64((t.files + largeEvery - 1) / largeEvery)
	for i := range t.files {
		size := t.bytes / 4 / max(int64(t.files)-large, 1)
		if i%largeEvery == 0 {
			size = t.bytes * 3 / 4 / large
		}
		if err := writeRandom(t.path(home, i), size); err != nil {
			return err
		}
	}
	syscall.Sync()
	return nil
}

func (t homeTree) change(home string) error {
	for i := range changedFiles {
		if err := writeRandom(t.path(home, i*(t.files/changedFiles)+1), changedBytes/changedFiles); err != nil {
			return err
		}
	}
	return nil
}

func writeRandom(path string, size int64) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, rand.Reader, size)
	return errors.Join(err, file.Close())
}

type resticTimes struct{ backup, secondBackup, restore time.Duration }

// timeRestic copies the home with stock restic, through a repository on the same disk.
func timeRestic(ctx context.Context, restic, home string, tree homeTree) (times resticTimes, err error) {
	dir, err := os.MkdirTemp("", "bench-restic-")
	if err != nil {
		return times, err
	}
	defer func() {
		err = errors.Join(err, os.RemoveAll(dir))
		syscall.Sync()
	}()
	run := func(args ...string) time.Duration {
		if err != nil {
			return 0
		}
		cmd, began := exec.CommandContext(ctx, restic, args...), time.Now()
		cmd.Env = []string{"RESTIC_PASSWORD=bench", "RESTIC_REPOSITORY=" + filepath.Join(dir, "repository"), "RESTIC_CACHE_DIR=" + filepath.Join(dir, "cache")}
		if output, failure := cmd.CombinedOutput(); failure != nil {
			err = fmt.Errorf("restic %s: %w: %s", args[0], failure, output)
		}
		return time.Since(began)
	}
	run("init")
	times.backup = run("backup", home)
	err = errors.Join(err, tree.change(home))
	times.secondBackup = run("backup", home)
	times.restore = run("restore", "latest", "--target", filepath.Join(dir, "restored"))
	return times, err
}
