// Package deploy carries Berth's Helm charts and sample manifests, so that a program can install them
// without a checkout.
package deploy

import "embed"

// Charts holds charts/berth-hub and charts/berth-agent.
//
//go:embed all:charts
var Charts embed.FS

// Samples holds samples/NAME-kind.yaml and samples/NAME-workspace.yaml for codeserver, jupyterlab and shell.
//
//go:embed samples
var Samples embed.FS
