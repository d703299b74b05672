package link

import (
	"hash/crc32"
	"strings"
)

// ImageHash stands for a container image. Two images may share one, so it serves only as a hint.
type ImageHash uint32

// HashImage goes by a reference's digest, or else by its last name and tag, which a mirror keeps.
func HashImage(reference string) ImageHash {
	name := reference[strings.LastIndexAny(reference, "/@")+1:]
	if !strings.Contains(name, ":") {
		name += ":latest"
	}
	return ImageHash(crc32.ChecksumIEEE([]byte(name)))
}
