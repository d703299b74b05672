package importer

import (
	"cmp"
	"errors"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

// What Kubeflow's notebook controller reads and fills in.
const (
	annotationStopped = "kubeflow-resource-stopped"
	annotationCreator = "notebooks.kubeflow.org/creator"
	annotationRewrite = "notebooks.kubeflow.org/http-rewrite-uri"
	annotationHeaders = "notebooks.kubeflow.org/http-headers-request-set"

	notebookHome    = "/home/jovyan"
	notebookPort    = 8888
	notebookFSGroup = 100
	prefixVariable  = "NB_PREFIX"
)

const (
	notebookPortID berth.PortID   = "notebook"
	onlyOption     berth.OptionID = "default"
)

// notebook is a Notebook on its way to a Workspace and a kind. Whatever can go in the Workspace does,
// so that its owner can still change it, and so that values stay out of a cluster-scoped object.
type notebook struct {
	*object

	pod           *corev1.PodSpec
	main          *corev1.Container
	podAt, mainAt manifest.Field
	admin         *berth.KindPodTemplate
	owner         *berth.WorkspacePodTemplate
}

func convertNotebook(o *object) workspace {
	o.requireVersion("v1", "v1beta1", "v1alpha1")
	from := decodeSource[notebookSpec](o)
	podAt := o.root.Key("spec", "template", "spec")
	mainAt := podAt.Key("containers").Index(0)
	if o.require(podAt.Key("containers"), mainAt.Key("image")); o.err != nil {
		return workspace{}
	}
	ws := &berth.Workspace{TypeMeta: berthType(kindWorkspace), ObjectMeta: from.Metadata}
	_, ws.Spec.Paused = ws.Annotations[annotationStopped]
	delete(ws.Annotations, annotationStopped)
	ws.Spec.Owner, ws.Spec.DeferUpdates = ownerFrom(o, annotationCreator), true

	var spec berth.WorkspaceKindSpec
	pod := &from.Spec.Template.Spec
	n := &notebook{object: o, pod: pod, main: &pod.Containers[0], podAt: podAt, mainAt: mainAt, admin: &spec.PodTemplate, owner: &ws.Spec.PodTemplate}
	n.renameMain()
	n.convertMetadata(ws.Labels, ws.Annotations)
	n.convertOptions()
	n.convertProxy()
	n.convertProcess()
	n.convertVolumes()
	n.convertPod()
	n.warnOfTheRest()
	declineDefaults(n.admin)

	spec.Spawner = berth.KindSpawner{DisplayName: imageTitle(n.main.Image), Description: "Imported from a Kubeflow Notebook."}
	generated := generatedKind("notebook", &spec)
	ws.Spec.Kind = berth.ObjectName(generated.Name)
	return workspace{Workspace: ws, kind: generated, generated: true}
}

// convertMetadata puts on the pod what the notebook controller copied there.
func (n *notebook) convertMetadata(labels, annotations map[string]string) {
	at, pod := n.root.Key("metadata"), &n.owner.PodMetadata
	pod.Labels, pod.Annotations = maps.Clone(labels), maps.Clone(annotations)
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool {
		return strings.Contains(key, "kubectl") || strings.Contains(key, "notebook")
	})
	dropReserved(n.object, at, pod)
	for _, key := range slices.Sorted(maps.Keys(pod.Labels)) {
		if pod.Labels[key] == "true" && !strings.Contains(key, "/") {
			n.warnf(at.Key("labels", key), "kept on the pod; if it selects a PodDefault, that applies only on a member that runs Kubeflow's admission webhook")
		}
	}
}

func (n *notebook) convertOptions() {
	port := int32(notebookPort)
	for i, declared := range n.main.Ports {
		at := n.mainAt.Key("ports").Index(i)
		if i > 0 {
			n.warnf(at, "left out: Kubeflow routed only the first port; add it to the kind's ports to serve it")
			continue
		}
		n.require(at.Key("containerPort"))
		if port = declared.ContainerPort; declared.HostPort != 0 {
			n.warnf(at.Key("hostPort"), "left out: Berth opens no ports on the node")
		}
	}
	n.admin.Ports = []berth.KindPort{{ID: notebookPortID, Protocol: berth.PortProtocolHTTP, DefaultDisplayName: "Notebook"}}
	resources := n.main.Resources
	if resources.Claims != nil {
		n.warnf(n.mainAt.Key("resources", "claims"), "left out: a kind has no resource claims")
		resources.Claims = nil
	}
	option := func(title string) berth.Option {
		return berth.Option{ID: onlyOption, Spawner: berth.OptionSpawner{DisplayName: title}}
	}
	image := berth.ImageSpec{Image: n.main.Image, ImagePullPolicy: pullPolicy(n.main), Ports: []berth.ImagePort{{ID: notebookPortID, Port: port}}}
	size := berth.PodSpec{Resources: resources, NodeSelector: n.pod.NodeSelector, Affinity: n.pod.Affinity, Tolerations: n.pod.Tolerations}
	menu := berth.MenuSpawner{Default: onlyOption}
	n.admin.Options = berth.KindOptions{
		ImageConfig: berth.ImageMenu{Spawner: menu, Values: []berth.ImageOption{{Option: option(imageTitle(n.main.Image)), Spec: image}}},
		PodConfig:   berth.PodMenu{Spawner: menu, Values: []berth.PodOption{{Option: option("As imported"), Spec: size}}},
	}
	n.owner.Options = berth.WorkspaceOptions{ImageConfig: onlyOption, PodConfig: onlyOption}
}

// pullPolicy spells out Kubernetes' default, which differs from a kind's for the latest tag.
func pullPolicy(c *corev1.Container) corev1.PullPolicy {
	name, _, pinned := strings.Cut(c.Image, "@")
	_, tag, _ := strings.Cut(path.Base(name), ":")
	if tag == "latest" || tag == "" && !pinned {
		return cmp.Or(c.ImagePullPolicy, corev1.PullAlways)
	}
	return cmp.Or(c.ImagePullPolicy, corev1.PullIfNotPresent)
}

func imageTitle(image string) string {
	const maxTitle = 128
	name, _, _ := strings.Cut(image, "@")
	if title := path.Base(name); len(title) > 1 && len(title) <= maxTitle {
		return title
	}
	return "Notebook"
}

func (n *notebook) convertPod() {
	// Without a name the pod ran as the namespace's default account, not as one of its own.
	account := cmp.Or(n.pod.ServiceAccountName, n.pod.DeprecatedServiceAccount, "default")
	if n.admin.ServiceAccount.Name = berth.ObjectName(account); account != "default" {
		n.warnf(n.podAt.Key("serviceAccountName"), "account %q must exist in the workspace's namespace on the member; Berth does not make it", account)
	}
	n.admin.ImagePullSecrets = n.pod.ImagePullSecrets
	n.admin.PriorityClassName = berth.ObjectName(n.pod.PriorityClassName)
	if n.pod.RuntimeClassName != nil {
		n.admin.RuntimeClassName = berth.ObjectName(*n.pod.RuntimeClassName)
	}
	n.admin.SecurityContext = cmp.Or(n.pod.SecurityContext, &corev1.PodSecurityContext{FSGroup: new(int64(notebookFSGroup))})
	n.admin.ContainerSecurityContext = cmp.Or(n.main.SecurityContext, &corev1.SecurityContext{})
	n.admin.InitContainers, n.admin.Sidecars = n.pod.InitContainers, n.pod.Containers[1:]
	for i := range n.admin.Sidecars {
		n.warnf(n.podAt.Key("containers").Index(i+1), "becomes a sidecar, which starts before the main container and stops after it")
	}
	for _, c := range n.others() {
		// One without a context would inherit the main container's.
		c.SecurityContext = cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	}
}

// others returns every container but the main one.
func (n *notebook) others() []*corev1.Container {
	var others []*corev1.Container
	for _, containers := range [][]corev1.Container{n.pod.InitContainers, n.pod.Containers[1:]} {
		for i := range containers {
			others = append(others, &containers[i])
		}
	}
	return others
}

// renameMain follows the main container to the name that it has in Berth, and moves others off Berth's names.
func (n *notebook) renameMain() {
	const displaced = "notebook-"
	rename := func(ref *corev1.ResourceFieldSelector) {
		switch {
		case ref == nil || ref.ContainerName == "":
		case ref.ContainerName == n.main.Name:
			ref.ContainerName = member.MainContainer
		case member.IsReservedContainer(ref.ContainerName):
			ref.ContainerName = displaced + ref.ContainerName
		}
	}
	for _, c := range append(n.others(), n.main) {
		if c != n.main && member.IsReservedContainer(c.Name) {
			n.warnf(n.podAt.Key("containers"), "container %q becomes %q, as Berth keeps that name for one of its own", c.Name, displaced+c.Name)
			c.Name = displaced + c.Name
		}
		for _, v := range c.Env {
			if v.ValueFrom != nil {
				rename(v.ValueFrom.ResourceFieldRef)
			}
		}
	}
	for _, v := range n.pod.Volumes {
		if v.DownwardAPI != nil {
			for _, item := range v.DownwardAPI.Items {
				rename(item.ResourceFieldRef)
			}
		}
	}
}

// warnOfTheRest names each field that no step carried over, unless it says what Berth does anyway.
func (n *notebook) warnOfTheRest() {
	warnOfFields(n.object, n.podAt, n.pod, &corev1.PodSpec{
		RestartPolicy:                 corev1.RestartPolicyAlways,
		DNSPolicy:                     corev1.DNSClusterFirst,
		SchedulerName:                 corev1.DefaultSchedulerName,
		TerminationGracePeriodSeconds: new(int64(corev1.DefaultTerminationGracePeriodSeconds)),
		EnableServiceLinks:            new(false),
	}, "containers", "initContainers", "volumes", "nodeSelector", "affinity", "tolerations", "serviceAccountName",
		"serviceAccount", "imagePullSecrets", "priorityClassName", "runtimeClassName", "securityContext")
	warnOfFields(n.object, n.mainAt, n.main, &corev1.Container{
		TerminationMessagePath:   corev1.TerminationMessagePathDefault,
		TerminationMessagePolicy: corev1.TerminationMessageReadFile,
	}, "name", "image", "imagePullPolicy", "command", "args", "workingDir", "lifecycle", "ports", "env", "envFrom", "resources",
		"volumeMounts", "startupProbe", "livenessProbe", "readinessProbe", "securityContext")
}

func warnOfFields[T any](o *object, at manifest.Field, decoded, defaults *T, carried ...string) {
	set, setErr := manifest.From(decoded)
	usual, usualErr := manifest.From(defaults)
	if err := errors.Join(setErr, usualErr); err != nil {
		o.Invalid(at, err)
		return
	}
	for _, key := range set.Keys() {
		if !slices.Contains(carried, key) && !reflect.DeepEqual(set.Get(key), usual.Get(key)) {
			o.warnf(at.Key(key), "left out: Berth has no such setting")
		}
	}
}
