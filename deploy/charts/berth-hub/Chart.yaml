apiVersion: v2
name: berth-hub
description: Berth's hub, which places workspaces on member clusters and reports their state.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.32.0-0"
