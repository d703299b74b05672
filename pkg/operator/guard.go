package operator

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// CheckMountable returns an error, fit to show to the workspace's owner, if no workspace may name the
// Secret, ConfigMap or claim: it is Berth's own, or a credential for a cluster's API. The object may be
// metadata alone, since the API server insists on the annotation that marks a token Secret.
func CheckMountable(kind string, object metav1.Object) error {
	if _, internal := object.GetLabels()[berth.LabelInternal]; internal {
		return fmt.Errorf("%s %q belongs to Berth itself; name another", kind, object.GetName())
	}
	_, token := object.GetAnnotations()[corev1.ServiceAccountNameKey]
	if secret, ok := object.(*corev1.Secret); ok && secret.Type == corev1.SecretTypeBootstrapToken {
		token = true
	}
	if token && kind == "Secret" {
		return fmt.Errorf("%s %q holds a token for the cluster's API, which no workspace may use; name another", kind, object.GetName())
	}
	return nil
}
