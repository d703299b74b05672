package storagecluster

import (
	"cmp"
	"fmt"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/storagekey"
)

// The size of a volume, in MiB. A disk needs room for several, and each bucket takes at least two.
var volumeMiB = map[berth.StorageProfile]int{berth.StorageProfileSmall: 256, berth.StorageProfileLarge: 8192}

// claimDisk is the id of a part's claim.
const claimDisk = "claim"

// part is one server: a StatefulSet of one pod, a Service and perhaps a claim.
type part struct {
	storagepod.Spec

	// id is its name in the layout.
	id       string
	template corev1.PodTemplateSpec
	claim    *berth.StorageClaim
	// used are the ids of the disks that must have its data.
	used []string
}

// blueprint renders a store's parts.
type blueprint struct {
	*storagepod.Options

	store  *member.AssignedStorageCluster
	key    storagekey.Key
	layout *layout
	// snapshots is the hub's secret, if it keeps its snapshots here.
	snapshots []byte
}

func (b *blueprint) owner() labels.Set { return labels.Set{storagepod.LabelCluster: b.store.Name} }

func (b *blueprint) recordName() string { return member.StorageClusterSecret(b.store.Name) }

func (b *blueprint) nameOf(id string) string { return b.recordName() + "-" + id }

func (b *blueprint) image() string { return cmp.Or(b.store.Spec.Image, b.EngineImage) }

// parts are in the order in which they take a change. A bad image then costs one copy of the data, and no more.
func (b *blueprint) parts() (parts []*part) {
	for i := range b.layout.Servers {
		parts = append(parts, b.volumeServer(&b.layout.Servers[i]))
	}
	for i := range b.layout.Keepers {
		parts = append(parts, b.keeper(&b.layout.Keepers[i]))
	}
	for _, p := range parts {
		p.template = b.Template(&p.Spec)
	}
	return parts
}

func (b *blueprint) newPart(id, node string, role seaweed.Role, port int) *part {
	p := &part{id: id, Spec: storagepod.Spec{
		Name: b.nameOf(id), Owner: b.owner(), Store: b.store, Engine: b.image(), Privilege: storagepod.OwnsFiles, Node: node,
		HostNetwork: b.store.Spec.Network.HostNetwork,
		Config:      seaweed.Config{Role: role, Name: id, Host: b.nameOf(id), Port: port},
		Ports:       []corev1.ContainerPort{{Name: "https", ContainerPort: int32(port)}, {Name: "rpc", ContainerPort: int32(seaweed.RPCPort(port))}},
		Annotations: map[string]string{storagepod.AnnotationKey: b.key.Fingerprint()},
		Mounts:      []storagepod.Mount{storagepod.ConfigMapInput(seaweed.LayoutFiles, b.recordName())},
	}}
	for _, k := range b.layout.Keepers[:len(b.layout.Keepers)-1] {
		p.Config.Masters = append(p.Config.Masters, storagepod.Address(b.nameOf(k.Name), seaweed.MasterPort))
	}
	return p
}

func (b *blueprint) volumeServer(s *server) *part {
	settings := &b.store.Spec
	p := b.newPart(s.name(), s.Node, seaweed.RoleVolume, seaweed.VolumePort)
	p.used, p.Config.Leaving = s.Used, s.Leaving
	p.Resources = storagepod.Resources(settings.Profile, 50, 128, settings.Resources.VolumeServer)
	if p.Config.Interface = settings.Network.Interface; p.Config.Interface != "" {
		p.Config.Host = ""
	}
	b.addDisks(p, s.Disks)
	return p
}

func (b *blueprint) addDisks(p *part, disks berth.StorageDisks) {
	for _, directory := range disks.Directories {
		b.addDirectory(p, directory, "volumes")
	}
	if disks.Claim != nil {
		addClaim(p, disks.Claim)
	}
	for _, device := range disks.Devices {
		p.Config.Devices = append(p.Config.Devices, string(device))
	}
	if p.Config.AllDevices = disks.AllDevices; disks.AllDevices || len(disks.Devices) > 0 {
		p.Privilege = storagepod.Mounts
		p.Mounts = append(p.Mounts, storagepod.Mount{Path: "/dev", Source: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/dev"}}})
	}
}

// addDirectory gives the part DIRECTORY/STORE/NAME for each name.
func (b *blueprint) addDirectory(p *part, directory berth.HostPath, names ...string) {
	at := fmt.Sprint("/disks/", len(p.Mounts))
	source := &corev1.HostPathVolumeSource{Path: path.Join(string(directory), b.store.Name), Type: new(corev1.HostPathDirectoryOrCreate)}
	p.Mounts = append(p.Mounts, storagepod.Mount{Path: at, Source: corev1.VolumeSource{HostPath: source}})
	for _, name := range names {
		p.Config.Disks = append(p.Config.Disks, seaweed.Disk{ID: string(directory), Path: path.Join(at, name)})
	}
}

func addClaim(p *part, claim *berth.StorageClaim) {
	p.claim = claim
	p.Mounts = append(p.Mounts, storagepod.Mount{Path: "/disks/claim", Source: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: p.Name}}})
	p.Config.Disks = append(p.Config.Disks, seaweed.Disk{ID: claimDisk, Path: "/disks/claim/data"})
}

func (b *blueprint) keeper(k *keeper) *part {
	settings := &b.store.Spec
	p := b.newPart(k.Name, k.Node, seaweed.RoleMaster, seaweed.MasterPort)
	p.Resources, p.Config.VolumeMiB = storagepod.Resources(settings.Profile, 20, 64, settings.Resources.Master), volumeMiB[cmp.Or(settings.Profile, berth.StorageProfileSmall)]
	if k.Name == filerName {
		p = b.newPart(k.Name, k.Node, seaweed.RoleFiler, seaweed.FilerPort)
		p.Resources = storagepod.Resources(settings.Profile, 50, 128, settings.Resources.Filer)
		if len(b.snapshots) > 0 {
			p.Config.SnapshotsPort, p.Annotations[storagepod.AnnotationSecrets] = seaweed.SnapshotsPort, operator.Fingerprint(b.snapshots)
		}
	}
	if p.Config.Copies = int(b.layout.Copies); k.MovingTo != "" {
		p.Config.Role = seaweed.RoleGive
	}
	if claim := b.layout.Metadata.Claim; claim != nil {
		addClaim(p, claim)
	} else {
		b.addDirectory(p, b.layout.Metadata.Directory, k.Name)
	}
	if k.Used {
		p.used = p.Config.DiskIDs()
	}
	return p
}

// errand is a pod that runs the launcher once, on a node.
func (b *blueprint) errand(role seaweed.Role, purpose, node string, fill func(*part)) *corev1.Pod {
	id := purpose + "-" + operator.Fingerprint([]byte(node))[:8]
	p := &part{Spec: storagepod.Spec{
		Name: b.nameOf(id), Owner: b.owner(), Store: b.store, Privilege: storagepod.OwnsFiles, Node: node,
		Config: seaweed.Config{Role: role, Name: id}, Resources: storagepod.Resources(berth.StorageProfileSmall, 20, 32),
	}}
	fill(p)
	template := b.Template(&p.Spec)
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Namespace, pod.Name = member.StorageNamespace, p.Name
	return pod
}

// taker copies a keeper's state to the node that it moves to.
func (b *blueprint) taker(k *keeper) *corev1.Pod {
	giver := b.keeper(k)
	return b.errand(seaweed.RoleTake, "take-"+k.Name, k.MovingTo, func(p *part) {
		p.Config.From = storagepod.Address(giver.Name, giver.Config.Port)
		b.addDirectory(p, b.layout.Metadata.Directory, k.Name)
	})
}

// eraser removes all that the store may have on a server's node, apart from claims.
func (b *blueprint) eraser(s *server) *corev1.Pod {
	return b.errand(seaweed.RoleErase, "erase", s.Node, func(p *part) {
		disks := s.Disks
		disks.Claim = nil
		b.addDisks(p, disks)
		if b.layout.Metadata.Claim == nil {
			var names []string
			for _, k := range b.layout.Keepers {
				names = append(names, k.Name)
			}
			b.addDirectory(p, b.layout.Metadata.Directory, names...)
		}
	})
}

func (b *blueprint) claimOf(p *part) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: storagepod.Meta(p.Name, labels.Merge(b.owner(), labels.Set{berth.LabelInternal: "true"})),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: p.claim.Size}},
		},
	}
	if class := cmp.Or(p.claim.StorageClassName, b.store.Spec.Defaults.StorageClassName); class != "" {
		claim.Spec.StorageClassName = new(string(class))
	}
	return claim
}
