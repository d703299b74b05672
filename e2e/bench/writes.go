package main

import (
	"context"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// quiet is how long an API server at rest has had no write.
const quiet = 5 * time.Second

var (
	requestCounter = regexp.MustCompile(`(?m)^(apiserver_request_total|authorization_attempts_total)\{(.*)\} (\S+)$`)
	counterLabel   = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// request is a sort of request, and its answer.
type request struct{ verb, resource, code string }

// writes counts the requests, failed or not, that were neither reads nor for leases.
type writes map[request]int

// addServed adds all that an API server has counted since it started.
func (w writes) addServed(ctx context.Context, config *rest.Config) error {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	metrics, err := server.RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return fmt.Errorf("reading the API server's metrics: %w", err)
	}
	return w.addMetrics(string(metrics))
}

func (w writes) addMetrics(metrics string) error {
	counters := requestCounter.FindAllStringSubmatch(metrics, -1)
	if len(counters) == 0 {
		return fmt.Errorf("none of the API server's metrics match %s", requestCounter)
	}
	for _, counter := range counters {
		count, err := strconv.ParseFloat(counter[3], 64)
		if err != nil {
			return fmt.Errorf("reading %s: %w", counter[0], err)
		}
		labels := map[string]string{}
		for _, label := range counterLabel.FindAllStringSubmatch(counter[2], -1) {
			labels[label[1]] = label[2]
		}
		switch {
		case counter[1] == "authorization_attempts_total":
			// What RBAC refuses reaches no other counter. This one has no verb, so all count as writes.
			if labels["result"] != "allowed" {
				w[request{"ANY", "forbidden", "403"}] += int(count)
			}
		case labels["resource"] != "leases" && !slices.Contains([]string{"GET", "LIST", "WATCH"}, labels["verb"]):
			w[request{labels["verb"], path.Join(labels["resource"], labels["subresource"]), labels["code"]}] += int(count)
		}
	}
	return nil
}

// writesAtRest returns an API server's counts once they have stopped rising.
func writesAtRest(ctx context.Context, config *rest.Config) (writes, error) {
	var last, recent writes
	err := wait.PollUntilContextTimeout(ctx, quiet, patience, true, func(ctx context.Context) (bool, error) {
		now := writes{}
		if err := now.addServed(ctx, config); err != nil {
			return false, err
		}
		last, recent = now, now.since(last)
		return len(recent) == 0, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for %s without a write: %w; the latest were:\n%s", quiet, err, recent)
	}
	return last, nil
}

func (w writes) since(before writes) writes {
	added := writes{}
	for sort, count := range w {
		if count > before[sort] {
			added[sort] = count - before[sort]
		}
	}
	return added
}

func (w writes) total() (total int) {
	for count := range maps.Values(w) {
		total += count
	}
	return total
}

func (w writes) String() string {
	lines := make([]string, 0, len(w))
	for sort, count := range w {
		lines = append(lines, fmt.Sprintf("  %-28s %-6s %s %7d\n", sort.resource, sort.verb, sort.code, count))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
