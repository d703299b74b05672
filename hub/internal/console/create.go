package console

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/access/connect"
	"github.com/berth-project/berth/pkg/operator"
)

const (
	formRefresh = 10 * time.Second
	// maxForecasts is how many sizes one form asks the scheduler about.
	maxForecasts = 32
	// maxSuggestions bounds the names of claims and of Secrets that a form offers.
	maxSuggestions = 200

	// fieldKeep is first the box, if that is ticked, and then keepNot. Without the field, files are kept.
	fieldKeep, keepNot = "keep", "no"
	fieldClaim         = "data-name"
)

type formView struct {
	site

	Kind  kindCard
	Menus menus
	// Home is the kind's default, if it has one.
	Home            *berth.WorkspaceStorage
	HomeSize        string
	Quota           []gauge
	Claims, Secrets []string
	Extras          extras
	// Keep and AskedSize are what the form has for the home.
	Keep           bool
	AskedSize      string
	MayReadSecrets bool
}

func (c *Console) formFor(v *visit) (*berth.WorkspaceKind, *formView, error) {
	k, err := c.kindIfAllowed(v, v.r.PathValue("kind"))
	if k == nil {
		return nil, nil, cmp.Or(err, refuse(http.StatusNotFound, "There is no such kind of workspace, or you may not see it."))
	}
	view := &formView{Home: k.Spec.Storage, Extras: readExtras(v.r.PostForm), Keep: v.field(fieldKeep) != keepNot, AskedSize: v.field(fieldHomeSize)}
	if v.r.Method == http.MethodGet { // claims count in the forecast; a link may fill in no other rows
		view.Extras = readExtras(url.Values{fieldClaim: v.r.Form[fieldClaim]})
	}
	if view.site, err = c.siteFor(v); err != nil {
		return nil, nil, err
	}
	view.Kind, _ = cardFor(k, view.site) // a hidden kind may still be used
	switch {
	case view.Namespace == "":
		return nil, nil, refuse(http.StatusForbidden, "You have no namespace to create workspaces in. Ask an admin for the role berth-user in one.")
	case view.Kind.Denied != "":
		return nil, nil, refuse(http.StatusForbidden, "%s", view.Kind.Denied)
	}
	if view.Home != nil {
		view.HomeSize = gibibytes(view.Home.Size)
	}
	view.Menus = menusFor(k, view.labels, berth.WorkspaceOptions{}, pickedOptions(v))
	return k, view, nil
}

func (c *Console) showForm(v *visit) error {
	k, view, err := c.formFor(v)
	if err != nil {
		return err
	}
	if err := c.addOutlooks(v, k, view); err != nil {
		return err
	}
	var quotas berth.WorkspaceQuotaList
	if err := c.listIfAllowed(v, listQuotas, view.Namespace, &quotas); err != nil {
		return err
	}
	view.Quota = quotaLeft(quotas.Items, v.user().Name)
	view.Claims, view.Secrets = c.namesOf(v, view.Namespace, "PersistentVolumeClaim"), c.namesOf(v, view.Namespace, "Secret")
	if view.MayReadSecrets, err = c.mayAll(v, view.Namespace, readSecrets); err != nil {
		return err
	}
	picks := url.Values{fieldImage: {string(view.Menus.Images.Picked)}, fieldSize: {string(view.Menus.Sizes.Picked)}}
	for _, name := range []string{fieldKeep, fieldHomeSize, fieldClaim} {
		picks[name] = v.r.Form[name]
	}
	self := view.Kind.Path + "&" + picks.Encode()
	return render(v, frame{template: "create", Title: "New " + view.Kind.DisplayName, Section: "new", Self: self, Refresh: formRefresh}, view)
}

func (c *Console) addOutlooks(v *visit, k *berth.WorkspaceKind, view *formView) error {
	allowed, err := c.mayAll(v, view.Namespace, explainProposed)
	if !allowed {
		return err
	}
	f := forecaster{
		explain:      func(ws *berth.Workspace) *connect.Explanation { return c.forecasts.of(v.ctx, ws) },
		makesDisks:   func(member string) bool { return c.makesDisks(v.ctx, member) },
		diskOptional: view.Home == nil,
	}
	sizes := view.Menus.Sizes.Choices
	for i := range min(len(sizes), maxForecasts) {
		if sizes[i].Denied != "" {
			continue
		}
		// No workspace can have this name, so the proposal takes nobody's place in the queue.
		ws := &berth.Workspace{ObjectMeta: metav1.ObjectMeta{Namespace: view.Namespace, Name: "-new", CreationTimestamp: metav1.Now()}}
		ws.Spec = view.draft()
		ws.Spec.Kind, ws.Spec.Owner = berth.ObjectName(k.Name), v.user().Name
		ws.Spec.PodTemplate.Options = berth.WorkspaceOptions{ImageConfig: view.Menus.Images.Picked, PodConfig: sizes[i].ID}
		sizes[i].Outlook = f.outlook(ws)
	}
	return nil
}

// quotaLeft has, for each resource, the limit that leaves the user the least.
func quotaLeft(quotas []berth.WorkspaceQuota, user string) []gauge {
	tightest := map[corev1.ResourceName]gauge{}
	consider := func(limits, used corev1.ResourceList) {
		for name, limit := range limits {
			g := gaugeOf(name, used[name], limit)
			if known, found := tightest[name]; !found || g.Total-g.Used < known.Total-known.Used {
				tightest[name] = g
			}
		}
	}
	for i := range quotas {
		q := &quotas[i]
		var own corev1.ResourceList
		if at := slices.IndexFunc(q.Status.Owners, func(o berth.OwnerUsage) bool { return o.Owner == user }); at >= 0 {
			own = q.Status.Owners[at].Used
		}
		consider(q.Spec.PerOwner, own)
		consider(q.Spec.Total, q.Status.Used)
	}
	return slices.SortedFunc(maps.Values(tightest), func(a, b gauge) int { return cmp.Compare(a.Label, b.Label) })
}

// namesOf suggests what a workspace could mount. Someone who may not list them can still type a name.
func (c *Console) namesOf(v *visit, namespace, kind string) (names []string) {
	list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kind + "List"}}
	_ = c.asUser.List(v.ctx, &list, client.InNamespace(namespace), client.Limit(maxSuggestions))
	for i := range list.Items {
		if operator.CheckMountable(kind, &list.Items[i]) == nil {
			names = append(names, list.Items[i].Name)
		}
	}
	return names
}

func (c *Console) create(v *visit) error {
	k, view, err := c.formFor(v)
	if err != nil {
		return err
	}
	ws, err := proposal(v, k, view)
	if err == nil {
		err = c.asUser.Create(v.ctx, ws)
	}
	if err != nil {
		return c.orAgain(v, err, c.showForm)
	}
	c.Log.Info("Acted", "user", v.user().Name, "namespace", ws.Namespace, "workspace", ws.Name, "what", "create")
	return v.redirect(pathOf(ws.Namespace, ws.Name) + "?" + fieldOpen + "=1")
}
