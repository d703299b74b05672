package localpv_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/providers/single"

	"github.com/berth-project/berth/agent/internal/inventory"
	"github.com/berth-project/berth/agent/internal/localpv"
	"github.com/berth-project/berth/e2e/fleet"
	"github.com/berth-project/berth/e2e/fleet/standin"
	"github.com/berth-project/berth/pkg/operator"
)

const chartDir = "../../../deploy/charts/berth-agent"

// bed is the one member that all tests share. Its programs have only the rights that the chart gives.
var bed struct {
	admin                          client.Client
	config, agentUser, daemonsUser *rest.Config
	agent                          *program
	// writes counts the requests of the agent and the daemons, other than reads.
	writes atomic.Int64
	// room is the running agent's report to the hub.
	room atomic.Pointer[localpv.Room]
}

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	if err := run(m); err != nil {
		log.Fatal(err)
	}
}

func run(m *testing.M) (err error) {
	ctx := context.Background()
	members, err := fleet.Start(ctx, fleet.Envtest{}, fleet.Spec{Name: "east", CRDPaths: []string{chartDir + "/crd"}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, members.Stop()) }()
	east := members.Cluster("east")
	bed.config = east.Config()
	if bed.admin, err = client.New(bed.config, client.Options{Scheme: operator.NewScheme()}); err != nil {
		return err
	}
	if err := installRights(ctx); err != nil {
		return err
	}
	stop, err := standin.Start(ctx, bed.config, standin.Scheduler{}, standin.Kubelet{}, standin.Volumes{})
	if err != nil {
		return err
	}
	defer stop()
	if bed.agentUser, err = east.ServiceAccountConfig(ctx, "berth-system", "berth-agent"); err != nil {
		return err
	}
	if bed.daemonsUser, err = east.ServiceAccountConfig(ctx, "berth-storage", "berth-node"); err != nil {
		return err
	}
	bed.agent = start(bed.agentUser, false, runAgent)
	m.Run()
	return bed.agent.stop()
}

func installRights(ctx context.Context) error {
	chart, err := loader.Load(chartDir)
	if err != nil {
		return err
	}
	values, err := util.ToRenderValues(chart, common.Values{"hubURL": "https://hub.example.com"}, common.ReleaseOptions{Name: "berth", Namespace: "berth-system"}, nil)
	if err != nil {
		return err
	}
	files, err := engine.Render(chart, values)
	if err != nil {
		return err
	}
	err = bed.admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "berth-system"}})
	for _, name := range []string{"rbac", "policy", "storage-namespace", "localstorage"} {
		for documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(files["berth-agent/templates/"+name+".yaml"]), 4096); err == nil; {
			object := &unstructured.Unstructured{}
			if err = documents.Decode(&object.Object); errors.Is(err, io.EOF) {
				err = nil
				break
			} else if len(object.Object) > 0 {
				err = bed.admin.Create(ctx, object)
			}
		}
	}
	return err
}

func runAgent(ctx context.Context, config *rest.Config) error {
	options, err := operator.ManagerOptions(config, operator.Lease{}, logr.Discard())
	if err != nil {
		return err
	}
	options.Cache.ByObject = inventory.CacheOptions()
	maps.Copy(options.Cache.ByObject, localpv.CacheOptions())
	local, err := manager.New(operator.Unthrottled(config, "test"), options)
	if err != nil {
		return err
	}
	mgr, err := mcmanager.WithMultiCluster(local, single.New("east", local))
	if err != nil {
		return err
	}
	if err := localpv.Setup(mgr, localpv.Options{Image: "berth.local/berth:dev"}); err != nil {
		return err
	}
	bed.room.Store(&localpv.Room{Cache: local.GetCache()})
	return mgr.Start(ctx)
}

// program is a running agent or daemon. A frail one crashes at its first write and starts again: by
// turns just before the write, and just after it.
type program struct {
	stop    func() error
	crashes atomic.Int64
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func start(user *rest.Config, frail bool, run func(context.Context, *rest.Config) error) *program {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	p := &program{stop: sync.OnceValue(func() error { cancel(); return <-done })}
	live := func() error {
		life, crash := context.WithCancel(ctx)
		defer crash()
		var once sync.Once
		config := rest.CopyConfig(user)
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if r.Method != http.MethodGet {
					bed.writes.Add(1)
				}
				if !frail || r.Method == http.MethodGet || strings.Contains(r.URL.Path, "/events") {
					return next.RoundTrip(r)
				}
				once.Do(func() {
					if p.crashes.Add(1)%2 == 0 {
						if response, err := next.RoundTrip(r); err == nil {
							_ = response.Body.Close()
						}
					}
					crash()
				})
				return nil, errors.New("crashed")
			})
		})
		if err := run(life, config); life.Err() == nil {
			return fmt.Errorf("ended by itself: %w", err)
		}
		return nil
	}
	go func() {
		var err error
		for ctx.Err() == nil && err == nil {
			err = live()
		}
		done <- err
	}()
	return p
}
