//go:build e2e

package kind_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
	"github.com/berth-project/berth/e2e/testbed"
)

const (
	hubReplicas = 3
	// takeoverLimit is how soon workspaces must be placed again after the leader is killed.
	takeoverLimit = 20 * time.Second
)

// testOperations upgrades the hub to several replicas, and leaves it so.
func (s *suite) testOperations(t *testing.T) {
	s.offerHomes(t)
	bucket := testbed.Bucket(t, s.gateway(t))
	m := s.newTeamWithClaims(t)
	m.berth(t, "create", witness(west), "--kind", "shell", "--cluster", west)
	bystander := m.workspace(t, witness(west), berth.WorkspaceRunning)
	before := identify(m.pod(t, bystander))
	if !t.Run("Upgrade", func(t *testing.T) { s.replicate(t, bucket) }) {
		return
	}
	runSteps(t, []step{{"Takeover", m.testTakeover}, {"Hosted", s.testHosted}, {"Chaos", s.testChaos}})
	if after := identify(m.pod(t, m.await(t, bystander.Name, berth.WorkspaceRunning))); after != before {
		t.Errorf("a pod that nothing was asked of is %+v, and was %+v", after, before)
	}
}

func (s *suite) replicate(t *testing.T, bucket string) {
	must(t, client.IgnoreAlreadyExists(s.clients[hub].Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: systemNamespace, Name: "bucket"},
		StringData: map[string]string{"AWS_ACCESS_KEY_ID": testbed.BucketKeyID, "AWS_SECRET_ACCESS_KEY": testbed.BucketSecret},
	})))
	must(t, s.Install(t.Context(), "--set", fmt.Sprint("replicas=", hubReplicas), "--set", "hostedAgents.enabled=true",
		"--set-string", "store.s3.url="+bucket, "--set-string", "store.s3.secretName=bucket"))
	s.awaitHealth(t)
}

// awaitHealth waits until berth doctor finds nothing wrong with the hub or a member.
func (s *suite) awaitHealth(t *testing.T) {
	t.Helper()
	eventuallyWithin(t, 5*time.Minute, "berth doctor to be content", func(ctx context.Context) error {
		var deployment appsv1.Deployment
		err := s.clients[hub].Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: "berth-hub"}, &deployment)
		if status := deployment.Status; err != nil || status.Replicas != hubReplicas || status.UpdatedReplicas != hubReplicas || status.ReadyReplicas != hubReplicas {
			return errors.Join(err, fmt.Errorf("the hub's Deployment is %+v", status))
		}
		if out, err := s.Command(ctx, "doctor").CombinedOutput(); err != nil {
			return fmt.Errorf("%w:\n%s", err, out)
		}
		return nil
	})
}

// slay kills the first running pod of a program that matches. It also deletes the pod, so that the next has
// another name and no back-off.
func (s *suite) slay(ctx context.Context, cluster, program string, matches func(name string) bool) error {
	var pods corev1.PodList
	if err := s.clients[cluster].List(ctx, &pods, client.InNamespace(systemNamespace), client.MatchingLabels{"app.kubernetes.io/name": program}); err != nil {
		return err
	}
	for i := range pods.Items {
		pod := &pods.Items[i]
		if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].State.Running != nil && matches(pod.Name) {
			id := strings.TrimPrefix(statuses[0].ContainerID, "containerd://")
			if _, err := kindstack.Docker(ctx, "exec", pod.Spec.NodeName, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=SIGKILL", id); err != nil {
				return err
			}
			return s.clients[cluster].Delete(ctx, pod, client.GracePeriodSeconds(0))
		}
	}
	return fmt.Errorf("no such pod of %s runs", program)
}

// slayReplica kills the leader or a follower, and with it one of the NATS servers.
func (s *suite) slayReplica(ctx context.Context, leader bool) error {
	var lease coordinationv1.Lease
	if err := s.clients[hub].Get(ctx, client.ObjectKey{Namespace: systemNamespace, Name: "berth-hub"}, &lease); err != nil {
		return err
	}
	return s.slay(ctx, hub, "berth-hub", func(name string) bool { return (name == *lease.Spec.HolderIdentity) == leader })
}

func (m team) testTakeover(t *testing.T) {
	killed := time.Now()
	must(t, m.slayReplica(t.Context(), true))
	eventually(t, "a workspace to be placed", func(ctx context.Context) error {
		w := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: "after"}, Spec: berth.WorkspaceSpec{Kind: "shell"}}
		if err := errors.Join(client.IgnoreAlreadyExists(m.clients[hub].Create(ctx, w)), m.clients[hub].Get(ctx, m.key(w.Name), w)); err != nil || w.Status.Cluster != "" {
			return err
		}
		return errors.New(describe(*w))
	})
	took := time.Since(killed).Round(100 * time.Millisecond)
	if t.Logf("placed %s after the leader was killed", took); took > takeoverLimit {
		t.Errorf("the limit is %s", takeoverLimit)
	}
	m.await(t, "after", berth.WorkspaceRunning)
	m.awaitHealth(t)
	// Each request is a new connection, which may reach any replica.
	for range 2 * hubReplicas {
		m.wantPage(t, witness(west))
	}
}

// wantPage opens a shell workspace by a link.
func (m team) wantPage(t *testing.T, name string) {
	t.Helper()
	link, err := m.Command(t.Context(), "open", name, "--print", "--namespace", m.namespace).Output()
	must(t, err)
	address, err := m.Cluster(hub).HostAddress(kindstack.HubPort)
	must(t, err)
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar, Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSpace(string(link)), nil)
	must(t, err)
	response, err := browser.Do(request)
	must(t, err)
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); !strings.Contains(string(page), "This is a Berth shell workspace") {
		t.Fatalf("got %s, %v:\n%s", response.Status, err, page)
	}
}

// testHosted has the hub's own cluster for a member, since the others cannot be dialled.
func (s *suite) testHosted(t *testing.T) {
	const name, namespace = "hosted", "berth-agent"
	must(t, s.Cluster(hub).LoadImages(t.Context(), kindstack.ShellImage))
	m := s.newTeam(t)
	join := []string{"join", name, "--member-context", hub, "--agent-namespace", namespace, "--allow-namespace", m.namespace}
	must(t, s.Run(t.Context(), append(join, "--hosted", "--hosted-server", "https://kubernetes.default.svc")...))
	must(t, s.Run(t.Context(), join...)) // an upgrade, which keeps it hosted
	must(t, gone(t.Context(), s.clients[hub], client.ObjectKey{Namespace: namespace, Name: "berth-agent"}, &appsv1.Deployment{}))
	m.berth(t, "create", "guest", "--kind", "shell", "--cluster", name)
	m.wantPage(t, "guest")
	if out, err := m.Command(t.Context(), "exec", "guest", "--namespace", m.namespace, "--", "id", "-u").CombinedOutput(); string(out) != "1000\n" {
		t.Errorf("id printed %q: %v", out, err)
	}
	m.deleteWorkspaces(t)
	must(t, s.Run(t.Context(), "leave", name, "--member-context", hub, "--agent-namespace", namespace))
	must(t, gone(t.Context(), s.clients[hub], client.ObjectKey{Namespace: berth.HostedNamespace, Name: name}, &corev1.Secret{}))
}
