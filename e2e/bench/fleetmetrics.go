package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// series maps each of a program's metrics, with its labels as they are printed, to its value.
type series map[string]float64

func (f *fleetRig) scrape(ctx context.Context) (series, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+f.status+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, cmp.Or(err, fmt.Errorf("the hub's /metrics answered %s: %.500s", response.Status, text))
	}
	return parseSeries(string(text)), nil
}

func parseSeries(text string) series {
	found := series{}
	for line := range strings.Lines(text) {
		if space := strings.LastIndexByte(line, ' '); space > 0 && line[0] != '#' {
			if value, err := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err == nil {
				found[line[:space]] = value
			}
		}
	}
	return found
}

// sum adds up a metric over all its labels.
func (s series) sum(name string) (total float64, found bool) {
	for key, value := range s {
		if strings.HasPrefix(key, name+"{") {
			total, found = total+value, true
		}
	}
	return total, found
}

// bucket counts the observations of at most so many seconds.
type bucket struct{ seconds, count float64 }

// histogram is sorted by bound.
type histogram []bucket

// histogram reads one that has no labels.
func (s series) histogram(name string) (h histogram) {
	for key, count := range s {
		if bound, found := strings.CutPrefix(key, name+`_bucket{le="`); found {
			if seconds, err := strconv.ParseFloat(strings.TrimSuffix(bound, `"}`), 64); err == nil {
				h = append(h, bucket{seconds, count})
			}
		}
	}
	slices.SortFunc(h, func(a, b bucket) int { return cmp.Compare(a.seconds, b.seconds) })
	return h
}

func (h histogram) count() float64 {
	if len(h) == 0 {
		return 0
	}
	return h[len(h)-1].count
}

// bound returns the upper bound of the bucket that holds the quantile.
func (h histogram) bound(quantile float64) time.Duration {
	for _, b := range h {
		if b.count >= quantile*h.count() && !math.IsInf(b.seconds, 1) {
			return time.Duration(b.seconds * float64(time.Second))
		}
	}
	return math.MaxInt64
}
