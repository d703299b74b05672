package admission

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

// invalid turns the messages of one of Kubernetes' string checks into field errors.
func invalid(at *field.Path, value string, check func(string) []string) field.ErrorList {
	messages := check(value)
	problems := make(field.ErrorList, len(messages))
	for i, message := range messages {
		problems[i] = field.Invalid(at, value, message)
	}
	return problems
}

func checkPodMetadata(metadata berth.PodMetadata, at *field.Path) field.ErrorList {
	return slices.Concat(checkLabels(metadata.Labels, at.Child("labels")), checkAnnotations(metadata.Annotations, at.Child("annotations")))
}

func checkLabels(labels map[string]string, at *field.Path) field.ErrorList {
	return slices.Concat(metavalidation.ValidateLabels(labels, at), checkUnreserved(labels, at))
}

func checkAnnotations(annotations map[string]string, at *field.Path) field.ErrorList {
	return slices.Concat(apivalidation.ValidateAnnotations(annotations, at), checkUnreserved(annotations, at))
}

func checkUnreserved(metadata map[string]string, at *field.Path) field.ErrorList {
	var problems field.ErrorList
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		domain, _, qualified := strings.Cut(strings.ToLower(key), "/")
		if qualified && strings.HasSuffix("."+domain, "."+berth.GroupVersion.Group) {
			problems = append(problems, field.Invalid(at, key, "keys under berth.dev are reserved for Berth"))
		}
	}
	return problems
}

func checkSelector(selector *metav1.LabelSelector, at *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, at)
}

func checkTolerations(tolerations []corev1.Toleration, at *field.Path) field.ErrorList {
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	var problems field.ErrorList
	for i, t := range tolerations {
		at := at.Index(i)
		if t.Key != "" {
			problems = append(problems, metavalidation.ValidateLabelName(t.Key, at.Child("key"))...)
		} else if t.Operator != corev1.TolerationOpExists {
			problems = append(problems, field.Required(at.Child("key"), "only the operator Exists may go without a key"))
		}
		if t.Operator == corev1.TolerationOpExists && t.Value != "" {
			problems = append(problems, field.Invalid(at.Child("value"), t.Value, "the operator Exists takes no value"))
		}
		problems = append(problems, invalid(at.Child("value"), t.Value, validation.IsValidLabelValue)...)
		if operators := []corev1.TolerationOperator{corev1.TolerationOpEqual, corev1.TolerationOpExists}; t.Operator != "" && !slices.Contains(operators, t.Operator) {
			problems = append(problems, field.NotSupported(at.Child("operator"), t.Operator, operators))
		}
		if t.Effect != "" && !slices.Contains(effects, t.Effect) {
			problems = append(problems, field.NotSupported(at.Child("effect"), t.Effect, effects))
		}
		if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
			problems = append(problems, field.Invalid(at.Child("effect"), t.Effect, "tolerationSeconds needs the effect NoExecute"))
		}
	}
	return problems
}

// checkEnv refuses now what a member's API server would refuse after the old pod had been stopped.
func checkEnv(env []corev1.EnvVar, at *field.Path) field.ErrorList {
	var problems field.ErrorList
	for i, v := range env {
		at := at.Index(i)
		problems = append(problems, invalid(at.Child("name"), v.Name, validation.IsRelaxedEnvVarName)...)
		if strings.ContainsRune(v.Value, 0) {
			problems = append(problems, field.Invalid(at.Child("value"), field.OmitValueType{}, "must not contain a NUL byte"))
		}
		if v.ValueFrom == nil {
			continue
		}
		if v.Value != "" {
			problems = append(problems, field.Forbidden(at.Child("valueFrom"), "set only one of value and valueFrom"))
		}
		problems = append(problems, checkEnvSource(v.ValueFrom, at.Child("valueFrom"))...)
	}
	return problems
}

func checkEnvSource(source *corev1.EnvVarSource, at *field.Path) field.ErrorList {
	var problems field.ErrorList
	if !exactlyOne(source.FieldRef != nil, source.ResourceFieldRef != nil, source.ConfigMapKeyRef != nil, source.SecretKeyRef != nil, source.FileKeyRef != nil) {
		problems = append(problems, field.Invalid(at, field.OmitValueType{}, "set exactly one source"))
	}
	checkKey := func(at *field.Path, name, key string) {
		if name == "" {
			problems = append(problems, field.Required(at.Child("name"), ""))
		}
		problems = append(problems, invalid(at.Child("key"), key, validation.IsConfigMapKey)...)
	}
	if ref := source.SecretKeyRef; ref != nil {
		checkKey(at.Child("secretKeyRef"), ref.Name, ref.Key)
	}
	if ref := source.ConfigMapKeyRef; ref != nil {
		checkKey(at.Child("configMapKeyRef"), ref.Name, ref.Key)
	}
	return problems
}

func checkEnvFrom(sources []corev1.EnvFromSource, at *field.Path) field.ErrorList {
	var problems field.ErrorList
	for i, source := range sources {
		at := at.Index(i)
		if source.Prefix != "" {
			problems = append(problems, invalid(at.Child("prefix"), source.Prefix, validation.IsRelaxedEnvVarName)...)
		}
		switch secret, config := source.SecretRef, source.ConfigMapRef; {
		case !exactlyOne(secret != nil, config != nil):
			problems = append(problems, field.Invalid(at, field.OmitValueType{}, "set exactly one of secretRef and configMapRef"))
		case secret != nil:
			problems = append(problems, invalid(at.Child("secretRef", "name"), secret.Name, validation.IsDNS1123Subdomain)...)
		default:
			problems = append(problems, invalid(at.Child("configMapRef", "name"), config.Name, validation.IsDNS1123Subdomain)...)
		}
	}
	return problems
}

func checkHook(hook *corev1.LifecycleHandler, at *field.Path) field.ErrorList {
	switch {
	case hook == nil:
	case !exactlyOne(hook.Exec != nil, hook.HTTPGet != nil, hook.TCPSocket != nil, hook.Sleep != nil):
		return field.ErrorList{field.Invalid(at, field.OmitValueType{}, "set exactly one action, such as exec, httpGet or sleep")}
	case hook.Exec != nil && len(hook.Exec.Command) == 0:
		return field.ErrorList{field.Required(at.Child("exec", "command"), "")}
	}
	return nil
}

func exactlyOne(present ...bool) bool {
	first := slices.Index(present, true)
	return first >= 0 && !slices.Contains(present[first+1:], true)
}
