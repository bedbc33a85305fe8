package database

import (
	"fmt"
	"time"
)

const mysqlServerID = "CONCAT_WS(':', @@hostname, @@port, @@server_id)"

// mysqlDialect serves MySQL and MariaDB.
type mysqlDialect struct{ limitOffsetSyntax }

func (mysqlDialect) traits() Traits {
	// The text protocol rounds a FLOAT to six digits.
	return Traits{
		DirtyReads: true, identifierQuote: "`", needsPreparedReads: true, mysqlLexing: true,
		serverIDExpression: mysqlServerID,
		accessRemedy:       serverAccessRemedy,
		tlsRemedy: "check the server's TLS settings, tls_cert and tls_key; in the url, tls-version=TLSv1.1 selects " +
			"that version and tls=false disables encryption",
	}
}

// formatText uses hexadecimal, which has the same meaning in every sql_mode.
func (d mysqlDialect) formatText(text string) string {
	return "_utf8mb4 " + d.formatBytes([]byte(text))
}

func (mysqlDialect) formatBytes(data []byte) string { return fmt.Sprintf("X'%x'", data) }

func (mysqlDialect) formatTimeOperands(c Column, t time.Time, zones timeZones) (column, value string) {
	if !c.IsWallClock() {
		t = t.In(zones.session)
	}
	return c.Quoted, t.Format(timeLiteralLayout)
}

// formatInvalidTime matches zero dates without a zero date literal, which MySQL's default sql_mode forbids.
func (mysqlDialect) formatInvalidTime(c Column) string {
	if c.IsWallClock() {
		return c.Quoted + " < '0001-01-01'"
	}
	return c.Quoted + " < FROM_UNIXTIME(1)"
}
