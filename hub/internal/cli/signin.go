package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/berth-project/berth/hub/internal/access/connect"
)

// A sign-in is kept in the form of a kubeconfig whose server is the hub's own port, so every command can use it.

const signInContext = "berth"

// ownKubeconfig lists the commands that need more of a cluster than a sign-in reaches.
var ownKubeconfig = []string{"install", "join", "leave", "doctor", "login", "logout"}

func signInFile() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("finding where to keep the sign-in: %w", err)
	}
	return filepath.Join(dir, "berth", "sign-in"), nil
}

// savedHub is what one sign-in passes on to the next.
type savedHub struct {
	address         string
	authorities     []byte
	user, namespace string
}

func (h savedHub) namespaceOf(user string) string {
	if user != h.user {
		return ""
	}
	return h.namespace
}

// readSignIn returns the zero savedHub if there is no file, or one that the next sign-in should replace.
func readSignIn() savedHub {
	file, _ := signInFile()
	config, err := clientcmd.LoadFromFile(file)
	if err != nil || config.Clusters[signInContext] == nil || config.Contexts[signInContext] == nil {
		return savedHub{}
	}
	cluster, context := config.Clusters[signInContext], config.Contexts[signInContext]
	return savedHub{strings.TrimSuffix(cluster.Server, connect.KubePath), cluster.CertificateAuthorityData, context.AuthInfo, context.Namespace}
}

func saveSignIn(hub savedHub, login *connect.Login, namespace string) error {
	file, err := signInFile()
	if err != nil {
		return err
	}
	config := api.Config{
		CurrentContext: signInContext,
		Clusters:       map[string]*api.Cluster{signInContext: {Server: hub.address + connect.KubePath, CertificateAuthorityData: hub.authorities}},
		AuthInfos:      map[string]*api.AuthInfo{login.User: {Token: login.Token}},
		Contexts:       map[string]*api.Context{signInContext: {Cluster: signInContext, AuthInfo: login.User, Namespace: namespace}},
	}
	if err := clientcmd.WriteToFile(config, file); err != nil { // which only its owner can read
		return fmt.Errorf("keeping the sign-in: %w", err)
	}
	return nil
}

func (a *app) namesCluster() bool {
	return os.Getenv(clientcmd.RecommendedConfigPathEnvVar)+*a.kubeconfig.KubeConfig+*a.kubeconfig.Context+*a.kubeconfig.APIServer != ""
}

// useSignIn sets the flag, so that ssh's settings name the file too.
func (a *app) useSignIn(cmd *cobra.Command, _ []string) error {
	if a.namesCluster() || slices.Contains(ownKubeconfig, cmd.Name()) || readSignIn().address == "" {
		return nil
	}
	file, err := signInFile()
	if err != nil {
		return err
	}
	return cmd.Root().PersistentFlags().Set("kubeconfig", file)
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "Forget the sign-in, and go back to the kubeconfig",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			file, err := signInFile()
			if err == nil {
				err = os.Remove(file)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return a.say("signed out")
		},
	}
}
