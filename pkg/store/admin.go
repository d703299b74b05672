package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
)

const adminAttempts = 8

// Admin keeps the records of a store that runs in another process. Its methods are the server's.
type Admin struct {
	address   *url.URL
	transport http.RoundTripper
	token     string
}

// NewAdmin returns an admin of the store at the address, which leaves out [Path].
func NewAdmin(address *url.URL, transport http.RoundTripper, key RootKey) *Admin {
	return &Admin{address: address, transport: transport, token: key.AdminToken()}
}

// Create makes a home.
func (a *Admin) Create(ctx context.Context, record Record) (Record, error) {
	body, err := json.Marshal(record)
	if err != nil {
		return Record{}, err
	}
	return a.call(ctx, http.MethodPost, record.ID, body)
}

// Get returns a home's record.
func (a *Admin) Get(ctx context.Context, id string) (Record, error) {
	return a.call(ctx, http.MethodGet, id, nil)
}

// Update changes a home's record. It calls change again if the record changed meanwhile.
func (a *Admin) Update(ctx context.Context, id string, change func(*Record) error) (Record, error) {
	for attempt := 1; ; attempt++ {
		record, err := a.Get(ctx, id)
		if err != nil {
			return Record{}, err
		}
		before, beforeErr := json.Marshal(record)
		if err := change(&record); err != nil {
			return Record{}, err
		}
		after, afterErr := json.Marshal(record)
		if err := errors.Join(beforeErr, afterErr); err != nil || bytes.Equal(before, after) {
			return record, err
		}
		if record, err = a.call(ctx, http.MethodPut, id, after); !errors.Is(err, ErrConflict) || attempt == adminAttempts {
			return record, err
		}
	}
}

func (a *Admin) call(ctx context.Context, method, id string, body []byte) (Record, error) {
	if !ValidID(id) {
		return Record{}, ErrInvalid.Errorf("%.80q is not a home's id", id)
	}
	client := NewClient(a.address, a.transport, Grant{Home: id, Token: a.token})
	return client.call(ctx, method, client.home.JoinPath("admin"), body, requestTimeout)
}
