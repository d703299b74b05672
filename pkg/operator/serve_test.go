package operator_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"

	"github.com/berth-project/berth/pkg/operator"
)

// brokenListener hands over one connection, and then fails.
type brokenListener struct{ conn net.Conn }

func (l *brokenListener) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (*brokenListener) Close() error   { return nil }
func (*brokenListener) Addr() net.Addr { return &net.UnixAddr{} }

func TestServeLeavesNoConnectionOpenWhenItsListenerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		if err := near.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
			t.Fatal(err)
		}
		if err := operator.Serve(t.Context(), &brokenListener{far}, http.NotFoundHandler(), logr.Discard()); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Serve returned %v", err)
		}
		if _, err := near.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("reading from the connection gives %v", err)
		}
	})
}
