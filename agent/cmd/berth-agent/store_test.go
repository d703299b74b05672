package main

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

func TestStoreServesItsAdminAndHolders(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(err)
	must(free.Close())
	key := store.NewRootKey()
	o := storeOptions{config: server.Config{Dir: t.TempDir()}, listen: free.Addr().String(), keyFile: filepath.Join(t.TempDir(), "key")}
	must(os.WriteFile(o.keyFile, []byte(key+"\n"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	done := make(chan error, 1)
	go func() { done <- serveStore(ctx, o) }()

	address, holder := &url.URL{Scheme: "http", Host: o.listen}, store.Holder{Member: "east", Epoch: 1}
	must(wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := store.NewAdmin(address, http.DefaultTransport, key).Create(ctx, store.Record{ID: "thesis", Namespace: "research", Name: "thesis", Active: holder})
		return err == nil, nil
	}))
	_, err = store.NewClient(address, http.DefaultTransport, key.Grant("thesis", holder)).Record(ctx)
	must(err)
	stop()
	must(<-done)
}
