package tunnel

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
)

const (
	// subprotocol names this version of all that follows the WebSocket's handshake.
	subprotocol = "tunnel.v1.berth.dev"
	maxMessage  = 8 << 10
	// maxRefusal keeps an answer within maxMessage even if JSON escapes every byte.
	maxRefusal = 1 << 10
)

// challenge opens a tunnel, and is answered by a proof.
type challenge struct {
	Nonce []byte `json:"nonce"`
}

// signed returns what a member signs. The same key signs whatever nonce a NATS server sends, but that
// comes as a JSON string, which cannot hold the byte 0xff. So neither signature can serve as the other.
func (c challenge) signed(member string) []byte {
	return fmt.Appendf(nil, "\xff%s %q %x", subprotocol, member, c.Nonce)
}

type proof struct {
	Member    string `json:"member"`
	PublicKey string `json:"publicKey"`
	Signature []byte `json:"signature"`
}

// answer follows a proof, and the Target at the start of each stream.
type answer struct {
	Refused *RefusedError `json:"refused,omitempty"`
}

type message interface {
	challenge | proof | answer | Target
}

// send writes JSON after its length, so that the receiver reads nothing of what follows.
func send[Message message](w io.Writer, m Message) error {
	body, err := json.Marshal(m)
	if err != nil {
		return fmt.Errorf("encoding a message: %w", err)
	}
	if len(body) > maxMessage {
		return tooLong(len(body))
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(body))), body...))
	return err
}

func receive[Message message](r io.Reader) (Message, error) {
	var m Message
	var length uint16
	if err := binary.Read(r, binary.BigEndian, &length); err != nil {
		return m, err
	}
	if length > maxMessage {
		return m, tooLong(int(length))
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return m, err
	}
	if err := json.Unmarshal(body, &m); err != nil {
		return m, fmt.Errorf("decoding a message: %w", err)
	}
	return m, nil
}

func tooLong(length int) error {
	return Refuse(Failed, "a message of %d bytes is over the tunnel's limit of %d", length, maxMessage)
}
