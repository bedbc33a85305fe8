//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"syncd/internal/shutdown"
	"syncd/internal/targets/salesforce/mock"
)

const (
	// reportLimit is how soon health and the webhook must report a fault.
	reportLimit = 30 * time.Second
	// A fault lasts for at least probeCount × probeInterval, which exceeds reportLimit. The
	// interval does not divide the schedule's, so that probes fall on every phase of it.
	probeCount, probeInterval = 50, 700 * time.Millisecond
	// recoveryTimeout is how long a job may take to be healthy after its fault has ended.
	recoveryTimeout = time.Minute
	// drainTimeout is how long a backlog may take when the org has no latency.
	drainTimeout = 10 * time.Minute
	// backlogReadTime is about how long a daemon takes to queue 1,000,000 rows.
	backlogReadTime = 10 * time.Second
	// callTimeout is the default call_timeout.
	callTimeout = 10 * time.Minute
	probeCity   = "Probe"
	// contendedID is the row that a fault involves, if it involves one. It changes at every contendedPeriod-th probe.
	contendedID, contendedPeriod = 1, 12
)

// A fault is a condition during which new changes must still arrive.
type fault struct {
	// delayLimit is how long a new change may take.
	delayLimit time.Duration
	// job must report one of codes. It is firstJob by default.
	job   string
	codes []string
	// leavesUnconfirmedWrite is true if a write may still be applied for callTimeout after the fault has ended.
	leavesUnconfirmedWrite bool
	// prepare, if not nil, runs before the daemon starts.
	prepare func(context.Context, *fixture) error
	// inject starts the fault on a healthy daemon, and returns the function that ends it. If it is nil, the
	// fault is the work that the daemon finds at its start, and ends when an org with no latency has taken that.
	inject func(context.Context, *daemon) (end func() error, err error)
}

// run measures the delay of new changes during the fault, and the reports of the fault and of the recovery.
func (ft fault) run(ctx context.Context, f *fixture) (goals []goal, err error) {
	if ft.prepare != nil {
		if err := f.bench.runExclusively(func() error { return ft.prepare(ctx, f) }); err != nil {
			return nil, err
		}
	}
	if ft.inject == nil {
		// The daemon is CPU-bound while it reads the backlog.
		f.bench.cpu.Lock()
		time.AfterFunc(backlogReadTime, f.bench.cpu.Unlock)
	}
	startedAt := time.Now()
	err = f.runDaemon(ctx, func(d *daemon) error {
		goals, err = ft.measure(ctx, d, startedAt)
		return err
	})
	if err != nil {
		return goals, err
	}
	err = f.bench.runExclusively(func() error { return f.verifyOrgs(ctx) })
	if err == nil {
		goals = append(goals, goal{"Every record has its row's newest version", "yes", true})
	}
	return goals, err
}

func (ft fault) measure(ctx context.Context, d *daemon, startedAt time.Time) ([]goal, error) {
	job := cmp.Or(ft.job, firstJob)
	end := func() error { return d.drainBacklog(ctx) }
	if ft.inject != nil {
		// The probe's arrival shows that the daemon has opened its connections.
		_, err := d.sendProbe(ctx, probeCount, recoveryTimeout)
		if err := cmp.Or(err, d.waitUntilHealthy(ctx, job, recoveryTimeout)); err != nil {
			return nil, err
		}
		startedAt = time.Now()
		end, err = ft.inject(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("inject the fault: %w", err)
		}
	}
	worstDelay, err := d.measureWorstDelay(ctx, 2*ft.delayLimit)
	goals := []goal{
		newDurationGoal("Worst delay of a new change", worstDelay, ft.delayLimit),
		newReportGoal("`health` reports it", d.statuses.listSince(job, startedAt), ft.codes, startedAt),
		newReportGoal("The webhook reports it", d.posts.listSince(job, startedAt), ft.codes, startedAt),
	}
	if job != firstJob {
		unaffected := d.statuses.listSince(firstJob, startedAt)
		unhealthyCount := len(slices.DeleteFunc(unaffected, observation.isHealthy))
		goals = append(goals, newCountGoal("Statuses of the unaffected job that are not healthy", unhealthyCount, 0))
	}
	if err := cmp.Or(err, end()); err != nil {
		return goals, err
	}
	timeout := recoveryTimeout
	if ft.leavesUnconfirmedWrite {
		timeout += callTimeout
	}
	recoveryGoals, err := d.measureRecovery(ctx, job, timeout)
	return append(goals, recoveryGoals...), err
}

// newReportGoal measures the time from startedAt to the first of observations that has one of codes.
func newReportGoal(name string, observations []observation, codes []string, startedAt time.Time) goal {
	for _, o := range observations {
		code := o.findCode(codes)
		if code != "" {
			g := newDurationGoal(name, o.receivedAt.Sub(startedAt), reportLimit)
			g.measured += ", `" + code + "`"
			return g
		}
	}
	g := goal{bound: newDurationGoal(name, 0, reportLimit).bound, measured: "never"}
	if len(observations) > 0 {
		last := observations[len(observations)-1]
		g.measured += fmt.Sprintf("; last `%s` with %v", last.Health, last.Problems)
	}
	return g
}

// measureWorstDelay sends probeCount probes, and returns the longest delay of one, or about timeout if that is less.
func (d *daemon) measureWorstDelay(ctx context.Context, timeout time.Duration) (time.Duration, error) {
	delays, errs := make([]time.Duration, probeCount), make([]error, probeCount)
	var probes sync.WaitGroup
	defer probes.Wait()
	for i := range probeCount {
		probes.Go(func() { delays[i], errs[i] = d.sendProbe(ctx, i, timeout) })
		if i%contendedPeriod == contendedPeriod-1 {
			if err := d.execSQL(ctx, buildContendedUpdate(sourceTable)); err != nil {
				return 0, err
			}
		}
		if err := shutdown.Sleep(ctx, probeInterval); err != nil {
			return 0, err
		}
	}
	probes.Wait()
	return slices.Max(delays), cmp.Or(errs...)
}

func buildContendedUpdate(tableName string) string {
	const format = "UPDATE %s SET employees = employees + 1, updated_at = NOW() WHERE id = %d"
	return fmt.Sprintf(format, tableName, contendedID)
}

// sendProbe changes a row, and returns how long it took to reach the first org. It gives up, with no error, after
// timeout. An even index inserts a row; an odd one updates one of the table's last rows, which a backlog sends last.
func (d *daemon) sendProbe(ctx context.Context, index int, timeout time.Duration) (time.Duration, error) {
	id := d.bench.rowCount(d.table) + 1 + index
	if index%2 == 1 {
		id -= 2 * index
	}
	if err := d.execSQL(ctx, d.table.buildUpsert(id, probeCity, "NOW()")); err != nil {
		return 0, err
	}
	changedAt := time.Now()
	_ = waitUntil(ctx, timeout, "the probe arrives", func() bool { return d.hasProbe(id) })
	return time.Since(changedAt), ctx.Err()
}

// hasProbe reports whether the first org's record for the row id has probeCity.
func (f *fixture) hasProbe(id int) bool {
	records := f.org.Find(objectName, keyField, strconv.Itoa(id))
	return len(records) > 0 && records[0][cityField] == probeCity
}

// drainBacklog removes the org's latency, and waits until it has a record for each row. It returns
// an error if the backlog of a full-size table ended earlier, because some probes then met none.
func (d *daemon) drainBacklog(ctx context.Context) error {
	rowCount := d.bench.rowCount(d.table)
	deliveredCount := d.org.Count(objectName)
	if d.bench.shrinkFactor == 1 && (deliveredCount >= rowCount || deliveredCount <= probeCount) {
		return fmt.Errorf("the backlog was not being sent: %d of %d rows were delivered", deliveredCount, rowCount)
	}
	return d.bench.runExclusively(func() error {
		d.org.SetLatency(mock.Latency{})
		return waitUntil(ctx, drainTimeout, "the backlog is delivered", func() bool {
			return d.org.Count(objectName) >= rowCount
		})
	})
}

// measureRecovery measures the time until the status shows job as healthy, and the time from then
// until the webhook does. It returns once every earlier change has been delivered.
func (d *daemon) measureRecovery(ctx context.Context, job string, timeout time.Duration) ([]goal, error) {
	endedAt := time.Now()
	if err := d.waitUntilHealthy(ctx, job, timeout); err != nil {
		return nil, err
	}
	healthyAt := time.Now()
	err := waitUntil(ctx, reportLimit, "the webhook reports the recovery", func() bool {
		return d.posts.getLatest(job).isHealthy()
	})
	webhookGoal := newDurationGoal("The webhook reports that", time.Since(healthyAt), reportLimit)
	if err != nil {
		postCount := len(d.posts.listSince(job, time.Time{}))
		webhookGoal.measured, webhookGoal.isMet = fmt.Sprintf("not yet, after %d posts", postCount), false
	}
	goals := []goal{newDurationGoal("`health` is `healthy` again", healthyAt.Sub(endedAt), timeout), webhookGoal}
	// The poll that reads this probe also reads every earlier change.
	_, err = d.sendProbe(ctx, probeCount+1, recoveryTimeout)
	return goals, cmp.Or(err, d.waitUntilHealthy(ctx, firstJob, recoveryTimeout))
}
