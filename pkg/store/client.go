package store

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

const (
	requestTimeout = 30 * time.Second
	maxRecordBytes = 4 << 20
)

// Client is one holder's access to one home. It does not retry, but every call is safe to repeat.
type Client struct {
	home      *url.URL
	transport http.RoundTripper
	token     string
}

// NewClient returns a client of the store at the address, which leaves out [Path].
func NewClient(address *url.URL, transport http.RoundTripper, grant Grant) *Client {
	return &Client{home: address.JoinPath(Path, "v1", grant.Home), transport: transport, token: grant.Token}
}

// Repository returns the address of the home's repository in restic's REST protocol. It ends in a slash.
func (c *Client) Repository() *url.URL { return c.home.JoinPath("restic/") }

// RoundTrip sends a request with the grant's token, as a relay for restic must.
func (c *Client) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", "Bearer "+c.token)
	return c.transport.RoundTrip(request)
}

// Record returns the home's record.
func (c *Client) Record(ctx context.Context) (Record, error) {
	return c.call(ctx, http.MethodGet, c.home.JoinPath("record"), nil, requestTimeout)
}

// Wait returns the record once its revision differs from the one given, or as it is after [MaxWait].
func (c *Client) Wait(ctx context.Context, revision int64) (Record, error) {
	address := c.home.JoinPath("record")
	address.RawQuery = "after=" + strconv.FormatInt(revision, 10)
	return c.call(ctx, http.MethodGet, address, nil, MaxWait+requestTimeout)
}

// Commit makes a snapshot head. It fails with ErrForbidden unless the holder is Active, with ErrConflict
// unless the parent is head, and with ErrNotFound if the repository lacks the snapshot.
func (c *Client) Commit(ctx context.Context, commit Commit) (Record, error) {
	return c.post(ctx, "commit", commit)
}

// Rescue lists a snapshot as rescued, and leaves head alone.
func (c *Client) Rescue(ctx context.Context, rescue Commit) (Record, error) {
	return c.post(ctx, "rescue", rescue)
}

func (c *Client) post(ctx context.Context, verb string, commit Commit) (Record, error) {
	body, err := json.Marshal(commit)
	if err != nil {
		return Record{}, err
	}
	return c.call(ctx, http.MethodPost, c.home.JoinPath(verb), body, requestTimeout)
}

func (c *Client) call(ctx context.Context, method string, address *url.URL, body []byte, timeout time.Duration) (Record, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return Record{}, err
	}
	response, err := c.RoundTrip(request)
	if err != nil {
		return Record{}, fmt.Errorf("reaching the store at %s: %w", address.Host, err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return Record{}, ResponseError(response)
	}
	var record Record
	if err := json.NewDecoder(io.LimitReader(response.Body, maxRecordBytes)).Decode(&record); err != nil {
		return Record{}, fmt.Errorf("reading the answer of the store at %s: %w", address.Host, err)
	}
	// Any other JSON would pass for a home without snapshots.
	if record.Revision == 0 || record.ID == "" {
		return Record{}, ErrUnavailable.Errorf("%s answered with something other than a home's record", address.Host)
	}
	return record, nil
}
