package v1alpha1

// GitSource is a repository to clone into a home.
//
// +kubebuilder:validation:XValidation:rule="!has(self.secretName) || self.url.startsWith('https://')",message="secretName needs an https url"
type GitSource struct {
	// url is the repository's http or https address, without a user name or password.
	// +required
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^[:space:][:cntrl:]@/?#]+/[^[:space:][:cntrl:]?#]+$')",message="must look like https://git.example.com/team/project.git; a user name or password goes in secretName"
	URL string `json:"url"`

	// ref is the branch or tag to check out. Defaults to the repository's default branch.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[^[:space:][:cntrl:]]*$`
	Ref string `json:"ref,omitempty"`

	// directory is the name of the directory to make in the home. Defaults to the end of the url, less ".git".
	// +optional
	// +kubebuilder:validation:MaxLength=255
	// +kubebuilder:validation:Pattern=`^[^./[:cntrl:]][^/[:cntrl:]]*$`
	Directory string `json:"directory,omitempty"`

	// secretName names a Secret, which the workspace's author may read, with any of the keys username,
	// password and ca.crt. They are used for the clone, and not kept in the home.
	// +optional
	SecretName ObjectName `json:"secretName,omitempty"`
}
