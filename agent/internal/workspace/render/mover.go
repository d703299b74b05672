package render

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// RestoreContainer puts a home's files in place, and SaveContainer, which follows it, takes snapshots.
	RestoreContainer = "berth-restore"
	SaveContainer    = "berth-save"
	// MoverPort is where each of them, in its turn, serves its status.
	MoverPort = 29418
	// AnnotationEpoch on a pod is the epoch that its files are restored for.
	AnnotationEpoch = "berth.dev/epoch"
	// MoverSecretPrefix and a workspace's id name the Secret that its movers read.
	MoverSecretPrefix = "berth-mover-"
	// ProxyKey in that Secret is the URL of the proxy on the way to the store.
	ProxyKey = "proxy"

	configVolume   = "berth-mover"
	configPath     = "/etc/berth"
	scratchVolume  = "berth-scratch"
	scratchPath    = "/scratch"
	originalVolume = "berth-original"
	originalPath   = "/original"

	defaultInterval = 10 * time.Minute
	// emptyDirGrace is in seconds. The last snapshot of a home without a claim has no other chance.
	emptyDirGrace = 120
)

// Store is how a mover reaches the snapshot store.
type Store struct {
	Address, ServerName string
	// Proxied is true if the mover's Secret has a [ProxyKey].
	Proxied bool
}

// MoverSecret returns the Secret that the workspace's movers read.
func MoverSecret(ws *member.AssignedWorkspace, data map[string][]byte) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: childMeta(ws, MoverSecretPrefix+ws.Name), Data: data}
	secret.Labels[berth.LabelInternal] = "true"
	return secret
}

// MoverUser returns the uid that reads and restores the workspace's files.
func MoverUser(ws *member.AssignedWorkspace) int64 { return kindUser(&ws.Spec.Template) }

// Restores reports whether the workspace's files come from the store. Those of a home that is not
// Async do so only at the end of a move.
func Restores(spec *member.AssignedWorkspaceSpec) bool {
	return spec.Copy != nil && spec.Storage.Persistent() && (spec.Storage.Async() || spec.Copy.LeavingFor == 0)
}

// addSnapshots gives the pod of an Async home its sidecar. That comes before the kind's own, so the
// kubelet stops it after them.
func addSnapshots(pod *corev1.PodSpec, ws *member.AssignedWorkspace, storage *Storage) {
	spec := ws.Spec.Storage
	if !spec.Async() || ws.Spec.Copy == nil {
		return
	}
	interval := cmp.Or(spec.Snapshots.Interval, &metav1.Duration{Duration: defaultInterval}).Duration
	sidecar := moverContainer(ws, storage, &mover.Options{Task: mover.TaskWatch, Interval: interval, FinalAtExit: true, Transient: !spec.OnClaim()})
	sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, sidecar)
	if !spec.OnClaim() {
		pod.TerminationGracePeriodSeconds = new(int64(emptyDirGrace))
	}
}

// addRestore is left out of the fingerprint, so that a pod which has received its files need not be
// replaced once a move or an adoption is over.
func addRestore(pod *corev1.PodTemplateSpec, ws *member.AssignedWorkspace, storage *Storage) {
	if !Restores(&ws.Spec) {
		return
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, AnnotationEpoch, strconv.FormatInt(ws.Spec.Copy.Epoch, 10))
	addRestorer(&pod.Spec, ws, storage)
	addMoverVolumes(&pod.Spec, ws)
	if size := ws.Spec.Template.Size.Resources.DeepCopy(); isGuaranteed(size) {
		same := corev1.ResourceList{corev1.ResourceCPU: *size.Limits.Cpu(), corev1.ResourceMemory: *size.Limits.Memory()}
		pod.Spec.InitContainers[0].Resources = corev1.ResourceRequirements{Requests: same, Limits: same}
	}
}

func addRestorer(pod *corev1.PodSpec, ws *member.AssignedWorkspace, storage *Storage) {
	options := &mover.Options{Task: mover.TaskRestore}
	// Even if the claim is not there, so that a home which needs it waits, and does not start empty.
	if ws.Spec.Storage.CopyFrom != "" {
		options.CopyFrom = originalPath
	}
	restorer := moverContainer(ws, storage, options)
	if storage.Original != "" {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: originalVolume, VolumeSource: claim(storage.Original, true)})
		restorer.VolumeMounts = append(restorer.VolumeMounts, corev1.VolumeMount{Name: originalVolume, MountPath: originalPath + "/" + homeDirectory, ReadOnly: true})
	}
	pod.InitContainers = slices.Insert(pod.InitContainers, 0, restorer)
}

func addMoverVolumes(pod *corev1.PodSpec, ws *member.AssignedWorkspace) {
	pod.Volumes = append(pod.Volumes,
		// Optional, since files that are in place need no store.
		corev1.Volume{Name: configVolume, VolumeSource: corev1.VolumeSource{
			Secret: &corev1.SecretVolumeSource{SecretName: MoverSecretPrefix + ws.Name, Optional: new(true)},
		}},
		corev1.Volume{Name: scratchVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
}

// moverContainer fills in the options that every task has.
func moverContainer(ws *member.AssignedWorkspace, storage *Storage, o *mover.Options) corev1.Container {
	o.Home, o.Epoch, o.Exclude = ws.Name, ws.Spec.Copy.Epoch, ws.Spec.Storage.Snapshots.Exclude
	o.Dir, o.Config, o.Scratch, o.Result = homesPath+"/"+ws.Name, configPath, scratchPath, corev1.TerminationMessagePathDefault
	o.Store, o.ServerName = storage.Store.Address, storage.Store.ServerName
	o.Listen, o.TakeTurns = ":"+strconv.Itoa(MoverPort), true

	user := MoverUser(ws)
	c := ownContainer(ws, storage.Image, user)
	c.Name, c.Command = SaveContainer, []string{mover.Binary}
	if o.Task == mover.TaskRestore {
		c.Name = RestoreContainer
	}
	for _, arg := range o.Args() {
		c.Command = append(c.Command, strings.ReplaceAll(arg, "$", "$$")) // or the kubelet would expand a path
	}
	c.VolumeMounts = append(c.VolumeMounts,
		corev1.VolumeMount{Name: configVolume, MountPath: configPath, ReadOnly: true},
		corev1.VolumeMount{Name: scratchVolume, MountPath: scratchPath})
	c.Resources = corev1.ResourceRequirements{Requests: member.HomeSidecarRequests(), Limits: ownLimits("2", "1Gi")}
	if storage.Store.Proxied {
		c.Env = []corev1.EnvVar{{Name: "HTTPS_PROXY", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{
			LocalObjectReference: corev1.LocalObjectReference{Name: MoverSecretPrefix + ws.Name}, Key: ProxyKey, Optional: new(true),
		}}}}
	}
	if user == 0 {
		c.SecurityContext.Capabilities.Add = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID"}
	}
	return c
}
