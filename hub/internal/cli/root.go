// Package cli is the berth command. Results go to standard output; progress, warnings and errors go to
// standard error.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

const systemNamespace = "berth-system"

// app is what every command shares.
type app struct {
	*terminal

	// name is how the user calls the program: "berth" or "kubectl berth".
	name        string
	kubeconfig  *genericclioptions.ConfigFlags
	extraCAFile string
}

// Run executes a command line, which starts with the program's name, and returns the exit code.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	a := &app{terminal: &terminal{IOStreams: streams}, name: "berth", kubeconfig: genericclioptions.NewConfigFlags(true)}
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl-") {
		a.name = "kubectl berth"
	}
	root := a.rootCommand()
	root.SetArgs(args[1:])
	err := root.ExecuteContext(ctx)
	if code, ok := errors.AsType[exitCodeError](err); ok {
		return int(code)
	}
	if meta.IsNoMatchError(err) {
		err = a.notInstalled("this cluster does not serve berth.dev")
	}
	if err != nil {
		a.fail(byCause(err))
		return 1
	}
	return 0
}

// byCause words a refused object's faults one to a line, without the name of the webhook that found them.
func byCause(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(refusal) {
		return err
	}
	details := refusal.Status().Details
	if details == nil || len(details.Causes) == 0 {
		return err
	}
	lines := []string{fmt.Sprintf("%s %q is invalid:", details.Kind, details.Name)}
	for _, cause := range details.Causes {
		lines = append(lines, withMessage(cause.Field, cause.Message))
	}
	// What wraps the refusal stays, as it may say what was being done or was undone.
	return errors.New(strings.Replace(err.Error(), refusal.Error(), strings.Join(lines, "\n"), 1))
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "berth",
		Short:             "Run workspaces on whichever of your Kubernetes clusters has room",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: a.useSignIn,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %q", err, cmd.CommandPath()+" --help")
	})

	a.kubeconfig.ClusterName = nil // --cluster names a member here
	a.kubeconfig.CacheDir = nil    // nothing is cached on disk
	a.kubeconfig.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVar(&a.extraCAFile, "extra-ca-file", "", "PEM certificates to trust besides the kubeconfig's, such as a proxy's")

	addGroup(root, "Workspaces:", a.createCommand(), a.listCommand(), a.setCommand(), a.pauseCommand(), a.resumeCommand(),
		a.restartCommand(), a.deleteCommand(), a.explainCommand(), a.importCommand())
	addGroup(root, "Inside a workspace:", a.openCommand(), a.logsCommand(), a.execCommand(), a.portForwardCommand(),
		a.sshCommand(), a.sshConfigCommand())
	addGroup(root, "Homes:", a.moveCommand(), a.snapshotsCommand(), a.snapshotCommand(), a.restoreCommand(), a.cloneCommand(),
		a.undeleteCommand(), a.adoptCommand())
	addGroup(root, "Clusters:", a.installCommand(), a.joinCommand(), a.clustersCommand(), a.cordonCommand(), a.uncordonCommand(),
		a.drainCommand(), a.leaveCommand(), a.orphansCommand(), a.doctorCommand())
	root.AddCommand(a.loginCommand(), a.logoutCommand(), a.versionCommand())
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// examples puts the program's name before each line.
func (a *app) examples(lines ...string) string {
	prefix := "  " + a.name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}

// hubNamespace ignores the context's namespace, which is where a person keeps workspaces.
func (a *app) hubNamespace() string { return cmp.Or(*a.kubeconfig.Namespace, systemNamespace) }

func (a *app) notInstalled(evidence string) error {
	return fmt.Errorf("the Berth hub is not installed: %s; pick the hub with --context, or run %q", evidence, a.name+" install")
}

func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("give exactly one NAME; usage: %s", cmd.UseLine())
	}
	return nil
}
