package integration

import (
	"bytes"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
)

var oneGi = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}

// claim returns a claim that only this test's volumes of the same name can back.
func (s *scenario) claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: s.meta(name), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new(s.namespace + "-" + name),
		AccessModes:      []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:        corev1.VolumeResourceRequirements{Requests: oneGi},
	}}
}

func (s *scenario) addVolume(m *stack.Member, claim string) {
	s.Helper()
	s.must(m.Client.Create(s.ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{GenerateName: "volume-"}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName:       s.namespace + "-" + claim,
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Capacity:               oneGi,
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
	}}))
}

// shareNamespace makes the test's namespace on a member, as that member's admin would.
func (s *scenario) shareNamespace(m *stack.Member) {
	s.Helper()
	s.must(client.IgnoreAlreadyExists(m.Client.Create(s.ctx, &corev1.Namespace{
		ObjectMeta: metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{berth.LabelManaged: "true"}},
	})))
}

func (s *scenario) addClaim(m *stack.Member, name string) {
	s.Helper()
	s.shareNamespace(m)
	s.addVolume(m, name)
	s.must(m.Client.Create(s.ctx, s.claim(name)))
}

func (s *scenario) awaitSecret(m *stack.Member, name string, want []byte) {
	s.Helper()
	s.eventually("Secret "+name+" on "+m.Name, func() error {
		var secret corev1.Secret
		if err := m.Client.Get(s.ctx, s.key(name), &secret); err != nil {
			return err
		}
		if got := secret.Data["value"]; !bytes.Equal(got, want) {
			return fmt.Errorf("it holds %.20q", got)
		}
		return nil
	})
}

func TestSecretsFollowTheirWorkspaces(t *testing.T) {
	s := newScenario(t)
	s.create("a", on(east), withSecret("key"), func(spec *berth.WorkspaceSpec) {
		spec.PodTemplate.Volumes.ConfigMaps = []berth.ConfigMapVolume{{ConfigMapName: "settings", MountPath: "/settings"}}
	})
	s.await("a", berth.WorkspacePending, `"settings"`)
	s.must(hub.Client.Create(s.ctx, &corev1.ConfigMap{ObjectMeta: s.meta("settings"), Data: map[string]string{"a": "b"}}))
	s.await("a", berth.WorkspacePending, `"key"`)

	large := bytes.Repeat([]byte{0xff}, 1<<20-16) // encoded, it is over NATS's limit of 1 MiB
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key"), Data: map[string][]byte{"value": large}}))
	ws := s.await("a", berth.WorkspaceRunning)
	s.awaitSecret(east, "key", large)
	s.must(s.absent(west.Client, s.key("key"), &corev1.Secret{}))

	edit(s, hub.Client, s.key("key"), func(secret *corev1.Secret) { secret.Data["value"] = []byte("rotated") })
	s.awaitSecret(east, "key", []byte("rotated"))
	edit(s, east.Client, s.key("key"), func(secret *corev1.Secret) { secret.Data["value"] = []byte("drifted") })
	s.awaitSecret(east, "key", []byte("rotated"))
	s.must(s.untouched(ws))

	s.run("b", on(east), withSecret("key"))
	s.delete("a")
	s.awaitGone(east.Client, s.key("settings"), &corev1.ConfigMap{})
	s.awaitSecret(east, "key", []byte("rotated"))
	s.delete("b")
	s.awaitGone(east.Client, s.key("key"), &corev1.Secret{})
}

func TestMembersOwnSecretIsLeftAlone(t *testing.T) {
	s := newScenario(t)
	s.shareNamespace(east)
	s.must(east.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key"), StringData: map[string]string{"value": "the member's"}}))
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: s.meta("key"), StringData: map[string]string{"value": "the hub's"}}))
	s.create("a", on(east), withSecret("key"))
	s.await("a", berth.WorkspaceRunning, "does not overwrite")
	s.deleteWorkspaces()
	s.awaitSecret(east, "key", []byte("the member's"))
}

// Invariant 8. Admission cannot refuse a Secret that does not exist yet, so delivery must.
func TestTokenSecretIsNeverDelivered(t *testing.T) {
	s := newScenario(t)
	s.create("a", on(east), withSecret("token"))
	s.await("a", berth.WorkspacePending, `"token"`)
	token := &corev1.Secret{ObjectMeta: s.meta("token"), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: "default"}
	s.must(hub.Client.Create(s.ctx, token))
	s.await("a", berth.WorkspaceError, "holds a token for the cluster's API")
	s.must(s.absent(east.Client, s.key("token"), &corev1.Secret{}))
}

func TestMemberDefaultsReachThePod(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: stack.Namespace, Name: s.namespace},
		Type:       corev1.SecretTypeDockerConfigJson,
		StringData: map[string]string{corev1.DockerConfigJsonKey: "{}", "value": "registry"},
	}))
	s.setMember(east, func(c *berth.MemberCluster) {
		c.Spec.Defaults = berth.MemberDefaults{
			StorageClassName: berth.ObjectName(s.namespace + "-home"),
			RegistryMirror:   "mirror.example.com/cache",
			ImagePullSecrets: []string{s.namespace, "berth-hub-keys"},
			Env:              []berth.MemberEnvVar{{Name: "REGION", Value: "eu"}},
			NamespaceLabels:  map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
		}
	})
	s.addVolume(east, "home")
	template := s.claim("home")
	template.Spec.StorageClassName = new("")
	s.must(hub.Client.Create(s.ctx, template))
	s.create("a", on(east), withHome("home"))
	pod := s.pod(s.await("a", berth.WorkspaceRunning, "berth-hub-keys", "kubernetes.io/dockerconfigjson"))

	var namespace corev1.Namespace
	s.must(east.Client.Get(s.ctx, client.ObjectKey{Name: s.namespace}, &namespace))
	main := pod.Spec.Containers[0]
	got := fmt.Sprint(main.Image, " ", main.Env[0].Value, " ", pod.Spec.ImagePullSecrets[0].Name, " ", namespace.Labels["pod-security.kubernetes.io/enforce"])
	if want := "mirror.example.com/cache/shell:dev eu berth-pull-" + s.namespace + " restricted"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	s.awaitSecret(east, "berth-pull-"+s.namespace, []byte("registry"))
	s.must(s.absent(east.Client, s.key("berth-pull-berth-hub-keys"), &corev1.Secret{}))
}

func TestClaimsTieWorkspacesToTheirMember(t *testing.T) {
	s := newScenario(t)
	s.create("a", withHome("home"))
	s.await("a", berth.WorkspacePending, `No member has claim "home"`)
	s.addClaim(west, "home")
	if ws := s.await("a", berth.WorkspaceRunning); ws.Status.Cluster != west.Name {
		t.Errorf("placed on %s", ws.Status.Cluster)
	}

	s.addClaim(east, "data")
	s.create("split", withHome("home"), func(spec *berth.WorkspaceSpec) {
		spec.PodTemplate.Volumes.Data = []berth.DataVolume{{PVCName: "data", MountPath: "/data"}}
	})
	s.await("split", berth.WorkspacePending, `"data" is on east`, `"home" is on west`)
	s.deleteWorkspaces()
	s.must(west.Client.Get(s.ctx, s.key("home"), &corev1.PersistentVolumeClaim{}))
}

// Invariant 4.
func TestTemplateIsCreatedOnceOnOneMember(t *testing.T) {
	s := newScenario(t)
	s.addVolume(east, "home")
	s.addVolume(west, "home")
	for _, name := range []string{"a", "b", "c"} {
		s.create(name, withHome("home"))
	}
	s.must(hub.Client.Create(s.ctx, s.claim("home")))
	chosen := clusters.Members[s.await("a", berth.WorkspaceRunning).Status.Cluster]
	for _, name := range []string{"b", "c"} {
		if ws := s.await(name, berth.WorkspaceRunning); ws.Status.Cluster != chosen.Name {
			t.Fatalf("%s is on %s, and a on %s", name, ws.Status.Cluster, chosen.Name)
		}
		s.delete(name)
	}

	s.set("a", paused(true))
	s.await("a", berth.WorkspacePaused)
	s.must(chosen.Client.Delete(s.ctx, s.claim("home")))
	s.awaitGone(chosen.Client, s.key("home"), &corev1.PersistentVolumeClaim{})
	s.restartHub()
	s.set("a", paused(false))
	s.create("d", withHome("home"))
	for _, name := range []string{"a", "d"} {
		s.await(name, berth.WorkspacePending, "will not put an empty one in its place")
	}
	for _, m := range []*stack.Member{east, west} {
		s.must(s.absent(m.Client, s.key("home"), &corev1.PersistentVolumeClaim{}))
	}
}

// Invariant 4: the hub has lost all record of the claim, and the member that has it is away.
func TestTemplateWaitsForAMemberThatMayHaveTheClaim(t *testing.T) {
	s := newScenario(t)
	s.addClaim(west, "home")
	west.Link.Cut()
	t.Cleanup(west.Link.Heal)
	s.must(hub.Start(s.ctx))
	s.must(hub.AwaitAdmission(s.ctx))
	s.must(hub.Client.Create(s.ctx, s.claim("home")))
	s.create("a", withHome("home"))
	s.await("a", berth.WorkspacePending, `"home" may exist on west`)
	west.Link.Heal()
	if ws := s.await("a", berth.WorkspaceRunning); ws.Status.Cluster != west.Name {
		t.Errorf("placed on %s", ws.Status.Cluster)
	}
}

// Invariant 8.
func TestClaimOnAMemberThatMayNotServeTheNamespaceIsIgnored(t *testing.T) {
	s := newScenario(t)
	s.setMember(west, func(c *berth.MemberCluster) {
		c.Spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"serves": "nobody"}}
	})
	s.addClaim(west, "home")
	s.create("a", withHome("home"))
	s.await("a", berth.WorkspacePending, `No member has claim "home"`)
	s.addVolume(east, "home")
	s.must(hub.Client.Create(s.ctx, s.claim("home")))
	s.await("a", berth.WorkspaceRunning)
}
