package store_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/berth-project/berth/pkg/store"
)

var rootKey, otherKey = store.RootKey(strings.Repeat("a", 64)), store.RootKey(strings.Repeat("b", 64))

func FuzzGrant(f *testing.F) {
	f.Add("thesis-1", "east", int64(1), "thesis-2")
	f.Add("a", "1.east/x", int64(-1), "a/-1.1.east")
	f.Add("../a", "", int64(0), "a")
	f.Fuzz(func(t *testing.T, home, member string, epoch int64, otherHome string) {
		holder := store.Holder{Member: member, Epoch: epoch}
		token := rootKey.Grant(home, holder).Token
		if got, ok := rootKey.Verify(home, token); ok != store.ValidID(home) || (ok && got != holder) {
			t.Errorf("the token of %+v for home %q verifies as %+v, %t", holder, home, got, ok)
		}
		if _, ok := rootKey.Verify(otherHome, token); ok && otherHome != home {
			t.Errorf("a token for home %q opens %q", home, otherHome)
		}
		if _, ok := otherKey.Verify(home, token); ok {
			t.Error("the token opens another store")
		}
	})
}

func FuzzToken(f *testing.F) {
	genuine := rootKey.Grant("thesis-1", store.Holder{Member: "east", Epoch: 1}).Token
	signature, _, _ := strings.Cut(genuine, ".")
	for _, seed := range []string{
		genuine, signature + ".2.east", signature + ".01.east", signature + ".+1.east", signature + ".1.west",
		strings.ToUpper(signature) + ".1.east", rootKey.AdminToken(), ".1.east", "..", "",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, token string) {
		if holder, ok := rootKey.Verify("thesis-1", token); ok != (token == genuine) || (!ok && holder != store.Holder{}) {
			t.Errorf("%q verifies as %+v, %t", token, holder, ok)
		}
	})
}

func FuzzResponseError(f *testing.F) {
	for _, seed := range []string{`{"code":"Full","message":"no room"}`, `{"code":"Full"}`, `{"message":"` + strings.Repeat("x", 64<<10) + `","code":"Full"}`, `<html>`, `null`, ``} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		rest := strings.NewReader(body)
		err := store.ResponseError(&http.Response{Status: "502 Bad Gateway", Body: io.NopCloser(rest)})
		if refusal, ok := errors.AsType[*store.Error](err); !ok || refusal.Code == "" || refusal.Message == "" {
			t.Errorf("got %#v, want a code and a message", err)
		}
		if read := len(body) - rest.Len(); read > 16<<10 {
			t.Errorf("%d bytes were read", read)
		}
	})
}
