package database

import (
	"context"
	"database/sql"
	"strings"
	"time"

	"syncd/internal/shutdown"
)

// replayGracePeriod is how long a standby may take to replay what it has received before it counts as behind.
const replayGracePeriod = 100 * time.Millisecond

// queryReplication needs no privilege. A database that subscribes to a publication is a replica with no known position.
func (d postgresDialect) queryReplication(ctx context.Context, s *Session) (Replication, error) {
	hasSubscription := "EXISTS (SELECT FROM pg_subscription_rel)"
	if s.server.version.Before(PostgreSQL, 10, 0) {
		hasSubscription = AlwaysFalse
	}
	var isStandby, isSubscriber bool
	err := s.queryRow(ctx, "SELECT pg_is_in_recovery(), "+hasSubscription, &isStandby, &isSubscriber)
	if err != nil || !isStandby {
		return Replication{IsReplica: isSubscriber}, err
	}
	status, err := d.queryStandby(ctx, s)
	isCurrent := status.isReceiving && status.replayed >= status.received
	if err == nil && !isCurrent && status.isReceiving {
		// The last commit is old whenever the primary was idle, so its age is the delay only if replay is stuck.
		received := status.received
		if err := shutdown.Sleep(ctx, replayGracePeriod); err != nil {
			return Replication{}, err
		}
		status, err = d.queryStandby(ctx, s)
		isCurrent = status.replayed >= received
	}
	replication := Replication{IsReplica: true, AppliedUntil: status.lastCommit.Time, HasDelay: true}
	if !isCurrent {
		replication.Delay = time.Duration(max(status.ageSeconds, 0)) * time.Second
	}
	return replication, err
}

// A standbyStatus is the progress of a server in recovery.
type standbyStatus struct {
	isReceiving bool
	// received and replayed are positions in the write-ahead log.
	received, replayed int64
	// lastCommit is NULL if none has been replayed since the server started.
	lastCommit sql.NullTime
	// ageSeconds is the time since lastCommit, or else since the server started.
	ageSeconds int64
}

func (postgresDialect) queryStandby(ctx context.Context, s *Session) (status standbyStatus, err error) {
	query := `SELECT EXISTS (SELECT FROM pg_stat_wal_receiver),
		coalesce(pg_last_wal_receive_lsn() - '0/0', 0)::bigint, coalesce(pg_last_wal_replay_lsn() - '0/0', 0)::bigint,
		pg_last_xact_replay_timestamp(),
		extract(epoch FROM now() - coalesce(pg_last_xact_replay_timestamp(), pg_postmaster_start_time()))::bigint`
	if s.server.version.Before(PostgreSQL, 10, 0) {
		query = strings.NewReplacer("last_wal", "last_xlog", "_lsn", "_location").Replace(query)
	}
	err = s.queryRow(ctx, query,
		&status.isReceiving, &status.received, &status.replayed, &status.lastCommit, &status.ageSeconds)
	return status, err
}
