//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"syncd/checks/internal/measure"
	"syncd/internal/shutdown"
)

const (
	pollInterval = time.Second
	// overlap replaces the default, with which the watermark would take minutes to advance.
	overlap = time.Second
	// warmUpDuration excludes the queries of the daemon's startup checks from the counts.
	warmUpDuration = 3 * time.Second
	idleDuration   = 15 * time.Second
)

// advanceWatermark waits for overlap, then runs the poll that promotes the initial load's watermark candidate.
func (f *fixture) advanceWatermark(ctx context.Context) error {
	if err := shutdown.Sleep(ctx, overlap+2*time.Second); err != nil {
		return err
	}
	_, _, err := f.runProgram(ctx, f.buildOnceCommand(), 0)
	return err
}

// measureIdle runs the daemon for warmUpDuration + idleDuration. Time and memory cover
// the whole process; API calls, queries and rows read cover only idleDuration.
func (f *fixture) measureIdle(ctx context.Context) (sample, error) {
	daemon, err := measure.Start(ctx, nil, f.buildMeasuredCommand())
	if err != nil {
		return sample{}, err
	}
	s, countErr := f.countIdleActivity(ctx)
	s.Usage, err = daemon.Stop()
	return s, errors.Join(err, countErr)
}

func (f *fixture) countIdleActivity(ctx context.Context) (sample, error) {
	s := sample{rowCount: f.bench.rowCount(f.table)}
	if err := shutdown.Sleep(ctx, warmUpDuration); err != nil {
		return s, err
	}
	f.org.ResetStats()
	const startLogging = "TRUNCATE mysql.general_log; FLUSH TABLE_STATISTICS; " +
		"SET GLOBAL userstat = 1, log_output = 'TABLE', general_log = 1"
	if _, err := f.db.ExecContext(ctx, startLogging); err != nil {
		return s, err
	}
	if err := shutdown.Sleep(ctx, idleDuration); err != nil {
		return s, err
	}
	s.callCount = f.org.Stats().APICalls

	// The SELECT reads one row, which proves that rows_read is counted. countQuery subtracts it.
	const stopLogging = "SET GLOBAL general_log = 0; SELECT name FROM accounts LIMIT 1; SET GLOBAL userstat = 0"
	if _, err := f.db.ExecContext(ctx, stopLogging); err != nil {
		return s, err
	}
	const countQuery = `SELECT
		(SELECT COUNT(*) FROM mysql.general_log
			WHERE command_type <> 'Prepare' AND argument LIKE '/* syncd */%accounts%'),
		(SELECT COALESCE(SUM(rows_read), 0) - 1 FROM information_schema.table_statistics
			WHERE table_schema = DATABASE())`
	if err := f.db.QueryRowContext(ctx, countQuery).Scan(&s.queryCount, &s.rowsRead); err != nil {
		return s, err
	}
	if s.rowsRead < 0 {
		return s, errors.New("information_schema.table_statistics does not count rows_read")
	}
	pollCount := max(1, f.jobCount) * int(idleDuration/pollInterval)
	if s.queryCount < pollCount/2 {
		return s, fmt.Errorf("the daemon made %d queries in %s, expected %d polls",
			s.queryCount, idleDuration, pollCount)
	}
	return s, nil
}
