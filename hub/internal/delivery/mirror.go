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

// mirror is the hub's copy of one member's reports.
type mirror struct {
	reports map[link.Key]*link.Report
	// users counts the reports that use each key.
	users  map[link.Key]int
	digest link.Digest
	bytes  int
}

func newMirror() *mirror {
	return &mirror{reports: map[link.Key]*link.Report{}, users: map[link.Key]int{}}
}

// set stores or, with nil, removes a report, and returns the one that it replaces.
func (m *mirror) set(key link.Key, report *link.Report) *link.Report {
	old := m.reports[key]
	if old != nil {
		m.count(old, -1)
		delete(m.reports, key)
	}
	if report != nil {
		m.count(report, +1)
		m.reports[key] = report
	}
	return old
}

func (m *mirror) count(report *link.Report, sign int) {
	m.digest ^= report.Digest()
	m.bytes += sign * report.Size()
	for _, used := range report.Uses {
		if m.users[used] += sign; m.users[used] == 0 {
			delete(m.users, used)
		}
	}
}

// admit returns an error unless all of the reports can be stored.
func (m *mirror) admit(reports []link.Report) error {
	count, bytes := len(m.reports), m.bytes
	for i := range reports {
		if err := reports[i].Validate(); err != nil {
			return err
		}
		if m.reports[reports[i].Key] == nil {
			count++
		}
		bytes += reports[i].Size()
	}
	if count > maxReports || bytes > maxMirrorBytes {
		return fmt.Errorf("a member may report at most %d objects and %d MiB", maxReports, maxMirrorBytes>>20)
	}
	return nil
}
