package console

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/home"
)

type deletedView struct {
	Homes []home.Deleted
	Pager pager
	// Operations are the user's latest undeletes.
	Operations []berth.WorkspaceOperation
}

// showDeleted lists only the user's own homes, and only where they could ask for an undelete.
func (c *Console) showDeleted(v *visit) error {
	homes, err := c.Homes.DeletedOf(v.ctx, v.user().Name)
	if err != nil {
		return fmt.Errorf("listing deleted homes: %w", err)
	}
	namespaces := sets.New[string]()
	if asked := v.field(fieldNamespace); asked != "" {
		namespaces.Insert(asked)
	}
	for i := range homes {
		namespaces.Insert(homes[i].Workspace.Namespace)
	}
	var view deletedView
	for _, namespace := range sets.List(namespaces) {
		allowed, err := c.mayAll(v, namespace, createOperations)
		if err != nil {
			return err
		}
		if !allowed {
			homes = slices.DeleteFunc(homes, func(h home.Deleted) bool { return h.Workspace.Namespace == namespace })
			continue
		}
		operations, err := c.latestOperations(v, namespace, func(op *berth.WorkspaceOperation) bool {
			return op.Spec.Type == berth.OperationUndelete && op.Spec.Owner == v.user().Name
		})
		if err != nil {
			return err
		}
		view.Operations = append(view.Operations, operations...)
	}
	view.Homes, view.Pager = paged(homes, v.r.URL)
	return render(v, frame{template: "deleted", Title: "Deleted workspaces", Section: "deleted", Refresh: listRefresh}, view)
}

func (c *Console) undelete(v *visit) error {
	op := berth.NewOperation(v.field(fieldNamespace), berth.WorkspaceOperationSpec{
		Workspace: berth.ObjectName(v.field("name")), Type: berth.OperationUndelete, Undelete: berth.UndeleteRequest{ID: v.field("id")},
	})
	if len(validation.IsDNS1123Label(op.Namespace)) > 0 {
		return errNoPage
	}
	if err := c.asUser.Create(v.ctx, op); err != nil {
		return c.orAgain(v, err, c.showDeleted)
	}
	c.Log.Info("Acted", "user", v.user().Name, "namespace", op.Namespace, "workspace", op.Spec.Workspace, "what", "undelete")
	return v.redirect(root + "deleted?" + fieldNamespace + "=" + op.Namespace)
}
