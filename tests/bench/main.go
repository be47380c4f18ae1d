// Command bench runs rgen and its peers in alternation on Redis servers that it starts, and prints
// the ratios as Markdown. With -write it also puts them, and a chart, into the docs.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

var (
	only    = flag.String("rows", "", "run only the rows whose `pattern` matches \"section: work\"")
	pairs   = flag.Int("pairs", 5, "how often each contender runs")
	span    = flag.Duration("time", time.Second/2, "how long each run lasts")
	profile = flag.String("cpuprofile", "", "write a CPU profile to `file`")
	alone   = flag.Bool("alone", false, "run rgen without its peers, for profiling")
	docs    = flag.String("write", "", "update performance.md, its chart and internals/benchmark.md in `folder`")
)

// ctx can be cancelled, as that of a request can.
var ctx, cancel = context.WithCancel(context.Background())

func main() {
	defer cancel()
	flag.Parse()
	log.SetFlags(0)
	logging.Disable()
	wanted := must(regexp.Compile(*only))
	if *docs != "" && (*only != "" || *alone || *pairs < 5) {
		log.Fatal("-write needs all rows, all peers and at least five pairs")
	}
	if *profile != "" {
		check(pprof.StartCPUProfile(must(os.Create(*profile))))
		defer pprof.StopCPUProfile()
	}

	sections := []section{
		{"One server", "rgen", standalone, slices.Concat(lockRows(), queueRows(), schedulingRows(), workerRows(), mapRows())},
		{"Other objects", "rgen", standalone, slices.Concat(lockFamilyRows(), limitRows(), jobRows(), workflowRows(), historyRows(), collectionRows(), cacheRows())},
		{"Cluster", "rgen", cluster, slices.Concat(lockRows(), queueRows())},
		{"One replica", "rgen", replicated, replicaRows()},
		{"1 ms of added latency", "rgen", distant, slices.Concat(lockRows(), queueRows())},
	}
	ceilingSections := []section{
		{"Ceilings on one server", "Sketch", standalone, slices.Concat(loneCeilingRows(), hotCeilingRows())},
		{"Ceilings on Cluster", "Sketch", cluster, clusterCeilingRows()},
		{"Ceilings with 1 ms of added latency", "Sketch", distant, distantCeilingRows()},
	}
	var r, ceilings report
	for _, s := range sections {
		r.compare(s, wanted)
	}
	for _, s := range ceilingSections {
		ceilings.compare(s, wanted)
	}
	publish(*docs, &r, &ceilings) // now too, so that a probe that fails does not cost these figures
	r.survey("Lateness of delayed messages", latenessHead, latenessProbes(), wanted)
	r.survey("Jobs", jobsHead, jobProbes(), wanted)
	r.survey("Schedules", scheduleHead, scheduleProbes(), wanted)
	r.survey("Partitions", partitionHead, partitionProbes(), wanted)
	r.survey("Growth", growthHead, slices.Concat(growthProbes(), migrationProbes(), schedulingProbes(), historyProbes(), workflowProbes()), wanted)

	fmt.Print(r.text.String(), ceilings.text.String())
	publish(*docs, &r, &ceilings)
}

// A benchmark that meets an error has no result, so check ends the program.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
