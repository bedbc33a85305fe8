package state

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/jmoiron/sqlx"
	"github.com/pressly/goose/v3"

	"syncd/internal/codec"
	"syncd/internal/liveness"
)

const (
	connectTimeout = 5 * time.Second
	// idleTransactionTimeout is when the server ends a transaction that sends nothing.
	// It is less than leaseDuration, so a frozen host's row locks go before its leases.
	idleTransactionTimeout = 10 * time.Second
	// rowLockTimeout is how long the server lets a statement wait for a lock.
	rowLockTimeout = 30 * time.Second
	// responseTimeout is how long a host waits for a statement before it abandons the connection.
	responseTimeout = 45 * time.Second

	workPoolSize, lockPoolSize = 8, 4
)

// A postgresBackend is a schema in a PostgreSQL database.
type postgresBackend struct {
	config *pgx.ConnConfig
	schema string
	// lockPool holds advisory locks and renews leases, so that neither waits for a job's connection.
	lockPool *sqlx.DB
	// livenessInterval is liveness.Monitor.Interval.
	livenessInterval time.Duration
	// isVerified is true once a connection has passed checkServer.
	isVerified atomic.Bool
}

func newPostgresBackend(url string) (*postgresBackend, error) {
	config, err := pgx.ParseConfig(url)
	hasPostgresScheme := strings.HasPrefix(url, "postgres://") || strings.HasPrefix(url, "postgresql://")
	if err != nil || !hasPostgresScheme {
		// err is omitted because it quotes the URL, which may contain a password.
		return nil, errors.New("the state's URL is invalid; write it as postgres://user:password@host:5432/database, " +
			"percent-encode the password, and check the options and the files that they name")
	}
	b := &postgresBackend{
		config: config, schema: cmp.Or(config.RuntimeParams["search_path"], "syncd"),
		livenessInterval: liveness.DefaultInterval,
	}
	delete(config.RuntimeParams, "search_path")
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "syncd")
	b.lockPool = b.newPool(lockPoolSize)
	return b, nil
}

func (b *postgresBackend) location() string {
	return "postgres://" + net.JoinHostPort(b.config.Host, strconv.Itoa(int(b.config.Port))) + "/" + b.config.Database
}

func (*postgresBackend) dialect() dialect {
	return dialect{
		gooseDialect:         goose.DialectPostgres,
		migrationsDirectory:  "migrations/postgres",
		hasVersionTableQuery: `SELECT to_regclass('goose_db_version') IS NOT NULL`,
		snapshotIsolation:    sql.LevelRepeatableRead,
		responseTimeout:      responseTimeout,
	}
}

func (b *postgresBackend) close() error { return b.lockPool.Close() }

func (b *postgresBackend) newPool(size int) *sqlx.DB {
	var db *sqlx.DB
	// What silenced one connection probably affects the idle ones too, and each would take as long to detect.
	closeIdleConnections := func() {
		db.SetMaxIdleConns(0)
		db.SetMaxIdleConns(size)
	}
	supervise := stdlib.OptionBeforeConnect(func(_ context.Context, config *pgx.ConnConfig) error {
		b.superviseConnection(config, closeIdleConnections)
		return nil
	})
	db = sqlx.NewDb(stdlib.OpenDB(*b.config, supervise, stdlib.OptionAfterConnect(b.configureSession)), "pgx")
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(time.Minute)
	return db
}

// configureSession overrides the server's defaults with the settings that the state
// relies on. Sequential and bitmap scans are disabled because every statement has an
// index, which a plan that was cached while the tables were empty would not use.
func (b *postgresBackend) configureSession(ctx context.Context, conn *pgx.Conn) error {
	if !b.isVerified.Load() {
		if err := checkServer(ctx, conn); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
		b.isVerified.Store(true)
	}
	_, err := conn.Exec(ctx, fmt.Sprintf(`SET search_path = %s;
		SET default_transaction_isolation = 'read committed';
		SET idle_in_transaction_session_timeout = %d; SET tcp_user_timeout = %[2]d; SET lock_timeout = %d;
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off;
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`,
		pgx.Identifier{b.schema}.Sanitize(), idleTransactionTimeout.Milliseconds(), rowLockTimeout.Milliseconds()))
	return err
}

// createSchema avoids IF NOT EXISTS, which requires the CREATE privilege even if the schema exists.
func (b *postgresBackend) createSchema(ctx context.Context, db *sqlx.DB) error {
	var exists bool
	err := db.GetContext(ctx, &exists, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, b.schema)
	if err != nil || exists {
		return err
	}
	_, err = db.ExecContext(ctx, `CREATE SCHEMA `+pgx.Identifier{b.schema}.Sanitize())
	return err
}

func (*postgresBackend) disableIdleTimeout(t *tx) error {
	return t.exec(`SET LOCAL idle_in_transaction_session_timeout = 0`)
}

// createScratchDirectory returns the system's temporary directory. A bulk load's file
// has mode 0600 and is unlinked as soon as it is open, so it needs no private directory.
func (*postgresBackend) createScratchDirectory(int64) (string, error) { return os.TempDir(), nil }

// checkDiskSpace does nothing: a client cannot measure the server's free space.
func (*postgresBackend) checkDiskSpace() error { return nil }

func (*postgresBackend) suggestRemedy(err error) string {
	sqlState := ""
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		sqlState = serverErr.Code
	}
	_, isConnectError := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case errors.Is(err, codec.ErrCorrupt):
		return "restore the state from a backup, or drop its schema to send every row again"
	case strings.HasPrefix(sqlState, "28"): // invalid_authorization_specification
		return "check the user and password in the state's URL"
	case sqlState == "3D000": // invalid_catalog_name
		return "create the database, or correct the state's URL"
	case sqlState == "42501": // insufficient_privilege
		return "let the user create a schema in the database, or make it the owner of the state's schema"
	case sqlState == "25006": // read_only_sql_transaction
		return "point the state's URL at the primary"
	case sqlState == "53100": // disk_full
		return "nothing is lost: free some space on the server and run again"
	case isConnectError && sqlState == "":
		return "nothing is lost: check the state's URL, the server and the network"
	}
	return ""
}
