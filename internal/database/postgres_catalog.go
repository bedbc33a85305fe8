package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"syncd/internal/record"
)

func (d postgresDialect) mapColumnType(c *Column) {
	value := c.Quoted + "::text"
	switch c.Type {
	case "INT2", "INT4", "INT8":
		c.Kind, c.Seekable, value = record.Int, true, c.Quoted
	case "BOOL":
		c.Kind, value = record.Bool, c.Quoted
	case "FLOAT4", "FLOAT8":
		c.Kind, c.isFloat32, value = record.Float, c.Type == "FLOAT4", c.Quoted
	case "BYTEA":
		c.Kind, c.Seekable, value = record.Bytes, true, c.Quoted
	case "NUMERIC":
		c.Kind, c.Seekable = record.Decimal, true
	case "MONEY", "790": // the driver knows money only by its OID
		c.Kind, value = record.Decimal, c.Quoted+"::numeric::text"
	case "DATE":
		c.Kind = record.Date
	case "TIME":
		c.Kind = record.Time
	case "TIMESTAMP":
		c.Kind, c.Zoneless = record.Timestamp, true
	case "TIMESTAMPTZ":
		c.Kind, value = record.Timestamp, "("+c.Quoted+" AT TIME ZONE 'UTC')::text"
	case "JSON", "JSONB":
		c.Kind = record.JSON
	case "TEXT", "VARCHAR", "BPCHAR", "UUID":
		c.Kind, c.Seekable = record.Text, true
	case "UNKNOWN": // a string literal in a subquery, which 9.6 cannot cast
		c.Kind, value = record.Text, "textin(unknownout("+c.Quoted+"))"
	default:
		c.Kind = record.Text
		if strings.HasPrefix(c.Type, "_") { // an array
			c.Kind, value = record.JSON, "to_json("+c.Quoted+")::text"
		}
	}
	if c.Kind == record.Text || c.Kind == record.Bytes || c.Kind == record.JSON {
		value = d.formatSizeLimit(c, value)
	}
	// Without the alias, ORDER BY on the column's name would sort by the cast value.
	c.expression = value + " AS syncd_value"
}

// formatSizeLimit returns an expression for value, or for oversizedPrefix and its size if that exceeds
// record.MaxRowSize.
func (postgresDialect) formatSizeLimit(c *Column, value string) string {
	// A datum of up to minStoredSize bytes is not converted to text a second time. Compression shrinks at most
	// 255-fold, and JSON escapes expand at most 6-fold.
	const minStoredSize = record.MaxRowSize / (255 * 6)
	marker := fmt.Sprintf("('%s' || octet_length(%s))", oversizedPrefix, value)
	if c.Kind == record.Bytes {
		marker += "::bytea"
	}
	return fmt.Sprintf("CASE WHEN pg_column_size(%s) > %d AND octet_length(%s) > %d THEN %s ELSE %[3]s END",
		c.Quoted, minStoredSize, value, record.MaxRowSize, marker)
}

// resolveTypes finds citext and the arrays among the types that the driver names by OID, such as those of an
// enum, a domain or an extension's type. The server describes a column of a domain by its base type.
func (d postgresDialect) resolveTypes(ctx context.Context, s *Session, columns []Column) error {
	var oids []string
	for _, c := range columns {
		if numberLiteralPattern.MatchString(c.Type) {
			oids = append(oids, c.Type)
		}
	}
	if oids == nil {
		return nil
	}
	typeNames, err := queryAll[string](ctx, s, `SELECT CASE WHEN typcategory = 'A' THEN '_' ELSE 'CITEXT ' END || oid
		FROM pg_type WHERE (typcategory = 'A' OR typname = 'citext') AND oid = ANY ('{`+strings.Join(oids, ",")+`}')`)
	for i := range columns {
		c := &columns[i]
		if slices.Contains(typeNames, "_"+c.Type) {
			c.Type = "_" + c.Type
			d.mapColumnType(c)
		} else if slices.Contains(typeNames, "CITEXT "+c.Type) {
			c.Type = "CITEXT"
		}
	}
	return err
}

func (d postgresDialect) listReadableColumns(ctx context.Context, s *Session, table string) ([]string, bool, error) {
	type privilege struct {
		Column   string `db:"column_name"`
		Readable bool   `db:"is_readable"`
	}
	privileges, err := queryAll[privilege](ctx, s, `SELECT attname AS column_name,
			has_column_privilege(attrelid, attnum, 'SELECT') AS is_readable
		FROM pg_attribute WHERE attrelid = to_regclass(`+d.formatText(s.db.QuoteTable(table))+`)
			AND attnum > 0 AND NOT attisdropped ORDER BY attnum`)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && (e.Code[:2] == "42" || e.Code[:2] == "0A") {
		return nil, false, nil // The name is malformed or its schema is denied, which Describe reports.
	}
	var names []string
	for _, p := range privileges {
		if p.Readable {
			names = append(names, p.Column)
		}
	}
	return names, len(names) < len(privileges), err
}

func (postgresDialect) listTables(ctx context.Context, s *Session) ([]string, error) {
	return queryAll[string](ctx, s, `SELECT relname FROM pg_class WHERE relkind IN ('r', 'v', 'm', 'p', 'f')
		AND pg_table_is_visible(oid) AND relnamespace <> 'pg_catalog'::regnamespace ORDER BY 1`)
}

func (d postgresDialect) listIndexColumns(ctx context.Context, s *Session, table qualifiedName) ([]indexColumn, error) {
	keyCount := "i.indnkeyatts"
	if s.server.version.Before(PostgreSQL, 11, 0) { // There are no INCLUDE columns.
		keyCount = "i.indnatts"
	}
	// An index does not cover the tables that inherit from its own, unless they are partitions.
	return queryAll[indexColumn](ctx, s, `SELECT i.indexrelid::text AS index_name,
			coalesce(a.attname, '') AS column_name,
			i.indisprimary AS is_primary, i.indisunique AND (t.relkind = 'p' OR NOT t.relhassubclass) AS is_unique,
			NOT coalesce(a.attnotnull, false) AS is_nullable,
			a.attname IS NOT NULL
				AND pg_index_column_has_property(i.indexrelid, k.n::int, 'orderable') IS TRUE AS is_sorted
		FROM pg_index i JOIN pg_class t ON t.oid = i.indrelid
		CROSS JOIN unnest(i.indkey::int2[]) WITH ORDINALITY k(attnum, n)
		LEFT JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.attnum
		WHERE i.indrelid = `+d.formatRegclass(table)+`
			AND i.indisvalid AND i.indpred IS NULL AND k.n <= `+keyCount+`
		ORDER BY i.indexrelid, k.n`)
}

func (d postgresDialect) formatIsViewQuery(table qualifiedName) string {
	return "SELECT relkind = 'v' FROM pg_class WHERE oid = " + d.formatRegclass(table)
}

// listColumnDefinitions resolves domains to their base types, since a cast to a type with a length truncates text.
func (d postgresDialect) listColumnDefinitions(
	ctx context.Context, s *Session, table qualifiedName,
) ([]Definition, error) {
	isIdentity, isComputed := "false", "false"
	if !s.server.version.Before(PostgreSQL, 10, 0) {
		isIdentity = "attidentity <> ''"
	}
	if !s.server.version.Before(PostgreSQL, 12, 0) {
		isComputed = "attgenerated <> ''"
	}
	// A numeric's scale is the low 11 bits of its modifier, which are signed.
	const numericScale = "((((mod - 4) & 2047) # 1024) - 1024)"
	return queryAll[Definition](ctx, s, `WITH RECURSIVE c AS (
			SELECT attrelid, attnum, atttypid AS type, atttypmod AS mod FROM pg_attribute
			WHERE attrelid = `+d.formatRegclass(table)+` AND attnum > 0 AND NOT attisdropped
			UNION ALL SELECT attrelid, attnum, typbasetype, typtypmod
			FROM c JOIN pg_type y ON y.oid = type AND typtype = 'd')
		SELECT attname AS column_name, format_type(atttypid, atttypmod) AS declared,
			format_type(type, -1) AS cast_target,
			CASE WHEN typname IN ('varchar', 'bpchar') AND mod > 4 THEN mod - 4 ELSE 0 END AS max_length,
			CASE WHEN typname IN ('int2', 'int4', 'int8', 'money') THEN 19
				WHEN typname = 'numeric' AND mod > 0
					THEN greatest(((mod - 4) >> 16) - `+numericScale+`, 0) ELSE 0 END AS digits,
			CASE WHEN typname IN ('time', 'timestamp', 'timestamptz') THEN coalesce(nullif(mod, -1), 6)
				WHEN typname = 'money' THEN scale(0::money::numeric)
				WHEN typname = 'numeric' AND mod > 0 THEN `+numericScale+` ELSE 0 END AS scale,
			NOT attnotnull AS is_nullable, atthasdef AS has_default, `+isIdentity+` AS is_auto_increment,
			`+isIdentity+` OR atthasdef AS is_generated, `+isComputed+` AS is_computed,
			typcategory = 'S' AS is_collated, true AS is_transactional
		FROM c JOIN pg_attribute USING (attrelid, attnum)
		JOIN pg_type y ON y.oid = type AND typtype <> 'd' ORDER BY attnum`)
}
