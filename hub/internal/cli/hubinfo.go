package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/hub/internal/join"
)

// hubInfo is what a hub publishes about itself when it starts.
type hubInfo struct {
	url, version string
}

func (a *app) readHubInfo(ctx context.Context, hub *cluster) (hubInfo, error) {
	var info corev1.ConfigMap
	err := hub.Get(ctx, client.ObjectKey{Namespace: a.hubNamespace(), Name: join.InfoConfigMap}, &info)
	if apierrors.IsNotFound(err) {
		return hubInfo{}, a.notInstalled(fmt.Sprintf("none has started in namespace %q (-n names another)", a.hubNamespace()))
	}
	if err != nil {
		return hubInfo{}, fmt.Errorf("reading ConfigMap %s: %w", join.InfoConfigMap, err)
	}
	return hubInfo{url: info.Data[join.InfoURL], version: info.Data[join.InfoVersion]}, nil
}

// findHubURL returns the address that the hub publishes, or else one that its Service has.
func (a *app) findHubURL(ctx context.Context, hub *cluster) (string, error) {
	info, err := a.readHubInfo(ctx, hub)
	if err != nil || info.url != "" {
		return info.url, err
	}
	var service corev1.Service
	if err := hub.Get(ctx, client.ObjectKey{Namespace: a.hubNamespace(), Name: release.Hub}, &service); err != nil {
		return "", fmt.Errorf("finding the hub's address, for want of --hub-url: %w", err)
	}
	if url := loadBalancerURL(&service); url != "" {
		return url, nil
	}
	var nodes corev1.NodeList
	if err := hub.List(ctx, &nodes); err != nil {
		return "", fmt.Errorf("finding the hub's address, for want of --hub-url: %w", err)
	}
	url := nodePortURL(&service, nodes.Items)
	if url == "" {
		return "", errors.New("the hub's Service has neither a load balancer nor a node port on a ready node; give the address that members dial with --hub-url")
	}
	a.warn(fmt.Sprintf("the member will dial %s, which lasts only as long as that node; for a stable address, use --hub-url", url))
	return url, nil
}

func loadBalancerURL(service *corev1.Service) string {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if host := cmp.Or(ingress.Hostname, ingress.IP); host != "" && len(service.Spec.Ports) > 0 {
			return httpsURL(host, service.Spec.Ports[0].Port)
		}
	}
	return ""
}

func nodePortURL(service *corev1.Service, nodes []corev1.Node) string {
	if len(service.Spec.Ports) == 0 || service.Spec.Ports[0].NodePort == 0 {
		return ""
	}
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		for i := range nodes {
			for _, address := range nodes[i].Status.Addresses {
				if address.Type == kind && nodeReady(&nodes[i]) {
					return httpsURL(address.Address, service.Spec.Ports[0].NodePort)
				}
			}
		}
	}
	return ""
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func httpsURL(host string, port int32) string {
	return "https://" + net.JoinHostPort(host, strconv.Itoa(int(port)))
}
