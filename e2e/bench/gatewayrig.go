package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
	"github.com/berth-project/berth/pkg/link"
)

// gatewayName names the benchmark's namespace, kind and workspace.
const gatewayName = "gateway"

const loopback = "127.0.0.1"

// findOwnAddress returns an address of this machine that an agent takes for a pod's.
func findOwnAddress() (string, error) {
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if own, ok := address.(*net.IPNet); ok && own.IP.IsGlobalUnicast() {
			return own.IP.String(), nil
		}
	}
	return "", errors.Join(errors.New("this machine needs a network address besides loopback, which agents do not dial"), err)
}

func (r *rig) podAddress(pod *corev1.Pod) string {
	if pod.Namespace == gatewayName {
		return r.ownAddress
	}
	return loopback
}

// way is one way to the workspace's server.
type way struct {
	client *http.Client
	// root ends with a slash.
	root string
}

func newWay(root, serverName string, authority []byte) way {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	jar, _ := cookiejar.New(nil) // never fails
	return way{root: root, client: &http.Client{Jar: jar, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serverName}, DisableCompression: true,
	}}}
}

// startPlainProxy returns the way through a reverse proxy that has TLS, and nothing else.
func (r *rig) startPlainProxy(ctx context.Context, server *net.TCPAddr) (*process, way, error) {
	certFile, keyFile := filepath.Join(r.secrets, "proxy.crt"), filepath.Join(r.secrets, "proxy.key")
	certificate, key, err := certutil.GenerateSelfSignedCertKey(loopback, nil, nil)
	if err := errors.Join(err, os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		return nil, way{}, err
	}
	proxy, address, err := r.launchServer(ctx, plainProxy, loopback, server.String(), certFile, keyFile)
	return proxy, newWay(fmt.Sprintf("https://%s/", address), loopback, certificate), err
}

// startWorkspace runs a workspace whose port is the server's, and returns its member's agent.
func (r *rig) startWorkspace(ctx context.Context, server *net.TCPAddr) (*berth.Workspace, *process, error) {
	hub := r.clusters.Hub.Client
	var shell berth.WorkspaceKind
	if err := errors.Join(hub.Get(ctx, client.ObjectKey{Name: kindName}, &shell), r.createNamespace(ctx, gatewayName)); err != nil {
		return nil, nil, err
	}
	shell.Spec.PodTemplate.Options.ImageConfig.Values[0].Spec.Ports[0].Port = int32(server.Port)
	if err := hub.Create(ctx, &berth.WorkspaceKind{ObjectMeta: metav1.ObjectMeta{Name: gatewayName}, Spec: shell.Spec}); err != nil {
		return nil, nil, err
	}
	ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: gatewayName, Name: gatewayName}, Spec: berth.WorkspaceSpec{Kind: gatewayName}}
	if err := hub.Create(ctx, ws); err != nil {
		return nil, nil, err
	}
	err := stack.Until(ctx, patience, func() error {
		if err := hub.Get(ctx, client.ObjectKeyFromObject(ws), ws); err != nil || ws.Status.State == berth.WorkspaceRunning {
			return err
		}
		return fmt.Errorf("the workspace is %q: %s", ws.Status.State, ws.Status.StateMessage)
	})
	if err != nil {
		return nil, nil, err
	}
	return ws, r.agents[slices.IndexFunc(r.agents, func(agent *process) bool { return agent.name == ws.Status.Cluster })], nil
}

// signIn returns the way through the gateway, as `berth open` gives it to a browser.
func (r *rig) signIn(ctx context.Context, ws *berth.Workspace) (way, error) {
	gateway, err := enterByLink(ctx, r.clusters.Hub, ws.Namespace, "workspaces", ws.Name, "link")
	gateway.root = ws.Status.URL
	return gateway, err
}

// enterByLink takes a path of the aggregated API, from its namespace on, and returns a way with no root.
func enterByLink(ctx context.Context, hub *stack.Hub, path ...string) (way, error) {
	var info corev1.ConfigMap
	api, err := discovery.NewDiscoveryClientForConfig(hub.Admin)
	if err := errors.Join(err, hub.Client.Get(ctx, client.ObjectKey{Namespace: stack.Namespace, Name: "berth-hub-info"}, &info), hub.AwaitConnectAPI(ctx)); err != nil {
		return way{}, err
	}
	answer, err := api.RESTClient().Post().AbsPath("/apis/connect.berth.dev/v1alpha1/namespaces").Suffix(path...).DoRaw(ctx)
	var invitation struct{ URL string }
	if err != nil || json.Unmarshal(answer, &invitation) != nil {
		return way{}, errors.Join(fmt.Errorf("asking for a link: got %q", answer), err)
	}
	gateway := newWay("", link.ServerName, []byte(info.Data["ca.crt"]))
	response, err := gateway.do(ctx, http.MethodGet, invitation.URL, 0)
	if err != nil {
		return way{}, fmt.Errorf("following the link: %w", err)
	}
	return gateway, response.Body.Close()
}
