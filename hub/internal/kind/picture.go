package kind

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// One of these labels, with the value "true", allows a ConfigMap to be shown as a picture.
const (
	labelImageSource         = "berth.dev/image-source"
	labelKubeflowImageSource = "notebooks.kubeflow.org/image-source"
)

const (
	pictureRetry    = 10 * time.Second
	maxMessageBytes = 4096
)

func pictureSources(object client.Object) []string {
	k, ok := object.(*berth.WorkspaceKind)
	if !ok {
		return nil
	}
	var sources []string
	for _, picture := range []*berth.Picture{k.Spec.Spawner.Icon, k.Spec.Spawner.Logo} {
		if picture != nil && picture.ConfigMap != nil {
			sources = append(sources, keyOf(picture.ConfigMap).String())
		}
	}
	return sources
}

func keyOf(source *berth.PictureConfigMap) client.ObjectKey {
	return client.ObjectKey{Namespace: source.Namespace, Name: string(source.Name)}
}

// picture always returns a status to show. An error beside it means that no watch will report the cure.
func (r *reconciler) picture(ctx context.Context, picture *berth.Picture) (berth.PictureStatus, error) {
	if picture == nil || picture.ConfigMap == nil {
		return berth.PictureStatus{}, nil
	}
	key := keyOf(picture.ConfigMap)
	var configMap corev1.ConfigMap
	switch err := r.client.Get(ctx, key, &configMap); {
	case apierrors.IsNotFound(err):
		return failure(berth.PictureNotFound, "ConfigMap %s does not exist; create it", key), nil
	case err != nil:
		return failure(berth.PictureOtherError, "cannot read ConfigMap %s: %v", key, err), err
	}
	return digest(&configMap, picture.ConfigMap.Key), nil
}

// PictureIn returns a picture's bytes, or else why the ConfigMap does not offer it.
func PictureIn(configMap *corev1.ConfigMap, key string) ([]byte, berth.PictureStatus) {
	name := client.ObjectKeyFromObject(configMap)
	if configMap.Labels[labelImageSource] != "true" && configMap.Labels[labelKubeflowImageSource] != "true" {
		return nil, failure(berth.PictureNotFound, "ConfigMap %s is not offered as a picture; label it %s=true", name, labelImageSource)
	}
	data, found := configMap.BinaryData[key]
	if text, isText := configMap.Data[key]; isText {
		data, found = []byte(text), true
	}
	if !found {
		return nil, failure(berth.PictureKeyNotFound, "ConfigMap %s has no key %q; add it", name, key)
	}
	sum := sha256.Sum256(data)
	return data, berth.PictureStatus{SHA256: hex.EncodeToString(sum[:])}
}

func digest(configMap *corev1.ConfigMap, key string) berth.PictureStatus {
	_, status := PictureIn(configMap, key)
	return status
}

func failure(class berth.PictureErrorType, format string, args ...any) berth.PictureStatus {
	message := operator.Truncate(fmt.Sprintf(format, args...), maxMessageBytes)
	return berth.PictureStatus{ConfigMap: &berth.PictureFailure{ErrorType: class, ErrorMessage: message}}
}
