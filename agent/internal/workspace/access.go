package workspace

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent/internal/grant"
	"github.com/berth-project/berth/agent/internal/home"
	"github.com/berth-project/berth/agent/internal/homecopy"
	"github.com/berth-project/berth/agent/internal/localstore"
	"github.com/berth-project/berth/agent/internal/mover"
	"github.com/berth-project/berth/agent/internal/workspace/render"
	member "github.com/berth-project/berth/api/member/v1alpha1"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/link"
	"github.com/berth-project/berth/pkg/operator"
	"github.com/berth-project/berth/pkg/store"
)

func (p *pass) grants() grant.Vault {
	return grant.Vault{Client: p.client, Namespace: p.options.Namespace}
}

// plan returns what the workspace's pod and its keeper are to be rendered with.
func (p *pass) plan(ctx context.Context) (render.Storage, error) {
	spec := &p.Workspace.Spec
	storage, err := p.home.Plan(ctx)
	switch {
	case err != nil:
		return storage, err
	case spec.Storage.Async() && spec.Copy == nil:
		return storage, nextPodObstacle(berth.WorkspacePending, berth.ReasonStoreUnavailable, "waiting for the hub to say which copy of the Async home this is")
	case !p.carriesFiles():
		return storage, nil
	case p.options.Image == "":
		return storage, nextPodObstacle(berth.WorkspaceError, berth.ReasonRefusedByMember,
			"the member's agent does not know Berth's image, so it cannot save or restore the home; ask its admin to set --image")
	}
	storage.Store = render.Store{Address: render.StoreAddress(spec.Namespace)}
	if route := p.options.Hub; !localstore.Uses(p.Workspace) {
		storage.Store = render.Store{Address: route.HubURL.String(), ServerName: link.ServerName, Proxied: route.Proxy != nil}
	}
	storage.Original, err = p.original(ctx)
	return storage, err
}

// original returns the claim that the home is to start with, while it may be needed. If it is missing, the
// mover finds out whether that matters.
func (p *pass) original(ctx context.Context) (berth.ObjectName, error) {
	spec := &p.Workspace.Spec
	name := spec.Storage.CopyFrom
	if name == "" || spec.Copy.Role != berth.PlacementActive || p.Copy.Holds != "" {
		return "", nil
	}
	claim, err := p.lookUp(ctx, member.Reference{Kind: member.ReferenceClaim, Name: string(name)})
	if err != nil || claim.GetDeletionTimestamp() != nil {
		return "", client.IgnoreNotFound(err)
	}
	if refusal := cmp.Or(operator.CheckMountable(string(member.ReferenceClaim), claim), home.CheckNamed(claim, &spec.Defaults)); refusal != nil {
		return "", nextPodObstacle(berth.WorkspaceError, berth.ReasonRefusedByMember, "storage.copyFrom: "+refusal.Error())
	}
	return name, nil
}

// tendAccess keeps the Secret that movers read, while there are any.
func (p *pass) tendAccess(ctx context.Context) error {
	ws, name := p.Workspace, render.MoverSecretPrefix+p.Workspace.Name
	if !p.carriesFiles() {
		return removeOwn[corev1.Secret](ctx, p, kindSecret, name)
	}
	access := p.hubAccess
	if localstore.Uses(ws) {
		access = p.localAccess
	}
	data, err := access(ctx)
	if err != nil {
		return err
	}
	var secret *corev1.Secret
	if data != nil {
		secret, err = ensure(ctx, p, kindSecret, render.MoverSecret(ws, data), func(got *corev1.Secret) {
			got.Data, got.Labels[berth.LabelInternal] = data, "true"
		})
	} else if secret, err = findOwn[corev1.Secret](ctx, p, p.client, kindSecret, name); secret == nil && !p.Copy.Settled {
		homecopy.Complain(&p.Copy, "the member has yet to receive the home's credentials for the snapshot store from the hub")
	}
	if secret != nil {
		p.moverKey = string(secret.Data[mover.KeyFile])
	}
	return err
}

// hubAccess returns nil if the member has no grant for the copy's epoch.
func (p *pass) hubAccess(ctx context.Context) (map[string][]byte, error) {
	ws, route := p.Workspace, p.options.Hub
	held, found, err := p.grants().Get(ctx, ws.Name, ws.Spec.Copy.Epoch)
	if !found {
		return nil, err
	}
	data, err := p.moverFiles(&store.Grant{
		Home: ws.Name, Holder: store.Holder{Member: held.Member, Epoch: ws.Spec.Copy.Epoch}, Token: held.Grant, Password: held.Password,
	})
	if err != nil {
		return nil, err
	}
	data[mover.CAFile] = slices.Concat([]byte(held.Authority), route.ExtraCAs)
	if len(data[mover.CAFile]) == 0 {
		delete(data, mover.CAFile)
	}
	if route.Proxy != nil {
		data[render.ProxyKey] = []byte(route.Proxy.String())
	}
	return data, nil
}

// localAccess tends the namespace's own store. Its trouble is the copy's problem, and stops no pod.
func (p *pass) localAccess(ctx context.Context) (map[string][]byte, error) {
	granted, err := p.stores.Join(ctx, p.member(), p.Workspace, &p.Copy)
	if isRace(err) {
		return nil, err
	}
	// Nothing watches the store.
	switch request := p.Workspace.Spec.Copy.Request; {
	case err != nil:
		blocked, ok := errors.AsType[*home.BlockedError](err)
		homecopy.Complain(&p.Copy, "the namespace's snapshot store cannot be used: "+err.Error())
		p.Copy.Stuck, p.again = ok && blocked.Failed, retryWait
	case request != "" && request != p.Copy.Answer.Request:
		p.again = retryAnswer
	default:
		p.idle = true
	}
	if granted == nil {
		return nil, nil
	}
	return p.moverFiles(granted)
}

func (p *pass) leaveStore(ctx context.Context) error {
	if !localstore.Uses(p.Workspace) {
		return nil
	}
	return p.stores.Leave(ctx, p.member(), p.Workspace)
}

func (p *pass) moverFiles(granted *store.Grant) (map[string][]byte, error) {
	encoded, err := json.Marshal(granted) //nolint:gosec // It goes into a Secret.
	if err != nil {
		return nil, fmt.Errorf("encoding the store's grant: %w", err)
	}
	exclude, err := json.Marshal(p.Workspace.Spec.Storage.Snapshots.Exclude)
	if err != nil {
		return nil, fmt.Errorf("encoding the excluded paths: %w", err)
	}
	// The key is the same in every epoch, since a mover that runs is slow to see a change to its Secret.
	key := operator.Fingerprint([]byte("mover/" + granted.Password))
	return map[string][]byte{mover.GrantFile: encoded, mover.KeyFile: []byte(key), mover.ExcludeFile: exclude}, nil
}
