package admission

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

func storagePath() *field.Path { return field.NewPath("spec", "storage") }

// defaultStorage completes spec.storage from the kind's, unless the workspace names a home claim.
func (d *document) defaultStorage(defaults *berth.WorkspaceStorage) error {
	if defaults == nil {
		return nil
	}
	values, err := runtime.DefaultUnstructuredConverter.ToUnstructured(defaults)
	if err != nil {
		return fmt.Errorf("convert the kind's storage: %w", err)
	}
	switch asked := berth.StorageType(d.text("spec", "storage", "type")); {
	case asked == "" || asked == defaults.Type:
	case asked == berth.StorageEphemeral || !defaults.Persistent():
		return nil
	default:
		for _, name := range []string{"commonClaimName", "snapshots", "volume"} { // each belongs to one type
			delete(values, name)
		}
	}
	d.fillStorage(values)
	return nil
}

// keepStorage gives what an update has left out of spec.storage its old value, so that replacing a
// workspace with the manifest that created it changes nothing.
func (d *document) keepStorage(old *document) {
	values, _, _ := unstructured.NestedMap(old.Object, "spec", "storage")
	if asked := d.text("spec", "storage", "type"); asked == "" || asked == old.text("spec", "storage", "type") {
		d.fillStorage(values)
	}
}

func (d *document) fillStorage(values map[string]any) {
	if d.text("spec", "podTemplate", "volumes", "home") != "" {
		return
	}
	// A class and an existing claim exclude each other, and the workspace's own choice wins.
	if d.text("spec", "storage", "storageClassName") != "" {
		delete(values, "commonClaimName")
	}
	if d.text("spec", "storage", "commonClaimName") != "" {
		delete(values, "storageClassName")
	}
	d.fillFields(values, "spec", "storage")
}

// fillFields sets those fields of an object, and of the objects in it, that are absent.
func (d *document) fillFields(values map[string]any, object ...string) {
	for name, value := range values {
		path := append(slices.Clone(object), name)
		if inner, nested := value.(map[string]any); nested {
			d.fillFields(inner, path...)
		} else if _, found, err := unstructured.NestedFieldNoCopy(d.Object, path...); err == nil && !found {
			_ = unstructured.SetNestedField(d.Object, value, path...) // fails only on what the schema refuses
		}
	}
}

func (e workspaceEdit) changesLayout() bool {
	before, after := e.old.Spec.Storage, e.next.Spec.Storage
	return after != nil && (before == nil || differ(before.Directories, after.Directories))
}

// grantedStorage leaves out growth that a quota has held back, so that the owner can withdraw it.
func grantedStorage(ws *berth.Workspace) *berth.WorkspaceStorage {
	storage, granted := ws.Spec.Storage, ws.Status.ReservedStorage
	if !storage.Persistent() || storage.Size == nil {
		return storage
	}
	scheduled := meta.FindStatusCondition(ws.Status.Conditions, berth.ConditionScheduled)
	neverPlaced := ws.Status.ID == "" && scheduled != nil && (scheduled.Reason == berth.ReasonOverQuota || scheduled.Reason == berth.ReasonNoMemberFits)
	if neverPlaced || (granted != nil && granted.Cmp(*storage.Size) < 0) {
		storage = storage.DeepCopy()
		storage.Size = granted
	}
	return storage
}

// checkStorage refuses what would strand or cut off files. The schema's own rules cover the type.
func checkStorage(before, after *berth.WorkspaceStorage) (problems field.ErrorList) {
	if after == nil || !differ(before, after) {
		return nil
	}
	at := storagePath()
	if after.Size != nil && after.Size.CmpInt64(1<<20) < 0 {
		problems = append(problems, field.Invalid(at.Child("size"), after.Size.String(), "must be at least 1Mi; give a unit, as in 20Gi"))
	}
	if strings.HasPrefix(string(after.CommonClaimName), "berth-") {
		problems = append(problems, field.Invalid(at.Child("commonClaimName"), after.CommonClaimName, "names that start with berth- are Berth's own"))
	}
	problems = append(problems, checkAsync(before, after)...)
	if !before.Persistent() {
		return problems
	}
	if before.Size != nil && after.Size != nil && after.Size.Cmp(*before.Size) < 0 {
		problems = append(problems, field.Invalid(at.Child("size"), after.Size.String(), "a claim cannot shrink; it is "+before.Size.String()))
	}
	if before.StorageClassName != after.StorageClassName {
		problems = append(problems, field.Forbidden(at.Child("storageClassName"), "cannot change, since the files are in the present claim"))
	}
	if before.CommonClaimName != after.CommonClaimName {
		problems = append(problems, field.Forbidden(at.Child("commonClaimName"), "cannot change, since the files are in the present claim"))
	}
	for _, old := range before.Directories {
		kept := slices.ContainsFunc(after.Directories, func(d berth.StorageDirectory) bool { return d.Name == old.Name && !d.Ephemeral })
		if !old.Ephemeral && !kept {
			problems = append(problems, field.Forbidden(at.Child("directories"),
				fmt.Sprintf("%q must stay, and stay persistent, or its files would be stranded; its mountPath can change", old.Name)))
		}
	}
	return problems
}

func checkAsync(before, after *berth.WorkspaceStorage) (problems field.ErrorList) {
	at := storagePath()
	if strings.HasPrefix(string(after.CopyFrom), "berth-") {
		problems = append(problems, field.Invalid(at.Child("copyFrom"), after.CopyFrom, "names that start with berth- are Berth's own"))
	}
	for i, path := range after.Snapshots.Exclude {
		if !withinHome(path) || filepath.Clean(path) == "." {
			problems = append(problems, field.Invalid(at.Child("snapshots", "exclude").Index(i), path, "must be a path within the home, and relative to it, such as .cache"))
		}
	}
	if !before.Async() || !after.Async() {
		return problems
	}
	if before.InHubStore() != after.InHubStore() {
		problems = append(problems, field.Forbidden(at.Child("snapshots", "store"), "cannot change, since the snapshots are in the present store"))
	}
	if before.OnClaim() != after.OnClaim() {
		problems = append(problems, field.Forbidden(at.Child("volume"), "cannot change, since the files are in the present volume"))
	}
	if after.CopyFrom != "" && before.CopyFrom != after.CopyFrom {
		problems = append(problems, field.Forbidden(at.Child("copyFrom"), "cannot be set on a home that exists"))
	}
	return problems
}

// checkFailover refuses a failoverAfter that could never act.
func (e workspaceEdit) checkFailover(f *findings) {
	spec := &e.next.Spec
	if spec.Placement.FailoverAfter != nil && !spec.Storage.InHubStore() && differ(e.old.Spec.Placement.FailoverAfter, spec.Placement.FailoverAfter) {
		f.refuse(field.Forbidden(field.NewPath("spec", "placement", "failoverAfter"), "needs storage.type Async, with snapshots in the hub's store"))
	}
}

func (e kindEdit) checkStorage(f *findings) {
	before, after := &e.old.Spec, &e.next.Spec
	if after.Storage == nil || (!differ(before.Storage, after.Storage) && !differ(before.PodTemplate.ExtraVolumeMounts, after.PodTemplate.ExtraVolumeMounts)) {
		return
	}
	f.refuse(checkStorage(nil, after.Storage)...)
	if after.Storage.CopyFrom != "" {
		f.refuse(field.Forbidden(storagePath().Child("copyFrom"), "only a workspace can name a claim to copy"))
	}
	f.refuse(kind.CheckMounts(&after.PodTemplate, &berth.WorkspaceSpec{Storage: after.Storage})...)
}
