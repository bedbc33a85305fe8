package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A mysqlDriverConn is the part of the driver's connection that database/sql uses.
type mysqlDriverConn interface {
	driver.Conn
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// A mysqlConn is a connection that serves reads and writes in turn, each with its own session variables.
type mysqlConn struct {
	mysqlDriverConn
	supervisor *supervisor
	collation  string
	// variables are the system variables that the URL sets.
	variables map[string]string

	// loadDefaults sets these. readMode is the sql_mode for reads.
	version   Version
	readMode  string
	hasInnoDB bool

	// hasWritten is true once a writable Session has changed wait_timeout.
	hasWritten bool
}

// getMySQLConn returns the connection of s, whose fields may be used until s is closed.
func getMySQLConn(s *Session) (conn *mysqlConn, err error) {
	err = withDriverConn(s, func(c *mysqlConn) error {
		conn = c
		return nil
	})
	return conn, err
}

// mysqlCommonVariables override the server defaults that would truncate a result, return the last inserted row for
// IS NULL, or leave a transaction and its snapshot open.
const mysqlCommonVariables = `autocommit = 1, completion_type = 'NO_CHAIN', net_write_timeout = 600,
	sql_auto_is_null = 0, sql_safe_updates = 0, sql_select_limit = 18446744073709551615`

const mysqlWriteMode = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO"

// deriveReadMode removes from a sql_mode the flags that change values: an invalid date would become a zero date in
// a temporary table, a CHAR would be padded, and an empty literal would be NULL. Flags that change the syntax, such
// as ANSI_QUOTES, stay, because the user's SQL is written for them and syncd's is valid under all.
func deriveReadMode(serverMode string) string {
	removed := []string{"", "NO_ZERO_IN_DATE", "TRADITIONAL", "PAD_CHAR_TO_FULL_LENGTH", "EMPTY_STRING_IS_NULL"}
	isRemoved := func(flag string) bool { return slices.Contains(removed, flag) }
	flags := slices.DeleteFunc(strings.Split(serverMode, ","), isRemoved)
	return strings.Join(append(flags, "ALLOW_INVALID_DATES"), ",")
}

// initSession sets every session variable that syncd depends on. The session is read-only even for a Tx, which
// overrides that for its own transaction.
func (d mysqlDialect) initSession(ctx context.Context, s *Session) error {
	conn, err := getMySQLConn(s)
	if err != nil {
		return err
	}
	s.supervisor = conn.supervisor
	if err := conn.loadDefaults(ctx, s); err != nil {
		return err
	}
	s.server.version = conn.version
	if err := s.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"); err != nil {
		return err
	}
	if err := d.loadServerInfo(ctx, s); err != nil {
		return err
	}
	return conn.setSessionVariables(ctx, s)
}

// loadDefaults sets c.version, c.readMode and c.hasInnoDB, unless an earlier Session has.
func (c *mysqlConn) loadDefaults(ctx context.Context, s *Session) error {
	if c.readMode != "" {
		return nil
	}
	var version, mode string
	// CAST and LIMIT override character_set_results and sql_select_limit, which are not set yet.
	const query = `SELECT CAST(VERSION() AS BINARY), CAST(@@sql_mode AS BINARY), COUNT(*)
		FROM information_schema.engines WHERE engine = 'InnoDB' AND support IN ('YES', 'DEFAULT') LIMIT 1`
	err := s.queryRow(ctx, query, &version, &mode, &c.hasInnoDB)
	if err != nil {
		return err
	}
	c.version, err = parseSupportedVersion(s.db.conn, MySQL, version)
	if err != nil {
		return err
	}
	c.readMode = deriveReadMode(mode)
	return nil
}

// loadServerInfo reads what may change during a connection's life. It chooses a fixed UTC offset for s, so that
// NOW() is local, no TIMESTAMP is ambiguous, and the server needs no zone tables.
func (mysqlDialect) loadServerInfo(ctx context.Context, s *Session) error {
	formatOffset := func(instant string) string {
		return fmt.Sprintf("TIMESTAMPDIFF(SECOND, %s, CONVERT_TZ(%[1]s, '+00:00', @@global.time_zone))", instant)
	}
	query := fmt.Sprintf(`SELECT @@max_allowed_packet, @@auto_increment_increment,
		IF(@@global.time_zone = 'SYSTEM', @@system_time_zone, @@global.time_zone), %s, %s OR %s LIMIT 1`,
		formatOffset("UTC_TIMESTAMP()"), formatOffset("MAKEDATE(YEAR(NOW()), 15)"),
		formatOffset("MAKEDATE(YEAR(NOW()), 196)"))
	var zone string
	var offset int
	var hasOffset bool
	err := s.queryRow(ctx, query, &s.server.maxStatementSize, &s.server.idIncrement, &zone, &offset, &hasOffset)
	if err != nil {
		return err
	}
	if s.db.conn.Timezone != nil {
		_, offset = time.Now().In(s.db.conn.Timezone).Zone()
	} else if hasOffset || offset != 0 {
		s.server.zoneName = zone
	}
	// MariaDB takes offsets of up to 13 hours. A suspended Session keeps the zone in which it formatted its literals.
	s.server.sessionZone = cmp.Or(s.server.sessionZone, time.FixedZone("", min(offset, 13*60*60)))
	return nil
}

func (c *mysqlConn) setSessionVariables(ctx context.Context, s *Session) error {
	mode := c.readMode
	if s.writable {
		mode, c.hasWritten = mysqlWriteMode, true
	}
	// The server may ignore the handshake's character set, or change it in init_connect.
	statement := fmt.Sprintf("SET NAMES utf8mb4 COLLATE %s, %s, sql_mode = '%s', time_zone = '%s'",
		c.collation, mysqlCommonVariables, mode, time.Now().In(s.server.sessionZone).Format("-07:00"))
	lockWait := strconv.Itoa(int(getLockWait(s.db.conn, s.writable).Seconds()))
	assignments := []string{statement, "lock_wait_timeout = " + lockWait}
	if c.hasInnoDB {
		assignments = append(assignments, "innodb_lock_wait_timeout = "+lockWait)
	}
	if s.writable {
		assignments = append(assignments, "wait_timeout = "+strconv.Itoa(idleTimeoutSeconds))
	} else if c.hasWritten {
		assignments = append(assignments, "wait_timeout = "+cmp.Or(c.variables["wait_timeout"], "DEFAULT"))
	}
	return s.exec(ctx, strings.Join(assignments, ", "))
}
