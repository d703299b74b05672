package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
)

const specimenName = "specimen"

// specimen is what Berth wrote to start one workspace.
type specimen struct {
	Running  berth.WorkspaceStatus    `json:"running"`
	Assigned member.AssignedWorkspace `json:"assigned"`
	Account  corev1.ServiceAccount    `json:"account"`
	Set      appsv1.StatefulSet       `json:"set"`
	Service  corev1.Service           `json:"service"`
}

// objects are the member's, in the order in which they can be created.
func (s *specimen) objects() []client.Object {
	return []client.Object{&s.Assigned, &s.Account, &s.Set, &s.Service}
}

func (r *rig) takeSpecimen(ctx context.Context, namespace string) (*specimen, error) {
	hub, ws := r.clusters.Hub.Client, ephemeral(namespace, 0)
	ws.Name = specimenName
	running, err := r.watchRunning(ctx, namespace)
	if err := errors.Join(err, r.createNamespace(ctx, namespace), hub.Create(ctx, ws)); err != nil {
		return nil, err
	}
	_, err = r.awaitRunning(ctx, running, namespace, ws.Name)
	if err := errors.Join(err, hub.Get(ctx, client.ObjectKeyFromObject(ws), ws)); err != nil {
		return nil, err
	}
	s := &specimen{Running: ws.Status}
	for _, object := range s.objects() {
		key := client.ObjectKey{Namespace: namespace, Name: "ws-" + ws.Name}
		if object == &s.Assigned {
			key = client.ObjectKey{Name: ws.Status.ID}
		}
		if err := r.clusters.Members[ws.Status.Cluster].Client.Get(ctx, key, object); err != nil {
			return nil, err
		}
		object.SetUID("")
		object.SetResourceVersion("")
		object.SetManagedFields(nil)
	}
	s.Assigned.Status = member.AssignedWorkspaceStatus{}
	return s, nil
}

// copy returns the same for another workspace.
func (s *specimen) copy(i int) (*specimen, error) {
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	renamed := strings.NewReplacer(specimenName, workspaceName(i), s.Running.ID, fmt.Sprintf("id%014d", i)).Replace(string(encoded))
	var other specimen
	return &other, json.Unmarshal([]byte(renamed), &other)
}
