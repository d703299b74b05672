package admission

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/move"
)

// defaultOperation ties an operation to the pod and the placement that its author sees.
func (s *server) defaultOperation(ctx context.Context, c change[document]) error {
	podUID, owner := []string{"spec", "podUID"}, []string{"spec", "owner"}
	if c.old != nil {
		c.next.keep(c.old, podUID...)
		c.next.keep(c.old, owner...)
		c.next.fillEpoch(c.old.epoch())
		return nil
	}
	name := c.next.text("spec", "workspace")
	if !isObjectName(name) {
		return nil
	}
	// A cache might name a pod that is already gone, and the restart would then restart nothing.
	var ws berth.Workspace
	if err := s.live.Get(ctx, client.ObjectKey{Namespace: c.request.Namespace, Name: name}, &ws); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read workspace %q: %w", name, err)
	}
	switch berth.OperationType(c.next.text("spec", "type")) {
	case berth.OperationRestart:
		c.next.fill(string(ws.Status.PodTemplatePod.UID), podUID...)
	case berth.OperationMove, berth.OperationRestore:
		if active := move.Of(&ws.Status).With(berth.PlacementActive); active != nil {
			c.next.fillEpoch(active.Epoch)
		}
	case berth.OperationClone, berth.OperationUndelete:
		c.next.fill(c.request.UserInfo.Username, owner...)
	case berth.OperationSnapshot:
	}
	return nil
}

func (d *document) epoch() int64 {
	epoch, _, _ := unstructured.NestedInt64(d.Object, "spec", "epoch")
	return epoch
}

func (d *document) fillEpoch(epoch int64) {
	if _, found, err := unstructured.NestedFieldNoCopy(d.Object, "spec", "epoch"); epoch != 0 && err == nil && !found {
		_ = unstructured.SetNestedField(d.Object, epoch, "spec", "epoch") // fails only on what the schema refuses
	}
}

func (s *server) checkOperation(ctx context.Context, c change[berth.WorkspaceOperation], f *findings) error {
	if c.next == nil {
		return s.checkCancel(ctx, c, f)
	}
	if c.old != nil {
		return nil // the spec is immutable
	}
	spec := &c.next.Spec
	if spec.Restore != nil && spec.Restore.Path != "" && !withinHome(spec.Restore.Path) {
		f.refuse(field.Invalid(field.NewPath("spec", "restore", "path"), spec.Restore.Path, "must be a path within the home, and relative to it, such as notes/draft.txt"))
	}
	switch {
	case spec.Type == berth.OperationUndelete:
		return s.checkMaker(ctx, c, spec.Workspace, f)
	case spec.Clone != nil:
		if err := s.checkMaker(ctx, c, spec.Clone.Name, f); err != nil {
			return err
		}
	}
	return s.checkAsker(ctx, c.request, c.next, f)
}

// checkCancel lets an owner give up a move. The chart does not send the deletes of admins here.
func (s *server) checkCancel(ctx context.Context, c change[berth.WorkspaceOperation], f *findings) error {
	if c.old == nil || c.old.Spec.Type != berth.OperationMove || c.old.Labels[berth.LabelDrain] != "" {
		f.refuse(field.Forbidden(field.NewPath("spec", "type"), "only an admin may delete a drain's move, or an operation that is no move"))
		return nil
	}
	return s.checkAsker(ctx, c.request, c.old, f)
}

func withinHome(path string) bool { return filepath.IsLocal(path) && !strings.ContainsRune(path, 0) }

// checkMaker keeps an operation, for which the hub creates a workspace, from making one that its author could not.
func (s *server) checkMaker(ctx context.Context, c change[berth.WorkspaceOperation], name berth.ObjectName, f *findings) error {
	user, namespace := c.request.UserInfo, c.request.Namespace
	allowed, err := s.may(ctx, user, onWorkspace("create", namespace, ""))
	if err != nil {
		return err
	}
	if !allowed {
		f.refuse(field.Forbidden(field.NewPath("spec", "type"), fmt.Sprintf("user %q may not create workspaces, which a %s does", user.Username, c.next.Spec.Type)))
	}
	made := &berth.Workspace{Spec: berth.WorkspaceSpec{Owner: c.next.Spec.Owner}}
	made.Namespace, made.Name = namespace, string(name)
	edit := workspaceEdit{created: true, old: &berth.Workspace{}, next: made}
	if err := s.checkOwner(ctx, user, edit, f); err != nil || len(f.problems) > 0 {
		return err
	}
	specs, err := s.specsToCopy(ctx, c.next, client.ObjectKey{Namespace: namespace, Name: string(c.next.Spec.Workspace)})
	for _, spec := range specs {
		made.Spec = *spec
		err = errors.Join(err, s.checkReferences(ctx, user, edit, f))
	}
	return err
}

func (s *server) specsToCopy(ctx context.Context, op *berth.WorkspaceOperation, key client.ObjectKey) ([]*berth.WorkspaceSpec, error) {
	if op.Spec.Type == berth.OperationUndelete {
		return s.deletedSpecs(ctx, key, op.Spec.Owner)
	}
	var source berth.Workspace
	err := s.live.Get(ctx, key, &source)
	return []*berth.WorkspaceSpec{&source.Spec}, client.IgnoreNotFound(err)
}
