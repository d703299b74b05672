package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/berth-project/berth/hub/internal/access/connect"
)

const maxLoginBytes = 256 << 10

// ErrNoConsole means that an address is not that of a hub's console.
var ErrNoConsole = errors.New("no Berth console answers there; give the address that your browser shows for it")

// ResolveLocalhost has the config dial loopback for a name below localhost, as browsers do and few resolvers.
func ResolveLocalhost(config *rest.Config) {
	server, err := url.Parse(config.Host)
	if err != nil || !strings.HasSuffix(server.Hostname(), ".localhost") {
		return
	}
	config.Proxy = func(*http.Request) (*url.URL, error) { return nil, nil }
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address) // the transport has added one
		return (&net.Dialer{Timeout: 30 * time.Second}).DialContext(ctx, network, net.JoinHostPort("localhost", port))
	}
}

// Exchange trades a code for a sign-in at the console whose address is the config's host. With no code, it
// only checks that there is a console.
func Exchange(ctx context.Context, config *rest.Config, code, verifier string) (*connect.Login, error) {
	hub, err := New(config, "", "")
	if err != nil {
		return nil, err
	}
	form := url.Values{connect.ParamCode: {code}, connect.ParamVerifier: {verifier}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hub.server.JoinPath(connect.TokenPath).String(), strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := hub.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch refused := response.StatusCode == http.StatusUnauthorized && response.Header.Get("Content-Type") == "application/json"; {
	case refused && code == "":
		return nil, nil
	case refused:
		return nil, refusal(response)
	case response.StatusCode != http.StatusOK || code == "":
		return nil, ErrNoConsole
	}
	var login connect.Login
	if err := json.NewDecoder(io.LimitReader(response.Body, maxLoginBytes)).Decode(&login); err != nil {
		return nil, fmt.Errorf("reading the hub's answer: %w", err)
	}
	return &login, nil
}
