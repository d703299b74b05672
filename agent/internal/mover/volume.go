package mover

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/berth-project/berth/agent/internal/mover/files"
)

const (
	stateDirectory = ".berth"
	lockPoll       = 20 * time.Millisecond
	// reserveBytes are set aside, so that the marker can be written once the workspace has filled its volume.
	reserveBytes = 64 << 10
)

// volume is a workspace's directory.
type volume struct {
	files.Tree
	home string
}

func openVolume(dir, home string, exclude []string) (volume, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return volume{}, fmt.Errorf("finding the files: %w", err)
	}
	return volume{Tree: files.NewTree(dir, exclude), home: home}, nil
}

func (v volume) state(name string) string { return filepath.Join(v.Dir, stateDirectory, name) }

// lock keeps other movers out until unlock is called, or the process ends.
func (v volume) lock(ctx context.Context, waiting func()) (unlock func(), err error) {
	if err := os.MkdirAll(v.state(""), 0o700); err != nil {
		return nil, fmt.Errorf("writing to the home's volume: %w", err)
	}
	file, err := os.OpenFile(v.state("lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("locking the home's volume: %w", err)
	}
	for {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		if err == nil {
			return func() { _ = file.Close() }, nil
		}
		if errors.Is(err, unix.EWOULDBLOCK) {
			waiting()
			err = sleep(ctx, lockPoll)
		}
		if err != nil {
			_ = file.Close()
			return nil, fmt.Errorf("locking the home's volume: %w", err)
		}
	}
}

// makeHome gives a new home the mode that the kubelet would.
func (v volume) makeHome() error {
	parent, err := os.Stat(v.Dir)
	if err != nil {
		return err
	}
	home := filepath.Join(v.Dir, files.Home)
	if err = os.Mkdir(home, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err == nil {
		err = os.Chmod(home, parent.Mode()&^fs.ModeSticky|0o700)
	}
	if err != nil {
		return fmt.Errorf("making the home: %w", err)
	}
	return nil
}

// now reads the clock by which the volume stamps files, which may be coarse, or a file server's. It needs the lock.
func (v volume) now() (int64, error) {
	var stat unix.Stat_t
	if err := errors.Join(unix.Utimes(v.state("lock"), nil), unix.Stat(v.state("lock"), &stat)); err != nil {
		return 0, fmt.Errorf("reading the volume's clock: %w", err)
	}
	return stat.Ctim.Nano(), nil
}

// tick returns a time that is after every change so far, and not after any to come.
func (v volume) tick(ctx context.Context) (int64, error) {
	first, err := v.now()
	for now := first; err == nil; now, err = v.now() {
		if now != first {
			return now, nil
		}
		if err := sleep(ctx, time.Millisecond); err != nil {
			return 0, err
		}
	}
	return 0, err
}

// readMarker takes another home's marker for none.
func (v volume) readMarker() (marker, error) {
	var m marker
	data, err := os.ReadFile(v.state("marker"))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return m, nil
	case err != nil:
		return m, fmt.Errorf("reading the volume's marker: %w", err)
	case json.Unmarshal(data, &m) != nil || m.Epoch < 1:
		return m, stuck(fmt.Errorf("the volume's file %s/marker is damaged; if it is removed, the files are rescued and replaced by the head snapshot", stateDirectory))
	case m.Format > markerFormat:
		return m, stuck(fmt.Errorf("the volume was last used by a later release of Berth, whose marker has format %d; upgrade the agent", m.Format))
	case m.Home != v.home:
		return marker{}, nil
	default:
		return m, nil
	}
}

// writeMarker is atomic and durable. It needs the lock.
func (v volume) writeMarker(m marker) error {
	m.Format, m.Home = markerFormat, v.home
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if err = v.replace("marker", data); outOfRoom(err) && os.Remove(v.state("reserve")) == nil {
		err = v.replace("marker", data)
	} else if _, missing := os.Stat(v.state("reserve")); missing != nil {
		_ = os.WriteFile(v.state("reserve"), make([]byte, reserveBytes), 0o600) // there may be no room for it yet
	}
	if err != nil {
		return fmt.Errorf("writing the volume's marker: %w", err)
	}
	return nil
}

func (v volume) replace(name string, data []byte) error {
	file, err := os.OpenFile(v.state(name+".new"), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), v.state(name)); err != nil {
		return err
	}
	return v.Flush([]string{stateDirectory, "."})
}

func outOfRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
