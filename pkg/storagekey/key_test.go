package storagekey

import (
	"reflect"
	"testing"
)

// Members and workspaces hold what was derived, so the derivation never changes.
func TestAKeyAlwaysGivesTheSameSecrets(t *testing.T) {
	key, err := Parse([]byte("ABCDEFGHIJKLMNOPQRSTUVWXYZ\n"))
	if got, want := key.Account("data", "team"), (Account{"S2IXJCI35Z2FW27AZGOL", "CJ2EV6GJ2P2IYP7K7RYWZ5P3GL3XWLCLA6P2HDUQ"}); err != nil || got != want {
		t.Errorf("the account is %+v, %v; want %+v", got, err, want)
	}
	first, firstErr := key.Identity("filer", "host")
	second, secondErr := key.Identity("filer", "host")
	if firstErr != nil || secondErr != nil || !reflect.DeepEqual(first, second) {
		t.Errorf("two identities of one holder differ: %v, %v", firstErr, secondErr)
	}
	if _, err := Parse([]byte("short")); err == nil {
		t.Error("a short key was taken")
	}
}

func TestAnAccountIsOnlyItself(t *testing.T) {
	account := Account{"ab", "c"}
	if !account.Is("ab", "c") || account.Is("a", "bc") || account.Is("ab", "") || (Account{}).Is("", "") {
		t.Error("an account refused its own credentials, or took others")
	}
}
