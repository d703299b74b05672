package console

import (
	"cmp"
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// fieldUID keeps an old page from acting on a new workspace of the same name.
	fieldUID      = "uid"
	fieldHomeSize = "home-size"

	gibibyte, mebibyte = 1 << 30, 1 << 20
	maxHomeGibibytes   = 1 << 20
)

var errReplaced = refuse(http.StatusConflict, "The workspace that the page showed was deleted, and this is a new one of the same name. Nothing was done to it.")

func (c *Console) act(v *visit) error {
	name := v.r.PathValue("action")
	// tab is where a refusal is shown.
	action, known := map[string]struct {
		do  func(*visit, *berth.Workspace) error
		tab string
	}{
		"pause":      {c.editing(setPaused(true)), tabOverview},
		"resume":     {c.editing(setPaused(false)), tabOverview},
		"restart":    {c.operating(berth.OperationRestart), tabOverview},
		"snapshot":   {c.operating(berth.OperationSnapshot), tabSnapshots},
		"restore":    {c.operating(berth.OperationRestore), tabSnapshots},
		"move":       {c.operating(berth.OperationMove), tabSettings},
		"resize":     {c.editing(resize), tabSettings},
		"share":      {c.editing(share), tabSettings},
		"repository": {c.editing(setRepository), tabSettings},
		"delete":     {c.delete, tabSettings},
	}[name]
	if !known {
		return errNoPage
	}
	ws, err := c.workspaceOfForm(v)
	if err != nil {
		return err
	}
	if err := action.do(v, ws); err != nil {
		return c.orAgain(v, err, func(v *visit) error { return c.showTab(v, action.tab) })
	}
	c.Log.Info("Acted", "user", v.user().Name, "namespace", ws.Namespace, "workspace", ws.Name, "what", name)
	return v.redirect(v.back(pathOf(ws.Namespace, ws.Name)))
}

func (c *Console) workspaceOfForm(v *visit) (*berth.Workspace, error) {
	ws, err := c.getWorkspace(v)
	if err == nil && string(ws.UID) != v.field(fieldUID) {
		return nil, errReplaced
	}
	return ws, err
}

// editing changes the spec, without losing a concurrent change.
func (c *Console) editing(edit func(*visit, *berth.Workspace) error) func(*visit, *berth.Workspace) error {
	return func(v *visit, ws *berth.Workspace) error {
		return retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
			if ws == nil {
				if ws, err = c.workspaceOfForm(v); err != nil {
					return err
				}
			}
			edited, patch := ws.DeepCopy(), client.MergeFromWithOptions(ws, client.MergeFromWithOptimisticLock{})
			ws = nil
			if err := edit(v, edited); err != nil {
				return err
			}
			return c.asUser.Patch(v.ctx, edited, patch)
		})
	}
}

func setPaused(paused bool) func(*visit, *berth.Workspace) error {
	return func(_ *visit, ws *berth.Workspace) error {
		ws.Spec.Paused = paused
		return nil
	}
}

func resize(v *visit, ws *berth.Workspace) (err error) {
	options, picked := &ws.Spec.PodTemplate.Options, pickedOptions(v)
	options.ImageConfig, options.PodConfig = cmp.Or(picked.ImageConfig, options.ImageConfig), cmp.Or(picked.PodConfig, options.PodConfig)
	// The form shows a rounded size, which must not count as a change.
	if size := v.field(fieldHomeSize); size != "" && size != homeSizeOf(ws) && ws.Spec.Storage != nil {
		ws.Spec.Storage.Size, err = parseHomeSize(size)
	}
	return err
}

// homeSizeOf returns the size of a managed home in GiB, if it is known.
func homeSizeOf(ws *berth.Workspace) string {
	if ws.Spec.Storage == nil {
		return ""
	}
	return gibibytes(cmp.Or(ws.Spec.Storage.Size, ws.Status.Storage.Capacity))
}

func gibibytes(size *resource.Quantity) string {
	if size == nil {
		return ""
	}
	return decimal(size.AsApproximateFloat64()/gibibyte, 3)
}

// decimalComma does not match one that may group thousands.
var decimalComma = regexp.MustCompile(`,(\d\d?)$`)

func parseHomeSize(text string) (*resource.Quantity, error) {
	size, err := strconv.ParseFloat(decimalComma.ReplaceAllString(text, ".$1"), 64)
	if valid := err == nil && size > 0 && size <= maxHomeGibibytes; !valid {
		return nil, refuse(http.StatusUnprocessableEntity, "Give the disk's size as a number of GiB, such as 20, and at most %d.", maxHomeGibibytes)
	}
	return resource.NewQuantity(int64(math.Ceil(size*gibibyte/mebibyte))*mebibyte, resource.BinarySI), nil
}

func setRepository(v *visit, ws *berth.Workspace) error {
	ws.Spec.Git = askedRepository(v)
	return nil
}

// share replaces both lists, so it refuses a form that has not shown the present ones.
func share(v *visit, ws *berth.Workspace) error {
	shown := func(field string, present []string) bool {
		return slices.Equal(distinctLines(v.field(field)), distinctLines(strings.Join(present, "\n")))
	}
	if !shown("users-before", ws.Spec.Sharing.Users) || !shown("groups-before", ws.Spec.Sharing.Groups) {
		clear(v.r.PostForm) // so that the form comes back with the present lists
		return refuse(http.StatusConflict, "Who it is shared with has changed since the page was shown, so nothing was saved. The lists below are up to date; make your change again.")
	}
	ws.Spec.Sharing = berth.Sharing{Users: distinctLines(v.field("users")), Groups: distinctLines(v.field("groups"))}
	return nil
}

// distinctLines splits only at line ends, since a group's name may have spaces and commas.
func distinctLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (c *Console) operating(what berth.OperationType) func(*visit, *berth.Workspace) error {
	return func(v *visit, ws *berth.Workspace) error {
		spec := berth.WorkspaceOperationSpec{Workspace: berth.ObjectName(ws.Name), Type: what}
		switch what {
		case berth.OperationMove:
			spec.Move = berth.MoveRequest{Cluster: v.field("cluster"), DiscardFiles: v.field("discard") != ""}
		case berth.OperationRestore:
			spec.Restore = &berth.RestoreRequest{Snapshot: berth.SnapshotID(v.field("snapshot")), Path: v.field("path")}
		default:
		}
		return c.asUser.Create(v.ctx, berth.NewOperation(ws.Namespace, spec))
	}
}

func (c *Console) delete(v *visit, ws *berth.Workspace) error {
	if v.field("confirm") != ws.Name {
		return refuse(http.StatusUnprocessableEntity, "To delete it, type its name, %s. Nothing was deleted.", ws.Name)
	}
	return c.asUser.Delete(v.ctx, ws, client.Preconditions{UID: &ws.UID})
}
