package sitelink

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// message is an encoded protocol buffer. SeaweedFS's Go types come only with all of its module, and few fields matter here.
type message []byte

// fields yields each field's number and whole encoding, up to the first that is malformed.
func (m message) fields() iter.Seq2[protowire.Number, []byte] {
	return func(yield func(protowire.Number, []byte) bool) {
		for rest := m; len(rest) > 0; {
			number, _, size := protowire.ConsumeField(rest)
			if size < 0 || !yield(number, rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

// encoded returns what follows the field's tag.
func (m message) encoded(field protowire.Number) []byte {
	for number, whole := range m.fields() {
		if number == field {
			return whole[protowire.SizeTag(number):]
		}
	}
	return nil
}

// get returns a string or a message, or nil if it is not set.
func (m message) get(field protowire.Number) message {
	value, _ := protowire.ConsumeBytes(m.encoded(field))
	return value
}

func (m message) number(field protowire.Number) uint64 {
	value, _ := protowire.ConsumeVarint(m.encoded(field))
	return value
}

func (m message) without(unwanted ...protowire.Number) (rest message) {
	for number, whole := range m.fields() {
		if !slices.Contains(unwanted, number) {
			rest = append(rest, whole...)
		}
	}
	return rest
}

func (m message) with(field protowire.Number, value message) message {
	return protowire.AppendBytes(protowire.AppendTag(m.without(field), field, protowire.BytesType), value)
}

func (m message) withNumber(field protowire.Number, value uint64) message {
	return protowire.AppendVarint(protowire.AppendTag(m.without(field), field, protowire.VarintType), value)
}

const (
	grpcType = "application/grpc"
	// A frame starts with a byte that tells of compression, and the length of its message.
	frameHeadBytes  = 5
	maxMessageBytes = 64 << 20
)

func (m message) framed() []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(m))), m...)
}

func readMessage(from io.Reader) (message, error) {
	var head [frameHeadBytes]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[1:])
	if head[0] != 0 || size > maxMessageBytes {
		return nil, fmt.Errorf("a message is compressed, or has more than %d bytes", maxMessageBytes)
	}
	m := make(message, size)
	_, err := io.ReadFull(from, m)
	return m, err
}

// call makes a gRPC call to a filer, and hands over each message of the answer.
func call(ctx context.Context, filer http.RoundTripper, method string, request message, each func(message) error) error {
	//nolint:gosec // The transport dials the filer, whatever the URL.
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+filerName+"/filer_pb.SeaweedFiler/"+method, bytes.NewReader(request.framed()))
	if err != nil {
		return err
	}
	post.Header = http.Header{"Content-Type": {grpcType}, "Te": {"trailers"}}
	response, err := filer.RoundTrip(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	for {
		m, err := readMessage(response.Body)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := each(m); err != nil {
			return err
		}
	}
	// An answer with no message has its status among the headers.
	outcome := func(name string) string { return cmp.Or(response.Trailer.Get(name), response.Header.Get(name)) }
	if status := outcome("Grpc-Status"); status != "0" {
		return fmt.Errorf("%s ended with the status %q: %s", method, status, outcome("Grpc-Message"))
	}
	return nil
}
