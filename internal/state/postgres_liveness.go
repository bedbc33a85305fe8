package state

import (
	"context"
	"errors"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"syncd/internal/liveness"
)

// superviseConnection changes config so that its connection is closed if it goes silent, and onSilent is called.
func (b *postgresBackend) superviseConnection(config *pgx.ConnConfig, onSilent func()) {
	monitor := &liveness.Monitor{Interval: b.livenessInterval, OnSilent: func(err error) {
		slog.Warn("closed a silent connection to the state", "state", b.location(), "error", err)
		onSilent()
	}}
	config.DialFunc = monitor.WrapDialer(config.DialFunc)
	config.AfterConnect = func(ctx context.Context, conn *pgconn.PgConn) error {
		ctx, cancel := context.WithTimeout(ctx, b.config.ConnectTimeout)
		defer cancel()
		// A pooler gives its clients made-up process IDs.
		result := conn.ExecParams(ctx, "SELECT pg_backend_pid()", nil, nil, nil, nil).Read()
		if result.Err != nil {
			return result.Err
		}
		pid := string(result.Rows[0][0])
		monitor.Start(func() liveness.Verdict { return b.probeBackend(pid) })
		return nil
	}
}

// probeBackend asks, over a new connection, what the server process with the given ID is doing.
func (b *postgresBackend) probeBackend(pid string) liveness.Verdict {
	ctx, cancel := context.WithTimeout(context.Background(), 2*b.config.ConnectTimeout)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, b.config)
	if _, ok := errors.AsType[*pgconn.PgError](err); ok {
		return liveness.Unknown
	}
	if err != nil {
		return liveness.Unreachable
	}
	defer conn.Close(ctx)
	// The probe's own backend is not shown as active if activity is untracked or hidden.
	const query = `SELECT bool_or(pid = pg_backend_pid()),
			bool_or(pid = $1::int AND pid <> pg_backend_pid() AND wait_event_type IS DISTINCT FROM 'Client')
		FROM pg_stat_activity WHERE state = 'active'`
	var isTracked, isExecuting bool
	err = conn.QueryRow(ctx, query, pgx.QueryExecModeExec, pid).Scan(&isTracked, &isExecuting)
	switch {
	case err != nil || !isTracked:
		return liveness.Unknown
	case isExecuting:
		return liveness.Executing
	}
	return liveness.NotExecuting
}
