apiVersion: v2
name: berth-agent
description: Berth's agent, which dials the hub and runs its workspaces on this cluster.
type: application
version: 0.1.0
appVersion: dev
kubeVersion: ">=1.32.0-0"
