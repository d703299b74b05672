package stack

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/deploy"
)

// install applies one of Berth's charts, so that programs run under its CRDs, RBAC and webhooks. Nothing
// runs its Deployment. Webhooks and the aggregated API call webhookAddress instead of their Service.
func install(ctx context.Context, c client.Client, name string, values common.Values, webhookAddress string) error {
	manifests, err := render(name, values)
	if err != nil {
		return fmt.Errorf("rendering %s: %w", name, err)
	}
	objects, err := Decode(manifests)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if err := redirectAggregation(object, webhookAddress); err != nil {
			return err
		}
		if strings.HasSuffix(object.GetKind(), "WebhookConfiguration") {
			if err := redirectWebhooks(object, webhookAddress); err != nil {
				return err
			}
		}
	}
	return Apply(ctx, c, Namespace, objects...)
}

func render(name string, values common.Values) ([]byte, error) {
	root := path.Join("charts", name)
	var files []*archive.BufferedFile
	err := fs.WalkDir(deploy.Charts, root, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := deploy.Charts.ReadFile(file)
		files = append(files, &archive.BufferedFile{Name: strings.TrimPrefix(file, root+"/"), Data: data})
		return err
	})
	if err != nil {
		return nil, err
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	input, err := util.ToRenderValues(chart, values, common.ReleaseOptions{Name: name, Namespace: Namespace, IsInstall: true}, nil)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Render(chart, input)
	var all []byte
	for _, file := range slices.Sorted(maps.Keys(rendered)) {
		if path.Ext(file) == ".yaml" {
			all = append(all, "\n---\n"+rendered[file]...)
		}
	}
	return all, err
}

func redirectWebhooks(configuration *unstructured.Unstructured, address string) error {
	webhooks, _, err := unstructured.NestedSlice(configuration.Object, "webhooks")
	for _, entry := range webhooks {
		webhook, _ := entry.(map[string]any)
		route, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path")
		if webhook["clientConfig"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(
			&admissionv1.WebhookClientConfig{URL: new("https://" + address + route)}); err != nil {
			return err
		}
	}
	return errors.Join(err, unstructured.SetNestedSlice(configuration.Object, webhooks, "webhooks"))
}

// Decode reads a stream of YAML or JSON documents.
func Decode(manifests []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLOrJSONDecoder(bytes.NewReader(manifests), 4096); ; {
		object := &unstructured.Unstructured{}
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("decoding manifests: %w", err)
		}
		if len(object.Object) > 0 {
			objects = append(objects, object)
		}
	}
}

// Apply applies the objects server-side, in the namespace unless they name another. Namespaces go first, as with Helm.
func Apply(ctx context.Context, c client.Client, namespace string, objects ...*unstructured.Unstructured) error {
	var namespaces, others []*unstructured.Unstructured
	for _, object := range objects {
		if object.GetKind() == "Namespace" {
			namespaces = append(namespaces, object)
		} else {
			others = append(others, object)
		}
	}
	for _, object := range append(namespaces, others...) {
		object = object.DeepCopy()
		if namespaced, _ := c.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("stack"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return nil
}
