package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	listRefresh = 2 * time.Second
	// fieldShow is "all" for every workspace that the user may list.
	fieldShow = "show"
)

type listView struct {
	Rows   []summary
	Pager  pager
	Search string
	All    bool
}

func (c *Console) showList(v *visit) error {
	view := listView{Search: v.field(fieldSearch), All: v.field(fieldShow) == "all"}
	find := c.ownAndShared
	if view.All {
		find = c.allVisible
	}
	found, err := find(v)
	if err != nil {
		return err
	}
	words := searchFor(view.Search)
	found = slices.DeleteFunc(found, func(ws *berth.Workspace) bool {
		return len(words) > 0 && !words.finds(ws.Name, ws.Spec.DisplayName, ws.Namespace, ws.Spec.Owner, string(ws.Spec.Kind), ws.Status.Cluster, badgeOf(ws).Label)
	})
	slices.SortFunc(found, func(a, b *berth.Workspace) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	// One that is both owned and shared was found twice.
	found, view.Pager = paged(slices.CompactFunc(found, func(a, b *berth.Workspace) bool { return a.UID == b.UID }), v.r.URL)
	for _, ws := range found {
		row, err := c.summarize(v, ws, v.r.URL.RequestURI())
		if err != nil {
			return err
		}
		view.Rows = append(view.Rows, row)
	}
	return render(v, frame{template: "list", Title: "Workspaces", Section: "workspaces", Refresh: listRefresh}, view)
}

// cached returns read-only workspaces, whoever may see them.
func (c *Console) cached(v *visit, which client.ListOption) ([]*berth.Workspace, error) {
	var list berth.WorkspaceList
	if err := c.cache.List(v.ctx, &list, which, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing workspaces: %w", err)
	}
	found := make([]*berth.Workspace, len(list.Items))
	for i := range list.Items {
		found[i] = &list.Items[i]
	}
	return found, nil
}

func (c *Console) ownAndShared(v *visit) (visible []*berth.Workspace, _ error) {
	allowedIn := map[string]bool{}
	for _, key := range personsFor(v.user()) {
		found, err := c.cached(v, client.MatchingFields{indexByPerson: key})
		if err != nil {
			return nil, err
		}
		for _, ws := range found {
			allowed, asked := allowedIn[ws.Namespace]
			if !asked && !v.admin {
				if allowed, err = c.mayAll(v, ws.Namespace, listWorkspaces); err != nil {
					return nil, err
				}
				allowedIn[ws.Namespace] = allowed
			}
			if allowed || v.admin {
				visible = append(visible, ws)
			}
		}
	}
	return visible, nil
}

func (c *Console) allVisible(v *visit) (visible []*berth.Workspace, _ error) {
	namespaces := []string{""}
	everywhere, err := c.mayAll(v, "", listWorkspaces)
	if err == nil && !everywhere {
		namespaces, err = c.namespacesWith(v, listWorkspaces)
	}
	if err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		found, err := c.cached(v, client.InNamespace(namespace))
		if err != nil {
			return nil, err
		}
		visible = append(visible, found...)
	}
	return visible, nil
}

// summarize decides only which buttons to offer. The API server decides what they do.
func (c *Console) summarize(v *visit, ws *berth.Workspace, back string) (s summary, err error) {
	s = summary{Workspace: ws, Own: ws.Spec.Owner == v.user().Name, Token: v.session.FormToken(), Back: back}
	needed := []right{changeWorkspaces, administerWorkspaces}
	if s.Own {
		needed = needed[:1]
	}
	if s.MayChange = v.admin; !v.admin {
		if s.MayChange, err = c.mayAll(v, ws.Namespace, needed...); err != nil {
			return s, err
		}
	}
	if v.user().MayEnter(ws) {
		if s.MayEnter, err = c.mayAll(v, ws.Namespace, browseWorkspaces); err != nil {
			return s, err
		}
	}
	s.kind, err = c.kindIfAllowed(v, string(ws.Spec.Kind))
	return s, err
}

// kindIfAllowed returns a read-only kind, or nil.
func (c *Console) kindIfAllowed(v *visit, name string) (*berth.WorkspaceKind, error) {
	allowed, err := c.mayAll(v, "", listKinds)
	if err != nil || !allowed {
		return nil, err
	}
	var k berth.WorkspaceKind
	if err := c.cache.Get(v.ctx, client.ObjectKey{Name: name}, &k, client.UnsafeDisableDeepCopy); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &k, nil
}
