package console

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
)

// The tabs of a workspace's page.
const (
	tabOverview  = "overview"
	tabEvents    = "events"
	tabLogs      = "logs"
	tabSnapshots = "snapshots"
	tabSettings  = "settings"
)

const (
	// fieldOpen asks the page to go into the workspace once that is ready.
	fieldOpen = "open"

	busyRefresh   = time.Second
	eventsRefresh = 5 * time.Second

	shownEvents     = 100
	shownOperations = 5
	shownMembers    = 10
	maxTargets      = 100
)

// workspaceView has the fields of one tab filled in.
type workspaceView struct {
	summary

	Operations []berth.WorkspaceOperation
	// Opening is true while the page waits to go into the workspace.
	Opening bool
	Queue   *connect.QueuePlace
	// Members say why each does not take a workspace that waits, or where one could move to.
	Members []connect.MemberRow

	Events     []eventsv1.Event
	Containers []string
	Container  string
	Menus      *menus
	HomeSize   string
	// Repository is the zero value if there is none.
	Repository     berth.GitSource
	MayReadSecrets bool
}

func keyOf(v *visit) (client.ObjectKey, error) {
	key := client.ObjectKey{Namespace: v.r.PathValue("namespace"), Name: v.r.PathValue("name")}
	if len(validation.IsDNS1123Label(key.Namespace)) > 0 || len(validation.IsDNS1123Subdomain(key.Name)) > 0 {
		return key, errNoPage
	}
	return key, nil
}

// getWorkspace asks the API server, so that a page shows the change that led to it.
func (c *Console) getWorkspace(v *visit) (*berth.Workspace, error) {
	key, err := keyOf(v)
	if err != nil {
		return nil, err
	}
	var ws berth.Workspace
	return &ws, c.asUser.Get(v.ctx, key, &ws)
}

func (c *Console) showWorkspace(v *visit) error {
	return c.showTab(v, cmp.Or(v.r.PathValue("tab"), tabOverview))
}

func (c *Console) showTab(v *visit, tab string) error {
	fill, known := map[string]func(*visit, *workspaceView) error{
		tabOverview: c.addOverview, tabEvents: c.addEvents, tabLogs: addContainers, tabSnapshots: c.addOperations, tabSettings: c.addSettings,
	}[tab]
	if !known {
		return errNoPage
	}
	ws, err := c.getWorkspace(v)
	if err != nil {
		return err
	}
	f := frame{template: "workspace-" + tab, Section: "workspaces", Tab: tab, Refresh: listRefresh}
	here := pathOf(ws.Namespace, ws.Name) + "/" + tab
	if v.refusal != nil {
		f.Self = here
	}
	var view workspaceView
	if view.summary, err = c.summarize(v, ws, here); err != nil {
		return err
	}
	if err := fill(v, &view); err != nil {
		return err
	}
	switch f.Title = view.Title(); {
	case tab == tabEvents, tab == tabSettings:
		f.Refresh = eventsRefresh
	case view.Badge().Tone == toneBusy:
		f.Refresh = busyRefresh
	}
	return render(v, f, view)
}

func (c *Console) addOverview(v *visit, view *workspaceView) error {
	view.Opening = v.field(fieldOpen) != "" && view.MayEnter && !view.cloneFailed() && !view.Spec.Paused
	if meta.IsStatusConditionFalse(view.Status.Conditions, berth.ConditionScheduled) && !view.Spec.Paused {
		e, err := c.explanationOf(v, view.Workspace)
		if err != nil {
			return err
		}
		if view.Queue = e.Queue; e.Obstacle == "" {
			view.Members = e.Members[:min(len(e.Members), shownMembers)]
		}
	}
	return c.addOperations(v, view)
}

// explanationOf returns an empty explanation if the user may not have one, or none can be had just now.
func (c *Console) explanationOf(v *visit, ws *berth.Workspace) (*connect.Explanation, error) {
	allowed, err := c.mayAll(v, ws.Namespace, explainPresent)
	if !allowed {
		return &connect.Explanation{}, err
	}
	return cmp.Or(c.forecasts.of(v.ctx, ws), &connect.Explanation{}), nil
}

func (c *Console) addOperations(v *visit, view *workspaceView) (err error) {
	view.Operations, err = c.latestOperations(v, view.Namespace, func(op *berth.WorkspaceOperation) bool {
		return string(op.Spec.Workspace) == view.Name && !op.CreationTimestamp.Before(&view.CreationTimestamp)
	})
	return err
}

func (c *Console) latestOperations(v *visit, namespace string, wanted func(*berth.WorkspaceOperation) bool) ([]berth.WorkspaceOperation, error) {
	var list berth.WorkspaceOperationList
	err := c.listIfAllowed(v, listOperations, namespace, &list)
	found := slices.DeleteFunc(list.Items, func(op berth.WorkspaceOperation) bool { return !wanted(&op) })
	slices.SortFunc(found, func(a, b berth.WorkspaceOperation) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return found[:min(len(found), shownOperations)], err
}

func (c *Console) addEvents(v *visit, view *workspaceView) error {
	var list eventsv1.EventList
	if err := c.asUser.List(v.ctx, &list, client.InNamespace(view.Namespace), client.MatchingFields{"regarding.uid": string(view.UID)}); err != nil {
		return err
	}
	slices.SortFunc(list.Items, func(a, b eventsv1.Event) int { return b.EventTime.Compare(a.EventTime.Time) })
	view.Events = list.Items[:min(len(list.Items), shownEvents)]
	return nil
}

func addContainers(v *visit, view *workspaceView) error { //nolint:unparam // Every tab has this signature.
	pod := view.Status.PodTemplatePod
	for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
		view.Containers = append(view.Containers, container.Name)
	}
	view.Container = cmp.Or(v.field(connect.ParamContainer), member.MainContainer)
	return nil
}

func (c *Console) addSettings(v *visit, view *workspaceView) (err error) {
	if !view.Editable() {
		return nil
	}
	view.HomeSize, view.Repository = homeSizeOf(view.Workspace), *cmp.Or(view.Spec.Git, &berth.GitSource{})
	if view.MayReadSecrets, err = c.mayAll(v, view.Namespace, readSecrets); err != nil {
		return err
	}
	e, err := c.explanationOf(v, view.Workspace)
	if err != nil {
		return err
	}
	for _, row := range e.Members {
		if row.Name != view.Status.Cluster && row.Score != nil && len(view.Members) < maxTargets {
			view.Members = append(view.Members, row)
		}
	}
	if view.kind == nil {
		return nil
	}
	labels, err := c.labelsOf(v, view.Namespace)
	present := view.Spec.PodTemplate.Options
	view.Menus = new(menusFor(view.kind, labels, present, pickedOptions(v)))
	return err
}

func (c *Console) open(v *visit) error {
	key, err := keyOf(v)
	if err == nil {
		c.Gateway.Enter(v.w, v.r, v.user(), key)
	}
	return err
}

func (c *Console) streamLog(v *visit) error {
	key, err := keyOf(v)
	if err != nil {
		return err
	}
	leave, err := c.Gateway.Occupy(v.user().Name)
	if err != nil {
		return refuse(http.StatusTooManyRequests, "%s", sentence(err.Error()))
	}
	defer leave()
	c.Gateway.StreamLog(v.w, v.r, v.user(), key)
	return nil
}
