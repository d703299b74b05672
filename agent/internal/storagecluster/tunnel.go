package storagecluster

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/berth-project/berth/agent/internal/seaweed"
	"github.com/berth-project/berth/agent/internal/storagepod"
	"github.com/berth-project/berth/pkg/tunnel"
)

var filerPorts = map[string]int{
	tunnel.PortFilerHTTP: seaweed.FilerPort, tunnel.PortFilerRPC: seaweed.RPCPort(seaweed.FilerPort), tunnel.PortSnapshots: seaweed.SnapshotsPort,
}

// OpenFiler serves a [tunnel.ServiceFiler]. The filer itself asks who has come.
func OpenFiler(ctx context.Context, m storagepod.Member, target tunnel.Target) (tunnel.Session, error) {
	port, known := filerPorts[target.Port]
	if !known {
		return nil, tunnel.Refuse(tunnel.Undeclared, "a filer has no port %.40q", target.Port)
	}
	var pod corev1.Pod
	err := m.Live.Get(ctx, storagepod.Key(storagepod.FilerName(target.Name)+"-0"), &pod)
	if err != nil || pod.Labels[storagepod.LabelCluster] != target.Name || !storagepod.Serves(&pod) {
		return nil, tunnel.Refuse(tunnel.NotRunning, "the filer of StorageCluster %.63q is not running; see its status", target.Name)
	}
	conn, err := m.Dial(ctx, "tcp", storagepod.Address(pod.Status.PodIP, port))
	if err != nil {
		return nil, err
	}
	return tunnel.Splice(conn), nil
}
