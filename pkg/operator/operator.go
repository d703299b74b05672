// Package operator holds what the hub and the agent share as Kubernetes controllers: their version,
// leader election, health and metrics endpoints, and rules that both must enforce alike.
package operator

import (
	"crypto/sha256"
	"encoding/hex"
	"runtime/debug"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

// Version is the release that this program was built from. The linker sets it.
var Version string

// BuildVersion returns Version, else the module's version after go install, else "dev".
func BuildVersion() string {
	if Version != "" {
		return Version
	}
	return moduleVersion()
}

var moduleVersion = sync.OnceValue(func() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "dev"
})

// NewScheme returns a scheme with Kubernetes' kinds and Berth's.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(berth.AddToScheme(scheme))
	utilruntime.Must(member.AddToScheme(scheme))
	return scheme
}

// Fingerprint returns 20 hexadecimal digits that stand for the data.
func Fingerprint(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:10])
}

// Truncate cuts text to at most limit bytes of valid UTF-8, ending it with an ellipsis if it was cut.
func Truncate(text string, limit int) string {
	const ellipsis = "..."
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:max(0, limit-len(ellipsis))], "") + ellipsis
}
