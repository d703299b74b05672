package simmember

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/berth-project/berth/pkg/link"
)

var regions = []string{"us-east-1", "us-west-2", "eu-central-1", "eu-west-1", "ap-northeast-1"}

// pool is a group of like nodes.
type pool struct {
	name, instanceType string
	cores, gibibytes   int64
	gpus               int64
}

// poolOf gives a tenth of the nodes GPUs.
func poolOf(node int) pool {
	switch {
	case node%10 == 9:
		return pool{"gpu", "g5.12xlarge", 48, 192, 4}
	case node%10 >= 6:
		return pool{"memory", "r6i.4xlarge", 16, 128, 0}
	default:
		return pool{"general", "m6i.4xlarge", 16, 64, 0}
	}
}

// makeNode describes a node of a managed cloud cluster: 16 labels or more, and an amount of memory and a
// load of other pods that differ from its neighbours'.
func makeNode(cluster, region string, memberIndex, node int) (name string, facts link.NodeFacts) {
	p, zone, mix := poolOf(node), region+string(rune('a'+node%3)), int64(memberIndex*31+node*17)
	name = fmt.Sprintf("ip-10-%d-%d-%d.%s.compute.internal", memberIndex%256, memberIndex/256*16+node/250, 4+node%250, region)
	facts = link.NodeFacts{
		Usable: true,
		Labels: map[string]string{
			corev1.LabelHostname:                name,
			corev1.LabelArchStable:              "amd64",
			corev1.LabelOSStable:                "linux",
			corev1.LabelInstanceTypeStable:      p.instanceType,
			corev1.LabelTopologyRegion:          region,
			corev1.LabelTopologyZone:            zone,
			corev1.LabelInstanceType:            p.instanceType,
			corev1.LabelFailureDomainBetaRegion: region,
			corev1.LabelFailureDomainBetaZone:   zone,
			"beta.kubernetes.io/arch":           "amd64",
			"beta.kubernetes.io/os":             "linux",
			"eks.amazonaws.com/capacityType":    "ON_DEMAND",
			"eks.amazonaws.com/nodegroup":       cluster + "-" + p.name,
			"eks.amazonaws.com/nodegroup-image": "ami-0c2b8ca1dad447f8a",
			"topology.ebs.csi.aws.com/zone":     zone,
			"example.com/pool":                  p.name,
		},
		Allocatable: corev1.ResourceList{
			corev1.ResourceCPU:              *resource.NewMilliQuantity(p.cores*1000-110, resource.DecimalSI),
			corev1.ResourceMemory:           *resource.NewQuantity((p.gibibytes-3)<<30-mix%7<<12, resource.BinarySI),
			corev1.ResourceEphemeralStorage: *resource.NewQuantity(95_491_281_146, resource.DecimalSI),
			corev1.ResourcePods:             *resource.NewQuantity(110, resource.DecimalSI),
			"hugepages-1Gi":                 {},
			"hugepages-2Mi":                 {},
		},
		Others: corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(350+mix%25*400, resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity((600+mix%50*640)<<20, resource.DecimalSI),
			corev1.ResourcePods:   *resource.NewQuantity(5+mix%37, resource.DecimalSI),
		},
	}
	if p.gpus > 0 {
		const gpu = "nvidia.com/gpu"
		facts.Allocatable[gpu] = *resource.NewQuantity(p.gpus, resource.DecimalSI)
		facts.Taints = []corev1.Taint{{Key: gpu, Value: "true", Effect: corev1.TaintEffectNoSchedule}}
		facts.Labels[gpu+".present"], facts.Labels[gpu+".product"], facts.Labels[gpu+".count"] = "true", "NVIDIA-A10G", fmt.Sprint(p.gpus)
	}
	return name, facts
}
