package console

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

const (
	fieldImage = "image"
	fieldSize  = "size"

	deniedHere = "Not available here"
)

// menus are a kind's two menus as one namespace may pick from them.
type menus struct{ Images, Sizes menu }

type menu struct {
	Field, Legend string
	Choices       []choice
	// Picked is empty if nothing may be picked.
	Picked berth.OptionID
}

type choice struct {
	*berth.Option

	// Denied is why it cannot be picked, if it cannot.
	Denied  string
	Outlook notice
}

func pickedOptions(v *visit) berth.WorkspaceOptions {
	return berth.WorkspaceOptions{ImageConfig: berth.OptionID(v.r.FormValue(fieldImage)), PodConfig: berth.OptionID(v.r.FormValue(fieldSize))}
}

func (c *Console) labelsOf(v *visit, name string) (map[string]string, error) {
	var namespace corev1.Namespace
	if err := c.cache.Get(v.ctx, client.ObjectKey{Name: name}, &namespace, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading namespace %q: %w", name, err)
	}
	return namespace.Labels, nil
}

// menusFor judges images by themselves, and sizes with the picked image, so that no two picks lock each
// other in. present is what an existing workspace has, which stays on offer.
func menusFor(k *berth.WorkspaceKind, namespace map[string]string, present, asked berth.WorkspaceOptions) (m menus) {
	m.Images = offer(kind.Images(k), present.ImageConfig, asked.ImageConfig, func(id berth.OptionID) kind.Ruling {
		return kind.FilterFor(k, namespace, berth.WorkspaceOptions{ImageConfig: id}).Rule(berth.FilterScopeImage)
	})
	m.Sizes = offer(kind.Sizes(k), present.PodConfig, asked.PodConfig, func(id berth.OptionID) kind.Ruling {
		filter := kind.FilterFor(k, namespace, berth.WorkspaceOptions{ImageConfig: m.Images.Picked, PodConfig: id})
		ruling := filter.Rule(berth.FilterScopePod)
		if image := filter.Rule(berth.FilterScopeImage); image.Denied && !ruling.Denied {
			ruling.Denied, ruling.Reason = true, image.Reason
		}
		return ruling
	})
	m.Images.Field, m.Images.Legend, m.Sizes.Field, m.Sizes.Legend = fieldImage, "Image", fieldSize, "Size"
	return m
}

func offer(from kind.Menu, present, asked berth.OptionID, rule func(berth.OptionID) kind.Ruling) (m menu) {
	var allowed []berth.OptionID
	for _, option := range from.Options {
		switch ruling := rule(option.ID); {
		case option.ID != present && (option.Spawner.Hidden || ruling.Hidden):
		case option.ID != present && ruling.Denied:
			m.Choices = append(m.Choices, choice{Option: option, Denied: cmp.Or(ruling.Reason, deniedHere)})
		default:
			m.Choices, allowed = append(m.Choices, choice{Option: option}), append(allowed, option.ID)
		}
	}
	for _, id := range append([]berth.OptionID{asked, present, from.Default}, allowed...) {
		if slices.Contains(allowed, id) {
			m.Picked = id
			break
		}
	}
	return m
}
