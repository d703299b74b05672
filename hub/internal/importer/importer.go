// Package importer turns Kubeflow's manifests into Berth's. It needs no cluster, and the same input
// always gives the same output.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

// Input is one file.
type Input struct {
	// Name is what warnings and errors call the file.
	Name   string
	Reader io.Reader
}

// Options shape the output.
type Options struct {
	// JSON asks for one JSON List instead of YAML documents.
	JSON bool
}

// Run converts the inputs as one set, so a Workspace may be in another file than its kind. It writes
// nothing if any input fails. Each warning is one printable line that names file, line, object and field.
func Run(inputs []Input, out io.Writer, opts Options) (warnings []string, err error) {
	objects, warnings, err := readAll(inputs)
	if err != nil {
		return nil, err
	}
	results := convertAll(objects)
	for _, o := range objects {
		if o.err != nil {
			return nil, o.err
		}
		warnings = append(warnings, o.sortedWarnings()...)
	}
	encode := manifest.YAML
	if opts.JSON {
		encode = manifest.JSON
	}
	text, err := encode(results)
	if err != nil {
		return nil, err
	}
	if _, err := out.Write(text); err != nil {
		return nil, fmt.Errorf("write the manifests: %w", err)
	}
	return warnings, nil
}

func readAll(inputs []Input) (objects []*object, warnings []string, err error) {
	var reader manifest.Reader
	for _, input := range inputs {
		documents, err := reader.Read(input.Name, input.Reader)
		if err != nil {
			return nil, nil, err
		}
		before := len(objects)
		for _, document := range documents {
			if objects, err = appendObjects(objects, input.Name, document, typeMeta{}); err != nil {
				return nil, nil, err
			}
		}
		if len(objects) == before {
			warnings = append(warnings, manifest.Printable(input.Name+": holds no objects"))
		}
	}
	if len(objects) == 0 {
		if len(inputs) == 1 {
			return nil, nil, &manifest.Error{File: inputs[0].Name, Err: errors.New("holds no objects")}
		}
		return nil, nil, errors.New("no input holds any objects")
	}
	return objects, warnings, nil
}

// convertAll returns the objects to print, in an order in which they can be applied. Warnings and
// errors are left on the objects that they came from.
func convertAll(objects []*object) []*manifest.Node {
	for _, o := range objects {
		cleanMetadata(o)
	}
	known := survey(objects)
	var out output
	for _, o := range objects {
		if o.isKubeflow(kindWorkspaceKind) {
			converted := convertKind(o)
			known.addKind(converted)
			add(&out, o, converted.kind)
		}
	}
	for _, o := range objects {
		switch {
		case o.isKubeflow(kindWorkspaceKind):
		case o.isKubeflow(kindWorkspace):
			addWorkspace(&out, o, convertWorkspace(o, known))
		case o.isKubeflow(kindNotebook):
			addWorkspace(&out, o, convertNotebook(o))
		default:
			out.addNode(o, passThrough(o, known))
		}
	}
	slices.SortStableFunc(out.nodes, func(a, b *manifest.Node) int { return cmp.Compare(applyOrder(a), applyOrder(b)) })
	return out.nodes
}

func applyOrder(n *manifest.Node) int {
	switch n.Get("kind").Text() {
	case "Namespace":
		return 0
	case kindWorkspaceKind:
		return 2
	case kindWorkspace:
		return 3
	}
	return 1
}
