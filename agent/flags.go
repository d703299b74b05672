package agent

import "flag"

// AddFlags binds the settings of one member's agent to flags.
func (o *Options) AddFlags(flags *flag.FlagSet) {
	flags.StringVar(&o.HubURL, "hub-url", "", "the https address of the hub's port (required)")
	flags.StringVar(&o.TokenSecret, "token-secret", "berth-join-token", `the Secret whose key "token" holds the join token`)
	flags.DurationVar(&o.KeyLifetime, "key-lifetime", DefaultKeyLifetime, "how long the agent uses one key before it makes the next")
	flags.StringVar(&o.Image, "image", "", "Berth's own image, for node daemons, sidecars and clean-up Jobs")
	flags.StringVar((*string)(&o.ImagePullPolicy), "image-pull-policy", "IfNotPresent", "that image's pull policy")
	flags.StringVar(&o.StorageImage, "storage-image", "", "the image with SeaweedFS, for StorageClusters that name none")
	flags.BoolVar(&o.NoStorageClusters, "no-storage-clusters", false, "refuse StorageClusters and their gateways")
	flags.IntVar(&o.TransfersPerNode, "transfers-per-node", 2, "how many homes a node saves or restores in bulk at once")
	o.NetworkPolicy.AddFlags(flags)
}
