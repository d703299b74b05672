package link_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/berth-project/berth/pkg/link"
)

func TestAnyBytesCrossTheLink(t *testing.T) {
	keystore := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(keystore)
	item, err := link.NewItem(link.Key{}, 0, nil, link.Data{Binary: map[string][]byte{"keystore": keystore}})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := link.Decode[link.Data](item.Key, item.Body); err != nil || !bytes.Equal(got.Binary["keystore"], keystore) {
		t.Errorf("a megabyte of random bytes arrived as %d, with the error %v", len(got.Binary["keystore"]), err)
	}
}
