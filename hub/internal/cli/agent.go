package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/pkg/operator"
)

// Objects in the agent's namespace that are not the chart's.
const (
	tokenSecretName    = "berth-join-token"
	proxySecretName    = "berth-agent-proxy"    //nolint:gosec // a name, not a credential
	identitySecretName = "berth-agent-identity" //nolint:gosec // a name, not a credential
	agentStatusName    = "berth-agent-status"
)

// agentFlags configure the agent's chart.
type agentFlags struct {
	chart                 chartFlags
	hubURL, proxy, caFile string
	noProxy               []string
}

func (f *agentFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.hubURL, "hub-url", "", "The https:// address at which the member reaches the hub (default: the hub's own, or its Service's)")
	flags.StringVar(&f.proxy, "proxy", "", "A proxy for the agent, as `http://[USER:PASSWORD@]HOST:PORT`")
	flags.StringSliceVar(&f.noProxy, "no-proxy", nil, "Hosts that the agent dials without the proxy")
	flags.StringVar(&f.caFile, "agent-ca-file", "", "PEM certificates for the agent to trust besides the hub's CA")
	f.chart.addFlags(cmd)
}

// agentPlan is all that a member is given, but for its token.
type agentPlan struct {
	release.Release

	// proxySecret keeps a proxy's credentials out of the Deployment and the release. It may be nil.
	proxySecret *corev1.Secret
}

// planAgent changes nothing.
func (a *app) planAgent(ctx context.Context, hub *cluster, f agentFlags, namespace string) (agentPlan, error) {
	r, err := f.chart.release(release.Agent, namespace)
	if err != nil {
		return agentPlan{}, err
	}
	plan := agentPlan{Release: r}
	if err := plan.setProxy(f.proxy, f.noProxy); err != nil {
		return agentPlan{}, err
	}
	if f.caFile != "" {
		bundle, err := readCertificates(f.caFile)
		if err != nil {
			return agentPlan{}, fmt.Errorf("--agent-ca-file: %w", err)
		}
		r.Values.Set("caBundle", string(bundle))
	}
	// An earlier release's tokenSecret must not outlive a join that writes to another.
	r.Values.Set("tokenSecret", cmp.Or(plan.stringValue("tokenSecret"), tokenSecretName))
	hubURL := cmp.Or(f.hubURL, plan.stringValue("hubURL"))
	if hubURL == "" {
		if hubURL, err = a.findHubURL(ctx, hub); err != nil {
			return agentPlan{}, err
		}
	}
	r.Values.Set("hubURL", hubURL)
	return plan, r.Validate()
}

func (p *agentPlan) stringValue(key string) string {
	value, _ := p.Values[key].(string)
	return value
}

func (p *agentPlan) setProxy(address string, noProxy []string) error {
	if len(noProxy) > 0 {
		hosts := make([]any, len(noProxy)) // the schema validator knows no other slice
		for i, host := range noProxy {
			hosts[i] = host
		}
		p.Values.Set("proxy.noProxy", hosts)
	}
	if address == "" {
		return nil
	}
	proxy, err := url.Parse(address)
	if err != nil || proxy.Host == "" || (proxy.Scheme != "http" && proxy.Scheme != "https") {
		// The parser's own error would repeat the password.
		return errors.New("--proxy: use http://[USER:PASSWORD@]HOST:PORT, and percent-encode any special characters in the password")
	}
	secretName := ""
	if proxy.User != nil {
		p.proxySecret = p.newSecret(proxySecretName, "url", address)
		address, secretName = "", proxySecretName
	}
	p.Values.Set("proxy.url", address)
	p.Values.Set("proxy.urlSecret", secretName)
	return nil
}

func (p *agentPlan) tokenSecret(token string) *corev1.Secret {
	return p.newSecret(p.stringValue("tokenSecret"), "token", token)
}

func (p *agentPlan) newSecret(name, key, value string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: name, Labels: map[string]string{berth.LabelInternal: "true"}},
		Data:       map[string][]byte{key: []byte(value)},
	}
}

func (a *app) installAgent(ctx context.Context, member *cluster, plan agentPlan) error {
	if plan.proxySecret != nil {
		if err := member.ensureNamespace(ctx, plan.Namespace); err != nil {
			return err
		}
		if err := putSecret(ctx, member, plan.proxySecret); err != nil {
			return err
		}
		// New credentials must replace the pod. A checksum would do that too, but could be guessed at.
		plan.Values.Set("podAnnotations.proxy-secret-version", plan.proxySecret.ResourceVersion)
	}
	return a.applyRelease(ctx, member, plan.Release)
}

func putSecret(ctx context.Context, c *cluster, secret *corev1.Secret) error {
	data := secret.DeepCopy().Data
	_, err := controllerutil.CreateOrUpdate(ctx, c, secret, func() error {
		secret.Data = data
		return nil
	})
	if err != nil {
		return fmt.Errorf("writing Secret %s at %s: %w", secret.Name, c.config.Host, err)
	}
	return nil
}

// awaitAgent waits for the agent's word on this token. What it says of an earlier one does not count.
func awaitAgent(ctx context.Context, w *waiter, member *cluster, plan agentPlan, token string) error {
	return w.poll(ctx, "the agent to connect", func(ctx context.Context) (string, error) {
		var status corev1.ConfigMap
		if err := member.Get(ctx, client.ObjectKey{Namespace: plan.Namespace, Name: agentStatusName}, &status); client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading ConfigMap %s on the member: %w", agentStatusName, err)
		}
		if status.Data["token"] == operator.Fingerprint([]byte(token)) {
			switch status.Data["state"] {
			case "Connected":
				return "", nil
			case "Failed":
				return "", errors.New(withMessage("the agent cannot join", status.Data["message"]))
			}
		}
		if hosted, _ := plan.Values["hosted"].(bool); hosted {
			return "the hosted agent has not yet reached both the member and the hub; see the log of Deployment " + hostName + " in namespace " + berth.HostedNamespace, nil
		}
		return podTrouble(ctx, member, plan.Release, "the agent has not yet reached the hub at "+plan.stringValue("hubURL")), nil
	})
}
