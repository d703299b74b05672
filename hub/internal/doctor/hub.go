package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

const (
	// hubName is that of the chart's Deployment, Lease and webhook configurations.
	hubName  = "berth-hub"
	keysName = "berth-hub-keys"

	reinstall = "Run berth install, or upgrade the chart berth-hub."
)

func (d Doctor) get(ctx context.Context, name string, object client.Object) (found bool, err error) {
	err = d.Client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, object)
	return err == nil, client.IgnoreNotFound(err)
}

func (d Doctor) readLogs() string {
	return fmt.Sprintf("Read the hub's log: kubectl -n %s logs deployment/%s", d.Namespace, hubName)
}

func (d Doctor) kindsServed(context.Context) ([]Finding, error) {
	var missing []string
	known := d.Client.Scheme().KnownTypes(berth.GroupVersion)
	for list := range known {
		kind, isList := strings.CutSuffix(list, "List")
		if !isList {
			continue
		}
		if _, err := d.Client.RESTMapper().RESTMapping(berth.GroupVersion.WithKind(kind).GroupKind()); meta.IsNoMatchError(err) {
			missing = append(missing, kind)
		} else if err != nil {
			return nil, err
		}
	}
	if slices.Sort(missing); len(missing) > 0 {
		return []Finding{problem("the cluster does not serve "+some(missing), reinstall)}, nil
	}
	return []Finding{fine("every kind of %s is served", berth.GroupVersion)}, nil
}

func (d Doctor) replicas(ctx context.Context) ([]Finding, error) {
	var deployment appsv1.Deployment
	if found, err := d.get(ctx, hubName, &deployment); err != nil {
		return nil, err
	} else if !found {
		return []Finding{problem(fmt.Sprintf("namespace %s has no Deployment %s", d.Namespace, hubName), "Name the hub's namespace with -n, or run berth install.")}, nil
	}
	ready, wanted := deployment.Status.ReadyReplicas, *deployment.Spec.Replicas
	detail := fmt.Sprintf("%d of %d replicas are ready", ready, wanted)
	switch {
	case wanted == 0:
		return []Finding{problem("the hub is scaled to zero", reinstall)}, nil
	case ready >= wanted:
		return []Finding{fine("%s", detail)}, nil
	}
	var pods corev1.PodList
	if err := d.Client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return nil, err
	}
	for i := range pods.Items {
		if why := whyWaiting(&pods.Items[i]); why != "" {
			detail += fmt.Sprintf("; %s: %s", pods.Items[i].Name, why)
			break
		}
	}
	finding := problem(detail, fmt.Sprintf("See kubectl -n %s describe pods,pvc. %s", d.Namespace, d.readLogs()))
	if ready > 0 {
		finding.Verdict = Warning
	}
	return []Finding{finding}, nil
}

func whyWaiting(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return c.Message
		}
	}
	for i := range pod.Status.ContainerStatuses {
		if waiting := pod.Status.ContainerStatuses[i].State.Waiting; waiting != nil {
			return cmp.Or(waiting.Message, waiting.Reason)
		}
	}
	return ""
}

func (d Doctor) leader(ctx context.Context) ([]Finding, error) {
	// Longer than a lease, to allow for the clock of the machine that this runs on.
	const silence = time.Minute
	var lease coordinationv1.Lease
	found, err := d.get(ctx, hubName, &lease)
	switch spec := lease.Spec; {
	case err != nil:
		return nil, err
	case !found:
		return []Finding{warning("no replica has taken the lease", "That is expected only with leaderElect: false. "+d.readLogs())}, nil
	case spec.HolderIdentity == nil || *spec.HolderIdentity == "" || spec.RenewTime == nil || d.Now.Sub(spec.RenewTime.Time) > silence:
		return []Finding{problem("no replica leads, so nothing is placed and no status changes", d.readLogs())}, nil
	default:
		return []Finding{fine("%s leads", *spec.HolderIdentity)}, nil
	}
}

func (d Doctor) keys(ctx context.Context) ([]Finding, error) {
	const restore = "Restore it from a backup. With new keys, every member must join again."
	var secret corev1.Secret
	if found, err := d.get(ctx, keysName, &secret); err != nil {
		return nil, err
	} else if !found {
		return []Finding{problem("the Secret "+keysName+" is missing", "A new hub makes it at its first start. Otherwise: "+restore)}, nil
	}
	certificates, err := cert.ParseCertsPEM(secret.Data[corev1.ServiceAccountRootCAKey])
	if err != nil {
		return []Finding{problem(fmt.Sprintf("the Secret %s is damaged: %v", keysName, err), restore)}, nil
	}
	ca := certificates[0]
	if ca.NotAfter.Before(d.Now) {
		return []Finding{problem("the CA ended on "+ca.NotAfter.Format(time.DateOnly)+" and has not been renewed", d.readLogs())}, nil
	}
	return []Finding{fine("the CA lasts until %s", ca.NotAfter.Format(time.DateOnly))}, nil
}

// webhooks has the API server call one, as nothing less shows that it can.
func (d Doctor) webhooks(ctx context.Context) ([]Finding, error) {
	for _, configuration := range []client.Object{&registrationv1.MutatingWebhookConfiguration{}, &registrationv1.ValidatingWebhookConfiguration{}} {
		if found, err := d.get(ctx, hubName, configuration); err != nil {
			return nil, err
		} else if !found {
			return []Finding{problem("a webhook configuration is missing, so owners and rights are not enforced", reinstall)}, nil
		}
	}
	err := d.Client.Create(ctx, &berth.MemberCluster{ObjectMeta: metav1.ObjectMeta{GenerateName: "doctor-"}}, client.DryRunAll)
	if apierrors.IsInternalError(err) {
		return []Finding{problem(err.Error(), "If the hub is ready, let the API server reach the Service berth-hub-webhook through firewalls and NetworkPolicies.")}, nil
	} else if err != nil {
		return nil, err
	}
	return []Finding{fine("the API server reaches them")}, nil
}

func (d Doctor) connectAPI(ctx context.Context) ([]Finding, error) {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("apiregistration.k8s.io/v1")
	object.SetKind("APIService")
	if found, err := d.get(ctx, connect.APIService, object); err != nil {
		return nil, err
	} else if !found {
		return []Finding{warning("it is off, so berth open, logs, exec and ssh do not work with a kubeconfig", "Set the chart's connectAPI.enabled.")}, nil
	}
	var service struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &service); err != nil {
		return nil, err
	}
	const fix = "Let the API server reach the Service berth-hub-webhook. Until it can, no namespace of this cluster finishes deleting."
	switch available := meta.FindStatusCondition(service.Status.Conditions, "Available"); {
	case available == nil:
		return []Finding{problem(connect.APIService+" has not been tried yet", fix)}, nil
	case available.Status != metav1.ConditionTrue:
		return []Finding{problem(connect.APIService+" is unavailable: "+available.Message, fix)}, nil
	}
	return []Finding{fine("%s is available", connect.APIService)}, nil
}
