package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// hostedName is that of the Secret and the ConfigMap that the agent's chart makes in place of a Deployment.
	hostedName = "berth-agent-hosted"
	hostName   = "berth-hosted-agents"
)

func hostedSecret(member string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: berth.HostedNamespace, Name: member, Labels: map[string]string{berth.LabelInternal: "true"}},
		Type:       berth.HostedSecretType,
	}
}

// recallHosting keeps a hosted member so, at the same address, unless the flags say otherwise.
func (f *joinFlags) recallHosting(ctx context.Context, hub *cluster, member string) error {
	secret := hostedSecret(member)
	switch err := hub.Get(ctx, client.ObjectKeyFromObject(secret), secret); {
	case err == nil:
		f.hosted = f.hosted || f.keepHosting
		if earlier, err := clientcmd.Load(secret.Data[berth.HostedKubeconfigKey]); err == nil && f.hosted && earlier.Clusters[member] != nil {
			f.hostedServer = cmp.Or(f.hostedServer, earlier.Clusters[member].Server)
		}
	case !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err):
		return fmt.Errorf("finding out whether the member is hosted: %w", err)
	}
	if f.hostedServer != "" && !f.hosted {
		return errors.New("--hosted-server needs --hosted")
	}
	return nil
}

func (j *joining) checkHost(ctx context.Context) error {
	err := j.hubCluster.Get(ctx, client.ObjectKey{Namespace: berth.HostedNamespace, Name: hostName}, &appsv1.Deployment{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the hub hosts no agents; run %q first", j.app.name+" install --set hostedAgents.enabled=true")
	}
	return err
}

// host hands the hub's cluster the token of the agent's account, never the credentials that this command runs with.
func (j *joining) host(ctx context.Context, w *waiter) error {
	key := client.ObjectKey{Namespace: j.plan.Namespace, Name: hostedName}
	var account corev1.Secret
	if err := w.poll(ctx, "the agent's token", func(ctx context.Context) (string, error) {
		if err := j.memberCluster.Get(ctx, key, &account); err != nil || len(account.Data[corev1.ServiceAccountTokenKey]) > 0 {
			return "", err
		}
		return "the member has not yet filled in Secret " + hostedName, nil
	}); err != nil {
		return err
	}
	var settings corev1.ConfigMap
	if err := j.memberCluster.Get(ctx, key, &settings); err != nil {
		return fmt.Errorf("reading the agent's settings: %w", err)
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: j.name,
		Contexts:       map[string]*clientcmdapi.Context{j.name: {Cluster: j.name, AuthInfo: j.name}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{j.name: {Token: string(account.Data[corev1.ServiceAccountTokenKey])}},
		Clusters: map[string]*clientcmdapi.Cluster{j.name: {
			Server: cmp.Or(j.hostedServer, j.memberCluster.config.Host), CertificateAuthorityData: account.Data[corev1.ServiceAccountRootCAKey],
		}},
	})
	if err != nil {
		return fmt.Errorf("writing the member's kubeconfig: %w", err)
	}
	secret := hostedSecret(j.name)
	secret.Data = map[string][]byte{
		berth.HostedKubeconfigKey: kubeconfig,
		berth.HostedFlagsKey:      []byte(settings.Data[berth.HostedFlagsKey]),
		berth.HostedCAKey:         []byte(settings.Data[berth.HostedCAKey]),
	}
	return putSecret(ctx, j.hubCluster, secret)
}

// stopHosting does nothing for a member that is not hosted, or for a user who may not say.
func stopHosting(ctx context.Context, hub *cluster, member string) error {
	if err := hub.Delete(ctx, hostedSecret(member)); client.IgnoreNotFound(err) != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("removing the member's Secret from namespace %s: %w", berth.HostedNamespace, err)
	}
	return nil
}
