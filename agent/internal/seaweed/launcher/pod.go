package launcher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/pkg/storagekey"
)

// pod is one run of the launcher.
type pod struct {
	seaweed.Config
	tasks

	// These are set by signIn.
	key      storagekey.Key
	identity storagekey.Identity
	client   seaweed.Client
}

// input reads one of the pod's files. One that is missing is empty.
func (p *pod) input(directory, name string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(p.Inputs, directory, name)) //nolint:gosec // The agent names it.
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func (p *pod) scratch(name string) string { return filepath.Join(p.Scratch, name) }

// configDir is where weed finds its settings. Without it, weed signs in to nothing.
const configDir = "config"

// signIn gives the pod its identity, and has weed demand and show a certificate on every connection.
func (p *pod) signIn(hosts ...string) error {
	text, err := p.input(seaweed.StoreFiles, storagekey.EntryKey)
	if err != nil {
		return err
	}
	if p.key, err = storagekey.Parse(text); err != nil {
		return RefusedError(err.Error())
	}
	if p.identity, err = p.key.Identity(p.Name, append(hosts, loopback)...); err != nil {
		return err
	}
	if p.client, err = seaweed.NewClient(p.identity, nil); err != nil {
		return err
	}
	ca, certificate, key := p.configFile("ca.crt"), p.configFile("tls.crt"), p.configFile("tls.key")
	var settings strings.Builder
	fmt.Fprintf(&settings, "[grpc]\nca = %q\n", ca)
	for section := range strings.FieldsSeq("grpc.master grpc.volume grpc.filer grpc.s3 grpc.client https.master https.volume https.filer https.client") {
		fmt.Fprintf(&settings, "[%s]\nenabled = true\nca = %q\ncert = %q\nkey = %q\n", section, ca, certificate, key)
	}
	return errors.Join(
		os.MkdirAll(p.scratch(configDir), 0o700),
		os.WriteFile(ca, p.identity.Authority, 0o600),
		os.WriteFile(certificate, p.identity.Certificate, 0o600),
		os.WriteFile(key, p.identity.PrivateKey, 0o600),
		os.WriteFile(p.configFile("security.toml"), []byte(settings.String()), 0o600))
}

func (p *pod) configFile(name string) string { return filepath.Join(p.Scratch, configDir, name) }

// weedIn returns a command for SeaweedFS, which reads its settings from the directory that it runs in.
// It gets none of the pod's variables, since they could name a proxy or an S3 account.
func (p *pod) weedIn(ctx context.Context, directory string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "weed", append([]string{"-logtostderr=true"}, args...)...) //nolint:gosec // The agent chooses them.
	cmd.Dir, cmd.Env = directory, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Scratch, "TMPDIR=" + p.Scratch, "TZ=UTC"}
	return cmd
}

func (p *pod) startWeed(ctx context.Context, args ...string) {
	p.startProcess(ctx, syscall.SIGTERM, func(ctx context.Context) *exec.Cmd { return p.weedIn(ctx, p.scratch(configDir), args...) })
}

func (p *pod) listen(ctx context.Context) (net.Listener, error) {
	return new(net.ListenConfig).Listen(ctx, "tcp", hostPort(p.Bind, p.Port))
}

// self is where the pod reaches its own server.
func (p *pod) self() string { return hostPort(loopback, p.Port) }

// host is the name or address by which others reach the pod.
func (p *pod) host() (string, error) {
	if p.Interface == "" {
		return p.Host, nil
	}
	found, err := net.InterfaceByName(p.Interface)
	if err != nil {
		return "", refuse("the node has no network interface %q; change spec.network.interface", p.Interface)
	}
	addresses, err := found.Addrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLinkLocalUnicast() {
			return network.IP.String(), nil
		}
	}
	return "", errors.Join(refuse("the node's network interface %q has no address", p.Interface), err)
}
