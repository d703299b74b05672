package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/stack"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
)

func clusterMeta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func systemKey(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: stack.Namespace, Name: name}
}

// withoutAdmission lets requests through while the hub is stopped.
func (s *scenario) withoutAdmission(requests func()) {
	setPolicy := func(policy admissionv1.FailurePolicyType) {
		edit(s, hub.Client, client.ObjectKey{Name: "berth-hub"}, func(c *admissionv1.ValidatingWebhookConfiguration) {
			for i := range c.Webhooks {
				c.Webhooks[i].FailurePolicy = &policy
			}
		})
	}
	setPolicy(admissionv1.Ignore)
	defer setPolicy(admissionv1.Fail)
	s.eventually("admission to be skipped", func() error {
		return hub.Client.Create(s.ctx, &berth.MemberCluster{ObjectMeta: clusterMeta("probe")}, client.DryRunAll)
	})
	requests()
}

func (s *scenario) invite(name string, ttl time.Duration) string {
	s.Helper()
	token, err := hub.Invite(s.ctx, name, ttl)
	s.must(err)
	return token
}

// awaitRefusal gives an agent a token, and waits for it to say what is wrong with it.
func (s *scenario) awaitRefusal(m *stack.Member, token, phrase string) {
	s.Helper()
	s.must(m.GiveToken(s.ctx, token))
	s.eventually(fmt.Sprintf("%s to say %q", m.Name, phrase), func() error {
		var status corev1.ConfigMap
		if err := m.Client.Get(s.ctx, systemKey("berth-agent-status"), &status); err != nil {
			return err
		}
		if status.Data["state"] != "Failed" || status.Data["token"] != operator.Fingerprint([]byte(token)) || !strings.Contains(status.Data["message"], phrase) {
			return fmt.Errorf("it says %v", status.Data)
		}
		return nil
	})
}

func (s *scenario) leave(name string) {
	s.Helper()
	s.must(client.IgnoreNotFound(hub.Client.Delete(s.ctx, &berth.MemberCluster{ObjectMeta: clusterMeta(name)})))
	s.awaitGone(hub.Client, client.ObjectKey{Name: name}, &berth.MemberCluster{})
}

func (s *scenario) startSpare() {
	s.Helper()
	s.must(spare.Start(s.ctx))
	s.Cleanup(func() {
		s.must(spare.Stop())
		s.leave(spare.Name)
		s.must(spare.Client.DeleteAllOf(s.ctx, &corev1.Secret{}, client.InNamespace(stack.Namespace)))
	})
}

func TestBadJoinsAreRefusedAndHarmNothing(t *testing.T) {
	s := newScenario(t)
	ws := s.run("bystander", on(east))
	var spent corev1.Secret
	s.must(east.Client.Get(s.ctx, systemKey("berth-join-token"), &spent))
	s.startSpare()

	s.awaitRefusal(spare, "berth1.spare", "cut short")
	s.awaitRefusal(spare, string(spent.Data["token"]), "has already been used")
	s.awaitRefusal(spare, s.invite("spare", -time.Minute), "expired")
	s.awaitRefusal(spare, s.invite("west", time.Hour), `the name "west" belongs to another cluster`)
	token, err := link.ParseToken(s.invite("spare", time.Hour))
	s.must(err)
	wrongSecret, wrongCA := token, token
	wrongSecret.Secret, wrongCA.Pin = strings.Repeat("A", 26), link.Pin(strings.Repeat("0", 64))
	s.awaitRefusal(spare, wrongSecret.Encode(), "is unknown to this hub")
	s.awaitRefusal(spare, wrongCA.Encode(), "not from the CA that the join token pins")

	// East is refused a second name, and carries on under its first.
	s.awaitRefusal(east, token.Encode(), `already joined as "east"`)
	s.run("after", on(east))
	s.must(east.GiveToken(s.ctx, string(spent.Data["token"])))

	// No refusal has spent the token.
	s.must(spare.GiveToken(s.ctx, token.Encode()))
	s.must(hub.AwaitReady(s.ctx, spare.Name))
	s.must(s.untouched(ws))
}

func TestLeavingWaitsUnlessAbandoned(t *testing.T) {
	s := newScenario(t)
	s.must(hub.Offer(s.ctx, spare))
	s.startSpare()
	s.must(hub.AwaitReady(s.ctx, spare.Name))
	kept, doomed := s.run("kept", on(spare)), s.run("doomed", on(spare))
	spare.Link.Cut()
	s.delete("doomed")
	s.must(hub.Client.Delete(s.ctx, s.member(spare.Name)))
	s.awaitMember(spare.Name, "it to say that it waits", func(c *berth.MemberCluster) bool {
		return strings.Contains(meta.FindStatusCondition(c.Status.Conditions, berth.ConditionReady).Message, "2 workspaces")
	})

	edit(s, hub.Client, client.ObjectKey{Name: spare.Name}, func(c *berth.MemberCluster) { c.Annotations = map[string]string{berth.AnnotationAbandon: "true"} })
	s.awaitGone(hub.Client, client.ObjectKey{Name: spare.Name}, &berth.MemberCluster{})
	s.awaitGone(hub.Client, s.key("doomed"), &berth.Workspace{})
	s.await("kept", berth.WorkspaceError, "spare has left the fleet")
	spare.Link.Heal()
	s.must(s.untouched(kept, doomed))

	// The cluster was not dead after all.
	s.must(hub.Offer(s.ctx, spare))
	s.await("kept", berth.WorkspaceRunning)
	s.awaitMember(spare.Name, "the orphan", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 1 })
	s.must(s.untouched(kept, doomed))
	s.must(spare.Client.Delete(s.ctx, &member.AssignedWorkspace{ObjectMeta: clusterMeta(doomed.Status.ID)}))
	s.awaitMember(spare.Name, "the orphan to go", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 0 })
	s.deleteWorkspaces()
}
