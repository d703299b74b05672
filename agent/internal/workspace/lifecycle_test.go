package workspace_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/workspace"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

func bind(roles ...string) func(*spec) {
	return func(s *spec) {
		s.Template.ServiceAccount.ClusterRoles = nil
		for _, role := range roles {
			s.Template.ServiceAccount.ClusterRoles = append(s.Template.ServiceAccount.ClusterRoles, berth.ClusterRoleReference{Name: role})
		}
	}
}

func (s *subject) boundRoles() []string {
	var bindings rbacv1.RoleBindingList
	s.must(bed.admin.List(s.t.Context(), &bindings, client.InNamespace(s.ws.Spec.Namespace)))
	var roles []string
	for _, binding := range bindings.Items {
		roles = append(roles, binding.RoleRef.Name)
	}
	slices.Sort(roles)
	return roles
}

// claim returns a claim that binds, once it is created, to a volume that any node can reach.
func (s *subject) claim(name string) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{ObjectMeta: s.meta(name), Spec: corev1.PersistentVolumeClaimSpec{
		VolumeName:  s.offerVolume("", ""),
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
}

func TestRunPauseResumeDelete(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.ws.Finalizers = nil
	s.create(s.namespace(), s.claim("home"))
	cpu := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}
	uid := s.assign(bind("view"), func(s *spec) {
		s.PreferredNode, s.Template.Volumes.Home, s.Template.Size.Resources.Requests = "two", "home", cpu
	}).running()
	want := member.AssignedWorkspaceStatus{
		ObservedGeneration: 1, State: berth.WorkspaceRunning, Reason: berth.ReasonRunning, StateMessage: "the pod is ready",
		Pod: berth.PodDetails{
			Name: "ws-thesis-0", UID: read(s, s.pod()).UID, NodeName: "two", ServiceAccountName: "ws-thesis",
			Containers: []berth.ContainerDetails{{Name: "main"}},
		},
		Requests: cpu, StatefulSetGeneration: 1,
	}
	if diff := cmp.Diff(want, s.ws.Status); diff != "" {
		t.Errorf("status (-want +got):\n%s", diff)
	}
	if !slices.Contains(s.ws.Finalizers, workspace.Finalizer) {
		t.Error("the finalizer was not added")
	}

	slowToStop := func(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }
	s.hold(slowToStop)
	s.change(pause)
	s.await(berth.WorkspaceTerminating, berth.ReasonStopping)
	s.release()
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.hasNoPod()
	s.change(resume)
	s.replaced(uid)

	s.hold(slowToStop)
	s.delete(s.ws)
	s.await(berth.WorkspaceTerminating, berth.ReasonStopping, "ws-thesis-0")
	read(s, s.account())
	s.release()
	s.eventually("the workspace go", func() bool { return !s.exists(s.ws) })
	if s.exists(s.set()) || s.exists(s.service()) || s.exists(s.account()) || len(s.boundRoles()) > 0 {
		t.Error("a child outlived the workspace")
	}
	for _, kept := range []client.Object{s.claim("home"), s.namespace(), s.policy()} {
		if read(s, kept).GetDeletionTimestamp() != nil {
			t.Errorf("the %T was deleted", kept)
		}
	}
}

func TestAStartTakesOneWriteForEachChild(t *testing.T) {
	s := newSubject(t).assign()
	s.running()
	children := slices.DeleteFunc(s.writes(), func(write string) bool { return strings.HasSuffix(write, "/status") })
	in := "/namespaces/" + s.ws.Spec.Namespace
	want := []string{
		"POST /api/v1" + in + "/serviceaccounts", "POST /apis/networking.k8s.io/v1" + in + "/networkpolicies",
		"POST /api/v1" + in + "/services", "POST /apis/apps/v1" + in + "/statefulsets",
	}
	anyOrder := cmpopts.SortSlices(strings.Compare)
	if diff := cmp.Diff(want, children, anyOrder) + cmp.Diff(want[3], children[len(children)-1]); diff != "" {
		t.Errorf("writes (-want +got):\n%s", diff)
	}

	before := len(s.writes())
	newSubject(t).assign(func(next *spec) { next.Namespace, next.Name = s.ws.Spec.Namespace, "second" }).running()
	if diff := cmp.Diff([]string{want[0], want[2], want[3]}, s.writes()[before:], anyOrder); diff != "" {
		t.Errorf("writes for a second workspace in the namespace (-want +got):\n%s", diff)
	}
}

func TestAwkwardNamesRunSideBySide(t *testing.T) {
	t.Parallel()
	first := newSubject(t)
	long := func(n int) string { return strings.Repeat("n", n) }
	var subjects []*subject
	for _, name := range []string{long(49), long(53), long(64), long(253), long(252) + "m", "a.b", "a-b", "1a"} {
		subjects = append(subjects, newSubject(t).assign(bind("view"), func(s *spec) { s.Namespace, s.Name = first.ws.Spec.Namespace, name }))
	}
	for _, s := range subjects {
		s.running()
	}
}

func TestPauseAppliesWhateverIsBroken(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign()
	s.running()
	edit(s, s.namespace(), func(ns *corev1.Namespace) { delete(ns.Labels, berth.LabelManaged) })
	s.change(func(s *spec) {
		bind("cluster-admin")(s)
		s.Paused, s.Template.Volumes.Home, s.Template.PodMetadata.Labels = true, "absent", map[string]string{"not a key": ""}
	})
	s.await(berth.WorkspacePaused, berth.ReasonPaused)
	s.hasNoPod()
}

func TestNamespaceMustBeOpenAndComesBack(t *testing.T) {
	t.Parallel()
	s := newSubject(t)
	s.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Spec.Namespace}})
	s.assign().await(berth.WorkspacePending, berth.ReasonNamespaceClosed, "kubectl label namespace")
	if s.exists(s.account()) {
		t.Error("the agent worked in a namespace that is not its own")
	}
	edit(s, s.namespace(), func(ns *corev1.Namespace) { ns.Labels[berth.LabelManaged] = "true" })
	uid := s.running()
	s.delete(s.namespace())
	s.replaced(uid)
}

func TestForeignObjectsAreNeverTouched(t *testing.T) {
	t.Parallel()
	for kind, foreign := range map[string]func(*subject) client.Object{
		"ServiceAccount": func(s *subject) client.Object { return s.account() },
		"NetworkPolicy":  func(s *subject) client.Object { return s.policy() },
		"Service": func(s *subject) client.Object {
			service := s.service()
			service.Labels, service.Spec.ClusterIP = map[string]string{berth.LabelWorkspaceID: "another"}, corev1.ClusterIPNone
			return service
		},
		"StatefulSet": func(s *subject) client.Object {
			set, err := render.StatefulSet(s.ws, &render.Storage{})
			s.must(err)
			set.ObjectMeta, set.Spec.Replicas = s.meta(set.Name), new(int32(0))
			return set
		},
		"Pod": func(s *subject) client.Object {
			pod := s.pod()
			pod.Spec.Containers = []corev1.Container{{Name: "other", Image: "other"}}
			return pod
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			s := newSubject(t)
			object := foreign(s)
			s.create(s.namespace(), object)
			s.assign().await(berth.WorkspaceError, berth.ReasonNameTaken, kind+` "`+object.GetName()+`"`)
			s.delete(s.ws)
			s.eventually("the workspace go", func() bool { return !s.exists(s.ws) })
			if read(s, object).GetDeletionTimestamp() != nil || len(object.GetOwnerReferences()) > 0 {
				t.Errorf("the foreign object was touched: %+v", object)
			}

			next := newSubject(t).assign(func(next *spec) { next.Namespace = s.ws.Spec.Namespace })
			next.await(berth.WorkspaceError, berth.ReasonNameTaken)
			s.delete(object)
			next.running()
		})
	}
}

func TestDriftIsRepairedWithoutARestart(t *testing.T) {
	t.Parallel()
	s := newSubject(t).assign(bind("view"))
	uid := s.running()

	edit(s, s.set(), func(set *appsv1.StatefulSet) { set.Spec.Template.Spec.Containers[0].Image = "other" })
	s.eventually("the image restored", func() bool { return read(s, s.set()).Spec.Template.Spec.Containers[0].Image == "lab:1" })
	edit(s, s.service(), func(service *corev1.Service) { service.Spec.Ports[0].Port = 1 })
	s.eventually("the port restored", func() bool { return read(s, s.service()).Spec.Ports[0].Port == 8888 })
	edit(s, s.policy(), func(policy *networkingv1.NetworkPolicy) { policy.Spec.Ingress[0].From = nil })
	s.eventually("the peers restored", func() bool { return len(read(s, s.policy()).Spec.Ingress[0].From) == 1 })
	for _, child := range []client.Object{s.set(), s.service(), s.policy(), s.account()} {
		before := maps.Clone(read(s, child).GetLabels())
		edit(s, child, func(child client.Object) { child.SetLabels(nil) })
		s.eventually("the labels restored", func() bool { return maps.Equal(read(s, child).GetLabels(), before) })
	}
	for _, child := range []client.Object{s.service(), s.policy(), s.account(), render.RoleBindings(s.ws)[0]} {
		s.delete(child)
		s.eventually("the child made again", func() bool { return s.exists(child) })
	}
	s.running()
	s.keeps(uid)

	edit(s, s.set(), func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(0)) })
	s.eventually("the replica restored", func() bool { return *read(s, s.set()).Spec.Replicas == 1 })
}

func TestAccountAndBindingsFollowTheKindLive(t *testing.T) {
	t.Parallel()
	annotate := func(annotations map[string]string) func(*spec) {
		return func(s *spec) { s.Template.ServiceAccount.Annotations = annotations }
	}
	s := newSubject(t).assign(bind("view", "not-there-yet"), annotate(map[string]string{"cloud/role": "a", "cloud/zone": "b"}))
	uid := s.running()
	if diff := cmp.Diff([]string{"not-there-yet", "view"}, s.boundRoles()); diff != "" {
		t.Errorf("roles (-want +got):\n%s", diff)
	}
	edit(s, s.account(), func(account *corev1.ServiceAccount) {
		account.Annotations["foreign"], account.Labels["foreign"] = "x", "y"
	})
	s.change(annotate(map[string]string{"cloud/role": "c"}))
	s.running()
	account := read(s, s.account())
	want := map[string]string{"foreign": "x", "cloud/role": "c", render.AnnotationOwnKeys: "cloud/role"}
	if diff := cmp.Diff(want, account.Annotations); diff != "" || account.Labels["foreign"] != "y" {
		t.Errorf("labels %v, annotations (-want +got):\n%s", account.Labels, diff)
	}

	for _, role := range []string{"cluster-admin", "unlisted-and-absent"} {
		s.change(bind(role, "view"))
		s.await(berth.WorkspaceError, berth.ReasonRefusedByMember, role, "bindableClusterRoles", "keeps running")
		if diff := cmp.Diff([]string{"view"}, s.boundRoles()); diff != "" {
			t.Errorf("roles (-want +got):\n%s", diff)
		}
	}

	s.create(&corev1.ServiceAccount{ObjectMeta: s.meta("shared")})
	s.change(func(s *spec) { s.Template.ServiceAccount = berth.KindServiceAccount{Name: "shared"} })
	s.running()
	s.keeps(uid)
	read(s, s.account()) // the pod still runs as it
	s.change(func(s *spec) { s.ReplacePods = append(s.ReplacePods, uid) })
	s.replaced(uid)
	s.eventually("the unused account go", func() bool { return !s.exists(s.account()) && len(s.boundRoles()) == 0 })
}

func TestARestoredMemberIsTakenBack(t *testing.T) {
	s := newSubject(t).assign(bind("view"))
	uid := s.running()
	s.whileAgentIsAway(func() {
		edit(s, s.service(), func(service *corev1.Service) { service.OwnerReferences = nil })
		edit(s, s.ws, func(ws *member.AssignedWorkspace) { ws.Finalizers = nil })
		s.delete(s.ws)
		s.ws = &member.AssignedWorkspace{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name}, Spec: s.ws.Spec}
		s.assign()
	})
	s.running()
	s.keeps(uid)
	for _, child := range []client.Object{s.set(), s.service(), s.account(), render.RoleBindings(s.ws)[0]} {
		if diff := cmp.Diff([]metav1.OwnerReference{render.Owner(s.ws)}, read(s, child).GetOwnerReferences()); diff != "" {
			t.Errorf("owners of %T (-want +got):\n%s", child, diff)
		}
	}
}
