package agent

import (
	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/agent/internal/podexec"
)

// Pods is how an agent gets at running pods. The zero value suits an agent inside its cluster.
type Pods struct {
	// Dial connects to a pod's IP:PORT. The default does so directly, and refuses addresses that no pod has.
	Dial podexec.Dialer
	// Runner defaults to one that works through the member's API server.
	Runner PodRunner
	// SSHServers is the directory that holds berth-ssh-ARCHITECTURE. Defaults to the running program's.
	SSHServers string
}

type (
	// PodRunner runs commands in containers and reads their logs.
	PodRunner = podexec.Runner
	// PodCommand is a program for a [PodRunner] to run.
	PodCommand = podexec.Command
	// PodExitError says that a [PodCommand] ran, and failed.
	PodExitError = podexec.ExitError
)

func (p *Pods) setDefaults(config *rest.Config) (err error) {
	if p.Dial == nil {
		p.Dial = podexec.Dial
	}
	if p.Runner == nil {
		p.Runner, err = podexec.New(config)
	}
	return err
}
