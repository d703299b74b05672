package kind

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
)

// maxListBytes keeps a message that lists options well within the size of stateMessage.
const maxListBytes = 2048

// ErrRedirectCycle is wrapped by the error for redirects that lead back to an option they have left.
var ErrRedirectCycle = errors.New("redirects form a cycle")

// Menu is a read-only view of either of a kind's menus.
type Menu struct {
	// Name is the menu's field: imageConfig or podConfig.
	Name    string
	Default berth.OptionID
	// Options are in the order of the menu's values.
	Options []*berth.Option
}

// Images returns the kind's menu of images.
func Images(k *berth.WorkspaceKind) Menu {
	source := &k.Spec.PodTemplate.Options.ImageConfig
	menu := Menu{Name: "imageConfig", Default: source.Spawner.Default, Options: make([]*berth.Option, len(source.Values))}
	for i := range source.Values {
		menu.Options[i] = &source.Values[i].Option
	}
	return menu
}

// Sizes returns the kind's menu of sizes.
func Sizes(k *berth.WorkspaceKind) Menu {
	source := &k.Spec.PodTemplate.Options.PodConfig
	menu := Menu{Name: "podConfig", Default: source.Spawner.Default, Options: make([]*berth.Option, len(source.Values))}
	for i := range source.Values {
		menu.Options[i] = &source.Values[i].Option
	}
	return menu
}

// Chosen fills in the kind's default for each menu from which nothing is picked.
func Chosen(k *berth.WorkspaceKind, picked berth.WorkspaceOptions) berth.WorkspaceOptions {
	menus := &k.Spec.PodTemplate.Options
	return berth.WorkspaceOptions{
		ImageConfig: cmp.Or(picked.ImageConfig, menus.ImageConfig.Spawner.Default),
		PodConfig:   cmp.Or(picked.PodConfig, menus.PodConfig.Spawner.Default),
	}
}

// Index returns the position of the option with this id, or -1.
func (m Menu) Index(id berth.OptionID) int {
	return slices.IndexFunc(m.Options, func(option *berth.Option) bool { return option.ID == id })
}

// Find returns the option with this id, or nil.
func (m Menu) Find(id berth.OptionID) *berth.Option {
	if i := m.Index(id); i >= 0 {
		return m.Options[i]
	}
	return nil
}

// Choices lists the menu's ids for a message.
func (m Menu) Choices() string {
	ids := make([]string, len(m.Options))
	for i, option := range m.Options {
		ids[i] = strconv.Quote(string(option.ID))
	}
	return operator.Truncate(strings.Join(ids, ", "), maxListBytes)
}

// Follow walks the redirects that start at an option. An unknown id, a dead end and a cycle are errors.
func (m Menu) Follow(id berth.OptionID) (berth.ResolvedOption, error) {
	option := m.Find(id)
	if option == nil {
		return berth.ResolvedOption{}, fmt.Errorf("%s %q is not on the menu; choose one of %s", m.Name, id, m.Choices())
	}
	var chain []berth.RedirectHop
	for option.Redirect != nil {
		hop := berth.RedirectHop{Source: option.ID, Target: option.Redirect.To}
		chain = append(chain, hop)
		if slices.ContainsFunc(chain, func(earlier berth.RedirectHop) bool { return earlier.Source == hop.Target }) {
			return berth.ResolvedOption{}, fmt.Errorf("%s %w, %s; an admin must remove one", m.Name, ErrRedirectCycle, describe(chain))
		}
		if option = m.Find(hop.Target); option == nil {
			return berth.ResolvedOption{}, fmt.Errorf("%s %q redirects to %q, which is not on the menu; an admin must add it or remove the redirect",
				m.Name, hop.Source, hop.Target)
		}
	}
	return berth.ResolvedOption{Desired: option.ID, RedirectChain: chain}, nil
}

func describe(chain []berth.RedirectHop) string {
	ids := make([]string, 0, len(chain)+1)
	ids = append(ids, strconv.Quote(string(chain[0].Source)))
	for _, hop := range chain {
		ids = append(ids, strconv.Quote(string(hop.Target)))
	}
	return operator.Truncate(strings.Join(ids, " -> "), maxListBytes)
}
