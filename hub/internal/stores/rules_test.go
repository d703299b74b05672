package stores

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	berth "github.com/berth-project/berth/api/v1alpha1"
)

func TestLinksOfABucketFormNoLoop(t *testing.T) {
	// Each link is a store, its remote and a bucket. An x marks those that are refused.
	for links, want := range map[string]string{
		"ab1 bc1 cd1":     "...",
		"ab1 ba1":         ".x",
		"ab1 ab1":         ".x",
		"ab1 ba2":         "..",
		"ab1 bc1 ca1":     "..x",
		"ab1 ac1 bd1 cd1": "...x",
		"ab1 ba1 bc1 cd1": ".x..",
	} {
		var c Catalog
		for i, link := range strings.Fields(links) {
			c.Gateways = append(c.Gateways, berth.StorageGateway{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i)}, Spec: berth.StorageGatewaySpec{
				StorageCluster: berth.StorageClusterName(link[:1]), SiteLink: &berth.SiteLink{Remote: berth.StorageClusterName(link[1:2])}, Bucket: berth.BucketName(link[2:]),
			}})
		}
		var got []byte
		for _, gateway := range c.Gateways {
			got = append(got, map[bool]byte{true: '.', false: 'x'}[c.CheckLoop(gateway.Name, &gateway.Spec) == nil])
		}
		if string(got) != want {
			t.Errorf("%s gave %s, want %s", links, got, want)
		}
	}
}

func TestAWorkspaceGetsTheNearestGatewayOfAStoreThatGrantsItsBucket(t *testing.T) {
	var c Catalog
	for member, namespace := range map[string]string{"east": "team", "west": "team", "north": "others"} {
		c.Clusters = append(c.Clusters, berth.StorageCluster{ObjectMeta: metav1.ObjectMeta{Name: member}, Spec: berth.StorageClusterSpec{
			Member: member, StorageClusterSettings: berth.StorageClusterSettings{Buckets: []berth.Bucket{{Name: "data", Grants: []berth.BucketGrant{{Namespace: namespace}}}}},
		}})
	}
	add := func(store berth.StorageClusterName, inside, outside string, tls *berth.GatewayTLS) {
		gateway := berth.StorageGateway{Spec: berth.StorageGatewaySpec{StorageCluster: store, Protocol: berth.ProtocolS3, TLS: tls}}
		gateway.Status.Endpoint, gateway.Status.ExternalEndpoint = inside, outside
		c.Gateways = append(c.Gateways, gateway)
	}
	check := func(want string) {
		t.Helper()
		offers, err := c.Offers("team", "data")
		members, everywhere := offers.Members()
		_, east := offers.best("east")
		_, north := offers.best("north")
		if got := fmt.Sprintf("%v %t %q %q %v", members, everywhere, east, north, err); !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	add("north", "north", "north outside", nil)
	check("has no S3 gateway")
	add("east", "east", "", nil)
	check(`[east] false "east" "" <nil>`)
	add("west", "west", "plain", nil)
	add("east", "east with TLS", "secure", &berth.GatewayTLS{})
	check(`[east west] true "east" "secure" <nil>`)
	if _, err := c.Offers("strangers", "data"); !strings.Contains(fmt.Sprint(err), "no StorageCluster grants") {
		t.Errorf("a namespace with no grant got %v", err)
	}
}
