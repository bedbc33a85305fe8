package database

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

const postgresServerID = "extract(epoch FROM pg_postmaster_start_time())::text"

type postgresDialect struct{ limitOffsetSyntax }

var postgresTextEscaper = strings.NewReplacer(`\`, `\\`, "'", "''", "\x00", `\000`)

func (postgresDialect) traits() Traits {
	return Traits{
		SortsWideRows: true, identifierQuote: `"`, seeksRowValues: true,
		serverIDExpression: postgresServerID,
		accessRemedy:       serverAccessRemedy,
		tlsRemedy:          "check the server's TLS settings, tls_cert, tls_key and the url's sslmode",
	}
}

// formatText uses an escape string, whose meaning does not depend on standard_conforming_strings.
func (postgresDialect) formatText(text string) string {
	return "E'" + postgresTextEscaper.Replace(text) + "'"
}

func (postgresDialect) formatBytes(data []byte) string { return fmt.Sprintf(`E'\\x%x'::bytea`, data) }

// formatRegclass returns an expression for the OID of table.
func (d postgresDialect) formatRegclass(table qualifiedName) string {
	return d.formatText(pgx.Identifier(table).Sanitize()) + "::regclass"
}

func (postgresDialect) formatTimeOperands(c Column, t time.Time, _ timeZones) (column, value string) {
	if c.IsWallClock() {
		return c.Quoted, "timestamp " + t.Format(timeLiteralLayout)
	}
	return c.Quoted, t.UTC().Format("'2006-01-02 15:04:05.999999Z07'")
}

func (postgresDialect) formatInvalidTime(Column) string { return "" }
