package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/net/http/httpguts"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

// kindEdit is a kind beside what it was. On a create it was empty, so all that it has counts as changed.
type kindEdit struct{ old, next *berth.WorkspaceKind }

func (s *server) checkKind(ctx context.Context, c change[berth.WorkspaceKind], f *findings) error {
	switch {
	case c.next == nil && c.old == nil:
		return nil
	case c.next == nil:
		return s.checkKindUnused(ctx, c.old.Name)
	case c.old == nil:
		kindEdit{&berth.WorkspaceKind{}, c.next}.check(f)
		return nil
	}
	edit := kindEdit{c.old, c.next}
	edit.check(f)
	return s.checkOptionsUnused(ctx, edit, f)
}

func (e kindEdit) check(f *findings) {
	before, after, at := &e.old.Spec.PodTemplate, &e.next.Spec.PodTemplate, podTemplatePath()
	if differ(before.PodMetadata, after.PodMetadata) {
		f.refuse(checkPodMetadata(after.PodMetadata, at.Child("podMetadata"))...)
	}
	if annotations := after.ServiceAccount.Annotations; differ(before.ServiceAccount.Annotations, annotations) {
		f.refuse(checkAnnotations(annotations, at.Child("serviceAccount", "annotations"))...)
	}
	if size := after.SharedMemorySize; size != nil && size.Sign() < 0 && differ(before.SharedMemorySize, size) {
		f.refuse(field.Invalid(at.Child("sharedMemorySize"), size.String(), "must not be negative"))
	}
	if differ(before.ExtraEnv, after.ExtraEnv) {
		f.refuse(checkEnv(after.ExtraEnv, at.Child("extraEnv"))...)
		for i, v := range after.ExtraEnv {
			e.checkTemplate(v.Value, at.Child("extraEnv").Index(i).Child("value"), f)
		}
	}
	if differ(before.EnvFrom, after.EnvFrom) {
		f.refuse(checkEnvFrom(after.EnvFrom, at.Child("envFrom"))...)
	}
	if hooks := after.Lifecycle; hooks != nil && differ(before.Lifecycle, hooks) {
		f.refuse(checkHook(hooks.PostStart, at.Child("lifecycle", "postStart"))...)
		f.refuse(checkHook(hooks.PreStop, at.Child("lifecycle", "preStop"))...)
	}
	portsChanged, probeChanged := differ(before.Ports, after.Ports), differ(before.ActivityProbe, after.ActivityProbe)
	if portsChanged {
		e.checkHeaders(f)
	}
	if probeChanged || portsChanged {
		e.checkActivityProbe(f)
	}
	if probeChanged || differ(e.old.Spec.ActivityRules, e.next.Spec.ActivityRules) {
		e.checkActivityRules(f)
	}
	if differ(e.old.Spec.FilterRules, e.next.Spec.FilterRules) {
		e.checkFilterRules(f)
	}
	checkMenu(kind.Images(e.old), kind.Images(e.next), f)
	checkMenu(kind.Sizes(e.old), kind.Sizes(e.next), f)
	e.checkImages(portsChanged, f)
	e.checkSizes(f)
	e.checkStorage(f)
	e.checkScheduling(f)
	e.checkExtras(f)
}

func (e kindEdit) hasPort(id berth.PortID) bool {
	return slices.ContainsFunc(e.next.Spec.PodTemplate.Ports, func(port berth.KindPort) bool { return port.ID == id })
}

func (e kindEdit) checkPortID(id berth.PortID, at *field.Path, f *findings) {
	if e.hasPort(id) {
		return
	}
	ports := e.next.Spec.PodTemplate.Ports
	ids := make([]berth.PortID, len(ports))
	for i, port := range ports {
		ids[i] = port.ID
	}
	f.refuse(field.Invalid(at, id, fmt.Sprintf("not in spec.podTemplate.ports, which has %q", ids)))
}

func (e kindEdit) checkTemplate(text string, at *field.Path, f *findings) {
	var unknown berth.PortID
	_, err := kind.Expand(text, func(id berth.PortID) string {
		if !e.hasPort(id) {
			unknown = id
			return ""
		}
		return kind.PathPrefix("namespace", "name", id)
	})
	if err != nil {
		f.refuse(field.Invalid(at, field.OmitValueType{}, err.Error()))
	} else if unknown != "" {
		f.warn("%s: httpPathPrefix %q gives nothing, since the kind has no such port", at, unknown)
	}
}

func (e kindEdit) checkHeaders(f *findings) {
	for i, port := range e.next.Spec.PodTemplate.Ports {
		if port.HTTPProxy == nil || port.HTTPProxy.RequestHeaders == nil {
			continue
		}
		at := podTemplatePath().Child("ports").Index(i).Child("httpProxy", "requestHeaders")
		e.checkHeaderValues(port.HTTPProxy.RequestHeaders.Set, at.Child("set"), f)
		e.checkHeaderValues(port.HTTPProxy.RequestHeaders.Add, at.Child("add"), f)
	}
}

func (e kindEdit) checkHeaderValues(headers map[string]string, at *field.Path, f *findings) {
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if httpguts.ValidHeaderFieldName(name) {
			e.checkTemplate(headers[name], at.Key(name), f)
		} else {
			f.refuse(field.Invalid(at, name, "not the name of an HTTP header"))
		}
	}
}
