package v1alpha1

import berth "github.com/berth-project/berth/api/v1alpha1"

// HomeCopy says what a member's copy of a home is for. No change to it replaces a running pod, but for
// one of the epoch, to the role Retired, or to stop.
type HomeCopy struct {
	// role is Active for the copy that may run and commit snapshots. An Incoming one follows the head
	// snapshot, and its pod waits to start until it is Active. A Retired one has no pod, and stores its
	// unsaved changes as a rescued snapshot.
	// +required
	Role berth.PlacementRole `json:"role"`

	// epoch is the copy's epoch.
	// +required
	Epoch int64 `json:"epoch"`

	// leavingFor is the epoch of the Incoming copy, while this Active one is the source of a move. The
	// files here are then the real ones, whatever the store holds.
	// +optional
	LeavingFor int64 `json:"leavingFor,omitempty"`

	// stop ends the pod of a move's source and saves its files, as a pause does.
	// +optional
	Stop bool `json:"stop,omitempty"`

	// request asks for a snapshot of a home whose store is on this member. Each new value asks once.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Request string `json:"request,omitempty"`

	// restore is what a home whose store is on this member restores before it starts in this epoch. It
	// counts only if it comes with the epoch.
	// +optional
	Restore HomeRestore `json:"restore,omitzero"`
}

// HomeRestore asks for a snapshot's files.
type HomeRestore struct {
	// snapshot is the one to restore.
	// +required
	Snapshot berth.SnapshotID `json:"snapshot"`

	// path limits it to one file or directory.
	// +optional
	// +kubebuilder:validation:MaxLength=4096
	Path string `json:"path,omitempty"`
}

// HomeAnswer names the snapshot that answered a request.
type HomeAnswer struct {
	// request is the copy's request.
	// +required
	// +kubebuilder:validation:MaxLength=128
	Request string `json:"request"`

	// snapshot has the files as they were after the request.
	// +required
	Snapshot berth.SnapshotID `json:"snapshot"`
}

// HomeCopyStatus describes the files of a [HomeCopy]. It holds for the spec of the observed generation.
type HomeCopyStatus struct {
	// epoch and leavingFor are those of the copy that this describes.
	// +optional
	Epoch int64 `json:"epoch,omitempty"`
	// +optional
	LeavingFor int64 `json:"leavingFor,omitempty"`

	// witness changes whenever a pod may have run since. It tells a restarted agent that settled still holds.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Witness string `json:"witness,omitempty"`

	// holds is the snapshot that the files were last saved as or completely restored from, in this epoch.
	// +optional
	Holds berth.SnapshotID `json:"holds,omitempty"`

	// inPlace is true once an Active copy's files are complete, so that it can start without the store.
	// +optional
	InPlace bool `json:"inPlace,omitempty"`

	// settled is true if nothing runs that could change the files, and the store has all that they hold:
	// an Active copy is paused or stopped, and the same as holds, and a Retired one was unchanged, is rescued, or
	// never had files.
	// +optional
	Settled bool `json:"settled,omitempty"`

	// progress describes a transfer that is under way, such as "1.2Gi of 4Gi restored".
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Progress string `json:"progress,omitempty"`

	// problem says why the last snapshot or restore failed. It is tried again.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Problem string `json:"problem,omitempty"`

	// stuck is true if trying again will not mend the problem, as with a file that cannot be read, a full
	// store or disk, or damaged data.
	// +optional
	Stuck bool `json:"stuck,omitempty"`

	// stale is true if changes have gone unsaved for more than two intervals.
	// +optional
	Stale bool `json:"stale,omitempty"`

	// answer is the last request that a store on this member has answered.
	// +optional
	Answer HomeAnswer `json:"answer,omitzero"`

	// snapshots describes what a store on this member holds.
	// +optional
	Snapshots berth.SnapshotsStatus `json:"snapshots,omitzero"`
}
