package importer

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
	"github.com/berth-project/berth/hub/internal/kind"
)

// output collects the objects to print, and prints equal ones once.
type output struct {
	nodes []*manifest.Node
	last  map[identity]printed
}

type printed struct {
	source *object
	node   *manifest.Node
}

// workspace is a converted Workspace or Notebook.
type workspace struct {
	*berth.Workspace

	// kind is nil if the input lacks it.
	kind *berth.WorkspaceKind
	// generated is true for a kind that was made for this workspace and any like it.
	generated bool
}

func addWorkspace(out *output, source *object, w workspace) {
	if source.err != nil {
		return
	}
	if w.generated {
		add(out, source, w.kind)
	}
	add(out, source, w.Workspace)
	if w.kind == nil {
		return
	}
	if _, err := kind.Resolve(w.kind, w.Workspace); err != nil {
		source.warnf(source.root.Key("spec"), "will not start until this is fixed: %v", err)
	}
}

func add[T *berth.Workspace | *berth.WorkspaceKind](out *output, source *object, converted T) {
	node, err := manifest.From(converted)
	if err != nil {
		source.Invalid(source.root.Key("spec"), err)
		return
	}
	out.addNode(source, node)
}

func (out *output) addNode(source *object, node *manifest.Node) {
	id, at := identify(node), source.root.Key("metadata", "name")
	if earlier, found := out.last[id]; found && id.name != "" {
		where := fmt.Sprintf("%s:%d", earlier.source.file, earlier.source.root.Line)
		switch {
		case reflect.DeepEqual(earlier.node.Plain(), node.Plain()):
			return
		case earlier.source.kind != source.kind:
			source.Invalid(at, fmt.Errorf("would become the same %s as the %s at %s; rename one", id.kind, earlier.source.kind, where))
		default:
			source.warnf(at, "differs from the object of this name at %s; both are printed, and this one wins when they are applied", where)
		}
	}
	if out.last == nil {
		out.last = map[identity]printed{}
	}
	out.last[id] = printed{source, node}
	out.nodes = append(out.nodes, node)
}

func berthType(name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: berth.GroupVersion.String(), Kind: name}
}

// generatedKind names a hidden kind by its content, so that equal ones are shared and different ones
// never meet, even across separate imports.
func generatedKind(prefix string, spec *berth.WorkspaceKindSpec) *berth.WorkspaceKind {
	spec.Spawner.Hidden = true
	content, err := json.Marshal(spec)
	utilruntime.Must(err) // the value was decoded from JSON
	sum := sha256.Sum256(content)
	return &berth.WorkspaceKind{
		TypeMeta:   berthType(kindWorkspaceKind),
		ObjectMeta: metav1.ObjectMeta{Name: prefix + "-" + hex.EncodeToString(sum[:8])},
		Spec:       *spec,
	}
}
