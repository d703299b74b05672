package agent

import (
	"fmt"
	"strings"
	"testing"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func hostedSecret(cluster, user, flags string) map[string][]byte {
	return map[string][]byte{berth.HostedFlagsKey: []byte(flags), berth.HostedKubeconfigKey: fmt.Appendf(nil, `{current-context: a,
  contexts: [{name: a, context: {cluster: a, user: a}}], clusters: [{name: a, cluster: {server: "https://member.test", %s}}], users: [{name: a, user: {%s}}]}`, cluster, user)}
}

func TestHostedSecretGivesTheClusterAndTheSettings(t *testing.T) {
	config, options, err := readHosted(hostedSecret("", "token: t", "--namespace=agents\r\n--hub-url=https://hub.test\n\n--allow-from={ipBlock: {cidr: 10.0.0.0/8}}\n"))
	if err != nil {
		t.Fatal(err)
	}
	if config.Host != "https://member.test" || config.BearerToken != "t" || options.Namespace != "agents" || options.HubURL != "https://hub.test" || len(options.NetworkPolicy.AllowFrom) != 1 {
		t.Errorf("got %v and %+v", config, options)
	}
}

func TestHostedSecretMayNameNoFileOrProgram(t *testing.T) {
	for _, tc := range []struct{ cluster, user, flags, want string }{
		{user: "exec: {command: whoami}", want: "not in a file or from a program"},
		{user: "auth-provider: {name: oidc}", want: "not in a file or from a program"},
		{user: "tokenFile: token", want: "not in a file or from a program"},
		{user: "client-key: key, client-certificate: crt", want: "not in a file or from a program"},
		{cluster: "certificate-authority: ca", want: "certificate-authority-data"},
		{flags: "--ca-file=ca", want: "not defined: -ca-file"},
		{flags: "hub", want: `"hub" is no flag`},
		{user: "token: [secret", want: "it is no kubeconfig"},
	} {
		if _, _, err := readHosted(hostedSecret(tc.cluster, tc.user, tc.flags)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%+v: got %v", tc, err)
		}
	}
}
