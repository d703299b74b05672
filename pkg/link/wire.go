package link

import (
	"fmt"
	"sync"

	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats.go"
)

const (
	// partBytes keeps each NATS message well under a stock server's limit of 1 MiB.
	partBytes = 256 << 10
	// partHeader is "INDEX/COUNT", from 1, on each part of a message that has several.
	partHeader = "Berth-Part"
)

// Publisher is the part of a NATS connection that a [Writer] needs.
type Publisher interface {
	PublishMsg(msg *nats.Msg) error
}

// Writer sends messages to one subject. It is safe for concurrent use.
type Writer struct {
	publisher Publisher
	subject   string
	mu        sync.Mutex // keeps a message's parts together
}

// NewWriter returns a Writer for the subject.
func NewWriter(publisher Publisher, subject string) *Writer {
	return &Writer{publisher: publisher, subject: subject}
}

// Write sends the message, in parts if it is large. Like all of core NATS, it may be lost.
func (w *Writer) Write(message Message) error {
	message.Protocol = Protocol
	data, err := jsonv1.Marshal(message)
	if err != nil {
		return fmt.Errorf("encoding a message: %w", err)
	}
	if len(data) > MaxMessageBytes {
		return fmt.Errorf("a message of %d bytes is over the limit of %d", len(data), MaxMessageBytes)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	count := (len(data) + partBytes - 1) / partBytes
	for i := range count {
		part := &nats.Msg{Subject: w.subject, Data: data[i*partBytes : min(len(data), (i+1)*partBytes)]}
		if count > 1 {
			part.Header = nats.Header{partHeader: {fmt.Sprintf("%d/%d", i+1, count)}}
		}
		if err := w.publisher.PublishMsg(part); err != nil {
			return fmt.Errorf("publishing: %w", err)
		}
	}
	return nil
}

// Reader puts the parts that arrive on one subject together. Its zero value is ready for use.
type Reader struct {
	data        []byte
	next, count int
}

// Read takes the next part, and returns the message and true if that completes one. After an error
// the Reader is ready for the next message.
func (r *Reader) Read(part *nats.Msg) (Message, bool, error) {
	data, complete, err := r.assemble(part)
	if complete || err != nil {
		*r = Reader{}
	}
	if !complete {
		return Message{}, false, err
	}
	var message Message
	if err = unmarshal(data, &message); err == nil && message.Protocol == Protocol {
		return message, true, nil
	}
	// Another version's message may differ in all else, so each of these is read alone.
	var version struct {
		Protocol int `json:"protocol"`
	}
	var numbered struct {
		Seq uint64 `json:"seq"`
	}
	_ = unmarshal(data, &numbered) // a refusal then goes without
	if unmarshal(data, &version) == nil && version.Protocol != Protocol {
		err = fmt.Errorf("a message has protocol version %d, but this side speaks %d; run hub and agent at most one release apart", version.Protocol, Protocol)
	} else {
		err = fmt.Errorf("malformed message: %w", err)
	}
	return Message{Protocol: version.Protocol, Seq: numbered.Seq}, false, err
}

func (r *Reader) assemble(part *nats.Msg) (data []byte, complete bool, err error) {
	index, count := 1, 1
	if header := part.Header.Get(partHeader); header != "" {
		if _, err := fmt.Sscanf(header, "%d/%d", &index, &count); err != nil || index < 1 || index > count {
			return nil, false, fmt.Errorf("malformed message: %s is %.20q", partHeader, header)
		}
	}
	if index == 1 {
		*r = Reader{next: 1, count: count}
	}
	if count > MaxMessageBytes/partBytes || len(r.data)+len(part.Data) > MaxMessageBytes {
		return nil, false, fmt.Errorf("a message is over the limit of %d bytes", MaxMessageBytes)
	}
	if index != r.next || count != r.count {
		return nil, false, fmt.Errorf("part %d of %d of a message came without those before it", index, count)
	}
	if count == 1 {
		return part.Data, true, nil
	}
	r.data = append(r.data, part.Data...)
	r.next++
	return r.data, index == count, nil
}
