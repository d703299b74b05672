package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	corev1 "k8s.io/api/core/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// maxNameLength leaves a workspace's name whole in its host name.
const maxNameLength = 42

// extras are the rows of a form's lists, without the empty ones.
type extras struct{ Data, Secrets, Env []extra }

// extra is a claim or a Secret with its path, or a variable with its value.
type extra struct {
	Name, Value string
	Writable    bool
}

func readExtras(form url.Values) extras {
	rows := func(list string) (found []extra) {
		values, modes := form[list+"-value"], form[list+"-mode"]
		for i, name := range form[list+"-name"] {
			row := extra{Name: strings.TrimSpace(name), Writable: i < len(modes) && modes[i] == "write"}
			if i < len(values) {
				row.Value = values[i]
			}
			if row.Name+row.Value != "" {
				found = append(found, row)
			}
		}
		return found
	}
	return extras{rows("data"), rows("secret"), rows("env")}
}

// mountPath defaults to a directory of the object's name.
func (e extra) mountPath(parent string) berth.MountPath {
	if path := strings.TrimSpace(e.Value); path != "" {
		return berth.MountPath(path)
	}
	return berth.MountPath(parent + e.Name)
}

func (e extras) addTo(pod *berth.WorkspacePodTemplate) {
	for _, row := range e.Data {
		pod.Volumes.Data = append(pod.Volumes.Data, berth.DataVolume{PVCName: berth.ObjectName(row.Name), MountPath: row.mountPath("/data/"), ReadOnly: !row.Writable})
	}
	for _, row := range e.Secrets {
		pod.Volumes.Secrets = append(pod.Volumes.Secrets, berth.SecretVolume{SecretName: berth.ObjectName(row.Name), MountPath: row.mountPath("/secrets/")})
	}
	for _, row := range e.Env {
		// The value is literal, and the kubelet would expand $(NAME) and $$.
		pod.Env = append(pod.Env, corev1.EnvVar{Name: row.Name, Value: strings.ReplaceAll(row.Value, "$", "$$")})
	}
}

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

// nameFor makes an object's name of whatever a person calls their workspace. It is empty if no letter carries over.
func nameFor(title string) string {
	bare := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKD.String(title))
	name := strings.TrimLeft(unfitForName.ReplaceAllString(bare, "-"), "-")
	return strings.TrimRight(name[:min(len(name), maxNameLength)], "-")
}

// proposal leaves all checks that it can to the API server.
func proposal(v *visit, k *berth.WorkspaceKind, view *formView) (_ *berth.Workspace, err error) {
	title := v.field("name")
	if title == "" {
		return nil, refuse(http.StatusUnprocessableEntity, "Give the workspace a name.")
	}
	ws := &berth.Workspace{Spec: berth.WorkspaceSpec{Kind: berth.ObjectName(k.Name)}}
	if ws.Namespace, ws.Name = view.Namespace, nameFor(title); ws.Name == "" {
		ws.GenerateName = "workspace-"
	}
	if ws.Name != title {
		ws.Spec.DisplayName = title
	}
	ws.Spec.PodTemplate.Options = pickedOptions(v)
	view.Extras.addTo(&ws.Spec.PodTemplate)
	if address := v.field("git-url"); address != "" {
		ws.Spec.Git = &berth.GitSource{URL: address, Ref: v.field("git-ref"), SecretName: berth.ObjectName(v.field("git-secret"))}
	}
	home := berth.WorkspaceStorage{}
	if k.Spec.Storage == nil {
		if home.Type = berth.StorageEphemeral; v.field("keep") != "" {
			home.Type = berth.StorageAsync
		}
	}
	if size := v.field(fieldHomeSize); size != "" {
		home.Size, err = parseHomeSize(size)
	}
	if home.Type != "" || home.Size != nil {
		ws.Spec.Storage = &home // the kind has the rest
	}
	return ws, err
}
