package main

import (
	"flag"

	"sigs.k8s.io/yaml"

	"github.com/berth-project/berth/hub"
)

func addConsoleFlags(console *hub.ConsoleOptions) {
	flag.BoolVar(&console.Enabled, "console", false, "serve the web console; needs --gateway-domain")
	flag.Func("namespace-rule", "what a group's members get at their first sign-in, in JSON (repeatable)", func(text string) error {
		var rule hub.NamespaceRule
		err := yaml.UnmarshalStrict([]byte(text), &rule)
		console.NamespaceRules = append(console.NamespaceRules, rule)
		return err
	})
}
