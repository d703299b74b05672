package seaweed

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/berth-project/berth/pkg/storagekey"
)

const (
	// BucketsPath is the filer's directory of buckets.
	BucketsPath = "/buckets"
	askTimeout  = 5 * time.Second
	// maxAnswer holds the status of a volume server with 100,000 volumes.
	maxAnswer = 64 << 20
)

// Dialer connects to HOST:PORT.
type Dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// Client talks to one store's servers, each of which is named as HOST:PORT.
type Client struct{ *http.Transport }

// NewClient returns a client that signs in with the identity. A nil dial connects directly.
func NewClient(identity storagekey.Identity, dial Dialer) (Client, error) {
	if dial == nil {
		// A Service can send a connection to a pod that has just gone, and it is then unanswered for minutes.
		dial = (&net.Dialer{Timeout: askTimeout}).DialContext
	}
	config, err := identity.TLS()
	return Client{&http.Transport{
		TLSClientConfig: config, DialContext: dial, TLSHandshakeTimeout: askTimeout, IdleConnTimeout: askTimeout,
		MaxIdleConnsPerHost: 32, DisableCompression: true,
	}}, err
}

// Call is one request.
type Call struct {
	Method, Server, Path string
	Query                url.Values
	Header               http.Header
	Body                 io.Reader
}

// Do makes the call, and returns the response whatever its status.
func (c Client) Do(ctx context.Context, call Call) (*http.Response, error) {
	target := url.URL{Scheme: "https", Host: call.Server, Path: call.Path, RawQuery: call.Query.Encode()}
	request, err := http.NewRequestWithContext(ctx, call.Method, target.String(), call.Body)
	if err != nil {
		return nil, err
	}
	if call.Header != nil {
		request.Header = call.Header
	}
	return c.RoundTrip(request)
}

// Answer is a short response that succeeded.
type Answer struct {
	Body []byte
	// Date is the server's clock.
	Date time.Time
}

// Ask makes a call that should not take long. A 404 is [fs.ErrNotExist].
func (c Client) Ask(ctx context.Context, call Call) (Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	response, err := c.Do(ctx, call)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	switch {
	case response.StatusCode == http.StatusNotFound:
		return Answer{}, fmt.Errorf("%s: %w", call.Path, fs.ErrNotExist)
	case response.StatusCode >= http.StatusBadRequest:
		return Answer{}, fmt.Errorf("%s %s: %s: %.200s", call.Method, call.Path, response.Status, body)
	}
	date, _ := http.ParseTime(response.Header.Get("Date"))
	return Answer{body, date}, err
}

func askJSON[T any](ctx context.Context, c Client, server, path string, query url.Values) (value T, err error) {
	answer, err := c.Ask(ctx, Call{Method: http.MethodGet, Server: server, Path: path, Query: query, Header: http.Header{"Accept": {"application/json"}}})
	if err == nil {
		err = json.Unmarshal(answer.Body, &value)
	}
	return value, err
}

// Usage is what a volume server holds, in bytes.
type Usage struct {
	Capacity, Used int64
	Volumes        int
}

// Usage asks a volume server.
func (c Client) Usage(ctx context.Context, server string) (usage Usage, err error) {
	status, err := askJSON[struct {
		DiskStatuses []struct{ All int64 }
		Volumes      []struct{ Size int64 }
	}](ctx, c, server, "/status", nil)
	if err == nil && len(status.DiskStatuses) == 0 {
		return usage, errors.New("the volume server lists no disks") // so its lack of volumes proves nothing
	}
	for _, disk := range status.DiskStatuses {
		usage.Capacity += disk.All
	}
	for _, volume := range status.Volumes {
		usage.Used, usage.Volumes = usage.Used+volume.Size, usage.Volumes+1
	}
	return usage, err
}

// Leader names the master that this one follows, which may be itself. It is empty during an election.
func (c Client) Leader(ctx context.Context, master string) (string, error) {
	status, err := askJSON[struct{ Leader string }](ctx, c, master, "/cluster/status", nil)
	return status.Leader, err
}

// Knows reports whether the leading master has heard from a volume server.
func (c Client) Knows(ctx context.Context, master, server string) (bool, error) {
	type node struct{ URL string }
	status, err := askJSON[struct {
		Topology struct {
			DataCenters []struct {
				Racks []struct{ DataNodes []node }
			}
		}
	}](ctx, c, master, "/dir/status", nil)
	for _, center := range status.Topology.DataCenters {
		for _, rack := range center.Racks {
			if slices.Contains(rack.DataNodes, node{server}) {
				return true, nil
			}
		}
	}
	return false, err
}

// Entry is a file or a directory of the filer.
type Entry struct {
	FullPath string
	Mode     fs.FileMode
	FileSize int64
}

// Stat asks the filer about one path.
func (c Client) Stat(ctx context.Context, filer, name string) (Entry, error) {
	return askJSON[Entry](ctx, c, filer, name, url.Values{"metadata": {"true"}})
}

// List returns up to limit entries of a directory, from after the named one.
func (c Client) List(ctx context.Context, filer, directory, after string, limit int) ([]Entry, error) {
	page, err := askJSON[struct{ Entries []Entry }](ctx, c, filer, directory+"/", url.Values{"lastFileName": {after}, "limit": {strconv.Itoa(limit)}})
	return page.Entries, err
}

// EnsureBucket makes a bucket if it is missing.
func (c Client) EnsureBucket(ctx context.Context, filer, bucket string) error {
	name := path.Join(BucketsPath, bucket)
	_, err := c.Stat(ctx, filer, name)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = c.Ask(ctx, Call{Method: http.MethodPost, Server: filer, Path: name + "/", Query: url.Values{"mode": {"0777"}}})
	}
	return err
}

// RemoveEmpty removes the directories below one that have no files. It stops at the first file.
func (c Client) RemoveEmpty(ctx context.Context, filer, directory string) error {
	for {
		entries, err := c.List(ctx, filer, directory, "", 1)
		if err != nil || len(entries) == 0 {
			return err
		}
		first := entries[0]
		if !first.Mode.IsDir() {
			return fs.ErrExist
		}
		if err := c.RemoveEmpty(ctx, filer, first.FullPath); err != nil {
			return err
		}
		if _, err := c.Ask(ctx, Call{Method: http.MethodDelete, Server: filer, Path: first.FullPath, Query: url.Values{"recursive": {"false"}}}); err != nil {
			return err
		}
	}
}

// LinkStatusPath is where a SiteLink serves its [LinkStatus].
const LinkStatusPath = "/status"

// LinkStatus is how a SiteLink's slower direction is doing.
type LinkStatus struct {
	// Lag is nil until it is known.
	Lag *time.Duration `json:"lag,omitempty"`
	// Problem is why it makes no progress, if it makes none.
	Problem string `json:"problem,omitempty"`
}

// LinkStatus asks a SiteLink.
func (c Client) LinkStatus(ctx context.Context, server string) (LinkStatus, error) {
	return askJSON[LinkStatus](ctx, c, server, LinkStatusPath, nil)
}
