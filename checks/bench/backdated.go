//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"syncd/internal/targets/salesforce/mock"
)

// newBackdatedScenario returns the scenario that waits for an automatic sweep.
func newBackdatedScenario() scenario {
	w := workload{table: newAccountsTable(100_000), latency: mock.WAN, isPreloaded: true}
	return scenario{name: "backdated", workload: w, isLong: true, run: waitForSweep}
}

// waitForSweep makes two changes that no poll reads. It does so just after the initial
// load, which is a sweep, so their delay is the longest possible: a whole sweep interval.
func waitForSweep(ctx context.Context, f *fixture) (goals []goal, err error) {
	const delayLimit, maxBusyPercent = 10 * time.Minute, 0.2
	// A statement that examines fewer rows than minSweepRowCount is taken to be part of a poll.
	const minSweepRowCount = 100
	rowCount := f.bench.rowCount(f.table)
	insertedID, updatedID := rowCount+1, 1
	changedAt := time.Now()
	err = f.runDaemon(ctx, func(d *daemon) error {
		err := errors.Join(
			f.execSQL(ctx, f.table.buildUpsert(insertedID, probeCity, "'2020-01-01'")),
			f.execSQL(ctx, fmt.Sprintf("UPDATE %s SET city = '%s' WHERE id = %d", sourceTable, probeCity, updatedID)),
			waitUntil(ctx, delayLimit+time.Minute, "both changes arrive", func() bool {
				return f.hasProbe(insertedID) && f.hasProbe(updatedID)
			}))
		if err != nil {
			return err
		}
		delay := time.Since(changedAt)
		sweeps, err := f.readStatementStats(ctx, changedAt, minSweepRowCount)
		if err != nil {
			return err
		}
		if sweeps.rowsSent < rowCount {
			return fmt.Errorf("the server logged a sweep of %d rows, expected %d", sweeps.rowsSent, rowCount)
		}
		busyPercent := 100 * sweeps.busySeconds / delay.Seconds()
		goals = []goal{newDurationGoal("Delay of a backdated row and of an unmarked update", delay, delayLimit), {
			bound:    fmt.Sprintf("Sweeps' share of the database's time ≤ %g%%", maxBusyPercent),
			measured: fmt.Sprintf("%.3f%%", busyPercent), isMet: busyPercent <= maxBusyPercent,
		}}
		return d.waitUntilHealthy(ctx, firstJob, recoveryTimeout)
	})
	if err != nil {
		return goals, err
	}
	return goals, f.verifyOrgs(ctx)
}
