package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func (a *app) sshConfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "ssh-config [NAME...]",
		Short:   "Print ssh_config entries for workspaces; by default, for all in the namespace",
		Example: a.examples("ssh-config thesis >> ~/.ssh/config"),
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, secret := range []string{"token", "password"} {
				if cmd.Flags().Changed(secret) {
					return fmt.Errorf("--%s would be written to a file and shown in the list of processes; put it in the kubeconfig", secret)
				}
			}
			workspaces, err := a.findWorkspaces(cmd.Context(), names)
			if err != nil {
				return err
			}
			self, err := a.ownCommand(cmd)
			if err != nil {
				return err
			}
			var config strings.Builder
			for _, ws := range workspaces {
				if err := checkNames(ws.Namespace, ws.Name); err != nil {
					return err
				}
				host := sshHost{self, ws.Namespace, ws.Name}
				// The file that this is appended to may not end its last line.
				fmt.Fprintf(&config, "\nHost %s\n  %s\n", host.alias(), strings.Join(host.options(), "\n  "))
			}
			_, err = io.WriteString(a.Out, config.String())
			return err
		},
	}
}

// findWorkspaces returns the named workspaces, or else all in the namespace.
func (a *app) findWorkspaces(ctx context.Context, names []string) ([]berth.Workspace, error) {
	hub, err := a.hub()
	if err != nil {
		return nil, err
	}
	var found berth.WorkspaceList
	for _, name := range names {
		ws, err := a.getWorkspace(ctx, hub, name)
		if err != nil {
			return nil, err
		}
		found.Items = append(found.Items, *ws)
	}
	if len(names) > 0 {
		return found.Items, nil
	}
	namespace, err := a.namespace()
	if err != nil {
		return nil, err
	}
	if err := hub.List(ctx, &found, client.InNamespace(namespace)); err != nil {
		return nil, fmt.Errorf("listing workspaces: %w", err)
	}
	if len(found.Items) == 0 {
		return nil, fmt.Errorf("namespace %q has no workspaces; see %q", namespace, a.name+" list -A")
	}
	return found.Items, nil
}

// sshHost is a workspace as OpenSSH sees it.
type sshHost struct {
	// self is a shell command that runs this program against the same hub.
	self            string
	namespace, name string
}

func (h sshHost) alias() string { return h.name + "." + h.namespace + ".berth" }

func (h sshHost) options() []string {
	proxy := h.self + " " + shellWords("ssh", "--stdio", "-n", h.namespace, h.name)
	return []string{
		"ProxyCommand " + strings.ReplaceAll(proxy, "%", "%%"),
		// The server makes a key for each connection; TLS has told who is at the other end.
		"StrictHostKeyChecking no",
		"UserKnownHostsFile /dev/null",
		"LogLevel ERROR",
		// The owner of a shared workspace can replace its server with one that asks a guest for secrets.
		"PasswordAuthentication no",
		"KbdInteractiveAuthentication no",
		"ForwardAgent no",
	}
}

// ownCommand returns a shell command that reaches this run's hub from any directory, whatever the
// environment and the current context are by then.
func (a *app) ownCommand(cmd *cobra.Command) (string, error) {
	program, err := os.Executable()
	if err != nil {
		return "", fmt.Errorf("finding this program: %w", err)
	}
	kubeconfig, err := a.kubeconfig.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return "", fmt.Errorf("reading the kubeconfig: %w", err)
	}
	words := []string{program}
	if files := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); len(files) > 0 && *a.kubeconfig.KubeConfig == "" {
		for i := range files {
			files[i] = absolute(files[i])
		}
		words = []string{"env", clientcmd.RecommendedConfigPathEnvVar + "=" + strings.Join(files, string(filepath.ListSeparator)), program}
	}
	if name := cmp.Or(*a.kubeconfig.Context, kubeconfig.CurrentContext); name != "" {
		words = append(words, "--context="+name)
	}
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) { words = append(words, repeatFlag(flag)...) })
	for _, word := range words {
		if strings.ContainsFunc(word, steersTerminal) {
			return "", fmt.Errorf("%q has a control character, which OpenSSH's settings cannot hold", word)
		}
	}
	return shellWords(words...), nil
}

// repeatFlag returns the arguments that give a shared flag its value again.
func repeatFlag(flag *pflag.Flag) (args []string) {
	if !flag.Changed {
		return nil
	}
	values := []string{flag.Value.String()}
	if list, ok := flag.Value.(pflag.SliceValue); ok {
		values = list.GetSlice()
	}
	switch flag.Name {
	case "namespace", "context":
		return nil
	case "kubeconfig", "certificate-authority", "client-certificate", "client-key", "extra-ca-file":
		values[0] = absolute(values[0])
	}
	for _, value := range values {
		args = append(args, "--"+flag.Name+"="+value)
	}
	return args
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil && path != "" {
		return whole
	}
	return path
}
