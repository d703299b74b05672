package sitelink

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"path"
	"time"
)

// The fields of SeaweedFS's filer.proto that the feed reads or writes.
const (
	subscriptionSince, subscriptionBatches, subscriptionLogFiles = 3, 11, 12
	eventDirectory, eventChange, eventTime                       = 1, 2, 3
	changeOld, changeNew, changeDeletesData                      = 1, 2, 3
	changeNewDirectory, changeSignatures                         = 4, 6
	walkDirectory, walkEntry                                     = 1, 2
	entryName                                                    = 1
	configurationSignature                                       = 8
)

// The files of a first copy are given times before this one, in nanoseconds, so they sort before every real change.
const firstCopyEnds = uint64(365 * 24 * time.Hour)

// feed is the source's RPC port as filer.sync sees it. It gives the changes in a form that filer.sync copies faithfully.
type feed struct {
	filer      http.RoundTripper
	bucketPath string
	// began is a time, by the source's clock, from before the first copy was first tried.
	began time.Time
}

func newFeed(source *door, bucketPath string, began time.Time) *feed {
	var protocols http.Protocols
	protocols.SetHTTP2(true)
	return &feed{bucketPath: bucketPath, began: began, filer: &http.Transport{
		Protocols: &protocols, TLSClientConfig: source.tls.Clone(), TLSHandshakeTimeout: time.Minute, HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return source.site.Dial(ctx, network, source.site.RPC)
		},
	}}
}

func (f *feed) serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: f, ReadHeaderTimeout: time.Minute, Protocols: &http.Protocols{}}
	server.Protocols.SetUnencryptedHTTP2(true)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const succeeded, unknownError = "0", "2"
	w.Header().Set("Content-Type", grpcType)
	status := succeeded
	err := f.answer(r, func(m message) error {
		_, err := w.Write(m.framed())
		return errors.Join(err, http.NewResponseController(w).Flush())
	})
	if err != nil {
		status = unknownError
		w.Header().Set(http.TrailerPrefix+"Grpc-Message", url.PathEscape(err.Error()))
	}
	w.Header().Set(http.TrailerPrefix+"Grpc-Status", status)
}

func (f *feed) answer(r *http.Request, send func(message) error) error {
	request, err := readMessage(r.Body)
	if err != nil {
		return err
	}
	switch method := path.Base(r.URL.Path); method {
	case "SubscribeMetadata":
		return f.subscribe(r.Context(), request, send)
	case "LookupDirectoryEntry":
		// It asks only to give up on a piece of a file that has changed since, which leaves a hole in the copy.
		return errors.New("no piece may be left out")
	default:
		return call(r.Context(), f.filer, method, request, send)
	}
}

// subscribe starts a first copy from the files themselves, since a filer's log loses its last minute whenever the filer stops.
func (f *feed) subscribe(ctx context.Context, request message, send func(message) error) error {
	if request.number(subscriptionSince) < firstCopyEnds {
		if err := f.sendFiles(ctx, request.number(subscriptionSince), send); err != nil {
			return err
		}
		request = request.withNumber(subscriptionSince, uint64(f.began.UnixNano()))
	}
	return call(ctx, f.filer, "SubscribeMetadata", request.without(subscriptionBatches, subscriptionLogFiles), func(event message) error {
		for _, each := range withoutRename(event) {
			if err := send(each); err != nil {
				return err
			}
		}
		return nil
	})
}

// sendFiles tells of each file as if it had just been made, at times that count up from the one given.
func (f *feed) sendFiles(ctx context.Context, at uint64, send func(message) error) error {
	// With the source's signature, a change is not copied back to it.
	var signed message
	err := call(ctx, f.filer, "GetFilerConfiguration", nil, func(configuration message) error {
		signed = signed.withNumber(changeSignatures, configuration.number(configurationSignature))
		return nil
	})
	if err != nil {
		return err
	}
	return call(ctx, f.filer, "TraverseBfsMetadata", message(nil).with(walkDirectory, message(f.bucketPath)), func(found message) error {
		at++
		return send(creation(signed, found.get(walkDirectory), found.get(walkEntry), at))
	})
}

func creation(change, directory, entry message, at uint64) message {
	change = change.without(changeOld).with(changeNew, entry).with(changeNewDirectory, directory)
	return message(nil).with(eventDirectory, directory).with(eventChange, change).withNumber(eventTime, at)
}

// withoutRename makes a creation and a deletion of a rename, whose new name filer.sync would drop.
func withoutRename(event message) []message {
	change := event.get(eventChange)
	before, after, directory := change.get(changeOld), change.get(changeNew), change.get(changeNewDirectory)
	stays := len(directory) == 0 || bytes.Equal(directory, event.get(eventDirectory))
	if before == nil || after == nil || stays && bytes.Equal(before.get(entryName), after.get(entryName)) {
		return []message{event}
	}
	if stays {
		directory = event.get(eventDirectory)
	}
	return []message{
		creation(change, directory, after, event.number(eventTime)-1), // filer.sync tells changes apart by their times
		event.with(eventChange, change.without(changeNew, changeNewDirectory).withNumber(changeDeletesData, 1)),
	}
}
