package server

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/time/rate"

	"github.com/berth-project/berth/pkg/link"
)

const (
	// downBytes is held for each member, and fits a WebSocket's own buffer together with a frame's header.
	downBytes = 4000
	// stuckTimeout ends a member that has stopped reading.
	stuckTimeout = 30 * time.Second

	// Beyond this rate a member is not read from, so that it cannot crowd others out of the hub's one subscription.
	upBytesPerSecond = 4 << 20
	upBurstBytes     = 4 * link.MaxMessageBytes
)

// upBuffers are held only while a message comes in.
var upBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// splice joins a member's WebSocket to the embedded server in memory. Through a port on loopback, each
// heartbeat would take four times the system calls. The member signs in as on any other connection.
func (b *Broker) splice(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered
	}
	server, err := b.embedded.InProcessConn()
	if err != nil {
		_ = socket.CloseNow() // the hub is stopping
		return
	}
	socket.SetReadLimit(-1) // messages are never held whole, and NATS has its own limits
	// The request ends here, and with it the large stack of the TLS handshake. Closing the broker ends the rest.
	end := func() { _, _ = server.Close(), socket.CloseNow() }
	go func() { defer end(); passUp(server, socket) }()
	go func() { defer end(); passDown(socket, server, end) }()
}

func passUp(server net.Conn, socket *websocket.Conn) {
	for paced := (pacedWriter{server, rate.NewLimiter(upBytesPerSecond, upBurstBytes)}); ; {
		_, message, err := socket.Reader(context.Background())
		if err != nil {
			return
		}
		buffer, _ := upBuffers.Get().(*[32 << 10]byte)
		_, err = io.CopyBuffer(paced, message, buffer[:])
		upBuffers.Put(buffer)
		if err != nil {
			return
		}
	}
}

type pacedWriter struct {
	to   io.Writer
	pace *rate.Limiter
}

func (w pacedWriter) Write(p []byte) (int, error) {
	time.Sleep(w.pace.ReserveN(time.Now(), len(p)).Delay())
	return w.to.Write(p)
}

func passDown(socket *websocket.Conn, server net.Conn, end func()) {
	stuck := time.AfterFunc(stuckTimeout, end)
	defer stuck.Stop()
	for buffer := make([]byte, downBytes); ; stuck.Stop() {
		n, err := server.Read(buffer)
		stuck.Reset(stuckTimeout)
		if err != nil || socket.Write(context.Background(), websocket.MessageBinary, buffer[:n]) != nil {
			return
		}
	}
}
