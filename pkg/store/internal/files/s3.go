package files

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"golang.org/x/sync/errgroup"
)

const parallelRemovals = 8

// S3Config says where a bucket is and how to sign in.
type S3Config struct {
	URL, Region                  string
	AccessKeyID, SecretAccessKey string
	CAs                          []byte
	Dial                         func(ctx context.Context, network, address string) (net.Conn, error)
}

// S3 is a Backend in a bucket.
type S3 struct {
	client         minio.Core
	url            string
	bucket, prefix string
}

// NewS3 checks the configuration, and does not connect.
func NewS3(config S3Config) (*S3, error) {
	address, err := url.Parse(config.URL)
	if err != nil || (address.Scheme != "https" && address.Scheme != "http") || address.Host == "" || address.User != nil || address.RawQuery != "" {
		// The URL is not repeated, since it may hold a key.
		return nil, errors.New("the store's S3 URL must look like https://s3.example.com/BUCKET or https://s3.example.com/BUCKET/PREFIX")
	}
	bucket, prefix, _ := strings.Cut(strings.Trim(path.Clean("/"+address.Path), "/"), "/")
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return nil, fmt.Errorf("the path of the store's S3 URL %s must start with a bucket: %w", config.URL, err)
	}
	if config.AccessKeyID == "" || config.SecretAccessKey == "" {
		return nil, fmt.Errorf("the store's bucket %s needs an access key id and a secret access key", config.URL)
	}
	secure := address.Scheme == "https"
	transport, err := minio.DefaultTransport(secure)
	if err != nil {
		return nil, err
	}
	if config.Dial != nil {
		transport.Proxy, transport.DialContext = nil, config.Dial
	}
	if secure && len(config.CAs) > 0 {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(config.CAs) {
			return nil, errors.New("the store's S3 CA bundle holds no PEM certificate")
		}
	}
	client, err := minio.New(address.Host, &minio.Options{
		Creds:  credentials.NewStaticV4(config.AccessKeyID, config.SecretAccessKey, ""),
		Secure: secure, Region: config.Region, Transport: transport,
		MaxRetries: 3, // every caller tries again
	})
	if err != nil {
		return nil, fmt.Errorf("the store's S3 URL %s: %w", config.URL, err)
	}
	if prefix != "" {
		prefix += "/"
	}
	return &S3{client: minio.Core{Client: client}, url: config.URL, bucket: bucket, prefix: prefix}, nil
}

func (s *S3) String() string { return "the bucket " + s.url }

func (s *S3) Free() int64 { return math.MaxInt64 }

func (s *S3) Scratch() string { return os.TempDir() }

func (s *S3) Stat(ctx context.Context, name string) (Info, error) {
	info, err := s.client.StatObject(ctx, s.bucket, s.prefix+name, minio.StatObjectOptions{})
	return Info{Name: name, Size: info.Size, Modified: info.LastModified}, classify(err)
}

func (s *S3) List(ctx context.Context, folder string) (found []Info, err error) {
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: s.prefix + folder + "/", Recursive: true}) {
		if object.Err != nil {
			return nil, object.Err
		}
		if !strings.HasSuffix(object.Key, "/") {
			found = append(found, Info{Name: strings.TrimPrefix(object.Key, s.prefix), Size: object.Size, Modified: object.LastModified})
		}
	}
	// A listing that was cut short must not pass for a whole one.
	return found, ctx.Err()
}

func (s *S3) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	var options minio.GetObjectOptions
	switch {
	case length > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	case offset > 0:
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, options)
	return body, info.Size, classify(err)
}

func (s *S3) Put(ctx context.Context, name string, content io.Reader, size int64) error {
	_, err := s.put(ctx, name, content, size, minio.PutObjectOptions{})
	return err
}

func (s *S3) put(ctx context.Context, name string, content io.Reader, size int64, options minio.PutObjectOptions) (Version, error) {
	options.DisableContentSha256 = true // signing each chunk would hash everything twice
	info, err := s.client.PutObject(ctx, s.bucket, s.prefix+name, content, size, "", "", options)
	return Version(info.ETag), classify(err)
}

func (s *S3) Remove(ctx context.Context, name string) error {
	return ignoreMissing(classify(s.client.RemoveObject(ctx, s.bucket, s.prefix+name, minio.RemoveObjectOptions{})))
}

func (s *S3) RemoveAll(ctx context.Context, folder string) error {
	found, err := s.List(ctx, folder)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRemovals)
	for _, file := range found {
		group.Go(func() error { return s.Remove(ctx, file.Name) })
	}
	return group.Wait()
}

func (s *S3) Load(ctx context.Context, name string) ([]byte, Version, error) {
	body, info, _, err := s.client.GetObject(ctx, s.bucket, s.prefix+name, minio.GetObjectOptions{})
	if err != nil {
		return nil, "", classify(err)
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return content, Version(info.ETag), err
}

func (s *S3) Swap(ctx context.Context, name string, content []byte, version Version) (Version, error) {
	var options minio.PutObjectOptions
	if version == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(string(version))
	}
	version, err := s.put(ctx, name, bytes.NewReader(content), int64(len(content)), options)
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrChanged
	}
	return version, err
}

// classify turns S3's errors into this package's. A missing bucket is not a missing file.
func classify(err error) error {
	response, ok := errors.AsType[minio.ErrorResponse](err)
	switch {
	case !ok:
		return err
	case response.Code == "NoSuchKey":
		return fs.ErrNotExist
	case response.StatusCode == http.StatusPreconditionFailed || response.Code == "ConditionalRequestConflict":
		return ErrChanged
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return ErrRange
	case response.StatusCode == http.StatusInsufficientStorage || strings.Contains(response.Code, "QuotaExceeded"):
		return ErrFull
	default:
		return fmt.Errorf("%s: %w", cmp.Or(response.Code, http.StatusText(response.StatusCode)), err)
	}
}
