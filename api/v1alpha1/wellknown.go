package v1alpha1

// Labels that Berth sets or reads.
const (
	// LabelManaged, with the value "true", marks a member's namespace as one that the agent may work
	// in, and an object in it as one that the agent made.
	LabelManaged = "berth.dev/managed"
	// LabelInternal marks a Secret or claim as Berth's own. No workspace may name it.
	LabelInternal = "berth.dev/internal"
	// LabelWorkspaceID holds the id of the workspace that an object on a member belongs to.
	LabelWorkspaceID = "berth.dev/workspace-id"
	// LabelWorkspaceName holds that workspace's name, cut and hashed if it does not fit a label.
	LabelWorkspaceName = "berth.dev/workspace-name"
	// LabelDrain holds the name of the member whose drain asked for a move.
	LabelDrain = "berth.dev/drain"
)

// Annotations on the hub's claim templates.
const (
	// AnnotationClaimCluster names the member that has the claim, or is to make it.
	AnnotationClaimCluster = "berth.dev/cluster"
	// AnnotationClaimCreated, with the value "true", says that the claim has existed somewhere and may
	// have held files. Berth never makes such a claim again.
	AnnotationClaimCreated = "berth.dev/created"
)

// AnnotationAbandon with the value "true" on a MemberCluster lets its deletion finish without the
// member's help. Whatever runs there is left running.
const AnnotationAbandon = "berth.dev/abandon"

// AnnotationOperation holds the UID of the Clone or Undelete operation that made a workspace.
const AnnotationOperation = "berth.dev/operation"

// Finalizers.
const (
	// FinalizerWorkspace holds a workspace until every member with a copy confirms its removal.
	FinalizerWorkspace = "berth.dev/workspace"
	// FinalizerLocalStorage holds a LocalStorage until every member confirms its removal.
	FinalizerLocalStorage = "berth.dev/local-storage"
	// FinalizerStorage holds a StorageCluster or a StorageGateway until its member confirms its removal.
	FinalizerStorage = "berth.dev/storage"
	// FinalizerMember holds a MemberCluster while workspaces or StorageClusters are on it.
	FinalizerMember = "berth.dev/member"
)

// Condition types.
const (
	// ConditionScheduled is true once a workspace has a member with room for it.
	ConditionScheduled = "Scheduled"
	// ConditionStorageReady is true once every claim of a workspace is bound on its member.
	ConditionStorageReady = "StorageReady"
	// ConditionReady is true for a workspace that is running and for a member that is connected.
	ConditionReady = "Ready"
	// ConditionSaved is false while an Async home has changes that should have been stored by now.
	ConditionSaved = "Saved"
	// ConditionCloned is false if spec.git could not be cloned at the last start.
	ConditionCloned = "Cloned"
	// ConditionClockInSync is false while a member's clock is far from the hub's. It is only a warning.
	ConditionClockInSync = "ClockInSync"
)

// Reasons of a workspace's conditions that the hub decides.
const (
	ReasonPlaced           = "Placed"
	ReasonAdopted          = "Adopted"
	ReasonNoMemberFits     = "NoMemberFits"
	ReasonOverQuota        = "OverQuota"
	ReasonQueued           = "Queued"
	ReasonAwaitingMembers  = "AwaitingMembers"
	ReasonKindNotFound     = "KindNotFound"
	ReasonInvalidOptions   = "InvalidOptions"
	ReasonClaimUnavailable = "ClaimUnavailable"
	ReasonClaimsBound      = "ClaimsBound"
	ReasonClaimsPending    = "ClaimsPending"
	ReasonDelivering       = "Delivering"
	ReasonDeliveryFailed   = "DeliveryFailed"
	ReasonMemberSilent     = "MemberSilent"
	ReasonMemberRemoved    = "MemberRemoved"
	ReasonDeleting         = "Deleting"
	ReasonMoving           = "Moving"
	ReasonStoreUnavailable = "StoreUnavailable"
	ReasonSaved            = "Saved"
	ReasonSnapshotStale    = "SnapshotStale"
	ReasonNoSnapshot       = "NoSnapshot"
	ReasonTransferFailed   = "TransferFailed"
	ReasonStoreDamaged     = "StoreDamaged"
	ReasonBucketNotServed  = "BucketNotServed"
	ReasonCloned           = "Cloned"
	ReasonCloneFailed      = "CloneFailed"
)

// Reasons of a workspace's Ready condition that its member reports.
const (
	ReasonRunning            = "Running"
	ReasonPaused             = "Paused"
	ReasonStarting           = "Starting"
	ReasonInitializing       = "Initializing"
	ReasonCloning            = "Cloning"
	ReasonPulling            = "Pulling"
	ReasonStopping           = "Stopping"
	ReasonNotReady           = "NotReady"
	ReasonUnschedulable      = "Unschedulable"
	ReasonMissingObject      = "MissingObject"
	ReasonNamespaceClosed    = "NamespaceClosed"
	ReasonNameTaken          = "NameTaken"
	ReasonRefusedByMember    = "RefusedByMember"
	ReasonImagePullFailed    = "ImagePullFailed"
	ReasonContainerFailed    = "ContainerFailed"
	ReasonVolumeNotAvailable = "VolumeNotAvailable"
	ReasonHomeLost           = "HomeLost"
	ReasonCleaningUp         = "CleaningUp"
	ReasonCleanUpFailed      = "CleanUpFailed"
	ReasonNodeLost           = "NodeLost"
	ReasonRestoring          = "Restoring"
	ReasonSaving             = "Saving"
)

// Reasons of a MemberCluster's conditions.
const (
	ReasonConnected   = "Connected"
	ReasonNotJoined   = "NotJoined"
	ReasonLeaving     = "Leaving"
	ReasonClockInSync = "ClockInSync"
	ReasonClockSkewed = "ClockSkewed"
)
