package database

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

// errMySQLPrivilegeRequired is the error number of a statement that needs a global privilege.
const errMySQLPrivilegeRequired = 1227

// queryReplication leaves AppliedUntil zero, since the server reports no time of the last applied commit.
func (d mysqlDialect) queryReplication(ctx context.Context, s *Session) (Replication, error) {
	statement, privilege := "SHOW SLAVE STATUS", "REPLICATION CLIENT"
	version := s.server.version
	switch {
	case version.Product == MariaDB && !version.Before(MariaDB, 10, 5):
		statement, privilege = "SHOW ALL SLAVES STATUS", "SLAVE MONITOR"
	case version.Product == MySQL && !version.Before(MySQL, 8, 1):
		statement = "SHOW REPLICA STATUS"
	}
	delays, err := queryChannelDelays(ctx, s, statement)
	var replication Replication
	switch {
	case getMySQLErrorNumber(err) == errMySQLPrivilegeRequired:
		replication, err = d.inferReplication(ctx, s)
		replication.MissingPrivilege = privilege
	case len(delays) > 0:
		replication = summarizeChannelDelays(delays)
	}
	if err != nil || replication.IsReplica {
		return replication, err
	}
	replication.IsReplica, err = d.isSecondary(ctx, s)
	return replication, err
}

// queryChannelDelays returns the seconds by which each channel in the result of statement is behind. The value is
// NULL while either of the channel's threads is stopped.
func queryChannelDelays(ctx context.Context, s *Session, statement string) (delays []sql.NullInt64, err error) {
	rows, err := s.conn.QueryContext(ctx, s.tag()+statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	var delay sql.NullInt64
	destinations := make([]any, len(names))
	for i, name := range names {
		destinations[i] = new(sql.RawBytes)
		if strings.HasPrefix(name, "Seconds_Behind_") {
			destinations[i] = &delay
		}
	}
	for rows.Next() {
		if err := rows.Scan(destinations...); err != nil {
			return nil, err
		}
		delays = append(delays, delay)
	}
	return delays, rows.Err()
}

func summarizeChannelDelays(delays []sql.NullInt64) Replication {
	replication := Replication{IsReplica: true}
	for _, seconds := range delays {
		replication.Delay = max(replication.Delay, time.Duration(seconds.Int64)*time.Second)
		replication.IsStopped = replication.IsStopped || !seconds.Valid
	}
	replication.HasDelay = !replication.IsStopped
	return replication
}

// inferReplication uses what needs no privilege. A former replica that has been promoted still looks like one.
func (mysqlDialect) inferReplication(ctx context.Context, s *Session) (replication Replication, err error) {
	if s.server.version.Product == MySQL {
		const hasForeignTransactions = `SELECT
			GTID_SUBTRACT(@@global.gtid_executed, CONCAT(@@server_uuid, ':1-9223372036854775806')) <> ''`
		err := s.queryRow(ctx, hasForeignTransactions, &replication.IsReplica)
		replication.IsUndetermined = true
		return replication, err
	}
	// The heartbeat period is 0 until a primary is configured. The other two describe the unnamed channel, and all.
	const query = `SELECT MAX(variable_name = 'SLAVE_HEARTBEAT_PERIOD' AND variable_value + 0 > 0),
			MAX(variable_name = 'SLAVE_RUNNING' AND variable_value = 'ON'),
			MAX(variable_name = 'SLAVES_RUNNING' AND variable_value <> '0')
		FROM information_schema.global_status
		WHERE variable_name IN ('SLAVE_HEARTBEAT_PERIOD', 'SLAVE_RUNNING', 'SLAVES_RUNNING')`
	var hasPrimary, isRunning, hasApplier bool
	err = s.queryRow(ctx, query, &hasPrimary, &isRunning, &hasApplier)
	return Replication{IsReplica: hasPrimary || hasApplier, IsStopped: hasPrimary && !isRunning}, err
}

// isSecondary is true for a read-only server, and for one whose replication threads the user can see, unless it is
// the single primary of a replication group.
func (mysqlDialect) isSecondary(ctx context.Context, s *Session) (bool, error) {
	// MariaDB 12 reports read_only as an enumeration, not a number.
	const query = `SELECT CONCAT(@@global.read_only) NOT IN ('0', 'OFF'), COUNT(*) > 0,
			COALESCE(MAX(info LIKE 'Group replication%'), 0)
		FROM information_schema.processlist WHERE user = 'system user' AND command <> 'Daemon'`
	var readOnly, hasApplier, inGroup bool
	if err := s.queryRow(ctx, query, &readOnly, &hasApplier, &inGroup); err != nil {
		return false, err
	}
	if readOnly || !inGroup {
		return readOnly || hasApplier, nil
	}
	var singlePrimary bool
	err := s.queryRow(ctx, "SELECT @@global.group_replication_single_primary_mode", &singlePrimary)
	return !singlePrimary, err
}
