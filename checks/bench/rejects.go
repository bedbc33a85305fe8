//go:build linux

package main

import (
	"context"
	"fmt"
	"time"

	"syncd/internal/targets/salesforce/mock"
)

// exitFailedRecords is the exit code of a run in which records failed.
const exitFailedRecords = 3

// listRejectScenarios returns the scenarios in which the org rejects rows of a first load.
func listRejectScenarios() []scenario {
	const rowCount = 100_000
	newWorkload := func(period int, commitSize string) workload {
		return workload{table: newInvalidTable(rowCount, period), commitSize: commitSize, latency: mock.WAN}
	}
	return []scenario{
		{name: "rejects/some", workload: newWorkload(100, ""), run: loadSomeInvalidRows},
		{name: "rejects/some-collections", workload: newWorkload(100, "200"), run: loadSomeInvalidRows},
		{name: "rejects/all", workload: newWorkload(1, ""), run: loadOnlyInvalidRows},
		{name: "rejects/all-collections", workload: newWorkload(1, "200"), run: loadOnlyInvalidRows},
		{name: "rejects/revalidation", workload: workload{table: newInvalidTable(rowCount, 1)}, run: revalidateRejects},
	}
}

// runWithRule runs syncd once on an org that has invalidCityRule, and then removes the rule.
func (f *fixture) runWithRule(ctx context.Context) (runReport, error) {
	if err := f.org.SetFaults(mock.Faults{Rules: []mock.Rule{invalidCityRule}}); err != nil {
		return runReport{}, err
	}
	_, stdout, err := f.runProgram(ctx, f.buildOnceCommand(), exitFailedRecords)
	if err != nil {
		return runReport{}, err
	}
	if err := f.org.SetFaults(mock.Faults{}); err != nil {
		return runReport{}, err
	}
	return parseReport(stdout)
}

func loadSomeInvalidRows(ctx context.Context, f *fixture) ([]goal, error) {
	report, err := f.runWithRule(ctx)
	if err != nil {
		return nil, err
	}
	goals := []goal{newCountGoal("Records queued after one run", report.Queued, 0)}
	deletion, err := f.db.ExecContext(ctx, "DELETE FROM "+sourceTable+" WHERE city = ?", invalidCity)
	if err != nil {
		return goals, err
	}
	invalidCount, err := deletion.RowsAffected()
	if err != nil {
		return goals, err
	}
	if int(invalidCount) != report.Rejects {
		return goals, fmt.Errorf("syncd has %d rejects for %d invalid rows", report.Rejects, invalidCount)
	}
	return goals, f.verifyOrgs(ctx)
}

func loadOnlyInvalidRows(ctx context.Context, f *fixture) ([]goal, error) {
	if _, err := f.runWithRule(ctx); err != nil {
		return nil, err
	}
	return []goal{newCountGoal("Records sent before the run stops", f.org.Stats().Failed, 2000)}, nil
}

// rejectEveryRow runs a first load of a table of invalid rows to its end, and leaves an org that accepts them.
func rejectEveryRow(ctx context.Context, f *fixture) error {
	f.jobKeys = []string{"max_failed_records: -1"}
	if err := f.writeConfig(""); err != nil {
		return err
	}
	f.org.SetLatency(mock.Latency{})
	defer f.org.SetLatency(f.latency)
	report, err := f.runWithRule(ctx)
	rowCount := f.bench.rowCount(f.table)
	if err == nil && report.Rejects != rowCount {
		return fmt.Errorf("syncd has %d rejects, expected %d", report.Rejects, rowCount)
	}
	return err
}

// revalidateRejects counts the source queries of a run that retries every row. Half of the
// rows have changed without their watermark, so only revalidation delivers their new values.
func revalidateRejects(ctx context.Context, f *fixture) (goals []goal, err error) {
	err = f.bench.runExclusively(func() error {
		if err := rejectEveryRow(ctx, f); err != nil {
			return err
		}
		if err := f.execSQL(ctx, "UPDATE "+sourceTable+" SET city = 'Corrected' WHERE id % 2 = 0"); err != nil {
			return err
		}
		startedAt := time.Now()
		if _, _, err := f.runProgram(ctx, f.buildOnceCommand(), 0); err != nil {
			return err
		}
		stats, err := f.readStatementStats(ctx, startedAt, 0)
		if err != nil {
			return err
		}
		if stats.rowsSent < f.bench.rowCount(f.table) {
			return fmt.Errorf("the server logged only %d rows sent, in %d queries", stats.rowsSent, stats.count)
		}
		goals = []goal{newCountGoal("Source queries", stats.count, 200)}
		return f.verifyOrgs(ctx)
	})
	return goals, err
}
