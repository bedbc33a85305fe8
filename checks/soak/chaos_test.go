package soak

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"syncd/internal/config"
	"syncd/internal/dbtest"
	"syncd/internal/shutdown"
)

const (
	overlap = 300 * time.Millisecond
	// A write may be delayed by lateWriteDelay twice, by a kill and by the mock, and must
	// still be applied within callTimeout, which is the bound that syncd assumes.
	lateWriteDelay = 600 * time.Millisecond
	callTimeout    = 2 * time.Second
	deleteDelay    = overlap
)

// The names of the counters of a chaos phase, apart from the targets' faults.
const (
	kills             = "kills"
	killsDuringLoad   = "kills mid-load"
	killsDuringWrite  = "kills mid-write"
	killsDuringDelete = "kills mid-delete"
	interruptedReads  = "interrupted reads"
	changes           = "changes"
	recordsSent       = "records sent"
	longTransactions  = "long transactions"
	rollbacks         = "rollbacks"
	restarts          = "database restarts"
)

// An intensity sets the load and the duration of a chaos phase.
type intensity struct {
	// rowCount is the initial size of the table, and changeRate is in changes per second.
	rowCount, changeRate int
	restartInterval      time.Duration
	// The phase lasts until every counter has reached its minimum, and fails after timeout.
	// operatorMinimums apply only to a scenario with hasOperator.
	minimums, operatorMinimums counts
	timeout                    time.Duration
	// parallelism is the number of scenarios that run concurrently.
	parallelism int
}

var intensities = map[string]intensity{
	"short": {
		rowCount: 1000, changeRate: 400, restartInterval: 7 * time.Second, timeout: 2 * time.Minute, parallelism: 5,
		minimums: counts{
			kills: 20, killsDuringLoad: 4, killsDuringWrite: 6, changes: 3000, recordsSent: 1500,
			longTransactions: 2, rollbacks: 5, restarts: 1,
		},
		operatorMinimums: counts{
			killsDuringDelete: 1, mappingEdits: 1, deletedRows: 20, excludedRows: 20, restoredRows: 5,
			correctedRejects: 1, deletedRejects: 1, excludedRejects: 1, droppedRejects: 1,
		},
	},
	"full": {
		rowCount: 10_000, changeRate: 600, restartInterval: 18 * time.Second, timeout: 6 * time.Minute, parallelism: 4,
		minimums: counts{
			kills: 200, killsDuringLoad: 40, killsDuringWrite: 60, interruptedReads: 1, changes: 40_000,
			recordsSent: 20_000, longTransactions: 10, rollbacks: 100, restarts: 3,
		},
		operatorMinimums: counts{
			killsDuringDelete: 4, mappingEdits: 4, deletedRows: 200, excludedRows: 200, restoredRows: 50,
			correctedRejects: 10, deletedRejects: 10, excludedRejects: 10, droppedRejects: 10,
		},
	},
}

func runScenario(t *testing.T, s scenario, load intensity) {
	seed, start := readSeed(t), time.Now()
	server := dbtest.StartPrivate(t, cmp.Or(s.engine, config.MySQL), dbtest.Options{})
	f := newFixture(t, s, server, seed)
	f.table.populate(t, load.rowCount, newRand(seed, "fill"))

	f.runChaos(t, server, load, seed)
	chaosCounts := f.counters.snapshot()
	if f.operator != nil {
		f.operator.resolveRejects()
	} else {
		first := f.hosts[0].runUntilIdle(t, anyRejectCount)
		f.hosts[0].resolveExpectedRejects(t, s)
		f.hosts[0].runUntilIdle(t, 0)
		t.Logf("the first run after the chaos phase read %d rows and completed %d", first.Read, first.Successful)
		if first.Read >= len(f.table.listAccounts(t)) {
			t.Error("the watermark did not advance in the chaos phase, so late commits were not tested")
		}
	}
	f.hosts[0].waitForHealth(t, nil)
	t.Logf("seed %d, %v: %v", seed, time.Since(start).Round(time.Second), chaosCounts)
	for _, target := range f.targets {
		t.Logf("%s injected %v", target.name(), target.injectedFaults())
	}
	f.verifyTargets(t, s.invariant)
}

// A fixture is a table, its targets, and the hosts that run syncd between them.
type fixture struct {
	table    *table
	targets  []target
	hosts    []*host
	counters *counters
	// sourceURL is that of the table's database in the hosts' configs.
	sourceURL string
	// operator is nil unless the scenario has one.
	operator *operator
}

func newFixture(t *testing.T, s scenario, server *dbtest.Server, seed uint64) *fixture {
	f := &fixture{counters: &counters{}}
	f.table = newTable(t, server.New(t), s, f.counters)
	for _, newTarget := range s.targets {
		f.targets = append(f.targets, newTarget(t, seed))
	}
	state := t.TempDir() + "/state"
	for range max(s.hostCount, 1) {
		f.hosts = append(f.hosts, newHost(t, f, s, server.Addr, state))
	}
	if s.hasOperator {
		f.operator = newOperator(t, f, s, newRand(seed, "operator"))
	}
	return f
}

// runChaos runs the writers, kills, restarts and faults until the minimums of load and of every target are reached.
func (f *fixture) runChaos(t *testing.T, server *dbtest.Server, load intensity, seed uint64) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	for _, target := range f.targets {
		target.enableFaults(t)
		defer target.disableFaults(t)
	}
	defer running.Wait()
	defer cancel()

	running.Go(func() { f.table.runWriters(ctx, load, seed) })
	minimums, afterExit := maps.Clone(load.minimums), func() {}
	if f.operator != nil {
		maps.Copy(minimums, load.operatorMinimums)
		afterExit = f.operator.intervene
	}
	for i, h := range f.hosts {
		running.Go(func() { h.killRepeatedly(ctx, t, newRand(seed, fmt.Sprint("host", i)), afterExit) })
	}
	running.Go(func() {
		for sleepUnlessDone(ctx, load.restartInterval) {
			f.table.availability.Lock()
			if err := server.Restart(); err != nil {
				t.Error(err)
			}
			f.table.availability.Unlock()
			f.counters.add(restarts, 1)
		}
	})

	for deadline := time.Now().Add(load.timeout); !t.Failed(); time.Sleep(100 * time.Millisecond) {
		missing := f.counters.snapshot().listBelow(minimums)
		for _, target := range f.targets {
			missing = append(missing, target.injectedFaults().listBelow(target.minimums())...)
		}
		if len(missing) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Errorf("after %v the counters %q are below their minimums: %v; the writers' last error: %v",
				load.timeout, missing, f.counters.snapshot(), f.table.lastError.Load())
		}
	}
	t.FailNow()
}

// waitForConvergence waits until no target has a lost or stale record. It takes an invariant for each target.
func (f *fixture) waitForConvergence(t *testing.T, invariants ...invariant) {
	t.Helper()
	rows := f.table.listAccounts(t)
	for i, target := range f.targets {
		waitUntil(t, target.name()+" to converge", func() error {
			v := invariants[i].compare(rows, target.listAccounts())
			descriptions := slices.Concat(v.lost, v.stale)
			if len(descriptions) > 0 {
				return fmt.Errorf("%v, such as %s", v, descriptions[0])
			}
			return nil
		})
	}
}

// verifyTargets compares each target with the table.
func (f *fixture) verifyTargets(t *testing.T, invariant invariant) {
	t.Helper()
	rows := f.table.listAccounts(t)
	for _, target := range f.targets {
		records := target.listAccounts()
		v := invariant.compare(rows, records)
		t.Logf("%s holds %d records: %v", target.name(), len(records), v)
		reportExamples(t, target.name(), v.lost, v.duplicated, v.stale, v.uncommitted)
	}
}

// reportExamples fails t with the first descriptions of each list.
func reportExamples(t *testing.T, targetName string, lists ...[]string) {
	t.Helper()
	for _, descriptions := range lists {
		for _, example := range descriptions[:min(len(descriptions), 5)] {
			t.Errorf("%s: %s", targetName, example)
		}
	}
}

func readSeed(t *testing.T) uint64 {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SYNCD_SOAK_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatalf("SYNCD_SOAK_SEED: %v", err)
	}
	return seed
}

// newRand returns a generator for one actor, whose sequence is independent of the other actors' draws.
func newRand(seed uint64, actor string) *rand.Rand {
	return rand.New(rand.NewPCG(seed, xxh3.HashString(actor)))
}

func randomDuration(random *rand.Rand, lower, upper time.Duration) time.Duration {
	return lower + time.Duration(random.Int64N(int64(upper-lower)))
}

// sleepUnlessDone sleeps for delay, and reports whether ctx is still active.
func sleepUnlessDone(ctx context.Context, delay time.Duration) bool {
	return shutdown.Sleep(ctx, delay) == nil && ctx.Err() == nil
}
