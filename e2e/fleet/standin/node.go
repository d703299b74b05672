package standin

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
)

// Node describes a node that exists only as an API object.
type Node struct {
	Name string
	// Capacity is all allocatable. What it omits defaults to 8 CPUs, 32Gi of memory, 100Gi of
	// ephemeral storage and 110 pods.
	Capacity corev1.ResourceList
	// Labels are added to the hostname, OS (linux) and architecture (amd64) labels.
	Labels map[string]string
	Taints []corev1.Taint
}

// AddNodes creates Ready nodes. They send no heartbeats, and stay as a test leaves them.
func AddNodes(ctx context.Context, config *rest.Config, nodes ...Node) error {
	client, err := kubernetes.NewForConfig(tuned(config))
	if err != nil {
		return fmt.Errorf("add nodes: %w", err)
	}
	api := client.CoreV1().Nodes()
	for _, node := range nodes {
		if _, err := api.Create(ctx, node.object(), metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("add node %s: %w", node.Name, err)
		}
		// Admission taints a new node as not ready, and no controller is here to lift that.
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			created, err := api.Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			created.Spec.Taints = node.Taints
			_, err = api.Update(ctx, created, metav1.UpdateOptions{})
			return err
		})
		if err != nil {
			return fmt.Errorf("set the taints of node %s: %w", node.Name, err)
		}
	}
	return nil
}

func (n Node) object() *corev1.Node {
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	maps.Copy(labels, n.Labels)
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("8"),
		corev1.ResourceMemory:           resource.MustParse("32Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
	maps.Copy(capacity, n.Capacity)
	now := metav1.Now()
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: n.Taints},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: now, LastTransitionTime: now,
			}},
		},
	}
}
