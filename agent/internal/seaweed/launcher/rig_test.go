package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/e2e/testbed"
	"github.com/berth-project/berth/pkg/storagekey"
)

// patience bounds a wait. It is no speed limit.
const patience = 2 * time.Minute

var gatewayAccount = storagekey.Account{ID: "admin", Secret: "a password of the gateway"}

func TestMain(m *testing.M) {
	weed, err := testbed.Tool(context.Background(), "weed")
	if err == nil {
		err = os.Setenv("PATH", filepath.Dir(weed)+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var last error
	if await(ctx, what, func() error { last = check(); return last }) != nil {
		t.Fatalf("waiting for %s: %v", what, last)
	}
}

var lastPort atomic.Int32

// serverPort is free, and so is its gRPC port. Both are below those that the kernel gives out.
func serverPort(t *testing.T) int {
	for {
		port := 12000 + os.Getpid()%80*100 + int(lastPort.Add(1))
		var listen net.ListenConfig
		first, err := listen.Listen(t.Context(), "tcp", hostPort(loopback, port))
		if err != nil {
			continue
		}
		second, err := listen.Listen(t.Context(), "tcp", hostPort(loopback, seaweed.RPCPort(port)))
		if first.Close(); err == nil {
			second.Close()
			return port
		}
	}
}

// process is a launcher that runs in the test's own, with the real weed.
type process struct {
	seaweed.Config

	stop func()
}

func (p *process) address() string { return hostPort(loopback, p.Port) }

// store is one on loopback.
type store struct {
	key           storagekey.Key
	client        seaweed.Client
	copies        int
	master, filer *process
	servers       []*process
}

func (s *store) describe(t *testing.T, role seaweed.Role) *process {
	// A socket's path must be short, which those of t.TempDir are not.
	root, err := os.MkdirTemp("", "pod") //nolint:usetesting // See above.
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(root)) })
	p := &process{Config: seaweed.Config{
		Role: role, Store: "test", Name: strings.ToLower(string(role)), Inputs: root, Scratch: root, Bind: loopback, Host: loopback, Port: serverPort(t),
		Copies: s.copies, VolumeMiB: 64, Disks: []seaweed.Disk{{ID: "/data", Path: filepath.Join(root, "data")}},
	}}
	p.give(t, seaweed.StoreFiles, storagekey.EntryKey, string(s.key))
	p.give(t, seaweed.GatewayFiles, storagekey.EntryUsername, gatewayAccount.ID)
	p.give(t, seaweed.GatewayFiles, storagekey.EntryPassword, gatewayAccount.Secret+"\n")
	if s.master != nil {
		p.Masters = []string{s.master.address()}
	}
	if s.filer != nil {
		p.Filer = s.filer.address()
	}
	return p
}

func (p *process) give(t *testing.T, input, name, content string) {
	must(t, errors.Join(os.MkdirAll(filepath.Join(p.Inputs, input), 0o700), os.WriteFile(filepath.Join(p.Inputs, input, name), []byte(content), 0o600)))
}

// start returns once the process serves.
func (p *process) start(t *testing.T) *process {
	t.Helper()
	must(t, os.RemoveAll(filepath.Join(p.Scratch, readyFile)))
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	ended, config := make(chan error, 1), p.Config
	go func() { ended <- Run(ctx, config) }()
	p.stop = sync.OnceFunc(func() {
		if cancel(); len(ended) == 0 {
			must(t, <-ended)
		}
	})
	t.Cleanup(p.stop)
	eventually(t, p.Name+" to serve", func() error {
		if len(ended) > 0 {
			err := <-ended
			ended <- err
			t.Fatalf("%s has ended: %v", p.Name, err)
		}
		_, err := os.Stat(filepath.Join(p.Scratch, readyFile))
		return err
	})
	return p
}

func startStore(t *testing.T, servers, copies int, buckets ...string) *store {
	s := &store{key: storagekey.New(), copies: copies}
	identity, err := s.key.Identity("test")
	must(t, err)
	s.client, err = seaweed.NewClient(identity, nil)
	must(t, err)
	s.master = s.describe(t, seaweed.RoleMaster).start(t)
	for range servers {
		s.servers = append(s.servers, s.describe(t, seaweed.RoleVolume).start(t))
	}
	s.filer = s.describe(t, seaweed.RoleFiler).start(t)
	for _, bucket := range buckets {
		must(t, s.client.EnsureBucket(t.Context(), s.filer.address(), bucket))
	}
	return s
}

func (s *store) put(t *testing.T, name string, content []byte) {
	t.Helper()
	eventually(t, "a write of "+name, func() error {
		_, err := s.client.Ask(t.Context(), seaweed.Call{Method: http.MethodPut, Server: s.filer.address(), Path: seaweed.BucketsPath + "/" + name, Body: bytes.NewReader(content)})
		return err
	})
}

func (s *store) has(ctx context.Context, name string, want []byte) error {
	answer, err := s.client.Ask(ctx, seaweed.Call{Method: http.MethodGet, Server: s.filer.address(), Path: seaweed.BucketsPath + "/" + name})
	if err == nil && !bytes.Equal(answer.Body, want) {
		return fmt.Errorf("%s has %d bytes that start with %.20q, want %d that start with %.20q", name, len(answer.Body), answer.Body, len(want), want)
	}
	return err
}

func s3Client(t *testing.T, gateway *process, account storagekey.Account) *minio.Client {
	client, err := minio.New(gateway.address(), &minio.Options{
		Creds: credentials.NewStaticV4(account.ID, account.Secret, ""), Region: storagekey.Region, Transport: &http.Transport{}, MaxRetries: 1,
	})
	must(t, err)
	return client
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// exchange is a request to a gateway, and what must come of it.
type exchange struct {
	method, path string
	header       http.Header
	body         string

	status int
	// answer and answerHeader are checked if they are set.
	answer       string
	answerHeader http.Header
}

func (e exchange) run(t *testing.T, gateway *process, credentials http.Header) http.Header {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), e.method, "http://"+gateway.address()+e.path, strings.NewReader(e.body))
	must(t, err)
	maps.Copy(request.Header, credentials)
	maps.Copy(request.Header, e.header)
	if request.Header.Get("Transfer-Encoding") != "" {
		request.ContentLength = -1
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != e.status || e.answer != "" && string(answer) != e.answer {
		t.Errorf("%s %s gave %d %q, %v; want %d %q", e.method, e.path, response.StatusCode, answer, err, e.status, e.answer)
	}
	for name := range e.answerHeader {
		if got, want := response.Header.Get(name), e.answerHeader.Get(name); got != want {
			t.Errorf("%s %s gave %s: %q, want %q", e.method, e.path, name, got, want)
		}
	}
	return response.Header
}

func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Set(pairs[i], pairs[i+1])
	}
	return h
}
