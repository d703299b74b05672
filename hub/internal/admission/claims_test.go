package admission

import (
	"context"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (s *suite) testOthersHomes(t *testing.T) {
	equal(t, reply{}, s.lead.create(t, object(t, workspace, pod(`volumes: {home: leads-home, data: [{pvcName: corpus, mountPath: /data}]}`))))
	equal(t, reply{}, s.lead.create(t, object(t, workspace, storage(`type: Async, copyFrom: leads-old-home`))))
	eventually(t, func(ctx context.Context) bool { // the hub's cache has both
		return s.author.Create(ctx, object(t, workspace, pod(`volumes: {home: leads-old-home}`)), client.DryRunAll) != nil
	})
	const asData = `volumes: {data: [{pvcName: leads-home, mountPath: /data}]}`
	equal(t, refused("volumes"), s.author.create(t, object(t, workspace, pod(asData))))
	equal(t, refused("volumes"), s.author.create(t, object(t, workspace, pod(`volumes: {home: leads-home}`))))
	equal(t, refused("spec.storage.copyFrom"), s.author.create(t, object(t, workspace, storage(`type: Async, copyFrom: leads-home`))))

	own := object(t, workspace, pod(`volumes: {data: [{pvcName: corpus, mountPath: /data}]}`))
	equal(t, reply{}, s.author.create(t, own))
	equal(t, refused("volumes"), s.author.patch(t, own, pod(asData)))
	equal(t, reply{}, s.lead.patch(t, own, pod(asData)))
	equal(t, reply{}, s.author.patch(t, own, `spec: {paused: true}`))
	equal(t, reply{}, s.lead.create(t, object(t, workspace, pod(asData))))
}
