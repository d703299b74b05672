package kubeflow

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Invariant 4.
func TestBoundClaimIsAwaitedAndNeverMade(t *testing.T) {
	const namespace = "bound"
	ctx := t.Context()
	volume := addVolume(t) // an empty claim, if one were made, would bind it
	migrate(t, namespace, "testdata/bound.yaml")
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "default"}}
	must(t, east.Client.Create(ctx, account)) // a whole cluster makes it
	waiting := await(t, namespace, "thesis", berth.WorkspacePending, `Claim "files" has been in use`)

	// By the time that a later workspace runs, anything sent for the first has arrived too.
	must(t, hub.Client.Create(ctx, &berth.Workspace{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "later"}, Spec: berth.WorkspaceSpec{Kind: waiting.Spec.Kind},
	}))
	await(t, namespace, "later", berth.WorkspaceRunning, "")
	if waiting = await(t, namespace, "thesis", berth.WorkspacePending, `Claim "files" has been in use`); waiting.Status.Cluster != "" {
		t.Errorf("the workspace was placed on %s without its home", waiting.Status.Cluster)
	}
	var claims corev1.PersistentVolumeClaimList
	if must(t, east.Client.List(ctx, &claims, client.InNamespace(namespace))); len(claims.Items) > 0 {
		t.Fatalf("the member got claims: %v", claims.Items)
	}

	original := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "files"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: volume.Spec.AccessModes, Resources: corev1.VolumeResourceRequirements{Requests: volume.Spec.Capacity},
		},
	}
	must(t, east.Client.Create(ctx, original))
	await(t, namespace, "thesis", berth.WorkspaceRunning, "")
	if must(t, east.Client.List(ctx, &claims, client.InNamespace(namespace))); len(claims.Items) != 1 || claims.Items[0].UID != original.UID {
		t.Errorf("want only the member's own claim, got %v", claims.Items)
	}
}
