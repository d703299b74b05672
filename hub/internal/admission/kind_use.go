package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// namedUsers is how many of the workspaces in the way a refusal names.
const namedUsers = 3

// usersOf asks the API server, since a cache or the kind's status may miss the newest workspace.
func (s *server) usersOf(ctx context.Context, name string) ([]berth.Workspace, error) {
	var users berth.WorkspaceList
	if err := s.live.List(ctx, &users, client.MatchingFields{"spec.kind": name}); err != nil {
		return nil, fmt.Errorf("list the workspaces of kind %q: %w", name, err)
	}
	return users.Items, nil
}

// describeUsers names the first few workspaces that pass the test, or returns "" if none does.
func describeUsers(users []berth.Workspace, uses func(*berth.Workspace) bool) string {
	var names []string
	for i := range users {
		if uses(&users[i]) {
			names = append(names, client.ObjectKeyFromObject(&users[i]).String())
		}
	}
	if more := len(names) - namedUsers; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedUsers], ", "), more)
	}
	return strings.Join(names, ", ")
}

func (s *server) checkKindUnused(ctx context.Context, name string) error {
	users, err := s.usersOf(ctx, name)
	if err != nil || len(users) == 0 {
		return err
	}
	conflict := apierrors.NewConflict(berth.GroupVersion.WithResource("workspacekinds").GroupResource(), name, nil)
	conflict.ErrStatus.Message = fmt.Sprintf("WorkspaceKind %q is used by %s; delete its workspaces first",
		name, describeUsers(users, func(*berth.Workspace) bool { return true }))
	return refusal{conflict}
}

// touchedOption is an option that an edit removes or gives another spec.
type touchedOption struct {
	id      berth.OptionID
	at      *field.Path
	removed bool
	// pick returns a workspace's choice from the option's menu.
	pick func(berth.WorkspaceOptions) berth.OptionID
}

func touched(before, after kind.Menu, same func(index int) bool, pick func(berth.WorkspaceOptions) berth.OptionID) []touchedOption {
	var options []touchedOption
	for _, option := range before.Options {
		if i := after.Index(option.ID); i < 0 {
			options = append(options, touchedOption{option.ID, valuesPath(after), true, pick})
		} else if !same(i) {
			options = append(options, touchedOption{option.ID, valuesPath(after).Index(i).Child("spec"), false, pick})
		}
	}
	return options
}

func (s *server) checkOptionsUnused(ctx context.Context, e kindEdit, f *findings) error {
	options := slices.Concat(
		touched(kind.Images(e.old), kind.Images(e.next), e.sameImage, func(o berth.WorkspaceOptions) berth.OptionID { return o.ImageConfig }),
		touched(kind.Sizes(e.old), kind.Sizes(e.next), e.sameSize, func(o berth.WorkspaceOptions) berth.OptionID { return o.PodConfig }),
	)
	if len(options) == 0 {
		return nil
	}
	users, err := s.usersOf(ctx, e.old.Name)
	if err != nil {
		return err
	}
	for _, option := range options {
		inTheWay := describeUsers(users, func(ws *berth.Workspace) bool {
			return option.pick(kind.Chosen(e.old, ws.Spec.PodTemplate.Options)) == option.id
		})
		if inTheWay == "" {
			continue
		}
		act := "change"
		if option.removed {
			act = "be removed"
		}
		f.refuse(field.Forbidden(option.at,
			fmt.Sprintf("option %q cannot %s while it is used by %s; keep it, and redirect it to a new option", option.id, act, inTheWay)))
	}
	return nil
}
