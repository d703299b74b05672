package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-project/berth/hub/internal/cli/remote"
)

// exitCodeError ends the program silently: the command that it ran has had its say.
type exitCodeError int

func (e exitCodeError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// reach runs what a command does in a workspace, and words the ways of not finding one.
func (a *app) reach(ctx context.Context, name string, use func(*remote.Workspace) error) error {
	namespace, err := a.namespace()
	if err != nil {
		return err
	}
	if err := checkNames(namespace, name); err != nil {
		return err
	}
	hub, err := a.hub()
	if err != nil {
		return err
	}
	ws, err := remote.New(hub.config, namespace, name)
	if err != nil {
		return err
	}
	err = use(ws)
	if errors.Is(err, remote.ErrNotServed) {
		return a.notInstalled(err.Error())
	}
	if apierrors.IsNotFound(err) {
		if _, absent := a.getWorkspace(ctx, hub, name); absent != nil && !apierrors.IsForbidden(absent) {
			return absent
		}
	}
	return err
}

// checkNames keeps all but plain words out of paths, host names and commands.
func checkNames(namespace, name string) error {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%q is not a namespace's name", namespace)
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("%q is not a workspace's name", name)
	}
	return nil
}

// nameBeforeDash allows one NAME, and anything after "--".
func nameBeforeDash(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	return oneName(cmd, args)
}

// shellWords returns text that a shell splits into exactly these words.
func shellWords(words ...string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:@,+="
	// Within single quotes, fish and ssh_config's parser would still read a backslash as an escape.
	escape := strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)
	quoted := make([]string, len(words))
	for i, word := range words {
		if word == "" || word[0] == '=' || strings.Trim(word, harmless) != "" {
			word = "'" + escape.Replace(word) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}
