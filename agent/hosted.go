package agent

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/connrotation"

	"github.com/berth-project/berth/agent/internal/podexec"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// readHosted returns what a hosted member's Secret says of its cluster and its agent.
func readHosted(data map[string][]byte) (*rest.Config, Options, error) {
	options := Options{ExtraCAs: data[berth.HostedCAKey]}
	flags := flag.NewFlagSet(berth.HostedFlagsKey, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	options.AddFlags(flags)
	flags.StringVar(&options.Namespace, "namespace", "berth-system", "")
	err := flags.Parse(strings.FieldsFunc(string(data[berth.HostedFlagsKey]), func(r rune) bool { return r == '\n' || r == '\r' }))
	if err == nil && flags.NArg() > 0 {
		err = fmt.Errorf("%q is no flag", flags.Arg(0))
	}
	if err != nil {
		return nil, options, fmt.Errorf("the key %s: %w", berth.HostedFlagsKey, err)
	}
	config, err := selfContained(data[berth.HostedKubeconfigKey])
	if err != nil {
		return nil, options, fmt.Errorf("the key %s: %w", berth.HostedKubeconfigKey, err)
	}
	options.Pods.Dial, err = podexec.Forwarder(config)
	return config, options, err
}

// selfContained refuses a kubeconfig that would run a program or read a file in a process that has every
// other member's credentials.
func selfContained(kubeconfig []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		return nil, errors.New("it is no kubeconfig") // the parser's error may quote a credential
	}
	for _, user := range file.AuthInfos {
		if user.Exec != nil || user.AuthProvider != nil || user.TokenFile != "" || user.ClientCertificate != "" || user.ClientKey != "" {
			return nil, errors.New("its credentials must be in it, not in a file or from a program")
		}
	}
	for _, cluster := range file.Clusters {
		if cluster.CertificateAuthority != "" {
			return nil, errors.New("its CA must be in it, as certificate-authority-data")
		}
	}
	return clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
}

// cutOffAfter closes the config's connections soon after the context ends. Discovery takes no context, so
// nothing else would free an agent whose API server hangs.
func cutOffAfter(ctx context.Context, config *rest.Config) {
	usable, cutOff := context.WithCancel(context.WithoutCancel(ctx))
	dialer := connrotation.NewDialer(func(_ context.Context, network, address string) (net.Conn, error) {
		return (&net.Dialer{Timeout: 10 * time.Second}).DialContext(usable, network, address)
	})
	config.Dial = dialer.DialContext
	context.AfterFunc(ctx, func() {
		time.AfterFunc(shutdownTimeout, func() { // until then the agent may give up its lease
			cutOff()
			dialer.CloseAll()
		})
	})
}
