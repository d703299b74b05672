package cli

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/cli/release"
	"github.com/berth-project/berth/pkg/operator"
)

const unreached = "the agent has not yet reached the hub at https://hub.test"

// answerAsAgent says what became of the token that east holds.
func answerAsAgent(t *testing.T, state, message string) {
	t.Helper()
	token := &corev1.Secret{ObjectMeta: named(systemNamespace, tokenSecretName)}
	equal(t, reload(t, world.east, token), true)
	status := &corev1.ConfigMap{ObjectMeta: named(systemNamespace, agentStatusName)}
	_, err := controllerutil.CreateOrUpdate(t.Context(), world.east, status, func() error {
		status.Data = map[string]string{"state": state, "message": message, "token": operator.Fingerprint(token.Data["token"])}
		return nil
	})
	must(t, err)
}

func memberNamed(t *testing.T, name string) *berth.MemberCluster {
	t.Helper()
	member := &berth.MemberCluster{ObjectMeta: named("", name)}
	t.Cleanup(func() { must(t, client.IgnoreNotFound(world.hub.Delete(context.WithoutCancel(t.Context()), member))) })
	return member
}

func markReady(t *testing.T, member *berth.MemberCluster, clusterID string) {
	t.Helper()
	reload(t, world.hub, member)
	member.Status.ClusterID = clusterID
	member.Status.Conditions = []metav1.Condition{
		{Type: berth.ConditionReady, Status: metav1.ConditionTrue, Reason: berth.ReasonConnected, LastTransitionTime: metav1.Now()},
	}
	must(t, world.hub.Status().Update(t.Context(), member))
}

// TestMemberLife takes one cluster from a failed join to its leave. Each step builds on the last.
func TestMemberLife(t *testing.T) {
	east := memberNamed(t, "east")
	agent := &appsv1.Deployment{ObjectMeta: named(systemNamespace, release.Agent)}
	allowed := &corev1.Namespace{ObjectMeta: named("", newNamespace(t, world.east))}
	id, err := world.east.id(t.Context())
	must(t, err)
	const join = "join east --member-context east --proxy http://user:hunter2@proxy.test:3128 --no-proxy .corp.test %s"

	t.Log("bad input changes nothing")
	start(t, join, "--allow-namespace absent").fails(`"absent" not found`)
	start(t, join, "--set imgae=x").fails("imgae")
	start(t, join, "--label a/b/c=d").fails("metadata.labels")
	equal(t, []bool{reload(t, world.hub, east), reload(t, world.east, agent)}, []bool{false, false})

	t.Log("a failed join gives the agent's message and removes the MemberCluster")
	command := start(t, join, "--ttl 10m")
	command.shows(unreached)
	answerAsAgent(t, "Failed", "the proxy refused")
	command.fails("the agent cannot join: the proxy refused")
	equal(t, reload(t, world.hub, east), false)

	t.Log("the next join is not misled by that failure")
	command = start(t, join, "--label region=eu --allow-namespace "+allowed.Name)
	command.shows(unreached)
	answerAsAgent(t, "Connected", "")
	command.shows(unreported)
	markReady(t, east, id)
	equal(t, command.succeeds(), "member east is Ready\n")
	reload(t, world.east, allowed)
	equal(t, []string{east.Labels["region"], allowed.Labels[berth.LabelManaged]}, []string{"eu", "true"})
	proxy := &corev1.Secret{ObjectMeta: named(systemNamespace, proxySecretName)}
	reload(t, world.east, proxy)
	equal(t, string(proxy.Data["url"]), "http://user:hunter2@proxy.test:3128")

	t.Log("a name and a cluster stay bound")
	start(t, "join again --member-context east").fails(`has joined as "east", not "again"`)
	start(t, "join east --member-context blank").fails(`"east" is bound to another cluster`)
	start(t, "leave east --member-context blank").fails(`"east" is bound to another cluster`)
	equal(t, reload(t, world.hub, memberNamed(t, "again")), false)

	t.Log("joining again upgrades, keeps earlier values, and on failure keeps the member")
	command = start(t, "join east --member-kubeconfig %s --member-context east --image berth.local/berth:next", world.kubeconfig)
	command.shows("is replacing its pod")
	reload(t, world.east, agent)
	container := agent.Spec.Template.Spec.Containers[0]
	equal(t, []string{container.Image, container.Env[0].ValueFrom.SecretKeyRef.Name}, []string{"berth.local/berth:next", proxySecretName})
	agent.Status = appsv1.DeploymentStatus{ObservedGeneration: agent.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}
	must(t, world.east.Status().Update(t.Context(), agent))
	command.shows(unreached)
	answerAsAgent(t, "Failed", "too old")
	command.fails("too old")
	equal(t, reload(t, world.hub, east), true)
	equal(t, east.Labels, map[string]string{"region": "eu"})

	t.Log("leaving removes the agent and its credentials")
	identity := &corev1.Secret{ObjectMeta: named(systemNamespace, identitySecretName), StringData: map[string]string{"member": "east"}}
	must(t, world.east.Create(t.Context(), identity))
	equal(t, start(t, "leave east").succeeds(), "member east removed\n")
	start(t, "leave other --member-context east").fails(`belongs to member "east"`)
	start(t, "leave east --member-context east").succeeds()
	var secrets corev1.SecretList
	must(t, world.east.List(t.Context(), &secrets, client.InNamespace(systemNamespace)))
	equal(t, len(secrets.Items), 0)
	equal(t, []bool{reload(t, world.hub, east), reload(t, world.east, agent)}, []bool{false, false})
}

func TestJoinPrintsForGitOps(t *testing.T) {
	west := memberNamed(t, "west")
	const join = "join west --hub-url https://other.test:8443 --print %s"
	agent := start(t, join, "agent").succeeds()
	equal(t, reload(t, world.hub, west), false)
	if !strings.Contains(agent, "--hub-url=https://other.test:8443") || strings.Contains(agent, "kind: Secret") {
		t.Errorf("the agent's manifests lack the URL or hold a Secret:\n%s", agent)
	}
	both, prefixed := strings.CutPrefix(start(t, join, "manifests").succeeds(), agent)
	equal(t, prefixed, true)
	for _, text := range []string{both, start(t, join, "token").succeeds()} {
		var secret corev1.Secret
		must(t, yaml.UnmarshalStrict([]byte(text), &secret))
		if secret.Kind != "Secret" || secret.Name != tokenSecretName || len(secret.Data["token"]) == 0 {
			t.Errorf("not a token Secret:\n%s", text)
		}
	}
	equal(t, reload(t, world.hub, west), true)
}

func TestLeaveWithWorkspaces(t *testing.T) {
	dead := memberNamed(t, "dead")
	dead.Finalizers = []string{berth.FinalizerMember}
	must(t, world.hub.Create(t.Context(), dead))
	dead.Status = berth.MemberClusterStatus{OrphanCount: 3, Orphans: []berth.Orphan{{ID: "id2", Namespace: "old", Name: "lost", Owner: "owner"}}}
	must(t, world.hub.Status().Update(t.Context(), dead))
	newWorkspace(t, "elsewhere", berth.WorkspaceRunning)
	ws := newWorkspace(t, "a", berth.WorkspaceUnknown)
	ws.Status.Cluster, ws.Status.ID = "alive", "id1"
	ws.Status.Placements = []berth.Placement{{Cluster: "dead", Epoch: 1, Role: berth.PlacementRetired}}
	must(t, world.hub.Status().Update(t.Context(), ws))
	start(t, "leave dead").fails("--abandon:\n  " + ws.Namespace + "/a\n")
	ws.Status.Cluster, ws.Status.Placements = "dead", nil
	must(t, world.hub.Status().Update(t.Context(), ws))

	start(t, "leave dead").fails("--abandon:\n  " + ws.Namespace + "/a\n")
	reload(t, world.hub, dead)
	equal(t, dead.DeletionTimestamp, nil)

	leave := start(t, "leave dead --abandon -o json")
	leave.shows("not yet released")
	start(t, "join dead --print token").fails(`member "dead" is leaving`)
	reload(t, world.hub, dead)
	equal(t, dead.Annotations, map[string]string{berth.AnnotationAbandon: "true"})
	dead.Finalizers = nil
	must(t, world.hub.Update(t.Context(), dead))
	var left departure
	must(t, json.Unmarshal([]byte(leave.succeeds()), &left))
	equal(t, left, departure{Member: "dead", UnlistedOrphans: 2, Workspaces: []leftWorkspace{
		{Namespace: ws.Namespace, Name: "a", ID: "id1"},
		{Namespace: "old", Name: "lost", Owner: "owner", ID: "id2", Orphan: true},
	}})
	must(t, world.hub.Delete(t.Context(), ws))
}

func TestClusters(t *testing.T) {
	south := memberNamed(t, "south")
	south.Labels, south.Spec.Unschedulable = map[string]string{"region": "eu"}, true
	must(t, world.hub.Create(t.Context(), south))
	south.Status = berth.MemberClusterStatus{
		Nodes: 2, Workspaces: 3, AgentVersion: "v1", OrphanCount: 1,
		Allocatable: corev1.ResourceList{"cpu": resource.MustParse("8"), "memory": resource.MustParse("16Gi")},
		Free:        corev1.ResourceList{"cpu": resource.MustParse("1500m"), "memory": resource.MustParse("512Mi")},
	}
	must(t, world.hub.Status().Update(t.Context(), south))
	markReady(t, south, "id")
	equal(t, fields(start(t, "clusters").succeeds(), 8)[1:], []string{"south Ready,Cordoned 2 3 1.5/8.0 0.5/16.0Gi v1 region=eu orphaned workspaces: 1"})
}
