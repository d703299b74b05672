package storagegateway

import (
	"cmp"
	"net/url"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/tunnel"
)

// subject is all that a gateway is rendered from.
type subject struct {
	gateway *member.AssignedStorageGateway
	store   *member.AssignedStorageCluster
	hub     link.Route
}

func (s subject) spec() *berth.StorageGatewaySpec { return &s.gateway.Spec.Gateway }

// protocol is what differs between gateways.
type protocol struct {
	port int32
	// stateless ones can run beside each other.
	stateless bool
	// render adds to the pod, and endpoint returns the URL for an address. Either may be nil.
	render   func(subject, *storagepod.Spec)
	endpoint func(s subject, address string) url.URL
}

var protocols = map[berth.StorageProtocol]protocol{
	berth.ProtocolS3:       {port: 8333, stateless: true, render: renderS3, endpoint: httpEndpoint("")},
	berth.ProtocolS3X:      {port: 8380, endpoint: httpEndpoint("")},
	berth.ProtocolSwift:    {port: 8381, stateless: true, endpoint: httpEndpoint(seaweed.SwiftAuthPath)},
	berth.ProtocolSiteLink: {port: 8382, render: renderSiteLink},
	berth.ProtocolNFS: {port: 2049, render: renderNFS, endpoint: func(s subject, address string) url.URL {
		return url.URL{Scheme: "nfs", Host: address, Path: "/" + string(s.spec().Bucket)}
	}},
	berth.ProtocolISCSI: {port: 3260, render: renderISCSI, endpoint: func(s subject, address string) url.URL {
		return url.URL{Scheme: "iscsi", Host: address, Path: path.Join("/", seaweed.ISCSITarget(s.gateway.Name), "1")}
	}},
}

func httpEndpoint(path string) func(subject, string) url.URL {
	return func(s subject, address string) url.URL {
		if s.spec().TLS != nil {
			return url.URL{Scheme: "https", Host: address, Path: path}
		}
		return url.URL{Scheme: "http", Host: address, Path: path}
	}
}

func owner(name string) labels.Set { return labels.Set{storagepod.LabelGateway: name} }

// pod returns the gateway's, but for the annotations that stand for its secrets.
func (s subject) pod(p protocol) *storagepod.Spec {
	spec, settings, name := s.spec(), &s.store.Spec, member.StorageGatewaySecret(s.gateway.Name)
	port := cmp.Or(spec.Port, p.port)
	pod := &storagepod.Spec{
		Name: name, Owner: owner(s.gateway.Name), Store: s.store, Engine: s.store.Status.Image, HostNetwork: settings.Network.HostNetwork,
		Resources: storagepod.Resources(settings.Profile, 20, 64, spec.Resources, settings.Resources.Gateway),
		Ports:     []corev1.ContainerPort{{Name: "main", ContainerPort: port}},
		Mounts:    []storagepod.Mount{storagepod.SecretInput(seaweed.GatewayFiles, name)},
		Config: seaweed.Config{
			Role: seaweed.Role(spec.Protocol), Name: s.gateway.Name, Port: int(port),
			Filer:   storagepod.Address(storagepod.FilerName(s.store.Name), seaweed.FilerPort),
			Gateway: seaweed.Gateway{Bucket: string(spec.Bucket), TLS: spec.TLS != nil},
		},
	}
	if p.render != nil {
		p.render(s, pod)
	}
	return pod
}

func renderS3(s subject, pod *storagepod.Spec) {
	for _, bucket := range s.store.Spec.Buckets {
		if only := s.spec().Bucket; len(bucket.Grants) == 0 || only != "" && only != bucket.Name {
			continue
		}
		granted := seaweed.Grant{Bucket: string(bucket.Name)}
		for _, grant := range bucket.Grants {
			if grant.ReadOnly {
				granted.Readers = append(granted.Readers, grant.Namespace)
			} else {
				granted.Writers = append(granted.Writers, grant.Namespace)
			}
		}
		pod.Config.Gateway.Grants = append(pod.Config.Gateway.Grants, granted)
	}
}

func renderNFS(s subject, pod *storagepod.Spec) {
	export := s.spec().NFS
	pod.Privilege, pod.Config.Gateway.Clients, pod.Config.Gateway.ReadOnly = storagepod.Mounts, export.Clients, export.ReadOnly
}

func renderISCSI(s subject, pod *storagepod.Spec) {
	const block = 4096
	pod.Privilege, pod.Config.Gateway.DiskBytes = storagepod.Mounts, (s.spec().ISCSI.Size.Value()+block-1)/block*block
}

// routeSecret has the agent's own way to the hub. Its name is no other gateway's, since theirs have no dot.
func routeSecret(gateway string) string { return member.StorageGatewaySecret(gateway) + ".route" }

func (s subject) relayed() bool {
	return s.spec().SiteLink != nil && s.spec().SiteLink.Route != berth.LinkDirect
}

func renderSiteLink(s subject, pod *storagepod.Spec) {
	spec, remote := s.spec().SiteLink, s.gateway.Spec.Remote
	config := seaweed.Link{
		Remote: string(spec.Remote), Send: spec.Direction != berth.LinkReceive, Receive: spec.Direction == berth.LinkReceive || spec.Direction == berth.LinkBoth,
		HTTP: remote.HTTP, RPC: remote.RPC,
	}
	if s.relayed() {
		relay := s.hub.HubURL.JoinPath(link.RelayPath, s.gateway.Name)
		config.HTTP, config.RPC, config.HubName = relay.JoinPath(tunnel.PortFilerHTTP).String(), relay.JoinPath(tunnel.PortFilerRPC).String(), link.ServerName
		pod.Mounts = append(pod.Mounts, storagepod.SecretInput(seaweed.RouteFiles, routeSecret(s.gateway.Name)))
	}
	// It opens both stores on loopback, which must be its own.
	pod.HostNetwork, pod.Config.Gateway.Link = false, config
}
