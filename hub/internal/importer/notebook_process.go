package importer

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/hub/internal/importer/manifest"
)

var notebookURL = regexp.MustCompile(`/notebook/([a-z0-9-]+)/([a-z0-9.-]+)/?`)

// replacePrefix replaces the Notebook's own URL path, which differs in Berth.
func (n *notebook) replacePrefix(text, with string) string {
	return notebookURL.ReplaceAllStringFunc(text, func(found string) string {
		parts := notebookURL.FindStringSubmatch(found)
		if parts[2] == n.name && (parts[1] == n.namespace || n.namespace == "") {
			return with
		}
		return found
	})
}

// usePrefixVariable has Kubernetes fill in the new URL path wherever the old one was spelled out.
func (n *notebook) usePrefixVariable(at manifest.Field, text *string) {
	if replaced := n.replacePrefix(*text, "$("+prefixVariable+")"); replaced != *text {
		n.warnf(at, "Kubeflow's URL path is replaced by $(%s), which ends in a slash", prefixVariable)
		*text = replaced
	}
}

// convertProxy carries over the two annotations that code-server and RStudio need.
func (n *notebook) convertProxy() {
	annotations := n.root.Key("metadata", "annotations")
	var proxy berth.HTTPProxy
	switch rewrite := annotations.Key(annotationRewrite); {
	case rewrite.Node.Text() == "/":
		proxy.RemovePathPrefix = true
	case n.replacePrefix(rewrite.Node.Text(), "") != "":
		n.warnf(rewrite, "has no effect: Berth can keep the URL path or remove it, but not replace it")
	}
	if at := annotations.Key(annotationHeaders); at.Node.Text() != "" {
		var headers map[string]string
		if json.Unmarshal([]byte(at.Node.Text()), &headers) != nil {
			n.warnf(at, "has no effect, as in Kubeflow: it is not a JSON map of strings")
		} else if len(headers) > 0 {
			for name, value := range headers {
				// A kind's header values are templates, and these were not.
				headers[name] = n.replacePrefix(strings.ReplaceAll(value, "{{", `{{ "{{" }}`), prefixTemplate(notebookPortID))
			}
			proxy.RequestHeaders = &berth.HeaderEdits{Set: headers}
		}
	}
	if proxy != (berth.HTTPProxy{}) {
		n.admin.Ports[0].HTTPProxy = &proxy
	}
}

func (n *notebook) convertProcess() {
	for i := range n.main.Command {
		n.usePrefixVariable(n.mainAt.Key("command").Index(i), &n.main.Command[i])
	}
	for i := range n.main.Args {
		n.usePrefixVariable(n.mainAt.Key("args").Index(i), &n.main.Args[i])
	}
	n.admin.Command, n.admin.Args = n.main.Command, n.main.Args
	n.admin.WorkingDir, n.admin.EnvFrom = cmp.Or(n.main.WorkingDir, notebookHome), n.main.EnvFrom
	if n.admin.Lifecycle = n.main.Lifecycle; n.main.Lifecycle != nil {
		n.convertHook(n.mainAt.Key("lifecycle", "postStart"), n.main.Lifecycle.PostStart)
		n.convertHook(n.mainAt.Key("lifecycle", "preStop"), n.main.Lifecycle.PreStop)
	}
	n.admin.ExtraEnv = []corev1.EnvVar{{Name: prefixVariable, Value: prefixTemplate(notebookPortID)}}
	n.owner.Env = n.convertEnv()
	n.admin.Probes = berth.KindProbes{
		StartupProbe:   n.convertProbe(n.mainAt.Key("startupProbe"), n.main.StartupProbe),
		LivenessProbe:  n.convertProbe(n.mainAt.Key("livenessProbe"), n.main.LivenessProbe),
		ReadinessProbe: n.convertProbe(n.mainAt.Key("readinessProbe"), n.main.ReadinessProbe),
	}
}

// convertEnv returns each variable once, with the value that the container saw.
func (n *notebook) convertEnv() []corev1.EnvVar {
	all := make([]corev1.EnvVar, 0, len(n.main.Env))
	written := map[string]bool{}
	for i, v := range n.main.Env {
		at := n.mainAt.Key("env").Index(i)
		switch n.require(at.Key("name")); {
		case v.Name == prefixVariable:
			n.warnf(at, "left out: %s is set to the workspace's URL path in Berth", prefixVariable)
			continue
		case written[v.Name]:
			n.warnf(at, "%q is set more than once; the last value is kept", v.Name)
		}
		written[v.Name] = true
		n.usePrefixVariable(at.Key("value"), &v.Value)
		all = append(all, v)
	}
	var env []corev1.EnvVar
	kept := map[string]bool{prefixVariable: true}
	for _, v := range slices.Backward(all) {
		if !kept[v.Name] {
			kept[v.Name] = true
			env = append(env, v)
		}
	}
	slices.Reverse(env)
	return env
}

// convertHook can only warn of the old URL path: Kubernetes expands no variables in a hook.
func (n *notebook) convertHook(at manifest.Field, hook *corev1.LifecycleHandler) {
	if hook == nil {
		return
	}
	var text string
	if hook.Exec != nil {
		text = strings.Join(hook.Exec.Command, " ")
	}
	if hook.HTTPGet != nil {
		n.numberPort(&hook.HTTPGet.Port)
		text = hook.HTTPGet.Path
	}
	if n.replacePrefix(text, "") != text {
		n.warnf(at, "kept, but it names Kubeflow's URL path; have it run a shell that reads $%s instead", prefixVariable)
	}
}

// convertProbe keeps a probe working although the names of ports and the URL path change.
func (n *notebook) convertProbe(at manifest.Field, probe *corev1.Probe) *corev1.Probe {
	if probe == nil {
		return nil
	}
	if get := probe.HTTPGet; get != nil && n.replacePrefix(get.Path, "") != get.Path {
		n.warnf(at.Key("httpGet", "path"), "names Kubeflow's URL path, so the probe now only checks that the port accepts connections")
		probe.HTTPGet, probe.TCPSocket = nil, &corev1.TCPSocketAction{Port: get.Port, Host: get.Host}
	}
	if probe.HTTPGet != nil {
		n.numberPort(&probe.HTTPGet.Port)
	}
	if probe.TCPSocket != nil {
		n.numberPort(&probe.TCPSocket.Port)
	}
	return probe
}

func (n *notebook) numberPort(port *intstr.IntOrString) {
	declared := n.main.Ports
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{{Name: "notebook-port", ContainerPort: notebookPort}}
	}
	for _, p := range declared {
		if port.Type == intstr.String && port.StrVal == p.Name {
			*port = intstr.FromInt32(p.ContainerPort)
		}
	}
}
