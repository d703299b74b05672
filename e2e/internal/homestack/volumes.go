package homestack

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/e2e/internal/stack"
)

// secretRefresh is how soon a pod sees a change to a Secret.
const secretRefresh = 2 * time.Second

// mount returns an error only if the context ends before every volume is there.
func (p *pod) mount(ctx context.Context) error {
	p.volumes = map[string]string{}
	for i := range p.Spec.Volumes {
		volume := &p.Spec.Volumes[i]
		if err := stack.Until(ctx, time.Hour, func() (err error) {
			p.volumes[volume.Name], err = p.prepare(ctx, volume)
			return err
		}); err != nil {
			return err
		}
		if volume.Secret != nil {
			go p.refresh(ctx, volume.Secret.SecretName, p.volumes[volume.Name])
		}
	}
	return nil
}

func (p *pod) prepare(ctx context.Context, volume *corev1.Volume) (dir string, err error) {
	c := p.kubelet.member.Client
	if source := volume.PersistentVolumeClaim; source != nil {
		var claim corev1.PersistentVolumeClaim
		var bound corev1.PersistentVolume
		if err := c.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: source.ClaimName}, &claim); err != nil || claim.Spec.VolumeName == "" {
			return "", errors.Join(err, errors.New("the claim is not bound"))
		}
		if err := c.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &bound); err != nil {
			return "", err
		}
		return filepath.Join(p.kubelet.root, bound.Spec.Local.Path), os.MkdirAll(p.dir, 0o750)
	}
	dir = filepath.Join(p.dir, volume.Name)
	if err := os.MkdirAll(dir, 0o750); err != nil || volume.Secret == nil {
		return dir, err
	}
	return dir, p.project(ctx, volume.Secret.SecretName, dir)
}

func (p *pod) project(ctx context.Context, name, dir string) error {
	var secret corev1.Secret
	err := client.IgnoreNotFound(p.kubelet.member.Client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: name}, &secret))
	for key, value := range secret.Data {
		next := filepath.Join(dir, ".next")
		err = errors.Join(err, os.WriteFile(next, value, 0o600), os.Rename(next, filepath.Join(dir, key)))
	}
	return err
}

func (p *pod) refresh(ctx context.Context, name, dir string) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(secretRefresh):
			_ = p.project(ctx, name, dir) // the next try may do better
		}
	}
}

// onHost returns the directory that the container has mounted at the path, and makes it as a kubelet would.
func (p *pod) onHost(c *corev1.Container, path string) string {
	for _, mount := range c.VolumeMounts {
		if mount.MountPath == path {
			dir := filepath.Join(p.volumes[mount.Name], mount.SubPath)
			_ = os.MkdirAll(dir, 0o750) // whoever uses it fails
			return dir
		}
	}
	return filepath.Join(p.dir, "unmounted")
}
