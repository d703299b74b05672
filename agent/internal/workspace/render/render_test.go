package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"pgregory.net/rapid"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

type spec = member.AssignedWorkspaceSpec

func workspace(changes ...func(*spec)) *member.AssignedWorkspace {
	ws := &member.AssignedWorkspace{
		ObjectMeta: metav1.ObjectMeta{Name: "id"},
		Spec: spec{Namespace: "research", Name: "thesis", Intent: "first", Template: member.Template{
			Image:    berth.ImageSpec{Image: "lab:1", Ports: []berth.ImagePort{{ID: "lab", Port: 8888}}},
			HomePath: "/home/user",
		}},
	}
	for _, change := range changes {
		change(&ws.Spec)
	}
	return ws
}

func named(name string) *member.AssignedWorkspace { return workspace(func(s *spec) { s.Name = name }) }

func memory(size string) corev1.VolumeSource {
	dir := &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}
	if size != "" {
		dir.SizeLimit = new(resource.MustParse(size))
	}
	return corev1.VolumeSource{EmptyDir: dir}
}

func everything(s *spec) {
	s.Defaults = berth.MemberDefaults{
		RegistryMirror: "mirror.example", ImagePullSecrets: []string{"corp"},
		Env: []berth.MemberEnvVar{{Name: "PROXY", Value: "pa$$"}, {Name: "TZ", Value: "UTC"}},
	}
	t := &s.Template
	t.PodMetadata = berth.PodMetadata{
		Labels:      map[string]string{"team": "a", berth.LabelWorkspaceID: "forged"},
		Annotations: map[string]string{"note": "b", AnnotationIntent: "forged"},
	}
	t.Command, t.Args, t.Env = []string{"lab"}, []string{"-v"}, []corev1.EnvVar{{Name: "TZ", Value: "CET"}}
	t.Size = berth.PodSpec{NodeSelector: map[string]string{"gpu": "yes"}, Tolerations: []corev1.Toleration{{Key: "gpu"}}}
	t.Volumes = berth.WorkspaceVolumes{
		Home:       "home",
		Data:       []berth.DataVolume{{PVCName: "genomes", MountPath: "/data", ReadOnly: true}},
		Secrets:    []berth.SecretVolume{{SecretName: "keys", MountPath: "/keys", DefaultMode: new(int32(0o400))}},
		ConfigMaps: []berth.ConfigMapVolume{{ConfigMapName: "conf", MountPath: "/conf"}},
	}
	t.ExtraVolumes = []corev1.Volume{{Name: "tools", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "a/tools"}}}}
	t.ExtraVolumeMounts = []corev1.VolumeMount{{Name: "tools", MountPath: "/tools"}}
	t.InitContainers = []corev1.Container{{Name: "setup", Image: "busybox", SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))}}}
	t.Sidecars = []corev1.Container{{Name: "sync", Image: "quay.example/sync"}}
	t.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "own"}}
	t.RuntimeClassName, t.PriorityClassName = "gvisor", "low"
	t.SecurityContext = &corev1.PodSecurityContext{FSGroup: new(int64(100))}
	t.ContainerSecurityContext = &corev1.SecurityContext{RunAsUser: new(int64(1000))}
}

func TestPodTemplate(t *testing.T) {
	proxy, user := corev1.EnvVar{Name: "PROXY", Value: "pa$$$$"}, &corev1.SecurityContext{RunAsUser: new(int64(1000))}
	memberEnv := []corev1.EnvVar{proxy, {Name: "TZ", Value: "UTC"}}
	want := &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"team": "a", berth.LabelManaged: "true", berth.LabelWorkspaceID: "id", berth.LabelWorkspaceName: "thesis"},
			Annotations: map[string]string{"note": "b"},
		},
		Spec: corev1.PodSpec{
			InitContainers: []corev1.Container{
				{Name: "setup", Image: "mirror.example/library/busybox", Env: memberEnv, SecurityContext: &corev1.SecurityContext{RunAsUser: new(int64(0))}},
				{Name: "sync", Image: "mirror.example/sync", Env: memberEnv, SecurityContext: user, RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
			},
			Containers: []corev1.Container{{
				Name: "main", Image: "mirror.example/library/lab:1", ImagePullPolicy: corev1.PullIfNotPresent,
				Command: []string{"lab"}, Args: []string{"-v"}, Env: []corev1.EnvVar{proxy, {Name: "TZ", Value: "CET"}},
				Ports: []corev1.ContainerPort{{Name: "http-8888", ContainerPort: 8888, Protocol: corev1.ProtocolTCP}},
				ReadinessProbe: &corev1.Probe{
					ProbeHandler:  corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(8888)}},
					PeriodSeconds: 1, TimeoutSeconds: 3, FailureThreshold: 15,
				},
				SecurityContext: user,
				VolumeMounts: []corev1.VolumeMount{
					{Name: "home-volume", MountPath: "/home/user"},
					{Name: "data-volume-0", MountPath: "/data", ReadOnly: true},
					{Name: "secret-volume-0", MountPath: "/keys"},
					{Name: "configmap-volume-0", MountPath: "/conf"},
					{Name: "tools", MountPath: "/tools"},
					{Name: "berth-shm", MountPath: "/dev/shm"},
				},
			}},
			Volumes: []corev1.Volume{
				{Name: "home-volume", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "home"}}},
				{Name: "data-volume-0", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "genomes", ReadOnly: true}}},
				{Name: "secret-volume-0", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "keys", DefaultMode: new(int32(0o400))}}},
				{Name: "configmap-volume-0", VolumeSource: corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "conf"}}}},
				{Name: "tools", VolumeSource: corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: "mirror.example/a/tools"}}},
				{Name: "berth-shm", VolumeSource: memory("1Gi")},
			},
			ServiceAccountName: "ws-thesis",
			SecurityContext:    &corev1.PodSecurityContext{FSGroup: new(int64(100)), FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)},
			ImagePullSecrets:   []corev1.LocalObjectReference{{Name: "own"}, {Name: "berth-pull-corp"}},
			NodeSelector:       map[string]string{"gpu": "yes"}, Tolerations: []corev1.Toleration{{Key: "gpu"}},
			RuntimeClassName: new("gvisor"), PriorityClassName: "low", EnableServiceLinks: new(false),
		},
	}
	ws := workspace(everything)
	if diff := cmp.Diff(want, podTemplate(ws)); diff != "" {
		t.Errorf("podTemplate (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(workspace(everything), ws); diff != "" {
		t.Errorf("rendering changed its input:\n%s", diff)
	}
}

func TestFingerprint(t *testing.T) {
	// If this changes, an upgrade sets pendingRestart on every workspace.
	const pinned = "0f72f47fad6ea7a30f84"
	for name, tc := range map[string]struct {
		change func(*spec)
		same   bool
	}{
		"nothing":                   {func(*spec) {}, true},
		"the intent":                {func(s *spec) { s.Intent = "second" }, true},
		"the preferred node":        {func(s *spec) { s.PreferredNode = "two" }, true},
		"the account's annotations": {func(s *spec) { s.Template.ServiceAccount.Annotations = map[string]string{"a": "b"} }, true},
		"the namespace's labels":    {func(s *spec) { s.Defaults.NamespaceLabels = map[string]string{"a": "b"} }, true},
		"the image":                 {func(s *spec) { s.Template.Image.Image = "lab:2" }, false},
		"a pod label":               {func(s *spec) { s.Template.PodMetadata.Labels["team"] = "c" }, false},
		"the member's env":          {func(s *spec) { s.Defaults.Env = nil }, false},
	} {
		t.Run(name, func(t *testing.T) {
			set, err := StatefulSet(workspace(everything, tc.change), &Storage{})
			if err != nil {
				t.Fatal(err)
			}
			if got := set.Spec.Template.Annotations[AnnotationFingerprint]; (got == pinned) != tc.same {
				t.Errorf("fingerprint %s against %s: want same = %v", got, pinned, tc.same)
			}
		})
	}
}

func TestSharedMemory(t *testing.T) {
	own := func(source corev1.VolumeSource) func(*spec) {
		return func(s *spec) {
			s.Template.ExtraVolumes = []corev1.Volume{{Name: "dshm", VolumeSource: source}}
			s.Template.ExtraVolumeMounts = []corev1.VolumeMount{{Name: "dshm", MountPath: "/dev/shm/"}}
		}
	}
	size := func(size string) func(*spec) {
		return func(s *spec) { s.Template.SharedMemorySize = new(resource.MustParse(size)) }
	}
	disk := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	for name, tc := range map[string]struct {
		change func(*spec)
		want   []corev1.Volume
	}{
		"half the memory limit": {
			func(s *spec) {
				s.Template.Size.Resources.Limits = corev1.ResourceList{"memory": resource.MustParse("3Gi")}
			},
			[]corev1.Volume{{Name: "berth-shm", VolumeSource: memory("1536Mi")}},
		},
		"the kind's size":                 {size("8Gi"), []corev1.Volume{{Name: "berth-shm", VolumeSource: memory("8Gi")}}},
		"zero leaves the runtime's":       {size("0"), nil},
		"the kind's volume gets a limit":  {own(memory("")), []corev1.Volume{{Name: "dshm", VolumeSource: memory("1Gi")}}},
		"the kind's volume keeps its own": {own(memory("2Gi")), []corev1.Volume{{Name: "dshm", VolumeSource: memory("2Gi")}}},
		"a volume on disk is left alone":  {own(disk), []corev1.Volume{{Name: "dshm", VolumeSource: disk}}},
	} {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, podTemplate(workspace(tc.change)).Spec.Volumes); diff != "" {
				t.Errorf("volumes (-want +got):\n%s", diff)
			}
		})
	}
}

func TestDefaultsPassRestricted(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	pod := podTemplate(workspace(func(s *spec) {
		s.Template.InitContainers = []corev1.Container{{Name: "setup", Image: "busybox"}}
		s.Template.Sidecars = []corev1.Container{{Name: "sync", Image: "sync", VolumeMounts: []corev1.VolumeMount{{Name: "home-volume", MountPath: "/h"}}}}
	}))
	restricted := psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}
	if result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
		t.Error(result.ForbiddenDetail())
	}
}

func TestMainContainerTakesTheKindsProcess(t *testing.T) {
	want := podTemplate(workspace())
	main := &want.Spec.Containers[0]
	main.WorkingDir = "/work"
	main.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Exec: &corev1.ExecAction{Command: []string{"sync"}}}}
	main.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "keys"}}}}
	ws := workspace(func(s *spec) {
		s.Template.WorkingDir, s.Template.Lifecycle, s.Template.EnvFrom = main.WorkingDir, main.Lifecycle, main.EnvFrom
	})
	if diff := cmp.Diff(want, podTemplate(ws)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := ws.Spec.Template.References(); !slices.Equal(got, []member.Reference{{Kind: member.ReferenceSecret, Name: "keys"}}) {
		t.Errorf("References() = %v, want the Secret of envFrom", got)
	}
}

// Admission refuses a kind's use of reserved names, so no other name may be Berth's.
func TestOwnNamesAreReserved(t *testing.T) {
	pod := podTemplate(workspace(everything, func(s *spec) {
		s.Template.ExtraVolumes, s.Template.ExtraVolumeMounts, s.Template.InitContainers, s.Template.Sidecars = nil, nil, nil, nil
	})).Spec
	for _, v := range pod.Volumes {
		if !member.IsReservedVolume(v.Name) {
			t.Errorf("a kind could also name a volume %q", v.Name)
		}
	}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		if !member.IsReservedContainer(c.Name) {
			t.Errorf("a kind could also name a container %q", c.Name)
		}
	}
}

func TestMirrored(t *testing.T) {
	const mirror = "mirror.example:5000/cache"
	digest := "@sha256:" + strings.Repeat("ab", 32)
	for image, want := range map[string]string{
		"busybox":                         mirror + "/library/busybox",
		"busybox:1.37":                    mirror + "/library/busybox:1.37",
		"jupyter/base":                    mirror + "/jupyter/base",
		"busybox" + digest:                mirror + "/library/busybox" + digest,
		"old.example:443/a/b:v1" + digest: mirror + "/a/b:v1" + digest,
		"localhost/a":                     mirror + "/a",
		mirror + "/a/b:v1":                mirror + "/a/b:v1",
		mirror + "d/a":                    mirror + "/cached/a",
		"Not An Image":                    "Not An Image",
	} {
		if got := Mirrored(image, mirror); got != want {
			t.Errorf("Mirrored(%q) = %q, want %q", image, got, want)
		}
	}
}

func TestNamesAreLegalAndDistinct(t *testing.T) {
	names := rapid.StringMatching(`[a1]([a.-]?[a1]){0,126}`)
	rapid.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		ws := named(name)
		if problems := slices.Concat(
			validation.IsDNS1035Label(Name(ws)),
			validation.IsValidLabelValue(Name(ws)+"-0123456789"), // the pod's revision
			validation.IsDNS1123Subdomain(OwnAccountName(ws)),
			validation.IsValidLabelValue(Labels(ws)[berth.LabelWorkspaceName]),
		); len(problems) > 0 {
			t.Fatal(problems)
		}
		// The likeliest collisions: the name that spells this one's objects, and near neighbours.
		for _, other := range []string{strings.TrimPrefix(Name(ws), prefix), strings.TrimPrefix(OwnAccountName(ws), prefix), strings.ReplaceAll(name, ".", "-"), name + "a"} {
			if other != name && (Name(named(other)) == Name(ws) || OwnAccountName(named(other)) == OwnAccountName(ws)) {
				t.Fatalf("%q collides with %q", other, name)
			}
		}
	})
}
