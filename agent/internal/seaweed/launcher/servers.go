package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/pkg/storagekey"
)

// masterSettings leave out two of SeaweedFS's usual chores. Erasure coding would make "copies" untrue on a
// few nodes, and purging the filer's log would keep a new SiteLink from copying older files. Each bucket has
// volumes of its own, so few are made at a time.
const masterSettings = `[master.maintenance]
sleep_minutes = 5
scripts = """
  lock
  volume.fix.replication -apply
  volume.balance -apply
  volume.deleteEmpty -quietFor=24h -apply
  s3.clean.uploads -timeAgo=168h
  unlock
"""
[master.volume_growth]
copy_1 = 2
copy_2 = 2
copy_3 = 2
copy_other = 1
`

// serverFlags makes the pod a server, and returns the flags that all three sorts take.
func (p *pod) serverFlags() (flags []string, address string, err error) {
	host, err := p.host()
	if err == nil {
		err = p.signIn(host)
	}
	return []string{"-ip=" + host, "-ip.bind=" + p.Bind, "-port=" + strconv.Itoa(p.Port)}, hostPort(host, p.Port), err
}

// replication puts each further copy on another server.
func (p *pod) replication() string { return fmt.Sprintf("%03d", p.Copies-1) }

func (p *pod) awaitAnswer(ctx context.Context, what, server, path string) error {
	return await(ctx, what, func() error {
		_, err := p.client.Ask(ctx, seaweed.Call{Method: http.MethodGet, Server: server, Path: path})
		return err
	})
}

func (p *pod) master(ctx context.Context) error {
	directories, diskErr := p.prepareDisks(ctx)
	flags, _, err := p.serverFlags()
	if err := errors.Join(diskErr, err); err != nil {
		return err
	}
	if err := os.WriteFile(p.configFile("master.toml"), []byte(masterSettings), 0o600); err != nil {
		return err
	}
	peers := "none"
	if len(p.Masters) > 1 {
		peers = strings.Join(p.Masters, ",")
	}
	p.startWeed(ctx, append([]string{
		"master", "-mdir=" + directories[0], "-peers=" + peers, "-resumeState", "-electionTimeout=3s", "-telemetry=false",
		"-defaultReplication=" + p.replication(), "-volumeSizeLimitMB=" + strconv.Itoa(p.VolumeMiB),
	}, flags...)...)
	return awaitSettledLeader(ctx, func() (string, error) { return p.client.Leader(ctx, p.self()) })
}

func (p *pod) volumeServer(ctx context.Context) error {
	directories, diskErr := p.prepareDisks(ctx)
	flags, address, err := p.serverFlags()
	if err := errors.Join(diskErr, err); err != nil {
		return err
	}
	if p.Leaving { // a disk that is never free enough takes no more data
		flags = append(flags, "-minFreeSpace=100")
	}
	p.startWeed(ctx, append([]string{
		"volume", "-dir=" + strings.Join(directories, ","), "-max=0", "-master=" + strings.Join(p.Masters, ","), "-preStopSeconds=1",
		"-index=leveldb", "-concurrentUploadLimitMB=128", "-concurrentDownloadLimitMB=128",
	}, flags...)...)
	err = await(ctx, "a master to hear this server", func() error {
		var failures error
		for _, master := range p.Masters {
			known, err := p.client.Knows(ctx, master, address)
			if known {
				return nil
			}
			failures = errors.Join(failures, err)
		}
		return errors.Join(errors.New("none has"), failures)
	})
	if err == nil && p.Leaving {
		p.start(ctx, "moving the data", func(ctx context.Context) error { return p.evacuate(ctx, address) })
	}
	return err
}

// evacuate moves the server's volumes to the others, and then waits to be removed.
func (p *pod) evacuate(ctx context.Context, address string) error {
	for ctx.Err() == nil {
		if usage, err := p.client.Usage(ctx, p.self()); err != nil || usage.Volumes > 0 {
			shell := p.weedIn(ctx, p.scratch(configDir), "shell", "-master="+strings.Join(p.Masters, ","))
			shell.Stdin = strings.NewReader("lock\nvolumeServer.evacuate -apply -skipNonMoveable -node " + address + "\nunlock\n")
			output, err := shell.CombinedOutput() // it exits with 0 whatever fails
			slog.Info("Tried to move the volumes", "output", string(output), "error", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
	return nil
}

func (p *pod) filer(ctx context.Context) error {
	directories, diskErr := p.prepareDisks(ctx)
	flags, _, err := p.serverFlags()
	if err := errors.Join(diskErr, err); err != nil {
		return err
	}
	p.startWeed(ctx, append([]string{
		"filer", "-defaultStoreDir=" + directories[0], "-master=" + strings.Join(p.Masters, ","), "-defaultReplicaPlacement=" + p.replication(),
		"-localSocket=" + p.scratch("filer.sock"), "-concurrentUploadLimitMB=128",
	}, flags...)...)
	if err := p.awaitAnswer(ctx, "the filer", p.self(), "/healthz"); err != nil || p.SnapshotsPort == 0 {
		return err
	}
	secret, err := p.input(seaweed.StoreFiles, storagekey.EntrySnapshots)
	if err != nil || len(secret) == 0 {
		return errors.Join(errors.New("the hub's secret for its snapshots has yet to arrive"), err)
	}
	if err := p.client.EnsureBucket(ctx, p.self(), storagekey.SnapshotsBucket); err != nil {
		return err
	}
	hub := storagekey.Account{ID: storagekey.SnapshotsAccount, Secret: string(bytes.TrimSpace(secret))}
	return p.startS3(ctx, p.self(), p.Bind, p.SnapshotsPort, identityOf(hub, storagekey.SnapshotsBucket, readWrite))
}
