package integration

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// asAdmin runs berth with the hub admin's kubeconfig, and expects an exit code and phrases.
func (d desk) asAdmin(code int, args string, phrases ...string) {
	d.Helper()
	kubeconfig := filepath.Join(d.dir, "admin")
	d.must(clusters.Fleet.WriteKubeconfig(kubeconfig))
	out, got := d.outcome(d.withoutKubeconfig(append([]string{"--kubeconfig", kubeconfig, "--context", "hub"}, strings.Fields(args)...)...))
	if got != code || !containsAll(out, phrases) {
		d.Fatalf("berth %s ended with %d, want %d and %q:\n%s", args, got, code, phrases, out)
	}
}

func TestOrphansAreListedAdoptedAndRemoved(t *testing.T) {
	d := newEmptyDesk(t)
	withEnv := func(spec *berth.WorkspaceSpec) { spec.PodTemplate.Env = []corev1.EnvVar{{Name: "MODE", Value: "fast"}} }
	plain, tuned, unwanted := d.run("plain", on(east), ownedBy(ownerName)), d.run("tuned", on(east), withEnv), d.run("unwanted", on(west))
	d.must(hub.Stop())
	for _, ws := range []*berth.Workspace{plain, tuned, unwanted} {
		d.forceDelete(ws.DeepCopy())
	}
	d.restartHub()
	d.awaitMember(east.Name, "two orphans", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 2 })
	d.awaitMember(west.Name, "an orphan", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 1 })
	d.asAdmin(0, "orphans", plain.Status.ID, tuned.Status.ID, unwanted.Status.ID, ownerName)
	d.asAdmin(1, "orphans adopt nonesuch", "no orphan has the id")

	d.asAdmin(0, "orphans adopt "+plain.Status.ID)
	d.asAdmin(1, "orphans adopt "+tuned.Status.ID, "would be replaced")
	d.asAdmin(0, "orphans adopt --env MODE=fast "+tuned.Status.ID)
	for _, old := range []*berth.Workspace{plain, tuned} {
		if ws := d.await(old.Name, berth.WorkspaceRunning); ws.Status.ID != old.Status.ID || ws.Spec.Owner != old.Spec.Owner || ws.Spec.Placement.Cluster != east.Name {
			t.Errorf("%s is now %s of %s", old.Name, ws.Status.ID, ws.Spec.Owner)
		}
	}

	t.Log("a removal that names an adopted copy does nothing")
	d.setMember(east, func(c *berth.MemberCluster) {
		c.Spec.RemoveOrphans = []berth.OrphanRemoval{{ID: plain.Status.ID, Erase: true}}
	})
	d.asAdmin(0, "orphans remove "+unwanted.Status.ID, "removed")
	d.must(d.absent(west.Client, client.ObjectKey{Name: unwanted.Status.ID}, &member.AssignedWorkspace{}))
	d.asAdmin(0, "orphans", "No orphans")
	d.must(d.untouched(plain, tuned))
}

// Nothing runs the chart's Deployment here, which is always a problem.
func TestAnOrphanIsNotAdoptedIntoItsKindsNewDefaults(t *testing.T) {
	d := newEmptyDesk(t)
	kind := d.kind("changing", requesting("50m"))
	ws := d.run("scratch", on(east), ofKind(kind))
	d.must(hub.Stop())
	d.forceDelete(ws.DeepCopy())
	d.restartHub()
	d.awaitMember(east.Name, "an orphan", func(c *berth.MemberCluster) bool { return c.Status.OrphanCount == 1 })
	edit(d.scenario, hub.Client, client.ObjectKey{Name: kind}, func(k *berth.WorkspaceKind) {
		k.Spec.Storage = &berth.WorkspaceStorage{Type: berth.StorageEphemeral}
	})
	d.eventually("the new default", func() error {
		trial := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: ws.Namespace, Name: "trial"}, Spec: berth.WorkspaceSpec{Kind: ws.Spec.Kind}}
		if err := hub.Client.Create(d.ctx, trial, client.DryRunAll); err != nil || trial.Spec.Storage != nil {
			return err
		}
		return errors.New("a new workspace gets no storage")
	})
	d.asAdmin(1, "orphans adopt "+ws.Status.ID, "would be replaced")
	d.must(d.untouched(ws))
	d.asAdmin(0, "orphans remove "+ws.Status.ID, "removed")
}

func TestDoctorSaysWhatToFix(t *testing.T) {
	d := newEmptyDesk(t)
	d.must(errors.Join(hub.AwaitConnectAPI(d.ctx), hub.AwaitReady(d.ctx, east.Name), hub.AwaitReady(d.ctx, west.Name)))
	d.asAdmin(1, "doctor", "0 of 1 replicas are ready", "every kind of berth.dev", "hub-0 leads", "the CA lasts until", "the API server reaches them", "2 of 2 are ready")
	d.asAdmin(1, "doctor -n elsewhere", "namespace elsewhere has no Deployment", "Fix: Name the hub's namespace")

	d.create("lost", ofKind("nonesuch"))
	d.await("lost", berth.WorkspaceError)
	d.Cleanup(func() {
		hub.Webhook.Heal()
		west.Link.Heal()
		d.must(errors.Join(hub.AwaitAdmission(d.ctx), hub.AwaitReady(d.ctx, west.Name)))
	})
	west.Link.Cut()
	d.awaitMember(west.Name, "the silence", func(c *berth.MemberCluster) bool {
		return !meta.IsStatusConditionTrue(c.Status.Conditions, berth.ConditionReady)
	})
	hub.Webhook.Cut()
	d.asAdmin(1, "doctor", "west is not ready", "failed calling webhook", "berth-hub-webhook through firewalls", "in Error: "+d.namespace+"/lost")
}
