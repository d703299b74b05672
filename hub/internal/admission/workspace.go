package admission

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/kind"
)

func podTemplatePath() *field.Path { return field.NewPath("spec", "podTemplate") }

// workspaceEdit is a workspace beside what it was. On a create, it was empty.
type workspaceEdit struct {
	created   bool
	old, next *berth.Workspace
}

func (s *server) checkWorkspace(ctx context.Context, c change[berth.Workspace], f *findings) error {
	if c.next == nil {
		return nil
	}
	edit := workspaceEdit{created: c.old == nil, old: c.old, next: c.next}
	if edit.created {
		edit.old = &berth.Workspace{}
	}
	if edit.created && (c.request.Namespace == s.hubNamespace || c.request.Namespace == berth.HostedNamespace) {
		f.refuse(field.Forbidden(field.NewPath("metadata", "namespace"),
			fmt.Sprintf("namespace %q holds Berth's own Secrets; create the workspace in another", c.request.Namespace)))
		return nil
	}
	if edit.created && c.request.Namespace == member.StorageNamespace {
		f.refuse(field.Forbidden(field.NewPath("metadata", "namespace"),
			fmt.Sprintf("members keep namespace %q for Berth's node daemons; create the workspace in another", member.StorageNamespace)))
		return nil
	}
	edit.checkPlacement(f)
	edit.checkFailover(f)
	f.refuse(checkStorage(grantedStorage(edit.old), edit.next.Spec.Storage)...)
	if err := s.checkOwner(ctx, c.request.UserInfo, edit, f); err != nil {
		return err
	}
	if err := s.checkPriority(ctx, edit, f); err != nil {
		return err
	}
	if err := s.checkClaims(ctx, c.request.UserInfo, edit, f); err != nil {
		return err
	}
	if err := s.checkReferences(ctx, c.request.UserInfo, edit, f); err != nil {
		return err
	}
	before, after := &edit.old.Spec.PodTemplate, &edit.next.Spec.PodTemplate
	if !edit.created && !differ(before, after) && !edit.changesLayout() {
		return nil // a pause or a resume never depends on the kind
	}
	if differ(before.PodMetadata, after.PodMetadata) {
		f.refuse(checkPodMetadata(after.PodMetadata, podTemplatePath().Child("podMetadata"))...)
	}
	if differ(before.Env, after.Env) {
		f.refuse(checkEnv(after.Env, podTemplatePath().Child("env"))...)
	}
	fit, accepted, err := edit.fitKind(ctx, s.client)
	if err != nil || !accepted {
		// The cache may lack a kind, an option or a label that was written a moment ago.
		if fit, _, err = edit.fitKind(ctx, s.live); err != nil {
			return err
		}
	}
	f.refuse(fit.problems...)
	f.warnings = append(f.warnings, fit.warnings...)
	return nil
}

func (e workspaceEdit) checkPlacement(f *findings) {
	placement, at := e.next.Spec.Placement, field.NewPath("spec", "placement")
	if !differ(e.old.Spec.Placement, placement) {
		return
	}
	f.refuse(checkSelector(placement.ClusterSelector, at.Child("clusterSelector"))...)
	f.refuse(checkTolerations(placement.Tolerations, at.Child("tolerations"))...)
	f.refuse(checkPreferences(placement.PreferredClusters, at.Child("preferredClusters"))...)
}

// fitKind checks the workspace against its kind. accepted is true if the kind exists and has no objection.
func (e workspaceEdit) fitKind(ctx context.Context, c client.Reader) (f findings, accepted bool, err error) {
	k, err := getKind(ctx, c, string(e.next.Spec.Kind))
	if apierrors.IsNotFound(err) {
		f.warn("WorkspaceKind %q does not exist; the workspace shows Error until an admin creates it", e.next.Spec.Kind)
		e.checkMounts(&berth.KindPodTemplate{}, &f)
		return f, false, nil
	}
	if err != nil {
		return f, false, err
	}
	var namespace corev1.Namespace
	if len(k.Spec.FilterRules) > 0 {
		if err := c.Get(ctx, client.ObjectKey{Name: e.next.Namespace}, &namespace); err != nil {
			return f, false, fmt.Errorf("read namespace %q: %w", e.next.Namespace, err)
		}
	}
	if spawner := k.Spec.Spawner; e.created && spawner.Deprecated {
		f.warn("WorkspaceKind %q is deprecated%s", k.Name, quotedDetail(spawner.DeprecationMessage))
	}
	e.checkOptions(k, &f)
	e.checkFilters(k, namespace.Labels, &f)
	e.checkMounts(&k.Spec.PodTemplate, &f)
	e.checkOverrides(k, &f)
	return f, len(f.problems) == 0, nil
}

// quotedDetail ends a message with an admin's text, which may hold anything.
func quotedDetail(text string) string {
	if text == "" {
		return ""
	}
	return fmt.Sprintf(": %q", text)
}

func (e workspaceEdit) checkOptions(k *berth.WorkspaceKind, f *findings) {
	check := func(menu kind.Menu, before, after berth.OptionID) {
		if after == before || after == "" {
			return
		}
		switch option := menu.Find(after); {
		case option == nil:
			f.refuse(field.Invalid(podTemplatePath().Child("options", menu.Name), after,
				fmt.Sprintf("WorkspaceKind %q has no such option; choose one of %s", k.Name, menu.Choices())))
		case option.Redirect != nil:
			var note string
			if option.Redirect.Message != nil {
				note = option.Redirect.Message.Text
			}
			f.warn("%s %q is superseded by %q%s", menu.Name, after, option.Redirect.To, quotedDetail(note))
		}
	}
	before, after := e.old.Spec.PodTemplate.Options, e.next.Spec.PodTemplate.Options
	check(kind.Images(k), before.ImageConfig, after.ImageConfig)
	check(kind.Sizes(k), before.PodConfig, after.PodConfig)
}

func (e workspaceEdit) checkMounts(admin *berth.KindPodTemplate, f *findings) {
	if differ(&e.old.Spec.PodTemplate.Volumes, &e.next.Spec.PodTemplate.Volumes) || e.changesLayout() {
		f.refuse(kind.CheckMounts(admin, &e.next.Spec)...)
	}
}

func (e workspaceEdit) checkOverrides(k *berth.WorkspaceKind, f *findings) {
	admin, before, after := &k.Spec.PodTemplate, &e.old.Spec.PodTemplate, &e.next.Spec.PodTemplate
	for i, v := range after.Env {
		taken := slices.ContainsFunc(admin.ExtraEnv, func(set corev1.EnvVar) bool { return set.Name == v.Name })
		if taken && !slices.ContainsFunc(before.Env, func(old corev1.EnvVar) bool { return !differ(old, v) }) {
			f.refuse(field.Invalid(podTemplatePath().Child("env").Index(i).Child("name"), v.Name,
				fmt.Sprintf("WorkspaceKind %q sets this variable; remove it", k.Name)))
		}
	}
	if !differ(before.PodMetadata, after.PodMetadata) {
		return
	}
	warn := func(what string, owners, admins map[string]string) {
		for _, key := range slices.Sorted(maps.Keys(owners)) {
			if value, set := admins[key]; set && value != owners[key] {
				f.warn("pod %s %q has no effect: WorkspaceKind %q sets it", what, key, k.Name)
			}
		}
	}
	warn("label", after.PodMetadata.Labels, admin.PodMetadata.Labels)
	warn("annotation", after.PodMetadata.Annotations, admin.PodMetadata.Annotations)
}
