package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/internal/files"
)

const listingType = "application/vnd.x.restic.rest.v2"

var rangePattern = regexp.MustCompile(`^bytes=(\d{1,15})-(\d{0,15})$`)

// access is what one party may do in a home's repository.
type access struct {
	*home
	// mayWrite is asked before an upload and again before its last byte, since a grant can end meanwhile.
	mayWrite func() error
	// pruning may remove more than locks, and may use the reserve.
	pruning bool
}

func (s *Server) serveHolderRepository(w http.ResponseWriter, r *http.Request, c caller) error {
	if err := c.gate.enter(r.Context()); err != nil {
		return err
	}
	defer func() { c.gate.leave(s.now()) }()
	return s.serveRepository(w, r, access{home: c.home, mayWrite: func() error { return admit(&c.state.Load().record, c.id, c.holder) }})
}

// serveRepository speaks version 2 of restic's REST protocol.
func (s *Server) serveRepository(w http.ResponseWriter, r *http.Request, a access) error {
	file := r.PathValue("file")
	folder, digest, _ := strings.Cut(file, "/")
	k := kind(folder)
	reading := r.Method == http.MethodGet || r.Method == http.MethodHead
	switch {
	case !reading && (file == "" || k == kindConfig || k == kindKeys):
		return store.ErrForbidden.Errorf("only the store makes a repository, its config and its keys")
	case file == string(kindConfig):
		return s.serveFile(w, r, k.file(a.id, ""))
	case slices.Contains(folderKinds, k) && digest == "" && reading:
		return s.serveListing(w, r, a, k)
	case !slices.Contains(folderKinds, k) || !digestPattern.MatchString(digest):
		return store.ErrInvalid.Errorf("%.200q is not a file of a restic repository", file)
	case reading:
		return s.serveFile(w, r, k.file(a.id, digest))
	case r.Method == http.MethodPost:
		return s.receive(w, r, a, k, digest)
	case r.Method == http.MethodDelete && (k == kindLocks || a.pruning):
		return s.failure("removing a file", s.files.Remove(r.Context(), k.file(a.id, digest)))
	default:
		return store.ErrForbidden.Errorf("a holder may add files to a repository, and remove none but locks")
	}
}

func (s *Server) serveListing(w http.ResponseWriter, r *http.Request, a access, k kind) (err error) {
	var found []files.Info
	if k == kindLocks {
		found, err = s.liveLocks(r.Context(), a.id)
	} else {
		found, err = s.files.List(r.Context(), k.folder(a.id))
	}
	if err != nil {
		return s.failure("listing files", err)
	}
	type entry struct {
		Name string `json:"name"`
		Size int64  `json:"size"`
	}
	entries := make([]entry, 0, len(found))
	for _, file := range found {
		if name := path.Base(file.Name); digestPattern.MatchString(name) {
			entries = append(entries, entry{Name: name, Size: file.Size})
		}
	}
	w.Header().Set("Content-Type", listingType)
	respond(w, http.StatusOK, entries)
	return nil
}

func (s *Server) serveFile(w http.ResponseWriter, r *http.Request, name string) error {
	if r.Method == http.MethodHead {
		info, err := s.files.Stat(r.Context(), name)
		if err == nil {
			w.Header().Set("Content-Length", strconv.FormatInt(info.Size, 10))
		}
		return s.readFailure(name, err)
	}
	offset, length, err := parseRange(r.Header.Get("Range"))
	if err != nil {
		return err
	}
	body, size, err := s.files.Open(r.Context(), name, offset, length)
	if errors.Is(err, files.ErrRange) {
		respond(w, http.StatusRequestedRangeNotSatisfiable, store.ErrDamaged.Errorf("%s ends before byte %d", name, offset))
		return nil
	}
	if err != nil {
		return s.readFailure(name, err)
	}
	defer body.Close()
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	if size > 0 && (offset > 0 || length > 0) {
		w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/*", offset, offset+size-1))
		w.WriteHeader(http.StatusPartialContent)
	}
	_, _ = io.Copy(pacedWriter{w}, body) // the client notices a body that is short
	return nil
}

func (s *Server) readFailure(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return store.ErrNotFound.Errorf("the snapshot store has no file %s", name)
	}
	return s.failure("reading "+name, err)
}

// parseRange reads the one form of range that restic sends. Length 0 means the rest.
func parseRange(header string) (offset, length int64, err error) {
	if header == "" {
		return 0, 0, nil
	}
	if match := rangePattern.FindStringSubmatch(header); match != nil {
		offset, _ = strconv.ParseInt(match[1], 10, 64) // the pattern admits only numbers that fit
		if match[2] == "" {
			return offset, 0, nil
		}
		if last, _ := strconv.ParseInt(match[2], 10, 64); last >= offset {
			return offset, last - offset + 1, nil
		}
	}
	return 0, 0, store.ErrInvalid.Errorf("the range %.80q is not of the form bytes=FIRST-LAST", header)
}
