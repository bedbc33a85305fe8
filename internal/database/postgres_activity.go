package database

import (
	"context"
	"time"
)

func (postgresDialect) queryTime(ctx context.Context, s *Session) (now time.Time, err error) {
	err = s.queryRow(ctx, "SELECT now()", &now)
	return now, err
}

func (postgresDialect) queryActivity(ctx context.Context, s *Session) (Activity, error) {
	// Without the privilege, other users' xact_start is NULL and there is no error.
	privileged := "pg_has_role('pg_read_all_stats', 'USAGE')"
	mayWrite := "backend_type NOT IN ('autovacuum worker', 'walsender', 'parallel worker')"
	if s.server.version.Before(PostgreSQL, 10, 0) {
		privileged, mayWrite = "current_setting('is_superuser')::bool", "query NOT LIKE 'autovacuum:%'"
	}
	// VACUUM cannot be part of a transaction that writes rows. The start of a prepared transaction is unknown.
	query := `SELECT least(now(), min(xact_start)), ` + privileged + `, current_setting('track_activities')::bool,
			EXISTS (SELECT FROM pg_prepared_xacts WHERE database = current_database())
		FROM pg_stat_activity WHERE datname = current_database() AND ` + mayWrite + `
			AND query NOT ILIKE 'vacuum%' AND query NOT LIKE '` + readTag + `%'`
	var activity Activity
	var tracked, prepared bool
	if err := s.queryRow(ctx, query, &activity.Oldest, &activity.Visible, &tracked, &prepared); err != nil {
		return Activity{}, err
	}
	if !tracked {
		activity.Visible, activity.Untracked = false, true
	}
	if prepared {
		activity.Oldest = time.Time{}
	}
	return activity, nil
}

func (postgresDialect) formatActivityGrant(version Version, user string) string {
	if version.Before(PostgreSQL, 10, 0) {
		return "ALTER ROLE " + user + " SUPERUSER -- or, with fewer privileges, GRANT each role that writes the " +
			"source TO " + user + "; that suffices, but syncd cannot verify it"
	}
	return "GRANT pg_read_all_stats TO " + user
}
