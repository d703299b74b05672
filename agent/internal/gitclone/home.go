package gitclone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	// recordFile lists the directories that were cloned. It is in the home so that it follows the home
	// through snapshots and moves, and a clone that its owner has removed does not come back.
	recordFile = ".berth-cloned"
	// stagingDir holds a clone until it is whole.
	stagingDir = ".berth-clone.partial"
	// attemptFile, in stagingDir, names the pod that is cloning.
	attemptFile = "pod"
)

func directoryFor(url string) string {
	name := path.Base(strings.TrimSuffix(strings.TrimRight(url, "/"), ".git"))
	if name = strings.TrimLeft(name, "."); name == "" {
		return "repository"
	}
	return name
}

func cloneOnce(ctx context.Context, r Request) error {
	if !filepath.IsLocal(r.Directory) || strings.ContainsAny(r.Directory, "/\n") || r.Directory[0] == '.' {
		return fmt.Errorf("%q is not a name for a directory in the home", r.Directory)
	}
	home, err := os.OpenRoot(r.Home)
	if err != nil {
		return err
	}
	defer home.Close()
	record, err := home.ReadFile(recordFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if slices.Contains(strings.Split(string(record), "\n"), r.Directory) {
		return nil
	}
	switch _, err := home.Lstat(r.Directory); {
	case errors.Is(err, fs.ErrNotExist):
		if err := stageAndPlace(ctx, home, r); err != nil {
			return err
		}
	case err != nil:
		return err
	case !isCloneOf(filepath.Join(r.Home, r.Directory), r.URL): // which a crash just before the record leaves
		return fmt.Errorf("the home already has %q, which was left as it is; rename that, or choose another folder for the clone (spec.git.directory)", r.Directory)
	}
	return remember(home, r.Directory)
}

func stageAndPlace(ctx context.Context, home *os.Root, r Request) error {
	attempt, tree := path.Join(stagingDir, attemptFile), path.Join(stagingDir, "tree")
	earlier, _ := home.ReadFile(attempt) // usually there is none
	if err := home.RemoveAll(stagingDir); err != nil {
		return err
	}
	if r.Pod != "" && string(earlier) == r.Pod {
		return errors.New("the clone was stopped, most likely because it ran out of memory; pick a larger size, or clone it from a terminal")
	}
	if err := home.Mkdir(stagingDir, 0o700); err != nil {
		return err
	}
	defer home.RemoveAll(stagingDir) //nolint:errcheck // The next attempt removes it too.
	if err := home.WriteFile(attempt, []byte(r.Pod), 0o600); err != nil {
		return err
	}
	if err := fetch(ctx, r, filepath.Join(r.Home, tree)); err != nil {
		return err
	}
	syscall.Sync() // or a node that loses power could keep the record and not the files
	// Renaming a directory replaces nothing but an empty directory.
	return home.Rename(tree, r.Directory)
}

func remember(home *os.Root, directory string) error {
	file, err := home.OpenFile(recordFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = file.WriteString(directory + "\n")
	return errors.Join(err, file.Sync(), file.Close())
}
