package database

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"syncd/internal/shutdown"
)

func (mysqlDialect) queryTime(ctx context.Context, s *Session) (time.Time, error) {
	var micros int64
	err := s.queryRow(ctx, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))", &micros)
	return time.UnixMicro(micros), err
}

// queryActivity lists running statements first: one that waits for a lock has its NOW() but is not yet a
// transaction, and may become one between the two queries.
func (d mysqlDialect) queryActivity(ctx context.Context, s *Session) (Activity, error) {
	const maxAttempts = 3
	for attempt := 1; ; attempt++ {
		oldest, err := d.queryOldestStatement(ctx, s)
		if err != nil {
			return Activity{}, err
		}
		started, fresh, err := d.queryOldestTransaction(ctx, s)
		switch {
		case getMySQLErrorNumber(err) == errMySQLPrivilegeRequired: // PROCESS
			return Activity{Oldest: oldest}, nil
		case err != nil:
			return Activity{}, err
		case fresh && started.Valid && started.Int64 <= oldest.Unix():
			return Activity{Oldest: time.Unix(started.Int64, 0), Visible: true}, nil
		case fresh:
			return Activity{Oldest: oldest, Visible: true}, nil
		case attempt == maxAttempts:
			return Activity{Visible: true}, nil
		}
		if err := shutdown.Sleep(ctx, probeInterval+mathrand.N(probeInterval)); err != nil {
			return Activity{}, err
		}
	}
}

// queryOldestStatement returns a time no later than the start of any visible running statement, or else
// the server's time.
func (d mysqlDialect) queryOldestStatement(ctx context.Context, s *Session) (time.Time, error) {
	now, err := d.queryTime(ctx, s)
	if err != nil {
		return time.Time{}, err
	}
	// The server's own threads may show an info for as long as they live, as Group Replication's applier does.
	// A scheduled event also has the command Connect, but runs as its definer.
	const query = `SELECT COALESCE(MAX(time) + 1, 0) FROM information_schema.processlist
		WHERE info NOT LIKE '` + readTag + `%' AND command NOT IN ('Daemon', 'Binlog Dump', 'Binlog Dump GTID')
			AND NOT (user = 'system user' AND command = 'Connect')`
	var ageSeconds int64
	err = s.queryRow(ctx, query, &ageSeconds)
	return now.Add(-time.Duration(max(ageSeconds, 0)) * time.Second), err
}

// queryOldestTransaction returns the Unix time at which the oldest read-write transaction began. The server
// refreshes its cache of innodb_trx only after a pause in queries, so the result is fresh only if it lists this query.
func (mysqlDialect) queryOldestTransaction(
	ctx context.Context, s *Session,
) (started sql.NullInt64, fresh bool, err error) {
	conn, err := getMySQLConn(s)
	if err != nil {
		return started, false, err
	}
	if !conn.hasInnoDB {
		// There is no transaction to list. This statement fails as innodb_trx does without the PROCESS privilege.
		return started, true, s.exec(ctx, "SHOW ENGINE MyISAM STATUS")
	}

	// trx_started is in the host's time zone. In a repeated hour the earlier instant is used.
	const query = `SELECT COALESCE(MAX(trx_query LIKE '%%%s%%'), 0),
		MIN(IF(trx_is_read_only OR trx_autocommit_non_locking, NULL,
			TIMESTAMPDIFF(SECOND, '1970-01-01', LEAST(CONVERT_TZ(trx_started, 'SYSTEM', '+00:00'),
				CONVERT_TZ(trx_started - INTERVAL 1 HOUR, 'SYSTEM', '+00:00') + INTERVAL 1 HOUR))))
		FROM information_schema.innodb_trx`
	if err := s.exec(ctx, "START TRANSACTION WITH CONSISTENT SNAPSHOT"); err != nil {
		return started, false, err
	}
	err = s.queryRow(ctx, fmt.Sprintf(query, rand.Text()), &fresh, &started)
	// A snapshot left open would hide every later change from this connection.
	if err := s.rollback(ctx); err != nil {
		return started, false, err
	}
	return started, fresh, err
}

func (mysqlDialect) formatActivityGrant(_ Version, user string) string {
	return "GRANT PROCESS ON *.* TO " + user
}
