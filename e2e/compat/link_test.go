package compat

import (
	"encoding/json"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
)

type bodyCheck func(*testing.T, link.Key, json.RawMessage)

func body[Body link.ItemBody | link.ReportBody](t *testing.T, key link.Key, encoded json.RawMessage) {
	t.Helper()
	decoded, err := link.Decode[Body](key, encoded)
	must(t, err)
	keeps(t, key.String(), encoded, decoded)
}

func noBody(t *testing.T, key link.Key, encoded json.RawMessage) {
	t.Helper()
	if len(encoded) > 0 {
		t.Errorf("%s has a body, which nothing reads", key)
	}
}

// bodies has no check of items for the kinds that are only reported.
var bodies = map[link.Kind]struct{ item, report bodyCheck }{
	link.KindWorkspace:       {body[link.WorkspaceOrder], body[link.WorkspaceFacts]},
	link.KindSecret:          {body[link.Data], noBody},
	link.KindConfigMap:       {body[link.Data], noBody},
	link.KindClaim:           {body[link.ClaimTemplate], body[link.ClaimFacts]},
	link.KindLocalStorage:    {body[member.AssignedLocalStorageSpec], body[link.LocalStorageFacts]},
	link.KindStorageCluster:  {body[member.AssignedStorageClusterSpec], body[link.StorageClusterFacts]},
	link.KindStorageGateway:  {body[member.AssignedStorageGatewaySpec], body[link.StorageGatewayFacts]},
	link.KindNode:            {nil, body[link.NodeFacts]},
	link.KindNodeStorage:     {nil, body[link.NodeStorageFacts]},
	link.KindActivity:        {nil, body[link.ActivityFacts]},
	link.KindClosedNamespace: {nil, noBody},
	link.KindStorageClass:    {nil, noBody},
}

// messages reads every fixture's messages, one to a line, both whole and in two parts.
func messages(t *testing.T) (all []link.Message) {
	t.Helper()
	for _, path := range fixtures(t, "link/*.jsonl") {
		for line := range strings.Lines(string(read(t, path))) {
			data := []byte(line)
			var reader link.Reader
			whole, _, err := reader.Read(&nats.Msg{Data: data})
			must(t, err)
			keeps(t, path, data, whole)
			_, _, err = reader.Read(&nats.Msg{Header: nats.Header{"Berth-Part": {"1/2"}}, Data: data[:10]})
			must(t, err)
			joined, _, err := reader.Read(&nats.Msg{Header: nats.Header{"Berth-Part": {"2/2"}}, Data: data[10:]})
			must(t, err)
			keeps(t, path+" in parts", data, joined)
			all = append(all, whole)
		}
	}
	return all
}

func TestMessagesOfEveryKindDecode(t *testing.T) {
	all := messages(t)
	for field := range reflect.TypeFor[link.Message]().Fields() {
		seen := field.Type.Kind() != reflect.Pointer
		for _, message := range all {
			seen = seen || !reflect.ValueOf(message).FieldByIndex(field.Index).IsNil()
		}
		if !seen {
			t.Errorf("the message %s has no fixture", field.Name)
		}
	}
}

func TestBodiesOfEveryKindDecode(t *testing.T) {
	items, reports := map[link.Kind]bool{}, map[link.Kind]bool{}
	check := func(seen map[link.Kind]bool, decode bodyCheck, key link.Key, encoded json.RawMessage) {
		if decode == nil {
			t.Fatalf("nothing reads %s any more", key)
		}
		seen[key.Kind] = true
		decode(t, key, encoded)
	}
	for _, message := range messages(t) {
		if message.Delivery != nil {
			for _, item := range message.Delivery.Items {
				check(items, bodies[item.Kind].item, item.Key, item.Body)
			}
		}
		if message.Sync == nil {
			continue
		}
		var digest link.Digest
		for _, report := range message.Sync.Reports {
			must(t, report.Validate())
			check(reports, bodies[report.Kind].report, report.Key, report.Body)
			digest ^= report.Digest()
		}
		if want := message.Sync.Digest; want != nil && digest != *want {
			t.Errorf("the reports' digest is %d, and was %d", digest, *want)
		}
	}
	for kind, checks := range bodies {
		if !reports[kind] || (checks.item != nil && !items[kind]) {
			t.Errorf("%s lacks the fixture of an item or a report", kind)
		}
	}
	declared := regexp.MustCompile(`(?m)^\s*(?:const )?Kind\w+ +(?:Kind )?=`).FindAll(read(t, "../../pkg/link/kinds.go"), -1)
	if len(declared) != len(bodies) {
		t.Errorf("the link has %d kinds, and fixtures for %d", len(declared), len(bodies))
	}
}

func TestJoiningAndRenewing(t *testing.T) {
	for _, path := range fixtures(t, "link/token.txt") {
		token, err := link.ParseToken(string(read(t, path)))
		must(t, err)
		join := load[link.JoinRequest](t, filepath.Dir(path), "join.json")
		if token.Member != join.Member || token.Secret != join.Secret {
			t.Errorf("the token is read as %+v, but was sent as %+v", token, join)
		}
		renew := load[link.RenewRequest](t, filepath.Dir(path), "renew.json")
		if key, ok := renew.Successor(join.PublicKey); !ok || key == join.PublicKey {
			t.Errorf("the handover leads to %q, %t", key, ok)
		}
	}
}
