package console

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

const fieldNamespace = "namespace"

// site is where a new workspace is to go.
type site struct {
	// Namespace is empty if the user may create workspaces in none.
	Namespace  string
	Namespaces []string
	labels     map[string]string
}

type kindCard struct {
	*berth.KindSpawner

	Path, Denied string
	// Picture is empty if the kind has none that the hub holds. Initial stands in for it.
	Picture, Initial string
}

type kindsView struct {
	site

	Cards []kindCard
	// MayList is false for a user who lacks the role berth-catalog.
	MayList bool
}

func (c *Console) siteFor(v *visit) (s site, err error) {
	if s.Namespaces, err = c.namespacesWith(v, createWorkspaces); err != nil {
		return s, err
	}
	s.Namespace = v.field(fieldNamespace)
	switch {
	case s.Namespace == "" && len(s.Namespaces) == 0:
		return s, nil
	case s.Namespace == "":
		s.Namespace = s.Namespaces[0]
	case !slices.Contains(s.Namespaces, s.Namespace):
		if allowed, err := c.mayAll(v, s.Namespace, createWorkspaces); err != nil || !allowed {
			return s, cmp.Or(err, refuse(http.StatusForbidden, "You may not create workspaces in namespace %.63q.", s.Namespace))
		}
		s.Namespaces = append(s.Namespaces, s.Namespace)
	}
	s.labels, err = c.labelsOf(v, s.Namespace)
	return s, err
}

func (c *Console) showKinds(v *visit) (err error) {
	var view kindsView
	if view.site, err = c.siteFor(v); err != nil {
		return err
	}
	if view.MayList, err = c.mayAll(v, "", listKinds); err != nil {
		return err
	}
	var kinds berth.WorkspaceKindList
	if err := c.listIfAllowed(v, listKinds, "", &kinds); err != nil {
		return err
	}
	view.Cards = cardsFor(kinds.Items, view.site)
	// A role that was bound a moment ago soon shows.
	return render(v, frame{template: "kinds", Title: "New workspace", Section: "new", Refresh: listRefresh}, view)
}

// cardsFor has deprecated kinds last.
func cardsFor(kinds []berth.WorkspaceKind, at site) (cards []kindCard) {
	for i := range kinds {
		if card, hidden := cardFor(&kinds[i], at); !hidden {
			cards = append(cards, card)
		}
	}
	rank := func(card kindCard) int {
		return slices.Index([]bool{card.Denied == "" && !card.Deprecated, card.Denied == "", true}, true)
	}
	slices.SortFunc(cards, func(a, b kindCard) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(strings.ToLower(a.DisplayName), strings.ToLower(b.DisplayName)), cmp.Compare(a.Path, b.Path))
	})
	return cards
}

func cardFor(k *berth.WorkspaceKind, at site) (card kindCard, hidden bool) {
	spawner := &k.Spec.Spawner
	ruling := kind.FilterFor(k, at.labels, berth.WorkspaceOptions{}).Rule(berth.FilterScopeKind)
	card = kindCard{KindSpawner: spawner, Path: root + "new/" + k.Name + "?" + url.Values{fieldNamespace: {at.Namespace}}.Encode()}
	for _, first := range spawner.DisplayName {
		card.Initial = strings.ToUpper(string(first))
		break
	}
	if ruling.Denied {
		card.Denied = cmp.Or(ruling.Reason, deniedHere)
	}
	if picture, _ := pictureOf(k); picture != nil {
		card.Picture = root + "kinds/" + k.Name + "/logo"
	}
	return card, spawner.Hidden || ruling.Hidden
}

var inlinePicture = regexp.MustCompile(`^data:(image/(?:svg\+xml|png|jpeg|gif|webp));base64,(.*)$`)

// pictureOf returns the logo, or else the icon, if the hub holds it: the console loads nothing from elsewhere.
// For one that is in its URL, inline has the media type and the encoded bytes.
func pictureOf(k *berth.WorkspaceKind) (_ *berth.Picture, inline []string) {
	status := []berth.PictureStatus{k.Status.SpawnerLogo, k.Status.SpawnerIcon}
	for i, picture := range []*berth.Picture{k.Spec.Spawner.Logo, k.Spec.Spawner.Icon} {
		if picture == nil {
			continue
		}
		if match := inlinePicture.FindStringSubmatch(picture.URL); match != nil {
			return picture, match[1:]
		}
		if picture.ConfigMap != nil && status[i].SHA256 != "" {
			return picture, nil
		}
	}
	return nil, nil
}

func (c *Console) serveLogo(v *visit) error {
	k, err := c.kindIfAllowed(v, v.r.PathValue("kind"))
	if k == nil {
		return cmp.Or(err, errNoPage)
	}
	var mediaType string
	var data []byte
	switch picture, inline := pictureOf(k); {
	case inline != nil:
		mediaType = inline[0]
		data, _ = base64.StdEncoding.DecodeString(inline[1]) // a broken picture shows as one
	case picture != nil:
		var source corev1.ConfigMap
		if err := c.cache.Get(v.ctx, client.ObjectKey{Namespace: picture.ConfigMap.Namespace, Name: string(picture.ConfigMap.Name)}, &source); err != nil {
			return errNoPage
		}
		mediaType = picture.ConfigMap.MediaType
		data, _ = kind.PictureIn(&source, picture.ConfigMap.Key) // which is nil unless its label offers it to all
	}
	if len(data) == 0 {
		return errNoPage
	}
	header := v.w.Header()
	header.Set("Content-Type", mediaType)
	header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; sandbox") // an SVG can have scripts
	header.Set("Cache-Control", "private, max-age=300")
	_, _ = v.w.Write(data) // fails only if the browser has gone
	return nil
}
