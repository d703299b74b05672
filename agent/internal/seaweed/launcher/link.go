package launcher

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/seaweed/sitelink"
	"github.com/berth-project/berth/pkg/storagekey"
)

func (p *pod) siteLink(ctx context.Context) error {
	remote, remoteErr := p.remoteSite()
	host, portText, _ := net.SplitHostPort(p.Filer)
	port, err := strconv.Atoi(portText)
	if err := errors.Join(remoteErr, err, p.signIn()); err != nil {
		return err
	}
	link, err := sitelink.New(ctx, sitelink.Config{
		Name: p.Name, RemoteName: p.Gateway.Link.Remote, Bucket: p.Gateway.Bucket, Send: p.Gateway.Link.Send, Receive: p.Gateway.Link.Receive,
		Local:  sitelink.Site{Identity: p.identity, HTTP: p.Filer, RPC: hostPort(host, seaweed.RPCPort(port)), Dial: dialDirectly},
		Remote: remote,
		Weed:   func(ctx context.Context, args ...string) *exec.Cmd { return p.weedIn(ctx, p.Scratch, args...) },
	})
	if err != nil {
		return err
	}
	p.start(ctx, "the link", link.Run)
	listener, err := p.listen(ctx)
	if err == nil {
		p.startServer(ctx, listener, p.client.TLSClientConfig, link)
	}
	return err
}

func dialDirectly(ctx context.Context, network, address string) (net.Conn, error) {
	return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, network, address)
}

func (p *pod) remoteSite() (sitelink.Site, error) {
	link := p.Gateway.Link
	site := sitelink.Site{HTTP: link.HTTP, RPC: link.RPC, Dial: dialDirectly}
	var failures error
	read := func(directory, name string) []byte {
		content, err := p.input(directory, name)
		failures = errors.Join(failures, err)
		return content
	}
	if err := json.Unmarshal(read(seaweed.GatewayFiles, storagekey.EntryRemote), &site.Identity); err != nil {
		return site, errors.Join(errors.New("the link's certificate for the other store cannot be read"), err, failures)
	}
	if link.HubName == "" {
		return site, failures
	}
	relay := sitelink.Relay{
		HubName: link.HubName, Token: string(read(seaweed.GatewayFiles, storagekey.EntryRelayToken)),
		CAs: slices.Concat(read(seaweed.GatewayFiles, storagekey.EntryHubCA), read(seaweed.RouteFiles, seaweed.RouteCAs)),
	}
	if proxy := read(seaweed.RouteFiles, seaweed.RouteProxy); len(proxy) > 0 {
		var err error
		if relay.Proxy, err = url.Parse(string(proxy)); err != nil {
			return site, errors.New("the agent's proxy is malformed") // its address may hold a password
		}
	}
	site.Dial = relay.Dial
	return site, failures
}
