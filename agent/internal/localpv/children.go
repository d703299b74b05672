package localpv

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/localpv/plan"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// annotationApplied holds a digest of the spec that a DaemonSet was given, and the generation that
// resulted. Comparing specs instead would fight with defaults and webhooks.
const annotationApplied = "member.berth.dev/applied"

func owns(storage *member.AssignedLocalStorage, class *storagev1.StorageClass) bool {
	return class.Provisioner == Provisioner && class.Parameters[parameterStorage] == storage.Name
}

func (p *provisioner) create(ctx context.Context, object client.Object) error {
	if err := p.client.Create(ctx, object); err != nil {
		return fmt.Errorf("creating %q: %w", object.GetName(), err)
	}
	return nil
}

func (p *provisioner) ensureClass(ctx context.Context, storage *member.AssignedLocalStorage) (plan.Refusal, error) {
	want := storageClass(storage)
	got, err := find[storagev1.StorageClass](ctx, p.client, "", want.Name)
	switch {
	case err != nil:
	case got == nil:
		err = p.create(ctx, want)
	case !owns(storage, got):
		return plan.Refusal{Reason: plan.ReasonClassTaken, Message: fmt.Sprintf(
			"StorageClass %q exists and is not this LocalStorage's; delete it, or use a LocalStorage with another class name", want.Name)}, nil
	case !equality.Semantic.DeepEqual(got.ReclaimPolicy, want.ReclaimPolicy) || !equality.Semantic.DeepEqual(got.VolumeBindingMode, want.VolumeBindingMode):
		err = p.remove(ctx, got) // these cannot change, so the next pass makes it again
	case got.Annotations[annotationDefaultClass] != want.Annotations[annotationDefaultClass] || !equality.Semantic.DeepEqual(got.AllowVolumeExpansion, want.AllowVolumeExpansion):
		err = p.patch(ctx, got, func() {
			metav1.SetMetaDataAnnotation(&got.ObjectMeta, annotationDefaultClass, want.Annotations[annotationDefaultClass])
			got.AllowVolumeExpansion = want.AllowVolumeExpansion
		})
	}
	return plan.Refusal{}, err
}

func (p *provisioner) ensureDaemonSet(ctx context.Context, facts plan.Facts) error {
	var former []*corev1.Node
	for _, site := range facts.Sites {
		if !plan.Selects(facts.Storage, site.Node) {
			former = append(former, site.Node)
		}
	}
	want := daemonSet(facts.Storage, former, p.Options)
	encoded, err := json.Marshal(want.Spec)
	if err != nil {
		return fmt.Errorf("encoding the DaemonSet: %w", err)
	}
	applied := func(generation int64) string { return fmt.Sprintf("%s/%d", operator.Fingerprint(encoded), generation) }
	got, err := find[appsv1.DaemonSet](ctx, p.client, member.StorageNamespace, want.Name)
	if err != nil || got != nil && got.Annotations[annotationApplied] == applied(got.Generation) {
		return err
	}
	if got == nil {
		want.Annotations = map[string]string{annotationApplied: applied(1)}
		return p.create(ctx, want)
	}
	want.Spec.Template.Annotations = got.Spec.Template.Annotations // such as that of kubectl rollout restart
	got.Spec = want.Spec
	if err := p.client.Update(ctx, got); err != nil {
		return fmt.Errorf("updating DaemonSet %q: %w", got.Name, err)
	}
	return p.patch(ctx, got, func() { metav1.SetMetaDataAnnotation(&got.ObjectMeta, annotationApplied, applied(got.Generation)) })
}

// keepReports gives a storage a LocalNode for each site, and no others.
func (p *provisioner) keepReports(ctx context.Context, storage string, sites []plan.Site) error {
	reader := client.Reader(p.client)
	if len(sites) == 0 { // the last word must not miss one that was just made
		reader = p.live
	}
	var reports member.LocalNodeList
	if err := reader.List(ctx, &reports, client.MatchingLabels{member.LabelLocalStorage: storage}); err != nil {
		return fmt.Errorf("listing LocalNodes: %w", err)
	}
	wanted := map[string]bool{}
	for _, site := range sites {
		want := localNode(storage, site.Node.Name)
		wanted[want.Name] = true
		got, err := find[member.LocalNode](ctx, p.client, "", want.Name)
		if got == nil && err == nil {
			err = p.create(ctx, want)
		}
		if err != nil {
			return err
		}
	}
	for i := range reports.Items {
		if !wanted[reports.Items[i].Name] {
			if err := p.remove(ctx, &reports.Items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// unreadyDaemons returns, by node, the daemons that are not ready. The cache keeps too little of pods,
// so it asks the API server, and only while the DaemonSet counts some.
func (p *provisioner) unreadyDaemons(ctx context.Context, facts plan.Facts) (map[string]plan.Daemon, error) {
	unready := map[string]plan.Daemon{}
	set, err := find[appsv1.DaemonSet](ctx, p.client, member.StorageNamespace, daemonSetName(facts.Storage.Name))
	if set == nil || set.Status.NumberUnavailable == 0 {
		return unready, err
	}
	var pods corev1.PodList
	if err := p.live.List(ctx, &pods, client.InNamespace(member.StorageNamespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
		return nil, fmt.Errorf("listing the node daemons: %w", err)
	}
	for _, site := range facts.Sites {
		unready[site.Node.Name] = plan.Daemon{Cause: fmt.Sprintf("it has no pod there; see the Events of DaemonSet %s/%s", member.StorageNamespace, set.Name)}
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		unready[pod.Spec.NodeName] = daemonOf(pod)
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }) {
			delete(unready, pod.Spec.NodeName)
		}
	}
	return unready, nil
}

func daemonOf(pod *corev1.Pod) plan.Daemon {
	state, failing := "starting", false
	for _, container := range pod.Status.ContainerStatuses {
		if waiting := container.State.Waiting; waiting != nil && waiting.Reason != "ContainerCreating" {
			state, failing = cmp.Or(strings.TrimSuffix(waiting.Reason+": "+waiting.Message, ": "), state), true
		}
	}
	return plan.Daemon{Cause: fmt.Sprintf("pod %s/%s is %s", pod.Namespace, pod.Name, state), Failing: failing}
}
