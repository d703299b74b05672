package v1alpha1

// A member that runs no agent has a Secret in the hub's cluster, named as it is, from which one is run for it.
const (
	HostedNamespace  = "berth-hosted"
	HostedSecretType = "berth.dev/hosted-member" //nolint:gosec // A type, not a credential.

	// HostedKubeconfigKey holds the member's kubeconfig, which may name no file and no program.
	HostedKubeconfigKey = "kubeconfig"
	// HostedFlagsKey holds the agent's flags, one to a line.
	HostedFlagsKey = "flags"
	// HostedCAKey may hold further CAs for the way to the hub.
	HostedCAKey = "ca.crt"
)
