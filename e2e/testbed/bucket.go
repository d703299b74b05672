package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"k8s.io/apimachinery/pkg/util/wait"
)

// The keys of a [Bucket].
const (
	BucketKeyID  = "berth"
	BucketSecret = "a secret"
)

// Bucket runs SeaweedFS at an IP of this machine until the test ends, and returns the URL of a bucket in it.
func Bucket(tb testing.TB, ip string) string {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatalf("starting SeaweedFS: %v", err)
		}
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(tb.Context())) // later clean-ups may need it
	dir := tb.TempDir()
	weed, err := Tool(ctx, "weed")
	must(errors.Join(err, os.WriteFile(filepath.Join(dir, "s3.json"), fmt.Appendf(nil, `{"identities": [{"name": "berth",
  "actions": ["Admin", "Read", "Write", "List"], "credentials": [{"accessKey": %q, "secretKey": %q}]}]}`, BucketKeyID, BucketSecret), 0o600)))
	args := []string{
		"server", "-dir=.", "-ip=" + ip, "-master.telemetry=false", "-master.raftHashicorp", "-master.electionTimeout=1s",
		"-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock",
	}
	flags := []string{"s3.port", "s3.port.grpc", "master.port", "master.port.grpc", "volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc"}
	held := make([]net.Listener, len(flags))
	for i, flag := range flags {
		held[i], err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(ip, "0"))
		must(err)
		_, port, _ := net.SplitHostPort(held[i].Addr().String())
		args = append(args, "-"+flag+"="+port)
	}
	for _, listener := range held {
		must(listener.Close())
	}
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, weed, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, []string{"TMPDIR=" + dir}, &log
	must(cmd.Start())
	tb.Cleanup(func() {
		stop()
		if _ = cmd.Wait(); tb.Failed() {
			tb.Log(log.String())
		}
	})
	host := held[0].Addr().String()
	must(makeBucket(ctx, host, "snapshots"))
	return "http://" + host + "/snapshots"
}

func makeBucket(ctx context.Context, host, name string) error {
	client, err := minio.New(host, &minio.Options{Creds: credentials.NewStaticV4(BucketKeyID, BucketSecret, ""), MaxRetries: 1})
	if err != nil {
		return err
	}
	gaveUp := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		_ = client.MakeBucket(ctx, name, minio.MakeBucketOptions{}) // the write tells whether it worked
		_, err = client.PutObject(ctx, name, "ready", bytes.NewReader(make([]byte, 1<<16)), 1<<16, minio.PutObjectOptions{})
		return err == nil, nil
	})
	return errors.Join(gaveUp, err)
}
