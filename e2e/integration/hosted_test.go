package integration

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/berth-project/berth/agent"
	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/internal/stack"
)

// host gives the scenario's namespace a Secret for the member, and returns it with the way to its API server.
func (s *scenario) host(m *stack.Member, hung bool) (*corev1.Secret, *fleet.Relay) {
	server, err := url.Parse(m.Account.Host)
	s.must(err)
	way, err := fleet.NewRelay(server.Host)
	s.must(err)
	if s.Cleanup(way.Close); hung {
		way.Blackhole()
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		CurrentContext: "member",
		Contexts:       map[string]*clientcmdapi.Context{"member": {Cluster: "member", AuthInfo: "agent"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"member": {Server: "https://" + way.Addr(), CertificateAuthorityData: m.Account.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"agent": {Token: m.Account.BearerToken}},
	})
	s.must(err)
	secret := &corev1.Secret{ObjectMeta: s.meta(m.Name), Type: berth.HostedSecretType, Data: map[string][]byte{
		berth.HostedKubeconfigKey: kubeconfig,
		berth.HostedFlagsKey:      fmt.Appendf(nil, "--hub-url=%s\n--image=%s\n", m.HubURL(), stack.Image),
	}}
	s.must(hub.Client.Create(s.ctx, secret))
	return secret, way
}

func TestOneProcessHostsMembersThatComeHangAndGo(t *testing.T) {
	s := newScenario(t)
	earlier := s.run("earlier", on(east))
	s.must(errors.Join(east.Stop(), west.Stop()))
	status := s.listen()
	process := stack.Program{StatusURL: "http://" + status.Addr().String()}
	ctx, stop := context.WithCancel(s.ctx)
	stopped := make(chan error)
	go func() {
		stopped <- agent.RunHost(ctx, hub.Admin, agent.HostOptions{Namespace: s.namespace, LeaseIdentity: "host", Status: status, Log: hub.Log.WithName("host")})
	}()
	s.Cleanup(func() {
		stop()
		s.must(errors.Join(<-stopped, east.Start(s.ctx), west.Start(s.ctx)))
		s.must(hub.Client.DeleteAllOf(s.ctx, &corev1.Secret{}, client.InNamespace(s.namespace)))
	})
	tunnel := func(m *stack.Member, want float64) {
		s.Helper()
		s.eventually("the tunnel of "+m.Name, func() error {
			if got := s.metric(&process, fmt.Sprintf("berth_agent_tunnel_connected{member=%q}", m.Name)); got != want {
				return fmt.Errorf("got %v, want %v", got, want)
			}
			return nil
		})
	}

	t.Log("neither a member that has always hung nor a damaged Secret holds up the next")
	s.host(spare, true)
	s.must(hub.Client.Create(s.ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "damaged"}, Type: berth.HostedSecretType}))
	eastSecret, _ := s.host(east, false)
	_, toWest := s.host(west, false)
	s.run("on-east", on(east))
	s.run("on-west", on(west))
	tunnel(east, 1)

	t.Log("nor does one that hangs with work to do")
	toWest.Blackhole()
	for i := range 8 {
		s.create(fmt.Sprint("stuck-", i), on(west))
	}
	s.run("meanwhile", on(east))
	toWest.Cut()
	toWest.Heal()
	s.await("stuck-7", berth.WorkspaceRunning)

	t.Log("a member is dropped and added while the process runs")
	s.must(hub.Client.Delete(s.ctx, eastSecret))
	tunnel(east, 0)
	s.await("on-east", berth.WorkspaceUnknown)
	s.host(east, false)
	s.await("on-east", berth.WorkspaceRunning)
	s.must(s.untouched(earlier))
}
