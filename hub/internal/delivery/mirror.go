package delivery

import (
	"fmt"

	"github.com/berth-project/berth/pkg/link"
)

// Limits on what the hub remembers for one member, so that none can exhaust its memory.
const (
	maxReports     = 100_000
	maxMirrorBytes = 128 << 20
)

// entry is one report. The zero entry stands for none.
type entry struct {
	// report is nil once it has been taken.
	report *link.Report
	digest link.Digest
	size   int
}

// entriesOf checks and hashes reports, which is too slow to do under the Exchange's lock.
func entriesOf(reports []link.Report) ([]entry, error) {
	entries := make([]entry, len(reports))
	for i, report := range reports { // a copy, so that one report does not keep its whole page in memory
		if err := report.Validate(); err != nil {
			return nil, err
		}
		entries[i] = entry{&report, report.Digest(), report.Size()}
	}
	return entries, nil
}

func (e entry) exists() bool { return e.size > 0 }

func (e entry) uses() []link.Key {
	if e.report == nil {
		return nil
	}
	return e.report.Uses
}

// mirror is the hub's copy of one member's reports.
type mirror struct {
	entries map[link.Key]entry
	// users counts the reports that use each key.
	users  map[link.Key]int
	digest link.Digest
	bytes  int
}

func newMirror() *mirror {
	return &mirror{entries: map[link.Key]entry{}, users: map[link.Key]int{}}
}

// set stores an entry or, with the zero one, removes it.
func (m *mirror) set(key link.Key, next entry) {
	m.count(m.entries[key], -1)
	m.count(next, +1)
	if next.exists() {
		m.entries[key] = next
	} else {
		delete(m.entries, key)
	}
}

func (m *mirror) count(e entry, sign int) {
	m.digest ^= e.digest
	m.bytes += sign * e.size
	for _, used := range e.uses() {
		if m.users[used] += sign; m.users[used] == 0 {
			delete(m.users, used)
		}
	}
}

// admit returns an error unless all of the entries can be stored.
func (m *mirror) admit(entries []entry) error {
	count, bytes := len(m.entries), m.bytes
	for _, e := range entries {
		if !m.entries[e.report.Key].exists() {
			count++
		}
		bytes += e.size
	}
	if count > maxReports || bytes > maxMirrorBytes {
		return fmt.Errorf("a member may report at most %d objects and %d MiB", maxReports, maxMirrorBytes>>20)
	}
	return nil
}
