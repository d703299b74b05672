// Package mover is the program berth-mover, which carries a home's files between its volume and the
// snapshot store. It has no Kubernetes client: it is told what to do by [Options], and watched with a [Client].
//
// Options.Dir is the workspace's directory on the volume, in one mount:
//
//	home/    the home; made if it is missing
//	NAME/    each further persistent directory
//	.berth/  the marker, the lock, and files on their way in; never mount it for the workspace
//
// A snapshot holds all but the last, under the same names. Run every task as the workspace's user and groups.
package mover

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

// Binary is where Berth's image has the program.
const Binary = "/berth-mover"

// Task is the program's first argument. Each tries again after any failure, and says why in its [Status].
// It exits with 0 only when it is done, or if it is TaskWatch and was told to stop.
type Task string

const (
	// TaskRestore puts the files in place: an init container, or a pod of its own for a paused home. If the
	// volume has already started in this epoch, it ends at once and needs neither store nor grant. Otherwise it
	// saves what it would overwrite, follows head while the record has it Incoming, and ends once it is Active and
	// complete. It carries out the record's Restore.
	TaskRestore Task = "restore"
	// TaskWatch runs beside the workspace, as a sidecar or in a pod of its own. It takes a snapshot at each
	// interval and for each of the record's requests. After [Client.Finish] it goes on as TaskSave.
	TaskWatch Task = "watch"
	// TaskSave commits the final snapshot of a workspace that has stopped. If nothing has changed, that takes
	// one walk and one commit. Files that were never completely restored are not saved.
	TaskSave Task = "save"
	// TaskRescue stores a retired copy's unsaved changes, if it has any, and leaves head alone. It is not done
	// while any file cannot be read, but stores the rest.
	TaskRescue Task = "rescue"
)

// The files in Options.Config, which is meant to be a Secret's volume. They are read when first needed, so
// the Secret may be optional.
const (
	// GrantFile is a [store.Grant] in JSON. One for another home or epoch is waited out, never used.
	GrantFile = "grant.json"
	// CAFile holds, in PEM, the only authorities that are trusted for a store at an https address.
	CAFile = "ca.crt"
	// KeyFile holds any secret text, which a [Client] must present.
	KeyFile = "key"
	// ExcludeFile is a list in JSON. TaskWatch reads it before each snapshot, in place of Options.Exclude.
	ExcludeFile = "exclude.json"
)

// Options are the program's arguments. A proxy is taken from HTTPS_PROXY, HTTP_PROXY and NO_PROXY.
type Options struct {
	Task Task
	// Home is the workspace's id, and Epoch the copy's.
	Home  string
	Epoch int64
	// Dir is the workspace's directory on the volume.
	Dir string
	// Config is the directory of GrantFile, CAFile, KeyFile and ExcludeFile.
	Config string
	// Scratch is a writable directory off the home's volume, such as an emptyDir, for restic's cache and packs.
	Scratch string
	// Store is the store's http or https address, without [store.Path].
	Store string
	// ServerName, if set, is a name that the store's certificate may have in place of the address's.
	ServerName string
	// Restic is that program's path. The default is $BERTH_RESTIC, or else /restic.
	Restic string
	// Listen is the address on which Status is served. Empty means none.
	Listen string
	// Result is a file, such as /dev/termination-log, that gets the last Status in JSON.
	Result string
	// Exclude lists literal paths, relative to the home, that are neither saved nor restored.
	Exclude []string
	// TakeTurns makes bulk transfers wait in PhaseQueued for [Client.Admit]. A final snapshot, a small restore and
	// the last step of a move never wait, and nothing does once no Client has been watching for 10 s.
	TakeTurns bool

	// CopyFrom, for TaskRestore, is a directory whose subdirectory "home" becomes the first snapshot of a home
	// that has none. It is only read.
	CopyFrom string
	// Interval, for TaskWatch, is the time between snapshots. Zero means only on request.
	Interval time.Duration
	// FinalAtExit makes TaskWatch go on as TaskSave at SIGTERM. It suits a native sidecar, which gets
	// that signal once the workspace's containers have ended.
	FinalAtExit bool
	// Transient, with FinalAtExit, says that the volume ends with the pod, so a copy that is Retired by then is rescued.
	Transient bool
	// Authoritative, for TaskWatch and TaskSave, says that the files are the real ones although no TaskRestore
	// put them there, as on the source of a move of a home that is not Async.
	Authoritative bool
}

// Args returns the arguments that follow [Binary]. Each flag has the form --name=value.
func (o *Options) Args() []string {
	args := []string{string(o.Task)}
	add := func(name, value, unset string) {
		if value != unset {
			args = append(args, "--"+name+"="+value)
		}
	}
	add("home", o.Home, "")
	add("epoch", strconv.FormatInt(o.Epoch, 10), "0")
	add("dir", o.Dir, "")
	add("config", o.Config, "")
	add("scratch", o.Scratch, "")
	add("store", o.Store, "")
	add("server-name", o.ServerName, "")
	add("restic", o.Restic, "")
	add("listen", o.Listen, "")
	add("result", o.Result, "")
	for _, path := range o.Exclude {
		add("exclude", path, "")
	}
	add("take-turns", strconv.FormatBool(o.TakeTurns), "false")
	add("copy-from", o.CopyFrom, "")
	add("interval", o.Interval.String(), "0s")
	add("final-at-exit", strconv.FormatBool(o.FinalAtExit), "false")
	add("transient", strconv.FormatBool(o.Transient), "false")
	add("authoritative", strconv.FormatBool(o.Authoritative), "false")
	return args
}

// ParseArgs is the inverse of [Options.Args].
func ParseArgs(args []string) (Options, error) {
	if len(args) == 0 || !slices.Contains([]Task{TaskRestore, TaskWatch, TaskSave, TaskRescue}, Task(args[0])) {
		return Options{}, errors.New("the first argument must be restore, watch, save or rescue")
	}
	o := Options{Task: Task(args[0])}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&o.Home, "home", "", "")
	flags.Int64Var(&o.Epoch, "epoch", 0, "")
	flags.StringVar(&o.Dir, "dir", "", "")
	flags.StringVar(&o.Config, "config", "", "")
	flags.StringVar(&o.Scratch, "scratch", "", "")
	flags.StringVar(&o.Store, "store", "", "")
	flags.StringVar(&o.ServerName, "server-name", "", "")
	flags.StringVar(&o.Restic, "restic", "", "")
	flags.StringVar(&o.Listen, "listen", "", "")
	flags.StringVar(&o.Result, "result", "", "")
	flags.Func("exclude", "", func(path string) error { o.Exclude = append(o.Exclude, path); return nil })
	flags.BoolVar(&o.TakeTurns, "take-turns", false, "")
	flags.StringVar(&o.CopyFrom, "copy-from", "", "")
	flags.DurationVar(&o.Interval, "interval", 0, "")
	flags.BoolVar(&o.FinalAtExit, "final-at-exit", false, "")
	flags.BoolVar(&o.Transient, "transient", false, "")
	flags.BoolVar(&o.Authoritative, "authoritative", false, "")
	if err := flags.Parse(args[1:]); err != nil {
		return Options{}, err
	}
	if flags.NArg() > 0 {
		return Options{}, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return o, o.validate()
}

func (o *Options) validate() error {
	switch {
	case !store.ValidID(o.Home):
		return fmt.Errorf("--home: %q is not a workspace's id", o.Home)
	case o.Epoch < 1:
		return errors.New("--epoch must be at least 1")
	case o.Dir == "" || o.Config == "" || o.Scratch == "":
		return errors.New("--dir, --config and --scratch are required")
	case !strings.HasPrefix(o.Store, "https://") && !strings.HasPrefix(o.Store, "http://"):
		return fmt.Errorf("--store: %q is not an http or https address", o.Store)
	case o.Interval < 0:
		return errors.New("--interval cannot be negative")
	}
	return validateExclude(o.Exclude)
}
