//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const nodePort = "service: {type: NodePort}"

// serve runs a gateway for the length of the test.
func (st *store) serve(t *testing.T, name, spec string) gateway {
	st.applyGateway(t, name, spec)
	t.Cleanup(func() {
		if !t.Failed() || !*reuse {
			must(t, st.clients[hub].Delete(context.WithoutCancel(t.Context()), named(&berth.StorageGateway{}, name)))
		}
	})
	return st.awaitGateway(t, name)
}

// reach waits until the node has its rules for a new Service.
func reach(t *testing.T, program string, args ...string) (out string) {
	t.Helper()
	eventually(t, program, func(context.Context) (err error) {
		out, err = run(t, nil, program, args...)
		return err
	})
	return out
}

func (st *store) testNFS(t *testing.T) {
	const spec = "protocol: NFS, bucket: data, " + nodePort + ", nfs: {clients: [%s]}"
	g := st.serve(t, "nfs", fmt.Sprintf(spec, st.gateway(t)))
	at := func(name string) string {
		return fmt.Sprintf("nfs://%s%s%s?nfsport=%s&mountport=%[4]s", g.Hostname(), g.Path, name, g.Port())
	}
	if listing := reach(t, "nfs-ls", at("")); !strings.Contains(listing, fmt.Sprint(len(st.large), " by-minio")) {
		t.Errorf("nfs-ls shows:\n%s", listing)
	}
	st.wantLarge(t, "nfs-cat", mustRun(t, nil, "nfs-cat", at("/by-minio")))
	mustRun(t, nil, "nfs-cp", st.largeFile(t), at("/by-nfs"))
	st.wantLarge(t, "nfs-cat", mustRun(t, nil, "nfs-cat", at("/by-nfs")))
	must(t, st.s3.has(t, "data", "by-nfs", st.large))

	st.applyGateway(t, "nfs", fmt.Sprintf(spec, "198.51.100.0/24"))
	g = st.awaitGateway(t, "nfs")
	eventually(t, "the gateway to turn the client away", func(ctx context.Context) error {
		if _, err := run(t, nil, "nfs-ls", at("")); err == nil {
			t.Fatal("an address that is not listed was served")
		}
		_, err := onNode(ctx, st.Node(east), `kubectl --kubeconfig=/etc/kubernetes/admin.conf logs -n berth-storage sg-nfs-0 | grep "Refused a client"`)
		return err
	})
}

func (st *store) testS3X(t *testing.T) {
	const host = "files.example.com"
	chain, key, err := certutil.GenerateSelfSignedCertKey(host, nil, nil)
	ca := filepath.Join(t.TempDir(), "ca.crt")
	must(t, errors.Join(err, os.WriteFile(ca, chain, 0o600)))
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, GenerateName: "files-"}, Type: corev1.SecretTypeTLS,
		Data: map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	}
	must(t, st.clients[hub].Create(t.Context(), secret))
	g := st.serve(t, "s3x", "protocol: S3X, "+nodePort+", tls: {secretName: "+secret.Name+"}")
	object := g.Scheme + "://" + host + "/data/log"
	anonymous := []string{"--silent", "--show-error", "--fail", "--cacert", ca, "--connect-to", host + ":443:" + g.Host}
	curl := func(args ...string) string {
		return reach(t, "curl", append(append(args, "--user", g.username+":"+g.password), anonymous...)...)
	}
	curl("-XPUT", "--data", "one ", object)
	curl("-XPUT", "--data", "two", object+"?op=append")
	curl("-XPUT", "--data", "W", object+"?offset=5")
	if whole, part := curl(object), curl("--range", "4-5", object); whole != "one tWo" || part != "tW" {
		t.Errorf("curl read %q, and of that %q", whole, part)
	}
	_, err = run(t, nil, "curl", append(anonymous, object)...)
	wantRefused(t, "curl without credentials", "401", err)
}

// qemu's tools speak iSCSI through libiscsi.
func (st *store) testISCSI(t *testing.T) {
	const spec = "protocol: ISCSI, bucket: data, " + nodePort + ", iscsi: {size: %s}"
	g := st.serve(t, "disk", fmt.Sprintf(spec, "16Mi"))
	as := func(password string) string {
		return fmt.Sprintf("iscsi://%s%%%s@%s%s", g.username, password, g.Host, g.Path)
	}
	reach(t, "iscsi-inq", as(g.password))
	mustRun(t, nil, "qemu-img", "convert", "-n", "-t", "writeback", "-f", "raw", "-O", "raw", st.largeFile(t), as(g.password))

	st.applyGateway(t, "disk", fmt.Sprintf(spec, "32Mi")) // so it is read from the store, by another pod
	g = st.awaitGateway(t, "disk")
	if size := reach(t, "iscsi-readcapacity16", "--size", as(g.password)); strings.TrimSpace(size) != fmt.Sprint(32<<20) {
		t.Errorf("the disk has %s bytes", size)
	}
	back := filepath.Join(t.TempDir(), "back")
	mustRun(t, nil, "qemu-img", "convert", "-f", "raw", "-O", "raw", as(g.password), back)
	content, err := os.ReadFile(back)
	must(t, err)
	st.wantLarge(t, "libiscsi", string(content[:len(st.large)]))
	for what, address := range map[string]string{"no credentials": g.String(), "a wrong password": as("0123456789abcdef")} {
		_, err := run(t, nil, "iscsi-inq", address)
		wantRefused(t, what, "Authentication failure", err)
	}
}

func (st *store) testSwift(t *testing.T) {
	g := st.serve(t, "swift", "protocol: Swift, instances: 2, "+nodePort)
	as := func(password string) []string {
		return []string{
			"ST_AUTH=" + g.String(), "ST_USER=" + g.username, "ST_KEY=" + password,
			"RCLONE_SWIFT_AUTH=" + g.String(), "RCLONE_SWIFT_USER=" + g.username, "RCLONE_SWIFT_KEY=" + password, "RCLONE_RETRIES=1",
		}
	}
	env := as(g.password)
	eventually(t, "swift", func(context.Context) error { _, err := run(t, env, "swift", "stat"); return err })
	st.wantLarge(t, "swift", mustRun(t, env, "swift", "download", "--output=-", "data", "by-minio"))
	st.wantLarge(t, "rclone", mustRun(t, env, rclone(t), "cat", ":swift:data/by-rclone"))
	mustRun(t, env, "swift", "upload", "--object-name=a/by-swift", "--meta=Color:red", "box", st.largeFile(t))
	mustRun(t, env, rclone(t), "copyto", st.largeFile(t), ":swift:box/by-rclone")
	st.wantLarge(t, "swift", mustRun(t, env, "swift", "download", "--output=-", "box", "by-rclone"))
	st.wantLarge(t, "rclone", mustRun(t, env, rclone(t), "cat", ":swift:box/a/by-swift"))
	listing, details := mustRun(t, env, "swift", "list", "box"), mustRun(t, env, "swift", "stat", "box", "a/by-swift")
	if listing != "a/by-swift\nby-rclone\n" || !strings.Contains(details, "Meta Color: red") {
		t.Errorf("swift lists %q, and shows:\n%s", listing, details)
	}
	mustRun(t, env, "swift", "delete", "box")
	_, err := run(t, as("wrong"), "swift", "list")
	wantRefused(t, "swift with a wrong key", "401", err)
	_, err = run(t, as("wrong"), rclone(t), "lsd", ":swift:")
	wantRefused(t, "rclone with a wrong key", "Authorization Failed", err)
}

func (st *store) awaitLag(t *testing.T, link string) {
	eventually(t, "the link to catch up", func(ctx context.Context) error {
		var found berth.StorageGateway
		err := st.clients[hub].Get(ctx, client.ObjectKey{Name: link}, &found)
		if lag := found.Status.LagSeconds; lag == nil || *lag > 0 {
			return errors.Join(err, fmt.Errorf("its status is %+v", found.Status))
		}
		return err
	})
}

// testSiteLink makes the relayed link on west, which reaches the hub only through its proxy.
func (st *store) testSiteLink(t *testing.T) {
	st.apply(t, "kind: StorageGateway\nmetadata: {name: far}\nspec: {storageCluster: %s, protocol: S3, %s}", farStore, nodePort)
	const link = "kind: StorageGateway\nmetadata: {name: %s}\nspec: {storageCluster: %s, protocol: SiteLink, bucket: %s, siteLink: {remote: %s, %s}}"
	st.apply(t, link, "relayed", farStore, "data", storeName, "direction: Both")
	st.apply(t, link, "direct", storeName, "private", farStore, "route: Direct")
	far := st.awaitGateway(t, "far")
	for _, name := range []string{"relayed", "direct"} {
		st.awaitGateway(t, name)
		st.awaitLag(t, name)
	}
	must(t, errors.Join(far.has(t, "data", "by-minio", st.large), far.has(t, "private", "secret", []byte("not for workspaces"))))
	far.put(t, "data", "from-west", st.large)
	st.s3.await(t, "data", "from-west", st.large)

	loop := &berth.StorageGateway{ObjectMeta: metav1.ObjectMeta{Name: "loop"}, Spec: berth.StorageGatewaySpec{
		StorageCluster: storeName, Protocol: berth.ProtocolSiteLink, Bucket: "data", SiteLink: &berth.SiteLink{Remote: farStore},
	}}
	wantRefused(t, "a second link", "loop", st.clients[hub].Create(t.Context(), loop))
	for _, name := range []string{"relayed", "direct", "far"} {
		must(t, st.clients[hub].Delete(t.Context(), named(&berth.StorageGateway{}, name)))
	}
}
