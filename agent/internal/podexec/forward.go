package podexec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	member "github.com/berth-project/berth/api/member/v1alpha1"
)

// forwardTimeout allows for the API server and the kubelet on the way.
const forwardTimeout = 3 * dialTimeout

// Forwarder returns the Dialer of an agent outside its cluster, which goes through the API server. That a
// port is closed shows only at the first read.
func Forwarder(config *rest.Config) (Dialer, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connecting to the member: %w", err)
	}
	return apiServer{config, core}.dial, nil
}

func (s apiServer) dial(ctx context.Context, _, address string) (net.Conn, error) {
	if !isPodAddress(address) {
		return nil, fmt.Errorf("%q is not a pod's address", address)
	}
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	target := netip.MustParseAddrPort(address)
	pod, err := s.podAt(ctx, target.Addr())
	if err != nil {
		return nil, err
	}
	// The library takes no context, so a connection that comes too late is closed here.
	opened, failed := make(chan net.Conn), make(chan error, 1)
	go func() {
		conn, err := s.forward(pod, target)
		if err != nil {
			failed <- err
			return
		}
		select {
		case opened <- conn:
		case <-ctx.Done():
			_ = conn.Close()
		}
	}()
	select {
	case conn := <-opened:
		return conn, nil
	case err = <-failed:
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, fmt.Errorf("forwarding a port of pod %s/%s: %w", pod.Namespace, pod.Name, err)
}

// podAt asks each time: addresses are reused, and a remembered answer could lead into someone else's workspace.
func (s apiServer) podAt(ctx context.Context, ip netip.Addr) (*corev1.Pod, error) {
	pods, err := s.core.Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("status.podIP", ip.String()).String()})
	if err != nil {
		return nil, fmt.Errorf("finding the pod at %s: %w", ip, err)
	}
	var found []*corev1.Pod
	for i := range pods.Items {
		switch pod := &pods.Items[i]; {
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		case !pod.Spec.HostNetwork:
			found = append(found, pod)
		case pod.Namespace == member.StorageNamespace: // any pod on the node's network leads to the same ports
			return pod, nil
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%d pods have the address %s", len(found), ip)
	}
	return found[0], nil
}

func (s apiServer) forward(pod *corev1.Pod, target netip.AddrPort) (net.Conn, error) {
	address := s.core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	webSocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(address, s.config)
	if err != nil {
		return nil, err
	}
	transport, upgrader, err := spdy.RoundTripperFor(s.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	session, _, err := portforward.NewFallbackDialerForStreaming(webSocket, plain, needsSPDY).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(target.Port())))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return session.CreateStream(headers)
	}
	complaints, complaintsErr := open(corev1.StreamTypeError)
	data, dataErr := open(corev1.StreamTypeData)
	if err := errors.Join(complaintsErr, dataErr); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	conn := &forwarded{Stream: data, session: session, target: target}
	conn.complaint = sync.OnceValue(func() []byte {
		text, _ := io.ReadAll(io.LimitReader(complaints, 1<<10)) // without it, the end is a plain one
		return text
	})
	go func() {
		if len(conn.complaint()) > 0 {
			_ = data.Reset()
		}
	}()
	return conn, nil
}

// forwarded is one stream in a session of its own. It has no deadlines.
type forwarded struct {
	httpstream.Stream

	session   httpstream.Connection
	target    netip.AddrPort
	complaint func() []byte
	received  bool
}

func (f *forwarded) Read(data []byte) (int, error) {
	n, err := f.Stream.Read(data)
	if f.received = f.received || n > 0; err != nil && !f.received && len(f.complaint()) > 0 {
		return n, errors.New(string(f.complaint()))
	}
	return n, err
}

func (f *forwarded) CloseWrite() error { return f.Stream.Close() }

func (f *forwarded) Close() error {
	_ = f.Reset() // unread data would hold up the session's end
	return f.session.Close()
}

func (*forwarded) LocalAddr() net.Addr              { return &net.TCPAddr{} }
func (f *forwarded) RemoteAddr() net.Addr           { return net.TCPAddrFromAddrPort(f.target) }
func (*forwarded) SetDeadline(time.Time) error      { return errors.ErrUnsupported }
func (*forwarded) SetReadDeadline(time.Time) error  { return errors.ErrUnsupported }
func (*forwarded) SetWriteDeadline(time.Time) error { return errors.ErrUnsupported }
