package launcher

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path"
	"strconv"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/s3guard"
	"github.com/berth-project/berth/agent/internal/seaweed/s3x"
	"github.com/berth-project/berth/agent/internal/seaweed/swift"
	"github.com/berth-project/berth/pkg/storagekey"
)

// s3Identity is an account in SeaweedFS's S3 settings.
type s3Identity struct {
	Name        string         `json:"name"`
	Credentials []s3Credential `json:"credentials"`
	Actions     []string       `json:"actions"`
}

type s3Credential struct {
	AccessKey string `json:"accessKey"`
	SecretKey string `json:"secretKey"`
}

var (
	readOnly  = []string{"Read", "List"}
	readWrite = []string{"Read", "List", "Write", "Tagging"}
)

// identityOf gives an account actions on one bucket or, without a bucket, every right to all.
func identityOf(account storagekey.Account, bucket string, actions []string) s3Identity {
	// The name is not the key's id, since SeaweedFS takes the name "anonymous" to mean everyone.
	identity := s3Identity{Name: "key-" + account.ID, Credentials: []s3Credential{{account.ID, account.Secret}}, Actions: []string{"Admin"}}
	if bucket != "" {
		identity.Actions = nil
		for _, action := range actions {
			identity.Actions = append(identity.Actions, action+":"+bucket)
		}
	}
	return identity
}

// startS3 needs an identity: with none, SeaweedFS would admit everyone.
func (p *pod) startS3(ctx context.Context, filer, bind string, port int, first s3Identity, others ...s3Identity) error {
	settings, err := json.Marshal(map[string][]s3Identity{"identities": append(others, first)})
	rpc, portErr := freePorts(ctx, 1)
	if err := errors.Join(err, portErr, os.WriteFile(p.configFile("s3.json"), settings, 0o600)); err != nil {
		return err
	}
	p.startWeed(ctx, "s3", "-filer="+filer, "-config="+p.configFile("s3.json"), "-ip.bind="+bind, "-port="+strconv.Itoa(port),
		"-port.grpc="+strconv.Itoa(rpc[0]), "-port.iceberg=0", "-iam=false", "-allowDeleteBucketNotEmpty=false", "-localSocket="+p.scratch("s3.sock"))
	return awaitPort(ctx, "the S3 server", hostPort(loopback, port))
}

// startInnerS3 returns the address of an S3 server on loopback.
func (p *pod) startInnerS3(ctx context.Context, own s3Identity, others ...s3Identity) (string, error) {
	ports, err := freePorts(ctx, 1)
	if err != nil {
		return "", err
	}
	return hostPort(loopback, ports[0]), p.startS3(ctx, p.Filer, loopback, ports[0], own, others...)
}

// account signs the pod in to its store, and returns what the gateway's clients sign in with.
func (p *pod) account() (storagekey.Account, error) {
	id, idErr := p.input(seaweed.GatewayFiles, storagekey.EntryUsername)
	secret, secretErr := p.input(seaweed.GatewayFiles, storagekey.EntryPassword)
	account := storagekey.Account{ID: string(bytes.TrimSpace(id)), Secret: string(bytes.TrimSpace(secret))}
	if account.ID == "" || account.Secret == "" {
		return account, errors.Join(refuse("the gateway's Secret lacks a username or a password"), idErr, secretErr)
	}
	return account, p.signIn()
}

func (p *pod) serveClients(ctx context.Context, handler http.Handler) error {
	var config *tls.Config
	if p.Gateway.TLS {
		chain, chainErr := p.input(seaweed.GatewayFiles, "tls.crt")
		key, keyErr := p.input(seaweed.GatewayFiles, "tls.key")
		certificate, err := tls.X509KeyPair(chain, key)
		if err := errors.Join(chainErr, keyErr, err); err != nil {
			return refuse("the gateway's certificate cannot be used: %v", err)
		}
		config = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{certificate}}
	}
	listener, err := p.listen(ctx)
	if err == nil {
		p.startServer(ctx, listener, config, handler)
	}
	return err
}

func (p *pod) s3(ctx context.Context) error {
	account, err := p.account()
	if err != nil {
		return err
	}
	var granted []s3Identity
	for _, grant := range p.Gateway.Grants {
		for _, namespace := range grant.Readers {
			granted = append(granted, identityOf(p.key.Account(grant.Bucket, namespace), grant.Bucket, readOnly))
		}
		for _, namespace := range grant.Writers {
			granted = append(granted, identityOf(p.key.Account(grant.Bucket, namespace), grant.Bucket, readWrite))
		}
	}
	inner, err := p.startInnerS3(ctx, identityOf(account, p.Gateway.Bucket, readWrite), granted...)
	if err != nil {
		return err
	}
	return p.serveClients(ctx, s3guard.New(inner))
}

func (p *pod) s3x(ctx context.Context) error {
	account, err := p.account()
	if err == nil {
		err = p.awaitAnswer(ctx, "the filer", p.Filer, "/healthz")
	}
	if err != nil {
		return err
	}
	return p.serveClients(ctx, s3x.New(s3x.Config{Client: p.client, Filer: p.Filer, Account: account, Bucket: p.Gateway.Bucket}))
}

func (p *pod) swift(ctx context.Context) error {
	account, err := p.account()
	if err != nil {
		return err
	}
	own := p.key.Account("", "gateway/"+p.Name)
	inner, err := p.startInnerS3(ctx, identityOf(own, p.Gateway.Bucket, readWrite))
	if err != nil {
		return err
	}
	s3, err := minio.NewCore(inner, &minio.Options{
		Creds: credentials.NewStaticV4(own.ID, own.Secret, ""), Region: storagekey.Region, MaxRetries: 1,
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
	})
	if err != nil {
		return err
	}
	tidy := func(ctx context.Context, bucket string) error {
		return p.client.RemoveEmpty(ctx, p.Filer, path.Join(seaweed.BucketsPath, bucket))
	}
	return p.serveClients(ctx, swift.New(swift.Config{S3: *s3, Account: account, Bucket: p.Gateway.Bucket, Scratch: p.Scratch, Tidy: tidy, Now: time.Now}))
}
