package console

import (
	"net/url"
	"strconv"
	"strings"
)

const (
	pageSize    = 25
	fieldPage   = "page"
	fieldSearch = "q"
	// maxSearchWords bounds the work that one search is.
	maxSearchWords = 8
)

// pager says which part of a list a page shows. Previous and Next are addresses, or empty.
type pager struct {
	First, Last, Total int
	Previous, Next     string
}

// paged returns the part that the address asks for, or the nearest that exists.
func paged[T any](all []T, address *url.URL) ([]T, pager) {
	query := address.Query()
	last := max(1, (len(all)+pageSize-1)/pageSize)
	number, _ := strconv.Atoi(query.Get(fieldPage)) // anything else is the first
	number = min(max(1, number), last)
	link := func(to int) string {
		if to < 1 || to > last {
			return ""
		}
		query.Set(fieldPage, strconv.Itoa(to))
		return address.Path + "?" + query.Encode()
	}
	from, to := (number-1)*pageSize, min(number*pageSize, len(all))
	return all[from:to], pager{First: from + 1, Last: to, Total: len(all), Previous: link(number - 1), Next: link(number + 1)}
}

// search is words that must all appear, in any case.
type search []string

func searchFor(text string) search {
	words := strings.Fields(strings.ToLower(text))
	return words[:min(len(words), maxSearchWords)]
}

func (s search) finds(texts ...string) bool {
	if len(s) == 0 {
		return true
	}
	all := strings.ToLower(strings.Join(texts, "\n"))
	for _, word := range s {
		if !strings.Contains(all, word) {
			return false
		}
	}
	return true
}
