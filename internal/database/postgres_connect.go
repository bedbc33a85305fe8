package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"syncd/internal/config"
)

// A postgresConnector opens postgresConns.
type postgresConnector struct {
	driver.Connector
	conn       *config.Connection
	supervisor *supervisor
	// urlSettings are the run-time parameters that the URL or the environment sets.
	urlSettings []postgresSetting
}

func (postgresDialect) newConnector(conn *config.Connection, options connectOptions) (driver.Connector, error) {
	cfg, err := pgx.ParseConfig(conn.URL)
	if err != nil {
		return nil, findRootCause(err)
	}
	cfg.Password = cmp.Or(options.password, cfg.Password)
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, connectTimeout)
	cfg.DialFunc = options.supervisor.WrapDialer(cfg.DialFunc)
	var settings []postgresSetting
	cfg.RuntimeParams, settings = splitRuntimeParams(cfg.RuntimeParams)
	return postgresConnector{stdlib.GetConnector(*cfg), conn, options.supervisor, settings}, nil
}

// Connect implements driver.Connector.
func (c postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := c.wrapConn(inner)
	if err != nil {
		_ = inner.Close()
		return nil, err
	}
	return conn, nil
}

func (c postgresConnector) wrapConn(driverConn driver.Conn) (*postgresConn, error) {
	inner, ok := driverConn.(*stdlib.Conn)
	if !ok {
		return nil, newConnTypeError(driverConn)
	}
	wire := inner.Conn().PgConn()
	version, err := parseSupportedVersion(c.conn, PostgreSQL, wire.ParameterStatus("server_version"))
	if err != nil {
		return nil, err
	}
	encoding, err := chooseClientEncoding(c.conn, wire.ParameterStatus("server_encoding"))
	if err != nil {
		return nil, err
	}
	settings := listTransactionSettings(c.urlSettings, c.conn.Timezone, encoding.name)
	return &postgresConn{Conn: inner, wire: wire, version: version, encoding: encoding, supervisor: c.supervisor,
		readSettings:  formatSettings(append(settings, newLockTimeoutSetting(c.conn, false))),
		writeSettings: formatSettings(slices.Concat(settings, listWriteSettings(c.conn))),
	}, nil
}

var poolerAccessDeniedPhrases = []string{
	"authentication failed", "does not exist", "no such database", "no such user", "unsupported startup parameter",
}

// isPoolerError reports whether e is an error of PgBouncer whose message has one of the phrases. All its errors
// have the same SQLSTATE.
func isPoolerError(e *pgconn.PgError, phrases ...string) bool {
	isInMessage := func(phrase string) bool { return strings.Contains(e.Message, phrase) }
	return e.Code == "08P01" && slices.ContainsFunc(phrases, isInMessage)
}

func (postgresDialect) classifyError(err error) errorKind {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || len(e.Code) < 2 {
		return kindUnclassified
	}
	if e.Code == "53300" || isPoolerError(e, "no more connections allowed") {
		return kindConnectionLimit
	}
	if e.Code == "55P03" {
		return kindLockTimeout
	}
	_, isConnecting := errors.AsType[*pgconn.ConnectError](err)
	const insufficientPrivilege = "42501"
	if isConnecting && (isPoolerError(e, poolerAccessDeniedPhrases...) || e.Code == insufficientPrivilege) {
		return kindAccessDenied
	}
	switch e.Code[:2] {
	case "28", "3D": // authorization, database name
		return kindAccessDenied
	case "08", "40", "53", "55", "57", "58": // connection, rollback, resources, locks, shutdown, system
		return kindTransient
	}
	return kindUnclassified
}

// initSession sets nothing on the server, since a postgresConn applies its settings in each transaction.
func (d postgresDialect) initSession(ctx context.Context, s *Session) error {
	err := withDriverConn(s, func(conn *postgresConn) error {
		s.server.version, s.supervisor = conn.version, conn.supervisor
		return nil
	})
	if err != nil || s.writable {
		return err
	}
	const hasOffsetFormat = "extract(timezone FROM date_trunc('year', now()) + '%d months') <> 0"
	query := "SELECT current_setting('TimeZone'), " + fmt.Sprintf(hasOffsetFormat+" OR "+hasOffsetFormat, 0, 6)
	var zone string
	var hasOffset bool
	err = s.queryRow(ctx, query, &zone, &hasOffset)
	// Only a setting can make this query invalid, and the server's message names it.
	e, ok := errors.AsType[*pgconn.PgError](err)
	if ok && (d.classifyError(err) == kindUnclassified || e.Code == "55P02") {
		return newConfigError(s.db.conn, "has a url option or timezone that the server refuses: %s; "+
			"correct or remove it", e.Message)
	}
	if hasOffset && s.db.conn.Timezone == nil {
		s.server.zoneName = zone
	}
	return err
}

// formatExecutingQuery omits parallel workers, which have no client_port: they stay active while their leader waits
// for the network.
func (postgresDialect) formatExecutingQuery() string {
	return `SELECT ` + postgresServerID + ` AS server_id, left(query, 64) AS prefix,
			current_setting('server_version_num')::int < 100000 AS may_be_blocked FROM pg_stat_activity
		WHERE state = 'active' AND query LIKE '/* syncd %' AND client_port IS NOT NULL
			AND wait_event_type IS DISTINCT FROM 'Client'`
}

func (postgresDialect) queryCurrentUser(ctx context.Context, s *Session) (user string, err error) {
	err = s.queryRow(ctx, "SELECT quote_ident(current_user)", &user)
	return user, err
}
