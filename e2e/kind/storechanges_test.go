//go:build e2e

package kind_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/internal/kindstack"
)

// farStore is on west's one node: on its own network, and on a loop device.
const farStore = "far"

func (st *store) testTheRest(t *testing.T) {
	runSteps(t, []step{{"NFS", st.testNFS}, {"S3X", st.testS3X}, {"ISCSI", st.testISCSI}, {"Swift", st.testSwift}, {"Image", st.testImage}})
	must(t, st.Cluster(west).LoadImages(t.Context(), kindstack.StorageImage))
	device := st.loopDevice(t)
	if t.Run("Device", func(t *testing.T) { st.createOnDevice(t, device) }) {
		t.Run("SiteLink", st.testSiteLink)
		t.Run("EraseDevice", func(t *testing.T) { st.eraseDevice(t, device) })
	}
	t.Run("Nodes", st.testNodes)
	t.Run("Snapshots", st.testSnapshots)
}

func (st *store) testImage(t *testing.T) {
	const next = kindstack.StorageImage + "-next"
	for _, node := range []string{st.Node(east), st.Worker(east)} {
		_, err := onNode(t.Context(), node, `ctr --namespace k8s.io images tag --force "$1" "$2"`, kindstack.StorageImage, next)
		must(t, err)
	}
	must(t, st.patch(t.Context(), hub, named(&berth.StorageCluster{}, storeName), `{"spec": {"image": "`+next+`"}}`))
	st.killAgent(t, berth.StorageUpdating)
	eventuallyWithin(t, 3*patience, "the image to roll", func(ctx context.Context) error {
		var pods corev1.PodList
		must(t, st.clients[east].List(t.Context(), &pods, client.InNamespace(member.StorageNamespace), client.HasLabels{"member.berth.dev/storage-cluster"}))
		serving, rolled := 0, 0
		for _, pod := range pods.Items {
			if statuses := pod.Status.ContainerStatuses; len(statuses) > 0 && statuses[0].Ready && pod.DeletionTimestamp == nil {
				if serving++; pod.Spec.Containers[0].Image == next {
					rolled++
				}
			}
		}
		if serving < 3 {
			t.Fatalf("only %d of the 4 servers serve", serving)
		}
		if rolled < 4 {
			return errors.Join(fmt.Errorf("%d have it", rolled), ctx.Err())
		}
		return nil
	})
	if cluster := st.awaitCluster(t, storeName, berth.StorageCreated, ""); cluster.Status.Image != next {
		t.Errorf("the status shows the image %s", cluster.Status.Image)
	}
	st.s3.await(t, "data", "by-minio", st.large)
}

// loopDevice returns one on west that has a byte in its middle.
func (st *store) loopDevice(t *testing.T) string {
	device, err := onNode(t.Context(), st.Node(west), `
		truncate -s 2G /var/disk && printf x | dd of=/var/disk bs=1M seek=20 conv=notrunc status=none
		free=$(losetup -f | cut -d' ' -f1) && { [ -e "$free" ] || mknod "$free" b 7 "${free#/dev/loop}"; }
		losetup "$free" /var/disk && echo "$free"`)
	must(t, err)
	t.Cleanup(func() {
		_, err := onNode(context.WithoutCancel(t.Context()), st.Node(west), `losetup -d "$1" && rm /var/disk`, device)
		must(t, err)
	})
	return device
}

func (st *store) createOnDevice(t *testing.T, device string) {
	st.apply(t, `
kind: StorageCluster
metadata: {name: %s}
spec:
  member: west
  reclaimPolicy: Delete
  nodes: [{name: %s, disks: {devices: [%s]}}]
  network: {hostNetwork: true, interface: eth0}
  linkService: {type: NodePort}
  buckets: [{name: data}, {name: private}]
`, farStore, st.Node(west), device)
	st.awaitCluster(t, farStore, berth.StorageError, "holds something")
	// The byte must still be there to be taken away.
	_, err := onNode(t.Context(), st.Node(west), `
		[ "$(dd if="$1" bs=1 skip=20971520 count=1 status=none)" = x ]
		dd if=/dev/zero of="$1" bs=1M seek=20 count=1 conv=fsync status=none`, device)
	must(t, err)
	st.awaitCluster(t, farStore, berth.StorageCreated, "")
}

func (st *store) eraseDevice(t *testing.T, device string) {
	cluster := named(&berth.StorageCluster{}, farStore)
	must(t, st.clients[hub].Delete(t.Context(), cluster))
	st.awaitGone(t, cluster)
	_, err := onNode(t.Context(), st.Node(west), `cmp -n 2147483648 "$1" /dev/zero`, device)
	must(t, err)
}

// testNodes grows a store of one copy and three masters, and then takes away the node that had everything.
func (st *store) testNodes(t *testing.T) {
	const name = "moving"
	first, second := st.Node(east), st.Worker(east)
	use := func(nodes ...string) berth.StorageClusterStatus {
		st.apply(t, `
kind: StorageCluster
metadata: {name: %s}
spec: {member: east, reclaimPolicy: Delete, masters: 3, disks: {directories: [%s]}, nodes: [{name: %s}], buckets: [{name: data}]}
`, name, storeRoot, strings.Join(nodes, "}, {name: "))
		status := st.awaitCluster(t, name, berth.StorageCreated, "").Status
		if len(status.Nodes) != len(nodes) || st.labelledNodes(t, name) != len(nodes) {
			t.Fatalf("on %v, %d nodes have the label, and the status is %+v", nodes, st.labelledNodes(t, name), status)
		}
		return status
	}
	use(first)
	st.apply(t, "kind: StorageGateway\nmetadata: {name: %s}\nspec: {storageCluster: %[1]s, protocol: S3, %s}", name, nodePort)
	s3 := st.awaitGateway(t, name)
	s3.put(t, "data", "file", st.large)
	use(first, second)
	if status := use(second); status.MetadataNode != second || status.Used.Value() < int64(len(st.large)-1<<20) {
		t.Errorf("the status is %+v", status)
	}
	if left, err := kindstack.Docker(t.Context(), "exec", first, "find", storeRoot+"/"+name, "-name", "*.dat"); err != nil || left != "" {
		t.Errorf("the node that left still has %s, %v", left, err)
	}
	s3.await(t, "data", "file", st.large)
	s3.put(t, "data", "later", st.large)
	cluster := named(&berth.StorageCluster{}, name)
	must(t, errors.Join(st.clients[hub].Delete(t.Context(), named(&berth.StorageGateway{}, name)), st.clients[hub].Delete(t.Context(), cluster)))
	st.awaitGone(t, cluster)
}

// testSnapshots has a store on claims hold the hub's snapshots, and moves a home through it.
func (st *store) testSnapshots(t *testing.T) {
	const name, claim = "vault", "{claim: {storageClassName: " + homesClass + ", size: 2Gi}}"
	st.offerHomes(t)
	m := st.newTeamWithClaims(t)
	st.apply(t, "kind: StorageCluster\nmetadata: {name: %s}\nspec: {member: east, reclaimPolicy: Delete, nodes: [{name: %s}], disks: %s, metadata: %[3]s}", name, st.Worker(east), claim)
	must(t, st.Install(t.Context(), "--set-string", "store.storageCluster="+name))
	st.awaitCluster(t, name, berth.StorageCreated, "")

	m.place(t, "traveller", "shell", east, "storage: {type: Async, storageClassName: "+homesClass+", size: 64Mi}")
	m.wantOutput(t, m.await(t, "traveller", berth.WorkspaceRunning), "echo thesis >notes", "")
	m.edit(t, "traveller", `{"spec": {"placement": {"cluster": null}}}`)
	m.berth(t, "move", "traveller", "--to", west)
	w := m.await(t, "traveller", berth.WorkspaceRunning, onlyOn(west))
	m.wantOutput(t, w, "cat notes", "thesis")
	if onHub, err := onNode(t.Context(), st.Node(hub), `find "$1" -path "*$2*"`, kindstack.StoreDir, w.Status.ID); err != nil || onHub != "" {
		t.Errorf("the hub's volume has %q of it (%v)", onHub, err)
	}

	cluster := named(&berth.StorageCluster{}, name)
	must(t, st.clients[hub].Delete(t.Context(), cluster))
	st.awaitCluster(t, name, berth.StorageDeleting, "the snapshots of 1 homes")
	m.deleteWorkspaces(t)
	must(t, st.Install(t.Context(), "--set-string", "store.storageCluster="))
	st.awaitGone(t, cluster)
}
