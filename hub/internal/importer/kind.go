package importer

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

type convertedKind struct {
	kind *berth.WorkspaceKind
	// legacy is true for the schema of 2025, which lacks the ports that today's requires.
	legacy bool
}

func convertKind(o *object) *convertedKind {
	o.requireVersion("v1beta1")
	from := decodeSource[kindSpec](o)
	spec, pod := o.root.Key("spec"), &from.Spec.PodTemplate
	at := spec.Key("podTemplate")
	requireKindFields(o, spec)
	k := &berth.WorkspaceKind{TypeMeta: berthType(kindWorkspaceKind), ObjectMeta: from.Metadata, Spec: berth.WorkspaceKindSpec{
		Spawner:       from.Spec.Spawner,
		ActivityRules: from.Spec.ActivityRules,
		FilterRules:   from.Spec.FilterRules,
		PodTemplate: berth.KindPodTemplate{
			Options:                  berth.KindOptions{ImageConfig: convertImages(&pod.Options.ImageConfig), PodConfig: pod.Options.PodConfig},
			Ports:                    pod.Ports,
			VolumeMounts:             pod.VolumeMounts,
			PodMetadata:              pod.PodMetadata,
			ServiceAccount:           convertAccount(o, at.Key("serviceAccount"), pod),
			Probes:                   pod.Probes,
			ActivityProbe:            pod.ActivityProbe,
			ExtraEnv:                 pod.ExtraEnv,
			SecurityContext:          pod.SecurityContext,
			ContainerSecurityContext: pod.ContainerSecurityContext,
		},
	}}
	k.Namespace = "" // a kind has none, though kustomize may have written one
	legacy, to := len(pod.Ports) == 0, &k.Spec.PodTemplate
	if legacy {
		to.Ports = legacyPorts(&pod.Options.ImageConfig)
	}
	convertExtraVolumes(o, at, pod, to)
	convertLegacyProxy(o, at.Key("httpProxy"), pod.HTTPProxy, to.Ports)
	convertCulling(o, at.Key("culling"), pod.Culling, to)
	convertPicture(o, spec.Key("spawner", "icon"), &k.Spec.Spawner.Icon)
	convertPicture(o, spec.Key("spawner", "logo"), &k.Spec.Spawner.Logo)
	dropReserved(o, at.Key("podMetadata"), &to.PodMetadata)
	warnOfFilters(o, spec.Key("filterRules"), k.Spec.FilterRules)
	declineDefaults(to)
	return &convertedKind{kind: k, legacy: legacy}
}

func requireKindFields(o *object, spec manifest.Field) {
	pod := spec.Key("podTemplate")
	o.require(spec.Key("spawner", "displayName"), spec.Key("spawner", "description"), pod.Key("volumeMounts", "home"))
	for _, name := range []string{"imageConfig", "podConfig"} {
		values := pod.Key("options", name, "values")
		o.require(pod.Key("options", name, "spawner", "default"), values)
		for i := range values.Node.List() {
			option := values.Index(i)
			o.require(option.Key("id"), option.Key("spawner", "displayName"))
			if name == "imageConfig" {
				o.require(option.Key("spec", "image"), option.Key("spec", "ports"))
			}
		}
	}
}

// declineDefaults keeps Berth from adding what Kubeflow did not: restricted security contexts, which
// stop an image that runs as root, and a limit on /dev/shm.
func declineDefaults(pod *berth.KindPodTemplate) {
	if pod.SecurityContext == nil && pod.ContainerSecurityContext == nil {
		pod.SecurityContext, pod.ContainerSecurityContext = &corev1.PodSecurityContext{}, &corev1.SecurityContext{}
	}
	pod.SharedMemorySize = &resource.Quantity{}
}

func convertImages(from *imageMenu) berth.ImageMenu {
	menu := berth.ImageMenu{Spawner: from.Spawner}
	for _, image := range from.Values {
		spec := berth.ImageSpec{Image: image.Spec.Image, ImagePullPolicy: image.Spec.ImagePullPolicy}
		for _, port := range image.Spec.Ports {
			spec.Ports = append(spec.Ports, port.ImagePort)
		}
		menu.Values = append(menu.Values, berth.ImageOption{Option: image.Option, Spec: spec})
	}
	return menu
}

// legacyPorts declares every port that an image serves.
func legacyPorts(images *imageMenu) []berth.KindPort {
	var ports []berth.KindPort
	declared := map[berth.PortID]bool{}
	for _, image := range images.Values {
		for _, port := range image.Spec.Ports {
			if !declared[port.ID] {
				declared[port.ID] = true
				ports = append(ports, berth.KindPort{
					ID:                 port.ID,
					Protocol:           cmp.Or(port.Protocol, berth.PortProtocolHTTP),
					DefaultDisplayName: cmp.Or(port.DisplayName, "Port "+string(port.ID)),
				})
			}
		}
	}
	return ports
}

func convertAccount(o *object, at manifest.Field, pod *kindPodTemplate) berth.KindServiceAccount {
	account := pod.ServiceAccount
	if account.Name != "" {
		o.warnf(at.Key("name"), "account %q must exist in the workspace's namespace on each member; Berth does not make it", account.Name)
		if len(account.ClusterRoles) > 0 {
			o.warnf(at.Key("clusterRoles"), "left out: Berth binds no roles to an existing account")
		}
		return berth.KindServiceAccount{Name: account.Name}
	}
	if len(account.ClusterRoles) > 0 {
		o.warnf(at.Key("clusterRoles"), "each member needs these roles, and its agent must be allowed to bind them")
	}
	return berth.KindServiceAccount{ClusterRoles: account.ClusterRoles}
}

var legacyPathPrefix = regexp.MustCompile(`\{\{-?\s*\.PathPrefix\s*-?\}\}`)

// convertLegacyProxy gives a kind's one httpProxy to each of its ports.
func convertLegacyProxy(o *object, at manifest.Field, proxy *berth.HTTPProxy, ports []berth.KindPort) {
	if proxy == nil {
		return
	}
	headers := cmp.Or(proxy.RequestHeaders, &berth.HeaderEdits{})
	if !proxy.RemovePathPrefix && len(headers.Set)+len(headers.Add)+len(headers.Remove) == 0 {
		return // it asks for the default
	}
	o.warnf(at, "Kubeflow never acted on this; it now applies to each port that has no httpProxy of its own")
	for i := range ports {
		if ports[i].HTTPProxy != nil {
			continue
		}
		ports[i].HTTPProxy = proxy.DeepCopy()
		if own := ports[i].HTTPProxy.RequestHeaders; own != nil {
			for _, values := range []map[string]string{own.Set, own.Add} {
				for name, value := range values {
					values[name] = legacyPathPrefix.ReplaceAllLiteralString(value, prefixTemplate(ports[i].ID))
				}
			}
		}
	}
}

func prefixTemplate(port berth.PortID) string {
	return "{{ httpPathPrefix " + strconv.Quote(string(port)) + " }}"
}

// convertCulling keeps the measuring and not the pausing, which Kubeflow never did.
func convertCulling(o *object, at manifest.Field, from *culling, to *berth.KindPodTemplate) {
	const defaultIdleSeconds = 86400
	if from == nil {
		return
	}
	if from.Enabled != nil && !*from.Enabled {
		o.warnf(at, "left out: it is disabled")
		return
	}
	outcome := "left out"
	if jupyter := from.ActivityProbe.Jupyter; jupyter != nil && to.ActivityProbe == nil && len(to.Ports) > 0 {
		port := cmp.Or(jupyter.PortID, jupyterPort(to.Ports))
		to.ActivityProbe = &berth.ActivityProbe{Jupyter: &berth.JupyterProbe{LastActivity: true, PortID: port}}
		outcome = "it becomes an activityProbe of port " + strconv.Quote(string(port)) + ", which only measures"
	}
	if from.ActivityProbe.Exec != nil {
		o.warnf(at.Key("activityProbe", "exec"), "left out: Kubeflow never ran it, and activityProbe.podExec reports in a file, not by exit code")
	}
	o.warnf(at, "Kubeflow never acted on this; %s. To pause idle workspaces, add to spec.activityRules: "+
		"{config: {secondsSinceActive: %d}, effect: {pauseWorkspace: true}}", outcome, cmp.Or(from.MaxInactiveSeconds, defaultIdleSeconds))
}

func jupyterPort(ports []berth.KindPort) berth.PortID {
	named := slices.IndexFunc(ports, func(port berth.KindPort) bool { return strings.Contains(string(port.ID), "jupyter") })
	return ports[max(named, 0)].ID
}

func convertPicture(o *object, at manifest.Field, picture **berth.Picture) {
	if *picture == nil || (*picture).ConfigMap == nil {
		return
	}
	if held := (*picture).ConfigMap; held.Namespace == "" || held.MediaType == "" {
		o.warnf(at.Key("configMap"), "left out: Berth needs the namespace and mediaType of ConfigMap %q", held.Name)
		*picture = nil
	}
}

func warnOfFilters(o *object, at manifest.Field, rules []berth.FilterRule) {
	for i, rule := range rules {
		if rule.Effect.API != nil && rule.Effect.API.Deny {
			o.warnf(at.Index(i).Key("effect", "api", "deny"), "Kubeflow did not enforce this; Berth refuses the workspaces that it matches, imported ones too")
		} else if rule.Scope == berth.FilterScopeKind {
			o.warnf(at.Index(i).Key("scope"), "Kubeflow ignored rules of this scope; in Berth they hide the kind from menus")
		}
	}
}

// freeVolumeName returns a name that a kind may give a volume.
func freeVolumeName(name string) string {
	if member.IsReservedVolume(name) {
		return "imported-" + name
	}
	return name
}

// convertExtraVolumes settles the clashes that Kubeflow settled anew for each pod and Berth refuses.
func convertExtraVolumes(o *object, at manifest.Field, from *kindPodTemplate, to *berth.KindPodTemplate) {
	names := map[string]string{member.HomeVolume: member.HomeVolume}
	for i, v := range from.ExtraVolumes {
		at, name := at.Key("extraVolumes").Index(i), freeVolumeName(v.Name)
		if v.Name == member.HomeVolume {
			o.warnf(at, "left out: %s is the workspace's home, and Kubeflow used this only for a workspace without one", member.HomeVolume)
			continue
		}
		if name != v.Name {
			o.warnf(at, "renamed %q: Berth keeps the name %q for a volume of its own", name, v.Name)
		}
		names[v.Name], v.Name = name, name
		to.ExtraVolumes = append(to.ExtraVolumes, v)
	}
	taken := map[string]string{path.Clean(string(from.VolumeMounts.Home)): "the home"}
	for i, mount := range from.ExtraVolumeMounts {
		at, clean := at.Key("extraVolumeMounts").Index(i), path.Clean(mount.MountPath)
		switch name, declared := names[mount.Name]; {
		case !declared:
			o.warnf(at, "left out: the kind has no volume %q", mount.Name)
		case taken[clean] != "":
			o.warnf(at, "left out: %q is the path of %s", clean, taken[clean])
		default:
			taken[clean], mount.Name = at.Path, name
			to.ExtraVolumeMounts = append(to.ExtraVolumeMounts, mount)
		}
	}
}
