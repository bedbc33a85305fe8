package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"syncd/internal/config"
)

// sqlitePrimaryCodeMask reduces an extended result code to its primary code.
const sqlitePrimaryCodeMask = 0xff

type sqliteDialect struct{ limitOffsetSyntax }

func (sqliteDialect) traits() Traits {
	// In double quotes, the name of a dropped column would be read as a string literal.
	return Traits{
		Untyped: true, identifierQuote: "`", seeksRowValues: true, fixedAccessMode: true, locksWholeDatabase: true,
		accessRemedy: "check its url",
	}
}

func (sqliteDialect) newConnector(conn *config.Connection, connect connectOptions) (driver.Connector, error) {
	path, query, _ := strings.Cut(strings.TrimPrefix(conn.URL, "sqlite:"), "?")
	options, err := url.ParseQuery(query)
	if err != nil {
		return nil, err
	}
	// Neither mode creates a file that is missing.
	options.Set("mode", "ro")
	timeout := getLockTimeout(conn)
	if connect.writable {
		options.Set("mode", "rw")
		timeout = getLockWait(conn, true)
		if !strings.Contains(query, "foreign_keys") {
			options.Add("_pragma", "foreign_keys(1)")
		}
	}
	if !strings.Contains(query, "timeout") {
		options.Add("_pragma", fmt.Sprintf("busy_timeout(%d)", timeout.Milliseconds()))
	}
	return sqlite.NewConnector((&url.URL{Scheme: "file", Path: path, RawQuery: options.Encode()}).String())
}

func (sqliteDialect) classifyError(err error) errorKind {
	e, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return kindUnclassified
	}
	switch e.Code() & sqlitePrimaryCodeMask {
	case sqlite3.SQLITE_ERROR:
		return kindUnclassified
	case sqlite3.SQLITE_BUSY:
		return kindLockTimeout
	case sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB:
		return kindAccessDenied
	}
	return kindTransient
}

func (d sqliteDialect) initSession(ctx context.Context, s *Session) error {
	s.server.version = Version{Product: SQLite}
	// This is the first statement that reads the file.
	err := s.retryWhileLocked(ctx, "", func() (bool, error) { return false, s.exec(ctx, "PRAGMA schema_version") })
	if d.classifyError(err) == kindAccessDenied {
		return newConfigError(s.db.conn, "cannot be read: %v; check its url", err)
	}
	return err
}

func (d sqliteDialect) formatText(text string) string {
	if strings.Contains(text, "\x00") {
		return "CAST(" + d.formatBytes([]byte(text)) + " AS TEXT)"
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func (sqliteDialect) formatBytes(data []byte) string { return fmt.Sprintf("X'%x'", data) }

// formatTimeOperands compares whole seconds. unixepoch returns an instant for a number or a text with an offset,
// and the wall-clock time for any other text, so the value is chosen by the same test.
func (sqliteDialect) formatTimeOperands(c Column, wall time.Time, zones timeZones) (column, value string) {
	column, value = "unixepoch("+c.Quoted+", 'auto')", strconv.FormatInt(wall.Unix(), 10)
	instant := replaceZone(wall, zones.connection)
	if !instant.Equal(wall) {
		value = fmt.Sprintf("iif(substr(%s, 5, 1) <> '-' OR substr(%[1]s, 11) GLOB '*[-+Zz]*', %d, %s)",
			c.Quoted, instant.Unix(), value)
	}
	return column, value
}

func (sqliteDialect) formatInvalidTime(c Column) string {
	return "unixepoch(" + c.Quoted + ", 'auto') IS NULL"
}

func (sqliteDialect) formatExecutingQuery() string { return "" }

func (sqliteDialect) queryCurrentUser(context.Context, *Session) (string, error) { return "", nil }

func (sqliteDialect) queryTime(context.Context, *Session) (time.Time, error) { return time.Now(), nil }

func (sqliteDialect) queryReplication(context.Context, *Session) (Replication, error) {
	return Replication{}, nil
}

func (sqliteDialect) queryActivity(context.Context, *Session) (Activity, error) {
	return Activity{Oldest: time.Now()}, nil
}

func (sqliteDialect) formatActivityGrant(Version, string) string { return "" }
