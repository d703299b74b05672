package link

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
)

// loopback hands what a Writer publishes to a Reader.
type loopback struct {
	Reader

	bytes    []byte
	messages []Message
}

func (l *loopback) PublishMsg(part *nats.Msg) error {
	l.bytes = append(l.bytes, part.Data...)
	message, complete, err := l.Read(part)
	if complete {
		l.messages = append(l.messages, message)
	}
	return err
}

func (l *loopback) carry(t *testing.T, message Message) (Message, []byte) {
	t.Helper()
	l.bytes, l.messages = nil, nil
	if err := NewWriter(l, "subject").Write(message); err != nil || len(l.messages) != 1 {
		t.Fatalf("one message arrived as %d: %v", len(l.messages), err)
	}
	return l.messages[0], l.bytes
}

func FuzzMessage(f *testing.F) {
	for _, seed := range []string{
		`{"protocol":1,"seq":1,"hello":{"clusterID":"c","agentVersion":"v1","kubernetesVersion":"v1.34.0"}}`,
		`{"protocol":1,"session":"s","seq":2,"sync":{"reports":[{"kind":"Node","name":"n","body":{ "labels": {"a":"<b>"} }}],"digest":7}}`,
		`{"protocol":1,"seq":3,"sync":{"gone":[{"kind":"Workspace","namespace":"a","name":"b","id":"c"}],"sentAt":"2026-01-02T03:04:05Z"}}`,
		`{"protocol":1,"seq":4,"delivery":{"items":[{"kind":"Secret","name":"s","epoch":2,"uses":[{}],"body":null}]}}`,
		`{"protocol":1,"receipt":{"outcomes":[{"absent":true}]},"ack":{"heartbeat":-1}}`,
		`{"protocol":2,"seq":"later"}`, `{"protocol":1,"seq":-1}`, `{"protocol":1`, `null`, ``,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, complete, err := new(Reader).Read(&nats.Msg{Data: data})
		if complete == (err != nil) {
			t.Fatalf("a message in one part is complete: %t, with the error %v", complete, err)
		}
		if !complete {
			return
		}
		if message.Protocol != Protocol || !json.Valid(data) {
			t.Fatalf("%q was accepted", data)
		}
		if message.Sync != nil {
			message.Sync.SentAt = time.Time{} // Go reads some zones that it will not write
		}
		var wire loopback
		arrived, first := wire.carry(t, message)
		if _, second := wire.carry(t, arrived); !bytes.Equal(first, second) {
			t.Errorf("%s became %s on its way", first, second)
		}
	})
}

// Each line of the script is the header of one part.
func FuzzParts(f *testing.F) {
	f.Add("1/3\n2/3\n3/3", uint32(10))
	f.Add("1/3\n3/3\n2/3", uint32(10))
	f.Add("1/2\n2/3\n\n2/2", uint32(1))
	f.Add("0/0\n-1/1\n2/1\n1/33\n1/99999999999999999999\n1\n/", uint32(0))
	f.Add("1/32\n2/32\n3/32\n4/32\n5/32\n6/32\n7/32\n8/32\n9/32\n10/32", uint32(1<<20-1))
	filler := bytes.Repeat([]byte(" "), 1<<20)
	f.Fuzz(func(t *testing.T, script string, size uint32) {
		var wire loopback
		headers := strings.Split(script, "\n")
		for _, header := range headers[:min(len(headers), 40)] {
			_, complete, err := wire.Read(&nats.Msg{Header: nats.Header{partHeader: {header}}, Data: filler[:size%(1<<20)]})
			if complete || len(wire.data) > MaxMessageBytes || (err != nil && len(wire.data) > 0) {
				t.Fatalf("after the blank part %q: complete is %t, %d bytes are held, and the error is %v", header, complete, len(wire.data), err)
			}
		}
		want := Message{Protocol: Protocol, Ack: &Ack{Refusal: strings.Repeat("x", int(size%(2*partBytes)))}}
		if got, _ := wire.carry(t, want); !cmp.Equal(want, got) {
			t.Error("the parts spoiled the message after them")
		}
	})
}

// A quantity of a million digits would stall the hub whenever it is added or compared.
func FuzzQuantity(f *testing.F) {
	for _, seed := range []string{
		`"500m"`, `"8Ei"`, `4`, `"1e999"`, `"1e-999"`, `"1e99999"`, `1E+99999`, `"1e-99999"`, `" 1e099999 "`, `"1\u006599999"`,
		`"` + strings.Repeat("9", 5000) + `"`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, quantity string) {
		facts, err := Decode[NodeFacts](Key{Kind: KindNode, Name: "n"}, []byte(`{"allocatable":{"cpu":`+quantity+`}}`))
		if err != nil {
			return
		}
		for _, amount := range facts.Allocatable {
			if number := amount.AsDec(); number.UnscaledBig().BitLen() > 4096 || max(number.Scale(), -number.Scale()) > 1200 {
				t.Errorf("%.80q was accepted, with %d bits and the scale %d", quantity, number.UnscaledBig().BitLen(), number.Scale())
			}
		}
	})
}

func FuzzSubject(f *testing.F) {
	for _, seed := range []string{"berth.up.east.UKEY", "berth.down.east.UKEY", "berth.up.east", "berth.up..", "berth.up.a.b.c", "east.UKEY", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, subject string) {
		address, ok := Sender(subject)
		if !ok {
			if strings.HasPrefix(subject, "berth.up.") && strings.Count(subject, ".") == 3 {
				t.Errorf("%q has no sender", subject)
			}
			return
		}
		if address.UpSubject() != subject || strings.Contains(address.Member, ".") {
			t.Errorf("%q is taken to be from %+v", subject, address)
		}
		if _, ok := Sender(address.DownSubject()); ok {
			t.Errorf("%q passes for an up subject", address.DownSubject())
		}
	})
}

func FuzzJoinToken(f *testing.F) {
	tail := "." + strings.Repeat("A", 26) + "." + strings.Repeat("0", 64)
	for _, seed := range []string{"berth1.east" + tail, "\tberth1.a-1" + tail + "\r\n", "berth1.*" + tail, "berth1.a.b" + tail, "berth1.a" + tail + "\nx", "berth1.", ""} {
		f.Add(seed)
	}
	_, refusal := ParseToken("")
	f.Fuzz(func(t *testing.T, text string) {
		token, err := ParseToken(text)
		switch {
		case err != nil && (token != Token{} || err.Error() != refusal.Error()):
			t.Errorf("the refusal tells of the text, which may be a secret: %+v, %v", token, err)
		case err != nil:
		case token.Encode() != strings.TrimSpace(text):
			t.Errorf("%q was read as %q", text, token.Encode())
		case token.Member == "" || len(token.Member) > 63 || strings.ContainsAny(token.Member, ".*>/ \t\r\n"):
			t.Errorf("the member %q is not fit for a subject", token.Member)
		}
	})
}

func FuzzRenewRequest(f *testing.F) {
	var keys [4]nkeys.KeyPair
	for i := range keys {
		var err error
		if keys[i], err = nkeys.FromRawSeed(nkeys.PrefixByteUser, bytes.Repeat([]byte{byte(i)}, 32)); err != nil {
			f.Fatal(err)
		}
	}
	handOver := func(from, to int) Handover {
		h, err := HandOver("east", keys[from], keys[to])
		if err != nil {
			f.Fatal(err)
		}
		return h
	}
	first, second, stranger := handOver(0, 1), handOver(1, 2), handOver(3, 3)
	redirected := Handover{From: first.From, To: stranger.To, Signature: first.Signature}
	for _, seed := range []RenewRequest{
		{"east", []Handover{first, second}}, {"west", []Handover{first}}, {"east", []Handover{second, first}},
		{"east", []Handover{first, stranger}}, {"east", []Handover{redirected}}, {},
	} {
		data, err := json.Marshal(seed)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var request RenewRequest
		if json.Unmarshal(data, &request) != nil {
			return
		}
		key, ok := request.Successor(first.From)
		if signed := request.Member == "east" && (key == first.To || key == second.To); ok && key != first.From && !signed {
			t.Errorf("member %q was handed to %q, which its key never named", request.Member, key)
		}
	})
}
