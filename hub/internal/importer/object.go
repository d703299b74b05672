package importer

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

const (
	kubeflowGroup = "kubeflow.org"

	kindWorkspace     = "Workspace"
	kindWorkspaceKind = "WorkspaceKind"
	kindNotebook      = "Notebook"
	kindClaim         = "PersistentVolumeClaim"
	kindSecret        = "Secret"
	kindConfigMap     = "ConfigMap"
)

type typeMeta struct{ apiVersion, kind string }

// identity is what makes two manifests the same object.
type identity struct{ group, kind, namespace, name string }

func identify(n *manifest.Node) identity {
	return identity{
		group:     groupOf(n.Get("apiVersion").Text()),
		kind:      n.Get("kind").Text(),
		namespace: n.Get("metadata", "namespace").Text(),
		name:      n.Get("metadata", "name").Text(),
	}
}

func groupOf(apiVersion string) string {
	if group, _, found := strings.Cut(apiVersion, "/"); found {
		return group
	}
	return ""
}

func (id identity) String() string {
	return strings.TrimSpace(fmt.Sprintf("%.63s %.317s", id.kind, path.Join(id.namespace, id.name)))
}

// object is one manifest of the input, with what was found wrong with it.
type object struct {
	identity

	file     string
	root     manifest.Field
	warnings []warning
	// exported is true for an object that came from an API server, and so has its defaults.
	exported bool
	// err is the first fault that stops the import.
	err error
}

type warning struct {
	line int
	text string
}

// appendObjects adds a document's object, or those of a list. The items of a typed list, such as a
// NotebookList, may leave their type to the list.
func appendObjects(objects []*object, file string, n *manifest.Node, implied typeMeta) ([]*object, error) {
	own := typeMeta{cmp.Or(n.Get("apiVersion").Text(), implied.apiVersion), cmp.Or(n.Get("kind").Text(), implied.kind)}
	itemKind, namedList := strings.CutSuffix(own.kind, "List")
	items, forItems := n.Items, typeMeta{}
	switch listed := n.Get("items"); {
	case n.Items != nil:
	case own.apiVersion == "" || own.kind == "":
		return nil, &manifest.Error{File: file, Line: n.Line, Err: errors.New("not a Kubernetes object: it needs apiVersion and kind")}
	case misspelled(own.kind):
		line := manifest.Root(n).Key("kind").Line
		return nil, &manifest.Error{File: file, Line: line, Err: fmt.Errorf("%.100q is not a kind; check its spelling and case", own.kind)}
	case namedList && listed != nil:
		if listed.Items == nil && !listed.IsNull() {
			return nil, &manifest.Error{File: file, Line: listed.Line, Err: errors.New("items must be a list")}
		}
		if items = listed.Items; itemKind != "" {
			forItems = typeMeta{own.apiVersion, itemKind}
		}
	default:
		n.Ensure("apiVersion").Scalar, n.Ensure("kind").Scalar = own.apiVersion, own.kind
		return append(objects, &object{identity: identify(n), file: file, root: manifest.Root(n)}), nil
	}
	for _, item := range items {
		var err error
		if objects, err = appendObjects(objects, file, item, forItems); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

var kindName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// misspelled catches a kind that would pass through, unconverted, when it was meant as one of ours.
func misspelled(kind string) bool {
	meant := func(known string) bool { return kind != known && strings.EqualFold(kind, known) }
	return !kindName.MatchString(kind) ||
		slices.ContainsFunc([]string{"List", kindWorkspace, kindWorkspaceKind, kindNotebook, kindClaim, kindSecret, kindConfigMap}, meant)
}

func (o *object) isKubeflow(kind string) bool { return o.group == kubeflowGroup && o.kind == kind }

func (o *object) isCore(kind string) bool { return o.group == "" && o.kind == kind }

func (o *object) warnf(at manifest.Field, format string, args ...any) {
	text := fmt.Sprintf("%s:%d: %s: %.500s: %s", o.file, at.Line, o.identity, at.Path, fmt.Sprintf(format, args...))
	o.warnings = append(o.warnings, warning{at.Line, manifest.Printable(text)})
}

func (o *object) sortedWarnings() []string {
	slices.SortStableFunc(o.warnings, func(a, b warning) int { return cmp.Compare(a.line, b.line) })
	texts := make([]string, len(o.warnings))
	for i, w := range o.warnings {
		texts[i] = w.text
	}
	return texts
}

// Unknown implements [manifest.Report].
func (o *object) Unknown(at manifest.Field) { o.warnf(at, "unknown field; left out") }

// Invalid implements [manifest.Report].
func (o *object) Invalid(at manifest.Field, err error) {
	if o.err == nil {
		o.err = &manifest.Error{File: o.file, Line: at.Line, Err: fmt.Errorf("%s: %.500s: %w", o.identity, at.Path, err)}
	}
}

// require refuses an object that Kubeflow would have refused for a missing field, which is also how a
// file that was cut short shows.
func (o *object) require(fields ...manifest.Field) {
	for _, at := range fields {
		if at.Node.IsNull() || at.Node.Scalar == "" || at.Node.Items != nil && len(at.Node.Items) == 0 {
			o.Invalid(at, errors.New("is required"))
		}
	}
}

func (o *object) requireVersion(versions ...string) {
	at := o.root.Key("apiVersion")
	if !slices.Contains(versions, path.Base(at.Node.Text())) {
		o.Invalid(at, fmt.Errorf("only %s can be imported", strings.Join(versions, ", ")))
	}
}
