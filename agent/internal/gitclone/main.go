// Package gitclone clones a repository into a home, once, and never over anything that is there.
package gitclone

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"
)

const (
	timeLimit  = 30 * time.Minute
	maxMessage = 600
)

// Request says what to clone, and where to.
type Request struct {
	URL, Ref string
	// Directory is a name in Home. If it is empty, the URL gives it.
	Home, Directory string
	// Credentials is a directory that may hold the files username, password and ca.crt.
	Credentials string
	// Pod tells a container that was killed from the next pod's.
	Pod string
}

// Outcome is the container's termination message, and has the form of the member API's GitStatus.
type Outcome struct {
	Cloned  bool   `json:"cloned,omitempty"`
	Message string `json:"message,omitempty"`
}

// Main returns 0 also if the clone fails: that is no reason to keep someone from their files.
func Main(args []string) int {
	var r Request
	flags := flag.NewFlagSet("berth-git", flag.ContinueOnError)
	flags.StringVar(&r.URL, "url", "", "the repository's http or https address")
	flags.StringVar(&r.Ref, "ref", "", "a branch or tag")
	flags.StringVar(&r.Home, "home", "", "the home's path")
	flags.StringVar(&r.Directory, "directory", "", "the name to clone to")
	flags.StringVar(&r.Credentials, "credentials", "", "a directory with username, password or ca.crt")
	flags.StringVar(&r.Pod, "pod", "", "the pod's UID")
	result := flags.String("result", "/dev/termination-log", "the file to write the outcome to")
	if flags.Parse(args) != nil {
		return 2
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeLimit, fmt.Errorf("it took more than %s", timeLimit))
	defer cancel()
	outcome := Run(ctx, r)
	fmt.Println(outcome.Message)
	data, err := json.Marshal(outcome)
	if err == nil {
		err = os.WriteFile(*result, data, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "The outcome cannot be reported:", err)
	}
	return 0
}

// Run clones the repository, unless the home has had it before.
func Run(ctx context.Context, r Request) Outcome {
	if r.Directory == "" {
		r.Directory = directoryFor(r.URL)
	}
	if err := cloneOnce(ctx, r); err != nil {
		return Outcome{Message: brief(fmt.Sprintf("%s was not cloned: %v", r.URL, err))}
	}
	return Outcome{Cloned: true, Message: brief(fmt.Sprintf("The repository was cloned into %q", r.Directory))}
}

// brief makes one short line of a message, which may quote a server's whole page.
func brief(message string) string {
	message = strings.Join(strings.Fields(message), " ")
	if len(message) > maxMessage {
		message = message[:maxMessage] + "..."
	}
	return strings.ToValidUTF8(message, "")
}
