package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/nfs"
)

// mountBucket returns a directory that has the gateway's bucket, through FUSE.
func (p *pod) mountBucket(ctx context.Context) (string, error) {
	at := p.scratch("bucket")
	if err := errors.Join(os.MkdirAll(at, 0o700), p.awaitAnswer(ctx, "the filer", p.Filer, "/healthz")); err != nil {
		return "", err
	}
	p.startWeed(ctx, "mount", "-filer="+p.Filer, "-filer.path="+path.Join(seaweed.BucketsPath, p.Gateway.Bucket), "-dir="+at,
		"-cacheDir="+p.scratch("cache"), "-cacheCapacityMB=0", "-concurrentWriters=16", "-concurrentReaders=16", "-localSocket="+p.scratch("mount.sock"))
	return at, await(ctx, "the bucket to be mounted", func() error {
		var inside, outside syscall.Stat_t
		if err := errors.Join(syscall.Stat(at, &inside), syscall.Stat(p.Scratch, &outside)); err != nil || inside.Dev != outside.Dev {
			return err
		}
		return errors.New("it is not")
	})
}

func (p *pod) nfs(ctx context.Context) error {
	if err := p.signIn(); err != nil {
		return err
	}
	directory, err := p.mountBucket(ctx)
	if err != nil {
		return err
	}
	listener, err := p.listen(ctx)
	if err != nil {
		return err
	}
	p.start(ctx, "the NFS server", func(ctx context.Context) error {
		return nfs.Serve(ctx, listener, nfs.Export{Directory: directory, Clients: p.Gateway.Clients, ReadOnly: p.Gateway.ReadOnly})
	})
	return nil
}

func (p *pod) iscsi(ctx context.Context) error {
	if _, err := exec.LookPath("tgtd"); err != nil {
		return refuse("the store's image has no tgtd, which serves iSCSI; use one that has")
	}
	account, err := p.account()
	if err != nil {
		return err
	}
	directory, err := p.mountBucket(ctx)
	if err != nil {
		return err
	}
	image, err := openImage(filepath.Join(directory, p.Name+".img"), p.Gateway.DiskBytes)
	if err != nil {
		return refuse("the disk's file in the bucket cannot be used: %v", err)
	}
	defer image.Close()
	tgt := func(ctx context.Context, program string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // The programs are named below.
		cmd.Env = []string{"TGT_IPC_SOCKET=" + p.scratch("tgtd.sock")}
		return cmd
	}
	// tgtd ignores SIGTERM while it has a target. Its end closes the file, which stores what was written.
	p.startProcess(ctx, syscall.SIGKILL, func(ctx context.Context) *exec.Cmd {
		return tgt(ctx, "tgtd", "--foreground", "--iscsi", "portal="+hostPort(p.Bind, p.Port))
	})
	admin := func(words string, args ...string) error {
		if output, err := tgt(ctx, "tgtadm", append(strings.Fields("--lld iscsi "+words), args...)...).CombinedOutput(); err != nil {
			return fmt.Errorf("tgtadm %s: %w: %s", words, err, output)
		}
		return nil
	}
	if err := await(ctx, "tgtd", func() error { return admin("--mode target --op show") }); err != nil {
		return err
	}
	user := "--user=" + account.ID
	err = errors.Join(
		admin("--mode account --op new", user, "--password="+account.Secret),
		admin("--mode account --op bind", user), // for discovery
		admin("--mode target --op new --tid 1 --targetname", seaweed.ISCSITarget(p.Name)),
		admin("--mode account --op bind --tid 1", user),
		admin("--mode logicalunit --op new --tid 1 --lun 1 --backing-store", fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), image.Fd())))
	if err != nil {
		return err
	}
	// Last, since until now the target has admitted nobody.
	return admin("--mode target --op bind --tid 1 --initiator-address ALL")
}

// openImage grows the file to the size, and never cuts it. Other clients of the bucket could have made it a link to anything in this privileged pod.
func openImage(name string, size int64) (*os.File, error) {
	file, err := os.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600) //nolint:gosec // It has the gateway's name.
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case info.Size() < size:
		err = file.Truncate(size)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
