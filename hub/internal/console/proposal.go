package console

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

const (
	// maxNameLength leaves a workspace's name whole in its host name.
	maxNameLength = 42
	// maxDraftClaims bounds the claims that one forecast looks for.
	maxDraftClaims = 32
)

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

// askedRepository is nil if the form has no address.
func askedRepository(v *visit) *berth.GitSource {
	address := v.field("git-url")
	if address == "" {
		return nil
	}
	return &berth.GitSource{URL: address, Ref: v.field("git-ref"), Directory: v.field("git-directory"), SecretName: berth.ObjectName(v.field("git-secret"))}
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
	ws.Spec.Git = askedRepository(v)
	ws.Spec.Storage, err = view.askedHome()
	return ws, err
}

// askedHome leaves out what the kind has, and is nil if that is all. With an error it lacks only the size.
func (f *formView) askedHome() (_ *berth.WorkspaceStorage, err error) {
	home := berth.WorkspaceStorage{}
	if f.Home == nil {
		if home.Type = berth.StorageEphemeral; f.Keep {
			home.Type = berth.StorageAsync
		}
	}
	if f.AskedSize != "" {
		home.Size, err = parseHomeSize(f.AskedSize)
	}
	if home.Type == "" && home.Size == nil {
		return nil, err
	}
	return &home, err
}

// draft has all that the scheduler would see of the form so far. It skips what is still being typed.
func (f *formView) draft() (spec berth.WorkspaceSpec) {
	asked, _ := f.askedHome()
	spec.Storage = cmp.Or(f.Home.DeepCopy(), asked)
	if asked != nil {
		spec.Storage.Size = asked.Size
	}
	claims := slices.DeleteFunc(slices.Clone(f.Extras.Data), func(row extra) bool { return len(validation.IsDNS1123Subdomain(row.Name)) > 0 })
	extras{Data: claims[:min(len(claims), maxDraftClaims)]}.addTo(&spec.PodTemplate)
	return spec
}
