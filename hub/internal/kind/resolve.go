// Package kind merges a WorkspaceKind with a workspace's choices, and keeps each kind's status.
package kind

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// Resolution is what a kind makes of a workspace. It shares memory with both, so it is read-only.
type Resolution struct {
	// Template is built from the chosen options, whatever they redirect to.
	Template member.Template
	// Options shows where redirects lead from the chosen options.
	Options berth.ResolvedOptions
	// Scheduling is the kind's, and SizeClusters the chosen size's own limit.
	Scheduling   *berth.KindScheduling
	SizeClusters *metav1.LabelSelector
}

// preemptionProbeSeconds bounds how long a workspace waits for an idle one to be proven idle.
const preemptionProbeSeconds = 60

// Redirected reports whether a chosen option has been superseded.
func (r Resolution) Redirected() bool {
	return len(r.Options.ImageConfig.RedirectChain)+len(r.Options.PodConfig.RedirectChain) > 0
}

// Resolve merges a kind with a workspace's choices. Its errors are fit for stateMessage.
func Resolve(k *berth.WorkspaceKind, ws *berth.Workspace) (Resolution, error) {
	resolution, err := resolve(k, ws)
	if err != nil {
		return Resolution{}, fmt.Errorf("WorkspaceKind %q: %w", k.Name, err)
	}
	return resolution, nil
}

func resolve(k *berth.WorkspaceKind, ws *berth.Workspace) (Resolution, error) {
	admin, owner := &k.Spec.PodTemplate, &ws.Spec.PodTemplate
	chosen := Chosen(k, owner.Options)
	images, sizes := Images(k), Sizes(k)
	imageChain, err := images.Follow(chosen.ImageConfig)
	if err != nil {
		return Resolution{}, err
	}
	sizeChain, err := sizes.Follow(chosen.PodConfig)
	if err != nil {
		return Resolution{}, err
	}
	if problems := CheckMounts(admin, &ws.Spec); len(problems) > 0 {
		return Resolution{}, problems[0]
	}
	image := admin.Options.ImageConfig.Values[images.Index(chosen.ImageConfig)].Spec
	env, err := mergeEnv(admin.ExtraEnv, owner.Env, pathPrefixes(ws, image.Ports))
	if err != nil {
		return Resolution{}, err
	}
	size := &admin.Options.PodConfig.Values[sizes.Index(chosen.PodConfig)]
	probe := activityProbe(admin, ws, image.Ports)
	if probe != nil && k.Spec.Scheduling.PreemptibleAfterIdleSeconds > 0 {
		probe.IntervalSeconds, probe.RetrySeconds = min(probe.IntervalSeconds, preemptionProbeSeconds), min(probe.RetrySeconds, preemptionProbeSeconds)
	}
	return Resolution{
		Scheduling: &k.Spec.Scheduling, SizeClusters: size.ClusterSelector,
		Options: berth.ResolvedOptions{ImageConfig: imageChain, PodConfig: sizeChain},
		Template: member.Template{
			PodMetadata: berth.PodMetadata{
				Labels:      override(owner.PodMetadata.Labels, admin.PodMetadata.Labels),
				Annotations: override(owner.PodMetadata.Annotations, admin.PodMetadata.Annotations),
			},
			Image:                    image,
			Size:                     size.Spec,
			Command:                  admin.Command,
			Args:                     admin.Args,
			WorkingDir:               admin.WorkingDir,
			Lifecycle:                admin.Lifecycle,
			Env:                      env,
			EnvFrom:                  withBucket(admin.EnvFrom, owner.Bucket),
			Probes:                   admin.Probes,
			ActivityProbe:            probe,
			HomePath:                 admin.VolumeMounts.Home,
			Git:                      ws.Spec.Git,
			Volumes:                  normalized(*owner).Volumes,
			ExtraVolumes:             admin.ExtraVolumes,
			ExtraVolumeMounts:        admin.ExtraVolumeMounts,
			SharedMemorySize:         admin.SharedMemorySize,
			InitContainers:           admin.InitContainers,
			Sidecars:                 admin.Sidecars,
			ServiceAccount:           admin.ServiceAccount,
			ImagePullSecrets:         admin.ImagePullSecrets,
			RuntimeClassName:         admin.RuntimeClassName,
			PriorityClassName:        admin.PriorityClassName,
			SecurityContext:          admin.SecurityContext,
			ContainerSecurityContext: admin.ContainerSecurityContext,
		},
	}, nil
}

func activityProbe(admin *berth.KindPodTemplate, ws *berth.Workspace, ports []berth.ImagePort) *member.ActivityProbe {
	from := admin.ActivityProbe
	if from == nil {
		return nil
	}
	probe := &member.ActivityProbe{IntervalSeconds: from.ProbeIntervalSeconds, RetrySeconds: from.MinProbeIntervalSeconds, PodExec: from.PodExec}
	if from.Jupyter == nil {
		return probe
	}
	id := from.Jupyter.PortID
	probe.Jupyter = &member.JupyterServer{BasePath: PathPrefix(ws.Namespace, ws.Name, id)}
	if i := slices.IndexFunc(ports, func(port berth.ImagePort) bool { return port.ID == id }); i >= 0 {
		probe.Jupyter.Port = ports[i].Port
	}
	if slices.ContainsFunc(admin.Ports, func(port berth.KindPort) bool {
		return port.ID == id && port.HTTPProxy != nil && port.HTTPProxy.RemovePathPrefix
	}) {
		probe.Jupyter.BasePath = "/"
	}
	return probe
}

func override(base, top map[string]string) map[string]string {
	if len(base)+len(top) == 0 {
		return nil
	}
	merged := make(map[string]string, len(base)+len(top))
	maps.Copy(merged, base)
	maps.Copy(merged, top)
	return merged
}

// mergeEnv puts the kind's variables first, so that the owner's can refer to them as $(NAME).
func mergeEnv(admin, owner []corev1.EnvVar, prefix PathPrefixFunc) ([]corev1.EnvVar, error) {
	env := slices.Grow([]corev1.EnvVar(nil), len(admin)+len(owner))
	for _, v := range admin {
		var err error
		if v.Value, err = Expand(v.Value, prefix); err != nil {
			return nil, fmt.Errorf("an admin must correct extraEnv %q: %w", v.Name, err)
		}
		env = append(env, v)
	}
	for _, v := range owner {
		if !slices.ContainsFunc(admin, func(set corev1.EnvVar) bool { return set.Name == v.Name }) {
			env = append(env, v)
		}
	}
	return env, nil
}

func pathPrefixes(ws *berth.Workspace, ports []berth.ImagePort) PathPrefixFunc {
	return func(id berth.PortID) string {
		if !slices.ContainsFunc(ports, func(port berth.ImagePort) bool { return port.ID == id }) {
			return ""
		}
		return PathPrefix(ws.Namespace, ws.Name, id)
	}
}

// PathPrefix returns the URL path under which one of a workspace's ports is served.
func PathPrefix(namespace, name string, port berth.PortID) string {
	return "/workspace/connect/" + namespace + "/" + name + "/" + string(port) + "/"
}

// Intent returns a fingerprint of the owner's choices for the pod. A pod is replaced when it changes,
// so no version of Berth may give another value for the same choices: a new field of
// spec.podTemplate must be omitted when empty, and have no default.
func Intent(ws *berth.Workspace) string {
	choices := struct {
		berth.WorkspacePodTemplate

		Storage *berth.WorkspaceStorage `json:"storage,omitempty"`
	}{WorkspacePodTemplate: normalized(ws.Spec.PodTemplate)}
	if storage := ws.Spec.Storage; storage != nil {
		// Only what the pod shows: a claim grows, and is retained, with no restart.
		choices.Storage = &berth.WorkspaceStorage{Type: storage.Type, Directories: storage.Directories}
		if !storage.Persistent() {
			choices.Storage.Size = storage.Size
		}
	}
	data, err := json.Marshal(choices)
	utilruntime.Must(err) // the value was decoded from JSON
	return operator.Fingerprint(data)
}

// normalized drops empty lists and maps, which come and go with the client that last wrote the object.
func normalized(t berth.WorkspacePodTemplate) berth.WorkspacePodTemplate {
	if len(t.PodMetadata.Labels) == 0 {
		t.PodMetadata.Labels = nil
	}
	if len(t.PodMetadata.Annotations) == 0 {
		t.PodMetadata.Annotations = nil
	}
	t.Volumes.Data = nilIfEmpty(t.Volumes.Data)
	t.Volumes.Secrets = nilIfEmpty(t.Volumes.Secrets)
	t.Volumes.ConfigMaps = nilIfEmpty(t.Volumes.ConfigMaps)
	return t
}

func nilIfEmpty[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

// withBucket adds the variables of the workspace's bucket, which beat the kind's other sources.
func withBucket(sources []corev1.EnvFromSource, bucket berth.BucketName) []corev1.EnvFromSource {
	if bucket == "" {
		return sources
	}
	secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: member.BucketSecret(bucket)}}
	return append(slices.Clip(sources), corev1.EnvFromSource{SecretRef: secret})
}
