package workspace_test

import (
	"context"
	"encoding/json"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
	"github.com/berth-project/berth/pkg/store/server"
)

// runMovers runs the pod's restorer and then a last snapshot in this process, on the Secret that the agent made.
func (s *subject) runMovers(address string) (last mover.Status) {
	s.t.Helper()
	restic, err := exec.CommandContext(s.t.Context(), "../../../e2e/testbed/tool", "--path", "restic").Output()
	s.must(err)
	options := s.movers(read(s, s.pod()))[0]
	options.Dir, options.Config, options.Scratch = s.t.TempDir(), s.t.TempDir(), s.t.TempDir()
	options.Store, options.Restic, options.Listen, options.Result, options.TakeTurns = address, strings.TrimSpace(string(restic)), "", "", false
	for name, content := range read(s, s.moverSecret()).Data {
		s.must(os.WriteFile(filepath.Join(options.Config, name), content, 0o600))
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for _, options.Task = range []mover.Task{mover.TaskRestore, mover.TaskSave} {
		if last, err = mover.Run(ctx, options); err != nil {
			s.t.Fatalf("%v: %+v", err, last)
		}
	}
	return last
}

func TestNamespaceStoreComesWithTheFirstAndGoesWithTheLast(t *testing.T) {
	t.Parallel()
	s := newSubject(t).withHome(berth.StorageAsync)
	s.ws.Spec.Storage.Snapshots.Store, s.ws.Spec.Copy = berth.StoreMember, new(active(1))
	other := s.neighbour("notes")
	s.runningOnAVolume()
	if problem := s.ws.Status.Copy.Problem; !strings.Contains(problem, "its pod is not running yet") {
		t.Errorf("with no volume for the store, the problem is %q", problem)
	}
	if address := s.movers(read(s, s.pod()))[0].Store; address != "http://berth-store."+s.ws.Spec.Namespace+".svc:8080" {
		t.Errorf("the mover uses the store at %s", address)
	}

	// This process serves what the store's pod would.
	key := store.RootKey(read(s, &corev1.Secret{ObjectMeta: s.meta(render.StoreSecret)}).Data["key"])
	records, err := server.New(server.Config{Key: key, Dir: t.TempDir(), RemoteAdmin: true})
	s.must(err)
	listening := httptest.NewServer(records)
	defer listening.Close()
	bed.store.Store(new(listening.Listener.Addr().String()))
	s.create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: s.ws.Name}, Spec: corev1.PersistentVolumeSpec{
		StorageClassName: s.class().Name, Capacity: gigabytes(8), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/unused"}},
	}})
	awaitRecord := func(of *subject, what string, holds func(*store.Record) bool) {
		t.Helper()
		of.eventually(what, func() bool {
			record, err := records.Get(t.Context(), of.ws.Name)
			return err == nil && holds(&record)
		})
	}
	var granted store.Grant
	s.must(json.Unmarshal(read(s, s.moverSecret()).Data[mover.GrantFile], &granted))
	awaitRecord(s, "the grant's holder active", func(r *store.Record) bool { return granted == key.Grant(r.ID, r.Active) })
	s.awaitStatus("no problem", func(status *member.AssignedWorkspaceStatus) bool { return status.Copy.Problem == "" })

	s.change(func(s *spec) { s.Copy.Request, s.Copy.Epoch = "please", 2 })
	awaitRecord(s, "the request", func(r *store.Record) bool { return r.Request == "please" && r.Active.Epoch == 2 })
	s.eventually("the new epoch's pod", func() bool { pod := s.pod(); return s.exists(pod) && s.movers(pod)[0].Epoch == 2 })
	head := s.runMovers(listening.URL).Holds
	s.awaitStatus("the answer", func(status *member.AssignedWorkspaceStatus) bool {
		listed := status.Copy.Snapshots.Head
		return listed != nil && string(listed.ID) == string(head) && status.Copy.Answer == member.HomeAnswer{Request: "please", Snapshot: listed.ID}
	})

	other.runningOnAVolume()
	awaitRecord(other, "a second record", func(*store.Record) bool { return true })
	other.erase()
	other.awaitGone(other.ws)
	s.change(addEnv("A")) // which spares waiting for its next look at the store
	awaitRecord(other, "its grants ended", (*store.Record).Deleted)

	set, claim := &appsv1.StatefulSet{ObjectMeta: s.meta(render.StoreName)}, &corev1.PersistentVolumeClaim{ObjectMeta: s.meta(berth.CommonClaimName)}
	job := &batchv1.Job{ObjectMeta: s.meta("berth-erase-" + read(s, set).Labels[berth.LabelWorkspaceID])}
	s.erase()
	s.await(berth.WorkspaceTerminating, berth.ReasonCleaningUp, "waiting for Job", job.Name)
	editStatus(s, job, func(job *batchv1.Job) {
		job.Status.StartTime, job.Status.CompletionTime = new(metav1.Now()), new(metav1.Now())
		job.Status.Conditions = []batchv1.JobCondition{
			{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
		}
	})
	s.awaitGone(s.ws)
	s.awaitGone(claim)
	if s.exists(set) || s.exists(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: agentNamespace, Name: "berth-store-" + s.ws.Spec.Namespace}}) {
		t.Error("the store or its key outlived the last workspace")
	}
}
