package gitclone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/config"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/transport"
	"github.com/go-git/go-git/v5/plumbing/transport/http"
	"github.com/go-git/go-git/v5/storage/memory"
)

// answerLimit bounds the first request, so that a server which is away delays a start only briefly.
const answerLimit = 30 * time.Second

func fetch(ctx context.Context, r Request, dir string) error {
	if !strings.HasPrefix(r.URL, "https://") && !strings.HasPrefix(r.URL, "http://") {
		return errors.New("only http and https addresses are cloned")
	}
	options := &git.CloneOptions{URL: r.URL}
	if err := addCredentials(options, r.Credentials); err != nil {
		return err
	}
	var err error
	if options.ReferenceName, err = findRef(ctx, options, r.Ref); err == nil {
		_, err = git.PlainCloneContext(ctx, dir, false, options)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return errors.New("the server asks for a user name and password, or refuses those given; check the address, and for a private repository name a secret with the git password (spec.git.secretName)")
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return errors.New("the server has no such repository; check the address")
	case errors.Is(err, transport.ErrEmptyRemoteRepository):
		return errors.New("the repository is empty")
	case errors.As(err, new(*net.OpError)):
		return fmt.Errorf("the server cannot be reached from the cluster; check the address (%w)", err)
	default:
		return err
	}
}

func addCredentials(options *git.CloneOptions, dir string) error {
	if dir == "" {
		return nil
	}
	var failure error
	read := func(key string) string {
		value, err := os.ReadFile(filepath.Join(dir, key)) //nolint:gosec // The agent chooses the path.
		if !errors.Is(err, fs.ErrNotExist) {
			failure = errors.Join(failure, err)
		}
		return strings.TrimSpace(string(value)) // a Secret made from a file usually ends in a newline
	}
	if user, password := read("username"), read("password"); user+password != "" {
		options.Auth = &http.BasicAuth{Username: cmp.Or(user, "git"), Password: password} // with a token, any name will do
	}
	options.CABundle = []byte(read("ca.crt"))
	return failure
}

// findRef returns the full name of a branch or tag, or of HEAD if none is asked for.
func findRef(ctx context.Context, options *git.CloneOptions, short string) (plumbing.ReferenceName, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	remote := git.NewRemote(memory.NewStorage(), &config.RemoteConfig{Name: git.DefaultRemoteName, URLs: []string{options.URL}})
	refs, err := remote.ListContext(ctx, &git.ListOptions{Auth: options.Auth, CABundle: options.CABundle})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "", fmt.Errorf("the server did not answer within %s; check that the cluster can reach it", answerLimit)
	case err != nil || short == "":
		return plumbing.HEAD, err
	}
	for _, name := range []plumbing.ReferenceName{plumbing.NewBranchReferenceName(short), plumbing.NewTagReferenceName(short)} {
		if slices.ContainsFunc(refs, func(ref *plumbing.Reference) bool { return ref.Name() == name }) {
			return name, nil
		}
	}
	return "", fmt.Errorf("it has no branch or tag %q", short)
}

func isCloneOf(dir, url string) bool {
	repository, err := git.PlainOpen(dir)
	if err != nil {
		return false
	}
	origin, err := repository.Remote(git.DefaultRemoteName)
	return err == nil && slices.Contains(origin.Config().URLs, url)
}
