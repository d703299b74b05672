package activity

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/podexec"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	byScript       = "the kind's script"
	maxOutputBytes = 64 << 10
)

// harness runs the script on its input in the directory $1, and prints a line with the pod's clock and
// then the script's output file. Ending an exec kills nothing, so it stops the script itself after $2 seconds.
const harness = `dir=${TMPDIR:-/tmp}/$1 limit=
mkdir -m 700 "$dir" || exit
trap 'rm -rf "$dir"' EXIT
cat >"$dir/probe" && chmod 700 "$dir/probe" || exit
if command -v timeout >/dev/null; then limit="timeout -s KILL $2"; fi
OUTPUT_JSON_PATH=$dir/output $limit "$dir/probe" >&2 || exit
echo "$(date +%s)"
if [ -e "$dir/output" ]; then cat "$dir/output"; fi`

func (p Prober) runScript(ctx context.Context, pod *corev1.Pod, script *berth.ExecProbe) (use, error) {
	stdout, stderr := &head{limit: maxOutputBytes}, &head{limit: maxDetailBytes}
	killAfter := strconv.FormatInt(int64(script.TimeoutSeconds)+1, 10)
	err := p.Runner.Exec(ctx, pod, podexec.Command{
		Container: member.MainContainer,
		Args:      []string{"sh", "-c", harness, "sh", "berth-probe-" + rand.Text(), killAfter},
		Stdin:     strings.NewReader(script.Script), Stdout: stdout, Stderr: stderr,
	})
	if exit, ran := errors.AsType[*podexec.ExitError](err); ran {
		printed, _ := stderr.text()
		return use{}, &probeError{fmt.Sprintf("The script exited with status %d", exit.Code), strings.TrimSpace(printed)}
	} else if err != nil {
		return use{}, err
	}
	output, whole := stdout.text()
	if !whole {
		return use{}, &probeError{cause: fmt.Sprintf("The script wrote over %d KiB to OUTPUT_JSON_PATH", maxOutputBytes>>10)}
	}
	return readOutput(output)
}

// readOutput follows Kubeflow: has_activity decides, then last_activity, and saying nothing means in use.
func readOutput(output string) (use, error) {
	clock, file, _ := strings.Cut(output, "\n")
	var said struct {
		HasActivity  *bool   `json:"has_activity"`
		LastActivity *string `json:"last_activity"`
	}
	if strings.TrimSpace(file) != "" {
		if err := json.Unmarshal([]byte(file), &said); err != nil {
			return use{}, &probeError{"The script's output is not a JSON object with has_activity or last_activity", err.Error()}
		}
	}
	switch {
	case said.HasActivity != nil && !*said.HasActivity:
		return use{}, nil
	case said.HasActivity != nil || said.LastActivity == nil:
		return use{time.Now(), byScript}, nil
	}
	stamp, err := time.Parse(time.RFC3339, *said.LastActivity)
	if err != nil {
		return use{}, &probeError{"The script's last_activity is not an RFC 3339 time", err.Error()}
	}
	var podNow time.Time
	if unix, err := strconv.ParseInt(clock, 10, 64); err == nil {
		podNow = time.Unix(unix, 0)
	}
	return useAt(stamp, podNow, byScript), nil
}

// head keeps the start of a stream, which may still be written to after an exec has timed out.
type head struct {
	limit int

	mu   sync.Mutex
	kept []byte
	cut  bool
}

func (h *head) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	fits := min(len(p), h.limit-len(h.kept))
	h.kept, h.cut = append(h.kept, p[:fits]...), h.cut || fits < len(p)
	return len(p), nil
}

func (h *head) text() (text string, whole bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return string(h.kept), !h.cut
}
