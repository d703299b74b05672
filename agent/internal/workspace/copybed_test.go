package workspace_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-project/berth/agent/internal/grant"
	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/store"
)

// scriptedMover answers for all the movers of one workspace, with what a test has them say. No container runs here.
type scriptedMover struct {
	mu       sync.Mutex
	status   mover.Status
	changed  chan struct{}
	finished bool
}

func (m *scriptedMover) say(status mover.Status) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status.Revision = m.status.Revision + 1
	close(m.changed)
	m.status, m.changed = status, make(chan struct{})
}

func (m *scriptedMover) wasFinished() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.finished
}

func (b *testbed) serveMover(w http.ResponseWriter, r *http.Request) {
	stored, _ := b.movers.Load(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	m, known := stored.(*scriptedMover)
	if !known {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	m.mu.Lock()
	m.finished = m.finished || r.URL.Path == "/finish"
	revision, changed := m.status.Revision, m.changed
	m.mu.Unlock()
	if r.URL.Query().Get("after") == strconv.FormatInt(revision, 10) {
		select {
		case <-changed:
		case <-r.Context().Done():
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	_ = json.NewEncoder(w).Encode(m.status)
}

func (s *subject) moverSecret() *corev1.Secret {
	return &corev1.Secret{ObjectMeta: s.meta(render.MoverSecretPrefix + s.ws.Name)}
}

func (s *subject) keeper() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.meta(render.KeeperName(s.ws))}
}

func (s *subject) puller() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: s.meta(render.PullerName(s.ws))}
}

// mover waits for the workspace's Secret, and answers to its key from then on.
func (s *subject) mover() *scriptedMover {
	s.t.Helper()
	secret := s.moverSecret()
	s.eventually("the mover's Secret", func() bool { return s.exists(secret) })
	m := &scriptedMover{changed: make(chan struct{})}
	bed.movers.Store(string(secret.Data[mover.KeyFile]), m)
	return m
}

// order stores a grant for the copy, as the hub's order does, and returns the change to the spec.
func (s *subject) order(home member.HomeCopy) func(*spec) {
	s.t.Helper()
	given := grant.Grant{StoreAccess: link.StoreAccess{Grant: fmt.Sprint("token-", home.Epoch), Password: s.ws.Name}, Member: "east", Authority: "PEM"}
	s.must(grant.Vault{Client: bed.admin, Namespace: agentNamespace}.Put(s.t.Context(), s.ws.Name, home.Epoch, given))
	return func(s *spec) { s.Copy = &home }
}

func active(epoch int64) member.HomeCopy {
	return member.HomeCopy{Role: berth.PlacementActive, Epoch: epoch}
}

func snapshot(digit string) store.SnapshotID { return store.SnapshotID(strings.Repeat(digit, 64)) }

func watching(epoch int64, holds store.SnapshotID) mover.Status {
	return mover.Status{Task: mover.TaskWatch, Epoch: epoch, Phase: mover.PhaseIdle, InPlace: true, Holds: holds}
}

func saved(epoch int64, holds store.SnapshotID) mover.Status {
	return mover.Status{Task: mover.TaskSave, Epoch: epoch, Phase: mover.PhaseDone, InPlace: true, Holds: holds, Settled: true}
}

// runningAsync returns a workspace that runs on an Async home, whose first snapshot is "1".
func (s *subject) runningAsync(changes ...func(*spec)) (*subject, *scriptedMover) {
	s.t.Helper()
	m := s.withHome(berth.StorageAsync).runningOnAVolume(append(changes, s.order(active(1)))...).mover()
	m.say(watching(1, snapshot("1")))
	s.awaitFiles(snapshot("1"), false)
	return s, m
}

func (s *subject) awaitFiles(holds store.SnapshotID, settled bool) {
	s.t.Helper()
	s.awaitStatus(fmt.Sprintf("snapshot %q, settled: %t", holds.Short(), settled), func(status *member.AssignedWorkspaceStatus) bool {
		return string(status.Copy.Holds) == string(holds) && status.Copy.Settled == settled
	})
}

// awaitKeeper waits for a keeper that runs these tasks.
func (s *subject) awaitKeeper(tasks ...mover.Task) *corev1.Pod {
	s.t.Helper()
	var keeper *corev1.Pod
	s.eventually(fmt.Sprint("a keeper for ", tasks), func() bool {
		keeper = s.keeper()
		return s.exists(keeper) && keeper.DeletionTimestamp == nil && keeper.Status.Phase == corev1.PodRunning &&
			slices.EqualFunc(s.movers(keeper), tasks, func(o mover.Options, task mover.Task) bool { return o.Task == task })
	})
	return keeper
}

// movers returns the options of the pod's movers, as they would read them.
func (s *subject) movers(pod *corev1.Pod) (all []mover.Options) {
	s.t.Helper()
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if len(c.Command) > 0 && c.Command[0] == mover.Binary {
			options, err := mover.ParseArgs(c.Command[1:])
			s.must(err)
			all = append(all, options)
		}
	}
	return all
}

// endKeeper ends the keeper as a kubelet would after its mover has left this result.
func (s *subject) endKeeper(result mover.Status) {
	s.t.Helper()
	message, err := json.Marshal(result)
	s.must(err)
	editStatus(s, s.keeper(), func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodSucceeded
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(message)}}
	})
}

func (s *subject) holdDeletion() {
	name := s.pod().Name
	s.hold(func(pod *corev1.Pod) bool { return pod.Name == name && pod.DeletionTimestamp != nil })
}

// stayInRestorer is a Hold for a pod whose first container has not ended.
func stayInRestorer(pod *corev1.Pod) bool {
	if pod.DeletionTimestamp != nil || len(pod.Spec.InitContainers) == 0 {
		return false
	}
	pod.Status.PodIP = "127.0.0.1"
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
		Name: render.RestoreContainer, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Unix(1, 0)}},
	}}
	return true
}
