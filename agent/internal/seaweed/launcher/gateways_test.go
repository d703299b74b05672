package launcher

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/pkg/storagekey"
)

func TestObjectGateways(t *testing.T) {
	t.Parallel()
	s := startStore(t, 1, 1, "data", "other", storagekey.SnapshotsBucket)
	s.put(t, "other/secret", []byte("not yours"))
	s3 := s.describe(t, seaweed.RoleS3)
	s3.Gateway.Grants = []seaweed.Grant{{Bucket: "data", Readers: []string{"guests"}, Writers: []string{"team"}}}
	s3.start(t)
	t.Run("ServersAdmitOnlyTheStore", s.testServersAdmitOnlyTheStore)
	t.Run("S3", func(t *testing.T) { s.testS3(t, s3) })
	t.Run("S3X", func(t *testing.T) { s.testS3X(t, s3Client(t, s3, gatewayAccount)) })
	t.Run("Swift", func(t *testing.T) { s.testSwift(t, s3Client(t, s3, gatewayAccount)) })
}

func (s *store) testServersAdmitOnlyTheStore(t *testing.T) {
	foreign, err := storagekey.New().Identity("test")
	must(t, err)
	certificate, err := tls.X509KeyPair(foreign.Certificate, foreign.PrivateKey)
	must(t, err)
	for _, server := range []*process{s.master, s.servers[0], s.filer} {
		for _, port := range []int{server.Port, seaweed.RPCPort(server.Port)} {
			// With TLS 1.3 a client learns of its refusal only when it reads.
			config := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"h2"}, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate, nil }}
			conn, err := (&tls.Dialer{Config: config}).DialContext(t.Context(), "tcp", hostPort(loopback, port))
			if err == nil {
				_, err = conn.Read(make([]byte, 1))
				conn.Close()
			}
			if err == nil || !strings.Contains(err.Error(), "remote error: tls") {
				t.Errorf("port %d of the %s answered another store's certificate with %v", port, server.Name, err)
			}
		}
	}
}

func read(t *testing.T, client *minio.Client, bucket, key string) ([]byte, error) {
	object, err := client.GetObject(t.Context(), bucket, key, minio.GetObjectOptions{})
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

func write(t *testing.T, client *minio.Client, bucket, key string, content []byte) error {
	_, err := client.PutObject(t.Context(), bucket, key, bytes.NewReader(content), int64(len(content)), minio.PutObjectOptions{PartSize: 5 << 20})
	return err
}

func (s *store) testS3(t *testing.T, gateway *process) {
	ctx, large := t.Context(), noise(11<<20)
	admin, team, guests := s3Client(t, gateway, gatewayAccount), s3Client(t, gateway, s.key.Account("data", "team")), s3Client(t, gateway, s.key.Account("data", "guests"))
	const odd = "a b/ü+%2e&?#.txt"
	must(t, errors.Join(write(t, team, "data", "large", large), write(t, team, "data", odd, []byte("odd")), write(t, team, "data", "d/.hidden", nil)))
	_, err := team.CopyObject(ctx, minio.CopyDestOptions{Bucket: "data", Object: "copy"}, minio.CopySrcOptions{Bucket: "data", Object: odd})
	must(t, err)
	for key, want := range map[string][]byte{"large": large, odd: []byte("odd"), "copy": []byte("odd")} {
		if got, err := read(t, guests, "data", key); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s has %d bytes, %v; want %d", key, len(got), err, len(want))
		}
	}
	list := func(client *minio.Client, bucket, prefix string) (keys []string, err error) {
		for object := range client.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true}) {
			keys, err = append(keys, object.Key), errors.Join(err, object.Err)
		}
		return keys, err
	}
	if keys, err := list(guests, "data", "d/."); err != nil || !slices.Equal(keys, []string{"d/.hidden"}) {
		t.Errorf("the hidden files are %q, %v", keys, err)
	}

	errorOf := func(_ any, err error) error { return err }
	removeAll := func(key string) (err error) {
		objects := make(chan minio.ObjectInfo, 1)
		objects <- minio.ObjectInfo{Key: key}
		close(objects)
		for failure := range team.RemoveObjects(ctx, "data", objects, minio.RemoveObjectsOptions{}) {
			err = failure.Err
		}
		return err
	}
	must(t, removeAll("copy"))
	const public = `{"Version":"2012-10-17","Statement":[{"Effect":"Allow","Principal":"*","Action":"s3:GetObject","Resource":"arn:aws:s3:::data/*"}]}`
	for name, tc := range map[string]struct {
		err  error
		code string
	}{
		"no credentials":         {errorOf(read(t, s3Client(t, gateway, storagekey.Account{}), "data", "large")), "AccessDenied"},
		"a wrong password":       {errorOf(read(t, s3Client(t, gateway, storagekey.Account{ID: gatewayAccount.ID, Secret: "x"}), "data", "large")), "SignatureDoesNotMatch"},
		"a namespace not listed": {errorOf(read(t, s3Client(t, gateway, s.key.Account("data", "others")), "data", "large")), "InvalidAccessKeyId"},
		"a reader's write":       {write(t, guests, "data", "new", nil), "AccessDenied"},
		"another bucket":         {errorOf(read(t, team, "other", "secret")), "AccessDenied"},
		"its listing":            {errorOf(list(team, "other", "")), "AccessDenied"},
		"a path that leaves":     {errorOf(read(t, team, "data", "../other/secret")), "InvalidArgument"},
		"one with a backslash":   {errorOf(read(t, team, "data", `..\`+`other\secret`)), "InvalidArgument"},
		"a prefix that leaves":   {errorOf(list(team, "data", "../other/")), "InvalidArgument"},
		"a delete that leaves":   {removeAll("../other/secret"), "InvalidArgument"},
		"a name that is another": {write(t, team, "data", "d//.hidden", nil), "InvalidArgument"},
		"a copy from elsewhere": {errorOf(team.CopyObject(ctx, minio.CopyDestOptions{Bucket: "data", Object: "loot"},
			minio.CopySrcOptions{Bucket: "other", Object: "secret"})), "NotImplemented"},
		"a policy":             {team.SetBucketPolicy(ctx, "data", public), "NotImplemented"},
		"deleting the bucket":  {team.RemoveBucket(ctx, "data"), "AccessDenied"},
		"deleting a full one":  {admin.RemoveBucket(ctx, "other"), "BucketNotEmpty"},
		"the hub's own bucket": {errorOf(list(admin, storagekey.SnapshotsBucket, "")), "InvalidArgument"},
	} {
		if response, _ := errors.AsType[minio.ErrorResponse](tc.err); response.Code != tc.code {
			t.Errorf("%s gave %q (%v), want %s", name, response.Code, tc.err, tc.code)
		}
	}
	must(t, s.has(ctx, "other/secret", []byte("not yours")))
}

func (s *store) testS3X(t *testing.T, s3 *minio.Client) {
	gateway := s.describe(t, seaweed.RoleS3X)
	gateway.Gateway.Bucket = "data"
	gateway.start(t)
	basic := func(secret string) http.Header {
		return header("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(gatewayAccount.ID+":"+secret)))
	}
	must(t, write(t, s3, "data", "x/log", []byte("0123")))
	before, err := s3.StatObject(t.Context(), "data", "x/log", minio.StatObjectOptions{})
	must(t, err)
	const log, get, put = "/data/x/log", http.MethodGet, http.MethodPut
	for _, e := range []exchange{
		{method: put, path: log + "?op=append", body: "4567", status: 204},
		{method: put, path: log + "?offset=2", body: "ab", status: 204},
		{method: get, path: log, status: 200, answer: "01ab4567"},
		{method: get, path: log, header: header("Range", "bytes=3-5"), status: 206, answer: "b45"},
		{method: put, path: log + "?offset=0", body: "X", status: 204},
		{method: put, path: log + "?offset=10", body: "Z", status: 204},
		{method: put, path: log + "?offset=3", status: 400},
		{method: put, path: log + "?offset=-1", body: "?", status: 400},
		{method: put, path: log + "?mv.from=/buckets/other/secret", status: 400},
		{method: put, path: log + "?op=append", status: 204},
		{method: get, path: log, status: 200, answer: "X1ab4567\x00\x00Z"},
		{method: put, path: "/data/x/new?offset=0", body: "new", status: 204},
		{method: get, path: "/data/x/", status: 200, answer: `[{"name":"log","size":11},{"name":"new","size":3}]` + "\n"},
		{method: put, path: "/data/x", body: "?", status: 409},
		{method: http.MethodDelete, path: "/data/x", status: 409},
		{method: http.MethodDelete, path: "/data/x/new", status: 204},
		{method: get, path: "/data/x/new", status: 404},
		{method: get, path: "/other/secret", status: 403},
		{method: get, path: "/data/%2e%2e/other/secret", status: 400},
		{method: get, path: log, header: basic("wrong"), status: 401},
		{method: get, path: log, header: header("Authorization", ""), status: 401},
	} {
		e.run(t, gateway, basic(gatewayAccount.Secret))
	}
	must(t, write(t, s3, "data", "x/many", []byte("0123")))
	var appends sync.WaitGroup
	for range 16 {
		appends.Go(func() {
			exchange{method: put, path: "/data/x/many?op=append", body: "+", status: 204}.run(t, gateway, basic(gatewayAccount.Secret))
		})
	}
	appends.Wait()
	if after, err := s3.StatObject(t.Context(), "data", "x/many", minio.StatObjectOptions{}); err != nil || after.Size != 20 || after.ETag == before.ETag {
		t.Errorf("after 16 appends at once S3 shows %d bytes and the ETag %s, %v; want 20, and not the first four's", after.Size, after.ETag, err)
	}
}

func (s *store) testSwift(t *testing.T, s3 *minio.Client) {
	gateway := s.describe(t, seaweed.RoleSwift).start(t)
	signIn := exchange{method: http.MethodGet, path: seaweed.SwiftAuthPath, status: 200, answerHeader: header("X-Storage-Url", "http://"+gateway.address()+"/v1/AUTH_berth")}
	token := signIn.run(t, gateway, header("X-Auth-User", gatewayAccount.ID, "X-Auth-Key", gatewayAccount.Secret)).Get("X-Auth-Token")
	must(t, write(t, s3, "data", "parts", noise(6<<20)))
	const box, get, head, put, helloMD5 = "/v1/AUTH_berth/box", http.MethodGet, http.MethodHead, http.MethodPut, "5d41402abc4b2a76b9719d911017c592"
	exchanges := []exchange{
		{method: get, path: seaweed.SwiftAuthPath, header: header("X-Auth-User", gatewayAccount.ID, "X-Auth-Key", "wrong"), status: 401},
		{method: get, path: box, header: header("X-Auth-Token", "9"+token), status: 401},
		{method: put, path: box + "/a", body: "hello", status: 404},
		{method: put, path: box, header: header("X-Container-Meta-Team", "R&D, ü"), status: 201},
		{method: put, path: box, status: 202},
		{method: put, path: box + "/a", body: "hello", header: header("Etag", helloMD5, "X-Object-Meta-Color", "red", "Content-Type", "text/plain"), status: 201},
		{method: put, path: box + "/a", body: "wrong", header: header("Etag", helloMD5), status: 422},
		{method: put, path: box + "/d/b", body: "hello", header: header("Transfer-Encoding", "chunked"), status: 201, answerHeader: header("Etag", helloMD5)},
		{method: put, path: box + "/d.c", status: 201},
		{method: get, path: box + "/a", status: 200, answer: "hello", answerHeader: header("Etag", helloMD5, "X-Object-Meta-Color", "red", "Content-Type", "text/plain")},
		{method: get, path: box + "/a", header: header("Range", "bytes=1-3"), status: 206, answer: "ell"},
		{method: get, path: box + "/a", header: header("If-None-Match", helloMD5), status: 304},
		{method: get, path: box + "/d.c", status: 200, answerHeader: header("Content-Length", "0")},
		{method: http.MethodPost, path: box + "/a", header: header("X-Object-Meta-Size", "big"), status: 202},
		{method: "COPY", path: box + "/a", header: header("Destination", "box/e"), status: 201},
		{method: get, path: box + "/e", status: 200, answer: "hello", answerHeader: header("X-Object-Meta-Size", "big", "X-Object-Meta-Color", "", "Content-Type", "text/plain")},
		{method: get, path: box, status: 200, answer: "a\nd/b\nd.c\ne\n", answerHeader: header("X-Container-Meta-Team", "R&D, ü", "X-Container-Bytes-Used", "15")},
		{method: get, path: box + "?delimiter=/", status: 200, answer: "a\nd/\nd.c\ne\n"},
		{method: get, path: box + "?delimiter=/&marker=d/", status: 200, answer: "d.c\ne\n"},
		{method: get, path: box + "?marker=d/b&limit=1", status: 200, answer: "d.c\n"},
		{method: get, path: box + "?marker=d.c", status: 200, answer: "e\n"},
		{method: get, path: box + "?marker=e", status: 204},
		{method: get, path: box + "?prefix=d/", status: 200, answer: "d/b\n"},
		{method: get, path: box + "?prefix=../other/", status: 400},
		{method: get, path: "/v1/AUTH_berth", status: 200, answer: "box\ndata\nother\n"},
		{method: head, path: "/v1/AUTH_berth/data/parts", status: 200, answerHeader: header("X-Static-Large-Object", "True", "Content-Length", fmt.Sprint(6<<20))},
		{method: put, path: box + "/f", header: header("X-Object-Manifest", "box/d"), status: 501},
		{method: put, path: box + "/f", header: header("X-Copy-From", storagekey.SnapshotsBucket+"/x"), status: 400},
		{method: http.MethodDelete, path: box, status: 409},
		{method: http.MethodDelete, path: box + "/missing", status: 404},
	}
	for _, name := range []string{"/a", "/d/b", "/d.c", "/e", ""} {
		exchanges = append(exchanges, exchange{method: http.MethodDelete, path: box + name, status: 204})
	}
	for _, e := range exchanges {
		e.run(t, gateway, header("X-Auth-Token", token))
	}
}
