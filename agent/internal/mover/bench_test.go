package mover

import (
	"flag"
	"fmt"
	"testing"
	"time"
)

var (
	benchFiles = flag.Int("home.files", 25_000, "the number of files in the benchmark's home")
	benchBytes = flag.Int("home.bytes", 4<<30, "the size of the benchmark's home")
)

// BenchmarkLastStepOfAMove times the final snapshot of a 10 MB change, and its arrival on a target that follows.
func BenchmarkLastStepOfAMove(b *testing.B) {
	bed, size := newBed(b), *benchBytes / *benchFiles
	east := bed.started("east")
	write := func(file, version int) {
		east.write(fmt.Sprintf("%d/%d/%d", file/500, file/20, file), noise(uint64(version**benchFiles+file), size))
	}
	for file := range *benchFiles {
		write(file, 0)
	}
	sidecar := east.start(TaskWatch)
	head := bed.request("move")
	sidecar.until(func(s Status) bool { return s.Holds == head })
	sidecar.end()
	restorer := bed.site("west").arrive().start(TaskRestore)
	restorer.follows(head)

	var saving time.Duration
	for version := 1; b.Loop(); version++ {
		b.StopTimer()
		changed := min(max(10_000_000/size, 1), *benchFiles)
		for i := range changed {
			write(i*(*benchFiles/changed), version)
		}
		b.StartTimer()
		began := time.Now()
		head := east.run(TaskSave).Holds
		saving += time.Since(began)
		restorer.follows(head)
	}
	b.ReportMetric(saving.Seconds()/float64(b.N), "s/snapshot")
}
