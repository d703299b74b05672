package link_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/berth-project/berth/pkg/link"
)

type parts []*nats.Msg

func (p *parts) PublishMsg(msg *nats.Msg) error {
	*p = append(*p, msg)
	return nil
}

func messageOf(size int) link.Message {
	return link.Message{Protocol: link.Protocol, Ack: &link.Ack{Refusal: strings.Repeat("x", size)}}
}

func TestLargeMessageSurvivesAnEarlierOneThatLostAPart(t *testing.T) {
	var sent parts
	want := messageOf(3 << 20)
	if err := link.NewWriter(&sent, "subject").Write(want); err != nil {
		t.Fatal(err)
	}
	var reader link.Reader
	var got []link.Message
	for _, part := range append(append(append(parts{}, sent[:2]...), sent[3:]...), sent...) {
		if len(part.Data) > 1<<19 {
			t.Fatalf("a part has %d bytes", len(part.Data))
		}
		if message, complete, _ := reader.Read(part); complete {
			got = append(got, message)
		}
	}
	if !cmp.Equal([]link.Message{want}, got) {
		t.Errorf("got %d messages, want the whole one alone", len(got))
	}
}

func TestWhatIsTooLargeIsNotSent(t *testing.T) {
	var sent parts
	if err := link.NewWriter(&sent, "subject").Write(messageOf(link.MaxMessageBytes)); err == nil || len(sent) > 0 {
		t.Errorf("got %v after %d parts", err, len(sent))
	}
	data := link.Data{Binary: map[string][]byte{"a": make([]byte, link.MaxItemBytes)}}
	if _, err := link.NewItem(link.Key{Kind: link.KindSecret, Name: "big"}, 0, nil, data); err == nil || !strings.Contains(err.Error(), `Secret "big"`) {
		t.Errorf("got %v", err)
	}
}

func TestFieldsOfALaterReleaseAreIgnored(t *testing.T) {
	got, _, err := new(link.Reader).Read(&nats.Msg{Data: []byte(`{"protocol":1,"seq":7,"new":1,"hello":{"clusterID":"c","new":{}}}`)})
	if diff := cmp.Diff(link.Message{Protocol: 1, Seq: 7, Hello: &link.Hello{ClusterID: "c"}}, got); diff != "" || err != nil {
		t.Errorf("got %v (-want +got):\n%s", err, diff)
	}
}

// Hub and agent of different releases must compute the same digest, or they would resync for ever.
func TestDigestIsFixed(t *testing.T) {
	report := link.Report{
		Key: link.Key{Kind: link.KindWorkspace, Namespace: "a", Name: "b", ID: "c"}, Epoch: 2, Revision: "r",
		Uses: []link.Key{{Kind: link.KindSecret, Namespace: "a", Name: "s"}}, Body: []byte(`{}`),
	}
	if got := report.Digest(); got != 0x095f7d0d8598cee5 {
		t.Errorf("got %#x", uint64(got))
	}
}

func TestParseToken(t *testing.T) {
	token := link.Token{Member: "east", Secret: strings.Repeat("A", 26), Pin: link.Pin(strings.Repeat("0", 64))}
	text := token.Encode()
	if got, err := link.ParseToken(" " + text + "\r\n"); got != token || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{"", text[:len(text)-1], text + "0", strings.Replace(text, "east", "*", 1), strings.Replace(text, "east", "a.b", 1)} {
		if _, err := link.ParseToken(bad); err == nil || strings.Contains(err.Error(), token.Secret) {
			t.Errorf("%q got %v", bad, err)
		}
	}
}
