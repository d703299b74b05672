package render

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	psa "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func homed(kind berth.StorageType) *member.AssignedWorkspace {
	return workspace(func(s *spec) {
		s.Defaults = berth.MemberDefaults{RegistryMirror: "mirror.example", ImagePullSecrets: []string{"corp"}}
		s.Storage = &berth.WorkspaceStorage{Type: kind, Size: new(resource.MustParse("1Gi")), Directories: []berth.StorageDirectory{
			{Name: "envs", MountPath: "/envs", Ephemeral: kind == berth.StorageEphemeral}, {Name: "tmp", MountPath: "/tmp", Ephemeral: true},
		}}
		s.Template.SharedMemorySize, s.Template.PodMetadata.Labels = &resource.Quantity{}, map[string]string{"team": "a"}
		s.Template.InitContainers = []corev1.Container{{Name: "setup", VolumeMounts: []corev1.VolumeMount{
			{Name: "home-volume", MountPath: "/a"}, {Name: "home-volume", MountPath: "/b", SubPath: "../b"}, {Name: "home-volume", MountPath: "/c", SubPathExpr: "$(C)"},
		}}}
	})
}

func onClaim(peers ...string) *Storage {
	return &Storage{Claim: "c", Group: new(int64(100)), Image: OwnImage{Name: "example.com/berth:1"}, Peers: peers}
}

func mustTemplate(t *testing.T, ws *member.AssignedWorkspace, storage *Storage) *corev1.PodTemplateSpec {
	t.Helper()
	set, err := StatefulSet(ws, storage)
	if err != nil {
		t.Fatal(err)
	}
	return &set.Spec.Template
}

func describeMounts(pod *corev1.PodSpec) (all []string) {
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		for _, m := range c.VolumeMounts {
			all = append(all, c.Name+" "+m.MountPath+" "+m.Name+":"+m.SubPath+m.SubPathExpr)
		}
	}
	return all
}

func TestHomeMounts(t *testing.T) {
	scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	for kind, want := range map[berth.StorageType]struct {
		Volumes []corev1.Volume
		Mounts  []string
	}{
		berth.StorageEphemeral: {
			[]corev1.Volume{
				{Name: "home-volume", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: new(resource.MustParse("1Gi"))}}},
				{Name: "berth-dir-envs", VolumeSource: scratch},
				{Name: "berth-dir-tmp", VolumeSource: scratch},
				{Name: "berth-tools", VolumeSource: scratch},
			},
			[]string{
				"setup /a home-volume:", "setup /b home-volume:../b", "setup /c home-volume:$(C)",
				"main /home/user home-volume:", "main /envs berth-dir-envs:", "main /tmp berth-dir-tmp:", "main /.berth berth-tools:",
			},
		},
		berth.StoragePerWorkspace: {
			[]corev1.Volume{{Name: "home-volume", VolumeSource: claim("c", false)}, {Name: "berth-dir-tmp", VolumeSource: scratch}, {Name: "berth-tools", VolumeSource: scratch}},
			[]string{
				"setup /a home-volume:id/home", "setup /b home-volume:id/home/../b", "setup /c home-volume:id/home/$(C)",
				"main /home/user home-volume:id/home", "main /envs home-volume:id/envs", "main /tmp berth-dir-tmp:", "main /.berth berth-tools:",
				"berth-usage /homes/id home-volume:id",
			},
		},
	} {
		pod := &mustTemplate(t, homed(kind), onClaim()).Spec
		if diff := cmp.Diff(want.Volumes, pod.Volumes) + cmp.Diff(want.Mounts, describeMounts(pod)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", kind, diff)
		}
	}
}

func TestWithGroup(t *testing.T) {
	type security = corev1.PodSecurityContext
	hundred, seven, once := new(int64(100)), new(int64(7)), new(corev1.FSGroupChangeOnRootMismatch)
	for name, tc := range map[string]struct {
		kind, want  *security
		claim       *int64
		otherClaims bool
	}{
		"a new volume becomes writable": {claim: hundred, want: &security{FSGroup: hundred, FSGroupChangePolicy: once}},
		"no walk, whatever the kind says": {
			kind: &security{FSGroup: hundred, FSGroupChangePolicy: new(corev1.FSGroupChangeAlways)}, claim: hundred,
			want: &security{FSGroup: hundred, FSGroupChangePolicy: once},
		},
		"the kind's group gives way": {
			kind: &security{FSGroup: seven}, claim: hundred, want: &security{FSGroup: hundred, FSGroupChangePolicy: once, SupplementalGroups: []int64{7}},
		},
		"a claim without a group gets none": {kind: &security{FSGroup: seven}, want: &security{SupplementalGroups: []int64{7}}},
		"other claims are left as they are": {claim: hundred, otherClaims: true, want: &security{SupplementalGroups: []int64{100}}},
	} {
		if diff := cmp.Diff(tc.want, withGroup(tc.kind, tc.claim, tc.otherClaims)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestPeersAreNoPartOfTheFingerprint(t *testing.T) {
	alone, tied := mustTemplate(t, homed(berth.StorageCommon), onClaim()), mustTemplate(t, homed(berth.StorageCommon), onClaim("c", "d"))
	if alone.Annotations[AnnotationFingerprint] != tied.Annotations[AnnotationFingerprint] || tied.Spec.Affinity == nil {
		t.Errorf("alone: %v; tied: %v, %v", alone.Annotations, tied.Annotations, tied.Spec.Affinity)
	}
}

func TestBerthsOwnContainers(t *testing.T) {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		t.Fatal(err)
	}
	ws := homed(berth.StorageCommon)
	lax := ws.DeepCopy()
	lax.Spec.Template.ContainerSecurityContext = &corev1.SecurityContext{Privileged: new(true)}
	job, err := EraseJob(lax, &Erasure{Storage: *onClaim("c")})
	if err != nil {
		t.Fatal(err)
	}
	for name, pod := range map[string]*corev1.PodTemplateSpec{"workspace": mustTemplate(t, ws, onClaim("c")), "Job": &job.Spec.Template} {
		restricted := psa.LevelVersion{Level: psa.LevelRestricted, Version: psa.LatestVersion()}
		if result := policy.AggregateCheckResults(evaluator.EvaluatePod(restricted, &pod.ObjectMeta, &pod.Spec)); !result.Allowed {
			t.Errorf("%s: %s", name, result.ForbiddenDetail())
		}
		own := pod.Spec.Containers[len(pod.Spec.Containers)-1]
		got := []string{own.Image, own.Command[0], own.VolumeMounts[0].SubPath, pod.Spec.ImagePullSecrets[0].Name, pod.Labels["team"]}
		if diff := cmp.Diff([]string{"mirror.example/berth:1", "/berth-agent", "id", "berth-pull-corp", "a"}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
		if len(own.VolumeMounts) != 1 || own.VolumeMounts[0].ReadOnly == (name == "Job") {
			t.Errorf("%s mounts %v", name, own.VolumeMounts)
		}
	}
	if security := job.Spec.Template.Spec.SecurityContext; security.RunAsUser == nil {
		t.Errorf("the Job's pod has no user, so containerd would refuse its group: %v", security)
	}
	want := []corev1.Toleration{{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}}
	if diff := cmp.Diff(want, job.Spec.Template.Spec.Tolerations); diff != "" {
		t.Errorf("tolerations (-want +got):\n%s", diff)
	}
}
