package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/url"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/hub/internal/cli/remote"
)

type logFlags struct {
	container                    string
	follow, previous, timestamps bool
	tail                         int64
	since                        time.Duration
}

func (a *app) logsCommand() *cobra.Command {
	var f logFlags
	cmd := &cobra.Command{
		Use:     "logs NAME",
		Short:   "Print a workspace's log",
		Example: a.examples("logs thesis -f --tail 20", "logs thesis --previous"),
		Args:    oneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("tail") && f.tail <= 0 || cmd.Flags().Changed("since") && f.since <= 0 {
				return errors.New("--tail and --since must be positive; leave them out for the whole log")
			}
			return a.reach(cmd.Context(), args[0], func(ws *remote.Workspace) error { return a.printLog(cmd.Context(), ws, f) })
		},
	}
	cmd.Flags().StringVarP(&f.container, "container", "c", "", "A container other than the main one")
	cmd.Flags().BoolVarP(&f.follow, "follow", "f", false, "Go on printing until the container ends")
	cmd.Flags().BoolVarP(&f.previous, "previous", "p", false, "Print the log from before the container's last restart")
	cmd.Flags().BoolVar(&f.timestamps, "timestamps", false, "Put its time before each line")
	cmd.Flags().Int64Var(&f.tail, "tail", 0, "Begin this many lines from the end")
	cmd.Flags().DurationVar(&f.since, "since", 0, "Begin this long ago, such as 10m")
	return cmd
}

func (a *app) printLog(ctx context.Context, ws *remote.Workspace, f logFlags) error {
	log, err := ws.Log(ctx, f.query())
	if err != nil {
		return err
	}
	defer log.Close()
	_, err = io.Copy(a.Out, log)
	if stopped := f.follow && ctx.Err() != nil; err == nil || stopped {
		return nil
	}
	return fmt.Errorf("the log was cut short: %w", err)
}

func (f logFlags) query() url.Values {
	query := url.Values{}
	if f.container != "" {
		query.Set(connect.ParamContainer, f.container)
	}
	for name, set := range map[string]bool{connect.ParamFollow: f.follow, connect.ParamPrevious: f.previous, connect.ParamTimestamps: f.timestamps} {
		if set {
			query.Set(name, "true")
		}
	}
	for name, count := range map[string]int64{connect.ParamTailLines: f.tail, connect.ParamSinceSeconds: int64(math.Ceil(f.since.Seconds()))} {
		if count > 0 {
			query.Set(name, strconv.FormatInt(count, 10))
		}
	}
	return query
}
