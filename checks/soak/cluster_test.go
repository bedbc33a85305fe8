package soak

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"syncd/internal/config"
	"syncd/internal/dbtest"
)

const (
	takeoverTimeout = 30 * time.Second
	// jobsPerTarget is the number of jobs that partition the table's rows for each target.
	jobsPerTarget = 10
)

// A cluster is three daemons on one PostgreSQL state. Their jobs insert each name
// into a Salesforce org without a unique field, and upsert each row into HubSpot.
type cluster struct {
	*testing.T
	*fixture
	server  *dbtest.Server
	state   *dbtest.Database
	daemons []*daemon
	// takeoverDelays holds, for each orphaned job, the time until another host acquired its lease.
	takeoverDelays []time.Duration
}

var clusterInvariants = []invariant{recordPerName, recordPerRow}

func TestCluster(t *testing.T) {
	t.Parallel()
	roundCount, load := 1, intensity{rowCount: 1000, changeRate: 300, minimums: counts{changes: 3000}}
	if os.Getenv("SYNCD_SOAK") == "full" {
		roundCount, load.rowCount, load.changeRate, load.minimums[changes] = 8, 20_000, 500, 50_000
	}
	seed, start := readSeed(t), time.Now()
	c := newCluster(t, seed)
	c.table.populate(t, load.rowCount, newRand(seed, "fill"))
	for _, target := range c.targets {
		target.enableFaults(t)
	}
	ctx, cancel := context.WithCancel(t.Context())
	var writerGroup sync.WaitGroup
	defer writerGroup.Wait()
	defer cancel()
	writerGroup.Go(func() { c.table.runWriters(ctx, load, seed) })
	for _, d := range c.daemons {
		d.start(t)
	}
	random := newRand(seed, "disruptions")
	for round := range roundCount {
		c.runRound(round, random)
	}
	cancel()
	writerGroup.Wait()
	for _, target := range c.targets {
		target.disableFaults(t)
	}

	c.waitForConvergence(t, clusterInvariants...)
	c.daemons[0].waitForHealth(t, nil)
	for _, d := range c.daemons {
		if err := d.stop(syscall.SIGTERM); err != nil {
			t.Errorf("a daemon failed after SIGTERM: %v", err)
		}
	}
	slices.Sort(c.takeoverDelays)
	t.Logf("seed %d, %v: %v", seed, time.Since(start).Round(time.Second), c.counters.snapshot())
	t.Logf("%d jobs were taken over, in %v at the median and %v at most",
		len(c.takeoverDelays), c.takeoverDelays[len(c.takeoverDelays)/2], slices.Max(c.takeoverDelays))
	for i, invariant := range clusterInvariants {
		(&fixture{table: c.table, targets: c.targets[i : i+1]}).verifyTargets(t, invariant)
	}
}

func newCluster(t *testing.T, seed uint64) *cluster {
	// PostgreSQL's shutdown waits for a frozen client that is authenticating, for 60 s by default.
	flags := []string{"--max-connections=300", "--authentication-timeout=3"}
	server := dbtest.StartPrivate(t, config.Postgres, dbtest.Options{Flags: flags})
	c := &cluster{T: t, fixture: &fixture{counters: &counters{}}, server: server, state: server.New(t)}
	c.table = newTable(t, server.New(t), scenario{}, c.counters)
	c.targets = []target{newSalesforce(t, seed), newHubSpot(t, seed)}
	for range 3 {
		c.daemons = append(c.daemons, c.newDaemon())
	}
	return c
}

// runRound kills one host, and freezes another or partitions it from the state, each
// during a write. Even rounds also restart PostgreSQL before the takeover.
func (c *cluster) runRound(n int, random *rand.Rand) {
	killed, unreachable := c.daemons[n%3], c.daemons[(n+1)%3]
	counterName := "freezes"
	disrupt := func() { unreachable.sendSignal(c.T, syscall.SIGSTOP) }
	restore := func() { unreachable.sendSignal(c.T, syscall.SIGCONT) }
	if n%4 >= 2 {
		counterName = "partitions"
		disrupt = func() { unreachable.isPartitioned.Store(true) }
		restore = func() { unreachable.isPartitioned.Store(false) }
	}
	orphans := c.disruptDuringWrite(unreachable, disrupt, restore)
	c.counters.add(counterName, 1)
	restart := func() { killed.start(c.T) }
	orphans = append(orphans, c.disruptDuringWrite(killed, func() { _ = killed.stop(syscall.SIGKILL) }, restart)...)
	c.counters.add(kills, 1)
	restart()
	if n%2 == 0 {
		time.Sleep(randomDuration(random, 0, time.Second))
		if err := c.server.Restart(); err != nil {
			c.Fatal(err)
		}
		c.counters.add(restarts, 1)
	}
	c.waitForTakeover(orphans)
	// Give other hosts time to send newer versions of the records that the unreachable host holds.
	time.Sleep(callTimeout)
	restore()
	time.Sleep(time.Second)
}

// An orphanedJob is a job whose host was disrupted during a run.
type orphanedJob struct {
	Job, Epoch  int64
	disruptedAt time.Time
}

// disruptDuringWrite calls disrupt while d has a write in flight, and returns the jobs
// whose leases d held. If it held none, it calls undo and retries.
func (c *cluster) disruptDuringWrite(d *daemon, disrupt, undo func()) (orphans []orphanedJob) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if d.process.Load().inFlightWriteCount.Load() == 0 {
			continue
		}
		disruptedAt := time.Now()
		disrupt()
		// Let the state apply the statements that the daemon had already sent.
		time.Sleep(200 * time.Millisecond)
		const query = `SELECT job, epoch FROM syncd.leases WHERE expires_at > 0 AND holder LIKE $1`
		err := c.state.Select(&orphans, query, fmt.Sprint("%:", d.cmd.Process.Pid))
		if err != nil || len(orphans) == 0 {
			undo()
			continue
		}
		for i := range orphans {
			orphans[i].disruptedAt = disruptedAt
		}
		return orphans
	}
	c.Fatal("a daemon held no lease during a write for a minute")
	return nil
}

func (c *cluster) waitForTakeover(orphans []orphanedJob) {
	for ; len(orphans) > 0; time.Sleep(100 * time.Millisecond) {
		orphans = slices.DeleteFunc(orphans, func(o orphanedJob) bool {
			var isTakenOver bool
			err := c.state.Get(&isTakenOver, `SELECT epoch > $1 FROM syncd.leases WHERE job = $2`, o.Epoch, o.Job)
			waited := time.Since(o.disruptedAt).Round(100 * time.Millisecond)
			if waited > takeoverTimeout {
				c.Fatalf("job %d was not taken over within %v (%v)", o.Job, takeoverTimeout, err)
			}
			if isTakenOver {
				c.takeoverDelays = append(c.takeoverDelays, waited)
			}
			return isTakenOver
		})
	}
}

func (c *cluster) newDaemon() *daemon {
	d := newDaemon(c.T, c.counters)
	newWriter := func(w io.Writer) io.Writer { return blockingWriter{w, &d.isPartitioned} }
	proxyAddress := startTCPProxy(c.T, c.server.Addr, newWriter, newWriter)
	c.Cleanup(func() { d.isPartitioned.Store(false) })
	state := strings.Replace(c.state.URLWithPassword(), c.server.Addr, proxyAddress, 1)
	var text strings.Builder
	text.WriteString(d.renderConnections(c.T, state, c.table.db.URL, c.targets, callTimeout))
	text.WriteString("jobs:\n")
	const job = `  %s-%d:
    schedule: '@every 2s'
    max_cleared: 'off'
    poll: {from: legacy, table: accounts, where: '%s %% %d = %[2]d', watermark: updated_at, overlap: %[5]v,
      sweep: 'off'}
    steps:%s
`
	for i := range jobsPerTarget {
		// All rows with one name go to one job, since jobs do not wait for each other's inserts.
		fmt.Fprintf(&text, job, "names", i, "ascii(lower(right(name, 1)))", jobsPerTarget, overlap, guardedInsert)
		fmt.Fprintf(&text, job, "rows", i, "id", jobsPerTarget, overlap, hubspotUpsert)
	}
	d.writeConfig(c.T, text.String())
	return d
}

// A blockingWriter blocks each Write while isBlocked is true.
type blockingWriter struct {
	io.Writer
	isBlocked *atomic.Bool
}

func (s blockingWriter) Write(p []byte) (int, error) {
	for s.isBlocked.Load() {
		time.Sleep(10 * time.Millisecond)
	}
	return s.Writer.Write(p)
}
