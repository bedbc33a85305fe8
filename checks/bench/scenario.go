//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"syncd/internal/dbtest"
	"syncd/internal/shutdown"
)

// A scenario is a case that mostly waits, so it runs concurrently with the other scenarios.
type scenario struct {
	name     string
	workload workload
	// isLong lets the scenario continue while the cases run. It must be idle for nearly all of that time.
	isLong bool
	// run returns the goals that it has measured, even with an error.
	run func(context.Context, *fixture) ([]goal, error)
}

// listScenarios starts with the longest.
func listScenarios() []scenario {
	return slices.Concat([]scenario{newBackdatedScenario()}, listDelayScenarios(), listRejectScenarios())
}

// runScenarios returns when only long scenarios are still running. wait returns when those have ended too.
func (b *bench) runScenarios(ctx context.Context, scenarios []scenario) (wait func() []outcome) {
	outcomes := make([]outcome, len(scenarios))
	var short, long sync.WaitGroup
	for i, s := range scenarios {
		group := &short
		if s.isLong {
			group = &long
		}
		// Setting up in sequence keeps the scenarios' order.
		f, err := b.newScenarioFixture(ctx, s.workload)
		if err != nil {
			outcomes[i] = outcome{name: s.name, err: err}
			continue
		}
		group.Go(func() {
			defer f.db.Close()
			defer f.close()
			startedAt := time.Now()
			goals, err := s.run(ctx, f)
			outcomes[i] = outcome{s.name, goals, err}
			log.Printf("%s: %.0f s, goals %v, error %v", s.name, time.Since(startedAt).Seconds(), goals, err)
		})
	}
	short.Wait()
	return func() []outcome {
		long.Wait()
		return outcomes
	}
}

// newScenarioFixture returns a fixture with a database of its own, which the caller closes.
func (b *bench) newScenarioFixture(ctx context.Context, w workload) (f *fixture, err error) {
	db, err := b.scenarioServer.CreateDatabase()
	if err != nil {
		return nil, err
	}
	err = b.runExclusively(func() error {
		if err := w.table.populate(ctx, db, b.rowCount(w.table)); err != nil {
			return err
		}
		if w.hasOtherJob {
			const copyTable = "CREATE TABLE %[1]s LIKE %[2]s; INSERT INTO %[1]s SELECT * FROM %[2]s"
			if _, err := db.ExecContext(ctx, fmt.Sprintf(copyTable, otherTable, sourceTable)); err != nil {
				return err
			}
		}
		proxy, err := dbtest.NewProxy(ctx, db.URL)
		if err != nil {
			return err
		}
		f, err = b.newFixture(ctx, newSyncdTrial(w), db, proxy)
		return err
	})
	if err != nil {
		db.Close()
	}
	return f, err
}

// runExclusively runs a CPU-bound phase of a scenario, when no other scenario is in one.
func (b *bench) runExclusively(phase func() error) error {
	b.cpu.Lock()
	defer b.cpu.Unlock()
	return phase()
}

// waitUntil calls condition every 50 ms until it is true. If timeout passes first, the error names description.
func waitUntil(ctx context.Context, timeout time.Duration, description string, condition func() bool) error {
	deadline := time.Now().Add(timeout)
	for !condition() {
		if time.Now().After(deadline) {
			return fmt.Errorf("timeout after %s waiting until %s", timeout, description)
		}
		if err := shutdown.Sleep(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}

func (f *fixture) execSQL(ctx context.Context, statement string) error {
	_, err := f.db.ExecContext(ctx, statement)
	return err
}

// statementStats sums a set of statements, as the server logged them.
type statementStats struct {
	count, rowsSent int
	busySeconds     float64
}

// readStatementStats covers syncd's statements on sourceTable that began after since and examined minRowCount rows.
func (f *fixture) readStatementStats(ctx context.Context, since time.Time, minRowCount int) (statementStats, error) {
	const query = `SELECT COUNT(*), COALESCE(SUM(rows_sent), 0), COALESCE(SUM(TIME_TO_SEC(query_time)), 0)
		FROM mysql.slow_log WHERE db = DATABASE() AND UNIX_TIMESTAMP(start_time) * 1000000 > ? AND rows_examined >= ?
		AND sql_text LIKE '/* syncd%` + sourceTable + `%'`
	var s statementStats
	err := f.db.QueryRowContext(ctx, query, since.UnixMicro(), minRowCount).Scan(&s.count, &s.rowsSent, &s.busySeconds)
	return s, err
}
