// Package kindstack sets Berth up on three kind clusters as a user would, with the berth command. The
// demo and the kind tests share it.
package kindstack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"

	"github.com/berth-project/berth/e2e/fleet"
)

// The names of the clusters, of their kubeconfig contexts and of the members.
const (
	Hub  = "hub"
	East = "east"
	West = "west"
)

// The images of the sample kinds.
const (
	ShellImage      = "berth.local/shell:dev"
	JupyterLabImage = "berth.local/jupyterlab:dev"
	CodeServerImage = "berth.local/codeserver:dev"
)

// StorageImage is the one with SeaweedFS, which make storage-image builds.
const StorageImage = "berth.local/seaweedfs:dev"

// HubPort is the NodePort that members dial. Browsers reach it at a port of this machine.
const HubPort = 30443

// Domain is the hub's name for browsers, with the workspaces below it. Browsers need no DNS for it.
const Domain = "berth.localhost"

// Options say where a stack lives.
type Options struct {
	// Prefix goes before the clusters' names in kind.
	Prefix string
	// Reuse adopts clusters that are running, and leaves them so.
	Reuse bool
	// EastWorkers is how many nodes east has beside its control plane.
	EastWorkers int
	// CLI is the path of the berth command.
	CLI string
	// Kubeconfig is the file to write. Its current context is the hub.
	Kubeconfig string
	// Log receives what installing and joining print.
	Log io.Writer
}

// Stack is the three running clusters.
type Stack struct {
	*fleet.Fleet
	Options

	image, imageID string
}

// Start starts the clusters, with Berth's image on each and the shell image on the members. $BERTH_IMAGE
// and $BERTH_NODE_IMAGE override the images of Berth and of the nodes.
func Start(ctx context.Context, options Options) (*Stack, error) {
	s := &Stack{Options: options, image: cmp.Or(os.Getenv("BERTH_IMAGE"), "berth.local/berth:dev")}
	var err error
	if s.imageID, err = Docker(ctx, "image", "inspect", "--format={{.Id}}", s.image); err != nil {
		return nil, fmt.Errorf("finding Berth's image, which make images builds: %w", err)
	}
	provider := fleet.Kind{NodeImage: os.Getenv("BERTH_NODE_IMAGE"), Prefix: options.Prefix, Reuse: options.Reuse}
	specs := []fleet.Spec{{Name: Hub, Publish: []fleet.Port{{NodePort: HubPort}}}, {Name: East, Workers: options.EastWorkers}, {Name: West}}
	if s.Fleet, err = fleet.Start(ctx, provider, specs...); err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Stack) prepare(ctx context.Context) error {
	if err := s.WriteKubeconfig(s.Kubeconfig); err != nil {
		return err
	}
	if err := s.LoadImages(ctx, s.image); err != nil {
		return err
	}
	return errors.Join(s.Cluster(East).LoadImages(ctx, ShellImage), s.Cluster(West).LoadImages(ctx, ShellImage))
}

// Delete removes the clusters with this prefix, if there are any.
func Delete(prefix string) error { return fleet.Kind{Prefix: prefix}.Delete(Hub, East, West) }

// GatewayURL returns the address at which a browser on this machine reaches the hub.
func (s *Stack) GatewayURL() (string, error) {
	address, err := s.Cluster(Hub).HostAddress(HubPort)
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(address)
	return "https://" + net.JoinHostPort(Domain, port), err
}

// Install installs or upgrades the hub.
func (s *Stack) Install(ctx context.Context, flags ...string) error {
	gateway, err := s.GatewayURL()
	if err != nil {
		return err
	}
	hub, err := s.Client(Hub)
	if err != nil {
		return err
	}
	if err := OfferStoreVolume(ctx, hub, s.Node(Hub)); err != nil {
		return fmt.Errorf("making a volume for the snapshot store: %w", err)
	}
	return s.deploy(ctx, append([]string{
		"install", "--service-type", "NodePort", "--node-port", strconv.Itoa(HubPort),
		"--set-string", "store.volume.storageClassName=" + StoreClass,
		"--set-string", "gateway.url=" + gateway, "--set-string", "gateway.domain=" + Domain,
	}, flags...)...)
}

// Join joins a cluster under its own name, or upgrades its agent.
func (s *Stack) Join(ctx context.Context, member string, flags ...string) error {
	return s.deploy(ctx, append([]string{"join", member, "--member-context", member}, flags...)...)
}

func (s *Stack) deploy(ctx context.Context, args ...string) error {
	// A new build keeps its tag, so only the annotation makes the pod run it.
	return s.Run(ctx, append(args, "--image", s.image, "--set-string", "podAnnotations.image-id="+s.imageID)...)
}

// Run runs the berth command with its output in the log.
func (s *Stack) Run(ctx context.Context, args ...string) error {
	cmd := s.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = s.Log, s.Log
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("berth %s: %w", args[0], err)
	}
	return nil
}

// Command returns the berth command, aimed at the hub.
func (s *Stack) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.CLI, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig)
	return cmd
}

// Node returns the name of a cluster's control plane, which is also that of its container.
func (s *Stack) Node(cluster string) string { return s.Prefix + cluster + "-control-plane" }

// Worker does the same for a cluster's first worker.
func (s *Stack) Worker(cluster string) string { return s.Prefix + cluster + "-worker" }

// Docker runs the docker command and returns its output, trimmed.
func Docker(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("docker %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(out)), nil
}
