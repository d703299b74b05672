package server

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-project/berth/pkg/store"
)

const (
	maxCommitBytes = 64 << 10
	maxRecordBytes = 4 << 20
)

var statuses = map[store.Code]int{
	store.ErrInvalid:      http.StatusBadRequest,
	store.ErrUnauthorized: http.StatusUnauthorized,
	store.ErrNotHolder:    http.StatusForbidden,
	store.ErrForbidden:    http.StatusForbidden,
	store.ErrNotFound:     http.StatusNotFound,
	store.ErrExists:       http.StatusConflict,
	store.ErrConflict:     http.StatusConflict,
	store.ErrFull:         http.StatusInsufficientStorage,
	store.ErrDamaged:      http.StatusInternalServerError,
	store.ErrUnavailable:  http.StatusServiceUnavailable,
}

// ServeHTTP serves the paths under [store.Path].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.routes.ServeHTTP(w, r)
}

// caller is a holder whose grant worked when its request began.
type caller struct {
	*home
	holder store.Holder
}

func (s *Server) newRoutes() *http.ServeMux {
	const base = store.Path + "v1/{home}/"
	routes := http.NewServeMux()
	routes.Handle("GET "+base+"record", s.forHolder(s.serveRecord))
	routes.Handle("POST "+base+"commit", s.forHolder(s.serveOffer(commit)))
	routes.Handle("POST "+base+"rescue", s.forHolder(s.serveOffer(rescue)))
	routes.Handle(base+"restic/{file...}", s.forHolder(s.serveHolderRepository))
	if s.config.RemoteAdmin {
		routes.Handle(base+"admin", handler(s.serveAdmin))
	}
	routes.Handle("/", handler(func(_ http.ResponseWriter, r *http.Request) error {
		return store.ErrInvalid.Errorf("the snapshot store does not serve %.16s %.200q", r.Method, r.URL.Path)
	}))
	return routes
}

// handler answers an error with its [store.Error].
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	refusal, ok := errors.AsType[*store.Error](err)
	if !ok {
		refusal = &store.Error{Code: store.ErrUnavailable, Message: err.Error()}
	}
	respond(w, statuses[refusal.Code], refusal)
}

func respond[T any](w http.ResponseWriter, status int, body T) {
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}

func readJSON[T any](w http.ResponseWriter, r *http.Request, limit int64) (body T, err error) {
	if err := json.NewDecoder(http.MaxBytesReader(w, paced(w, r.Body), limit)).Decode(&body); err != nil {
		return body, store.ErrInvalid.Errorf("the request is not JSON of at most %d bytes: %v", limit, err)
	}
	return body, nil
}

func token(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// forHolder checks the token before anything else, so that a stranger costs the store one hash.
func (s *Server) forHolder(serve func(http.ResponseWriter, *http.Request, caller) error) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		id := r.PathValue("home")
		holder, ok := s.config.Key.Verify(id, token(r))
		if !ok {
			return store.ErrUnauthorized.Errorf("the token is not one of this store's for home %.80q", id)
		}
		h, err := s.open(r.Context(), id)
		if err != nil {
			return err
		}
		c := caller{home: h, holder: holder}
		if _, err := s.admitted(r.Context(), c); err != nil {
			return err
		}
		return serve(w, r, c)
	}
}

func (s *Server) admitted(ctx context.Context, c caller) (*state, error) {
	// To a mover this is an outage, which it outlasts: the member may join again.
	if s.config.Admits != nil && !s.config.Admits(ctx, c.holder.Member) {
		return nil, store.ErrUnavailable.Errorf("the hub has no member %q; an admin must run `berth join %[1]s`", c.holder.Member)
	}
	st, err := s.fresh(ctx, c.home)
	if err != nil {
		return nil, err
	}
	if st.damage != nil {
		return nil, st.damage
	}
	return st, admit(&st.record, c.id, c.holder)
}

func respondToHolder(w http.ResponseWriter, record store.Record) {
	record.Spec = nil
	respond(w, http.StatusOK, record)
}

func (s *Server) serveRecord(w http.ResponseWriter, r *http.Request, c caller) error {
	var after int64
	if text := r.URL.Query().Get("after"); text != "" {
		var err error
		if after, err = strconv.ParseInt(text, 10, 64); err != nil {
			return store.ErrInvalid.Errorf("after must be a revision, not %.40q", text)
		}
	}
	timeout := time.After(store.MaxWait)
	for {
		st, err := s.admitted(r.Context(), c)
		if err != nil {
			return err
		}
		if st.record.Revision != after {
			respondToHolder(w, st.record)
			return nil
		}
		select {
		case <-st.replaced:
		case <-timeout:
			respondToHolder(w, st.record)
			return nil
		case <-r.Context().Done():
			return store.ErrUnavailable.Errorf("the snapshot store is stopping")
		}
	}
}

// serveOffer takes a commit or a rescue.
func (s *Server) serveOffer(apply func(*store.Record, store.Holder, store.Commit, time.Time) error) func(http.ResponseWriter, *http.Request, caller) error {
	return func(w http.ResponseWriter, r *http.Request, c caller) error {
		offer, err := readJSON[store.Commit](w, r, maxCommitBytes)
		if err != nil {
			return err
		}
		if err := validateOffer(offer); err != nil {
			return err
		}
		record, err := s.swap(r.Context(), c.home, func(record *store.Record) error {
			if err := admit(record, c.id, c.holder); err != nil {
				return err
			}
			if err := apply(record, c.holder, offer, s.now()); err != nil {
				return err
			}
			// Looked for under the swap, so that no prune comes between.
			if err := s.checkStored(r.Context(), record, offer.Snapshot); err != nil {
				return err
			}
			makeRoom(record, s.pins(c.id), s.now(), s.config.Retention)
			return nil
		})
		if err == nil {
			respondToHolder(w, record)
		}
		return err
	}
}

func (s *Server) checkStored(ctx context.Context, record *store.Record, id store.SnapshotID) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	_, err := s.files.Stat(ctx, kindSnapshots.file(record.ID, string(id)))
	if errors.Is(err, fs.ErrNotExist) || slices.Contains(record.Upkeep.Discarded, id) {
		return store.ErrNotFound.Errorf("the repository of home %s has no snapshot %s", record.ID, id.Short())
	}
	return s.failure("looking for a snapshot", err)
}

func (s *Server) serveAdmin(w http.ResponseWriter, r *http.Request) error {
	if !hmac.Equal([]byte(token(r)), []byte(s.config.Key.AdminToken())) {
		return store.ErrUnauthorized.Errorf("the token is not that of this store's admin")
	}
	record, err := s.administer(w, r, r.PathValue("home"))
	if err == nil {
		respond(w, http.StatusOK, record)
	}
	return err
}

func (s *Server) administer(w http.ResponseWriter, r *http.Request, id string) (store.Record, error) {
	if r.Method == http.MethodGet {
		return s.Get(r.Context(), id)
	}
	sent, err := readJSON[store.Record](w, r, maxRecordBytes)
	switch {
	case err != nil:
		return store.Record{}, err
	case sent.ID == id && r.Method == http.MethodPost:
		return s.Create(r.Context(), sent)
	case sent.ID == id && r.Method == http.MethodPut:
		return s.Update(r.Context(), id, func(record *store.Record) error {
			if record.Revision != sent.Revision {
				return store.ErrConflict.Errorf("the record of home %s has changed", id)
			}
			*record = clone(sent)
			return nil
		})
	default:
		return store.Record{}, store.ErrInvalid.Errorf("an admin may GET a home's record, or POST or PUT one with its id")
	}
}
