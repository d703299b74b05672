package main

import (
	"flag"
	"os"
	"strings"

	"github.com/berth-project/berth/pkg/store/server"
)

func addStoreFlags(config *server.Config) {
	flag.StringVar(&config.Dir, "store-dir", "", "the directory that holds the snapshot store; this, --store-s3-url or --store-cluster is required")
	flag.StringVar(&config.S3.URL, "store-s3-url", "", "the store's bucket, as https://HOST/BUCKET[/PREFIX], with keys in $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY")
	flag.StringVar(&config.S3.Region, "store-s3-region", "", "the bucket's region, if the service cannot be asked")
	flag.Func("store-s3-ca-file", "a PEM bundle of the CAs to trust for --store-s3-url", func(path string) (err error) {
		config.S3.CAs, err = os.ReadFile(path) //nolint:gosec // The admin chooses the path.
		return err
	})
	flag.DurationVar(&config.Retention, "store-retention", server.DefaultRetention, "how long old snapshots and deleted homes are kept")
	flag.StringVar(&config.Restic, "restic", server.DefaultRestic, "the path of restic")
	// A Secret made from a file usually ends in a newline.
	config.S3.AccessKeyID = strings.TrimSpace(os.Getenv("AWS_ACCESS_KEY_ID"))
	config.S3.SecretAccessKey = strings.TrimSpace(os.Getenv("AWS_SECRET_ACCESS_KEY"))
}
