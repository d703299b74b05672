package v1alpha1

// GitStatus is what became of a workspace's repository when its pod started.
type GitStatus struct {
	// cloned is true if the home has had the repository, now or earlier.
	// +optional
	Cloned bool `json:"cloned,omitempty"`

	// message says where it is, or why it is not there.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message,omitempty"`
}
