package activity

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

const (
	jupyterTimeout = 10 * time.Second
	maxAnswerBytes = 1 << 20

	byBusyKernel = "a busy kernel"
	byKernel     = "a kernel"
	byTerminal   = "a terminal"

	kernelsPath   = "api/kernels"
	terminalsPath = "api/terminals"
)

// jupyterProcess is a kernel or a terminal.
type jupyterProcess struct {
	LastActivity   time.Time `json:"last_activity"`
	ExecutionState string    `json:"execution_state"`
}

// askJupyter leaves api/status alone: its last_activity stands still under a silent cell, and moves
// with each poll of an open tab.
func (p Prober) askJupyter(ctx context.Context, pod *corev1.Pod, server *member.JupyterServer) (use, error) {
	if server.Port == 0 {
		return use{}, &probeError{cause: "The image lacks the port that the kind's activityProbe.jupyter.portId names"}
	}
	kernel, err := p.latestOf(ctx, pod, server, kernelsPath, byKernel)
	if err != nil {
		return use{}, err
	}
	terminal, err := p.latestOf(ctx, pod, server, terminalsPath, byTerminal)
	return later(kernel, terminal), err
}

func (p Prober) latestOf(ctx context.Context, pod *corev1.Pod, server *member.JupyterServer, path, by string) (use, error) {
	address := url.URL{
		Scheme: "http", Host: net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(server.Port))), Path: server.BasePath + path,
		RawQuery: "no_track_activity=1", // or Jupyter's own shutdown timer would count the probe as use
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return use{}, err
	}
	// A transport follows no redirect, so a pod cannot send the agent elsewhere.
	transport := &http.Transport{DialContext: p.Dial, DisableKeepAlives: true, DisableCompression: true, MaxResponseHeaderBytes: maxAnswerBytes}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return use{}, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case code == http.StatusNotFound && path == terminalsPath:
		return use{}, nil // terminals are turned off
	case code != http.StatusOK:
		return use{}, &probeError{cause: fmt.Sprintf("Jupyter answered %d %s for %s; it must serve that path without a token", code, http.StatusText(code), address.Path)}
	}
	podNow, _ := http.ParseTime(response.Header.Get("Date"))
	latest, err := latestProcess(response.Body, podNow, by)
	if err != nil {
		return use{}, &probeError{fmt.Sprintf("Jupyter's answer for %s is not a list of at most %d MiB with times", address.Path, maxAnswerBytes>>20), err.Error()}
	}
	return latest, nil
}

func latestProcess(body io.Reader, podNow time.Time, by string) (latest use, err error) {
	var processes []jupyterProcess
	if err := json.NewDecoder(io.LimitReader(body, maxAnswerBytes)).Decode(&processes); err != nil {
		return use{}, err
	}
	if processes == nil {
		return use{}, errors.New("it is null")
	}
	for _, process := range processes {
		switch {
		case process.ExecutionState == "busy":
			return use{time.Now(), byBusyKernel}, nil
		case process.LastActivity.IsZero():
			return use{}, errors.New("an entry lacks last_activity")
		}
		latest = later(latest, useAt(process.LastActivity, podNow, by))
	}
	return latest, nil
}
