package release_test

import (
	"path"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/hub/internal/cli/release"
)

func TestGatewayValuesReachTheHub(t *testing.T) {
	pod := deployment(t, render(t, release.Hub, `
gateway: {url: "https://berth.test", domain: "*.berth.test", tlsSecret: tls}
oidc: {issuer: "https://id.test", clientID: "a: b", clientSecretName: client, caBundle: PEM, groupsPrefix: "oidc:", scopes: [email, groups]}
`)).Spec.Template.Spec
	container := pod.Containers[0]
	for _, want := range []string{
		"--gateway-url=https://berth.test", "--gateway-domain=*.berth.test", "--gateway-cert-file=/etc/berth/gateway/tls.crt",
		"--gateway-key-file=/etc/berth/gateway/tls.key", "--oidc-issuer=https://id.test", "--oidc-client-id=a: b",
		"--oidc-client-secret-file=/etc/berth/oidc-client/secret", "--oidc-ca-file=/etc/berth/oidc-ca/ca.crt",
		"--oidc-groups-prefix=oidc:", "--oidc-scopes=email groups", "--oidc-username-claim=email", "--oidc-groups-claim=groups",
	} {
		if !slices.Contains(container.Args, want) {
			t.Errorf("the args %q lack %q", container.Args, want)
		}
		if _, file, isFile := strings.Cut(want, "-file="); isFile && !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool {
			return m.MountPath == path.Dir(file) && slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == m.Name })
		}) {
			t.Errorf("no volume is mounted for %s", file)
		}
	}
}
