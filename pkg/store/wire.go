package store

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Path is where a store is served. A home's resources are under Path + "v1/ID/".
const Path = "/store/"

// MaxWait is how long the store holds a request that waits for a record to change.
const MaxWait = 25 * time.Second

// Commit offers a complete snapshot, as head or as a rescue.
type Commit struct {
	// Snapshot may be head itself, to say that nothing has changed since.
	Snapshot SnapshotID `json:"snapshot"`
	// Parent must be head, or empty if there is none. A rescue ignores this, Reason, Answers and Restored.
	Parent SnapshotID `json:"parent,omitempty"`
	Size   int64      `json:"size"`
	Files  int64      `json:"files"`
	// Reason is ReasonFinal if, and only if, nothing can change the files any more.
	Reason Reason `json:"reason,omitempty"`
	// Answers is the record's Request as it was before the files were read.
	Answers string `json:"answers,omitempty"`
	// Restored is the record's Restore, if the snapshot holds its result. That clears it.
	Restored Restore `json:"restored,omitzero"`
	// Volume orders the volumes that a copy has had in one epoch. The store only records it.
	Volume int64 `json:"volume,omitempty"`
}

// Code is a kind of failure. Test for one with errors.Is.
type Code string //nolint:errname // It is the code of an Error.

// The kinds of failure. Any other error may pass, and is worth trying again.
const (
	// ErrInvalid is a request that is malformed or beyond a limit.
	ErrInvalid Code = "Invalid"
	// ErrUnauthorized is a token that this store did not make for this home.
	ErrUnauthorized Code = "Unauthorized"
	// ErrNotHolder is a genuine grant that the record does not list, either yet or any more.
	ErrNotHolder Code = "NotHolder"
	// ErrForbidden is something that the holder's role does not allow.
	ErrForbidden Code = "Forbidden"
	// ErrNotFound is a home, snapshot or file that the store does not have.
	ErrNotFound Code = "NotFound"
	// ErrExists is a home that was made before.
	ErrExists Code = "Exists"
	// ErrConflict is a commit whose parent is not head, an epoch that is used up, or a record that has changed.
	ErrConflict Code = "Conflict"
	// ErrFull is a store without room.
	ErrFull Code = "Full"
	// ErrDamaged is stored data that cannot be read.
	ErrDamaged Code = "Damaged"
	// ErrUnavailable is a failure that may pass.
	ErrUnavailable Code = "Unavailable"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an [Error] of this kind.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a refusal, with a message that is fit for a person. It is the body of every failed response.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// ResponseError reads the [Error] from a failed response. One that is not the store's own, such as a
// proxy's, is ErrUnavailable whatever its status.
func ResponseError(response *http.Response) error {
	var refusal Error
	if err := json.NewDecoder(io.LimitReader(response.Body, 16<<10)).Decode(&refusal); err != nil || refusal.Code == "" || refusal.Message == "" {
		return ErrUnavailable.Errorf("the store's address answered %q", response.Status)
	}
	return &refusal
}
