package database

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
)

const (
	// maxValueListSize limits the bytes of values in a statement of several rows.
	maxValueListSize = 256 << 10
	// maxTupleSeparatorSize is the longest text that any engine puts between two rows.
	maxTupleSeparatorSize = len(mysqlTupleSeparator)
)

// A statementBuilder formats the lookups and writes of one table. It does no I/O. Rows have one value for each of
// a list of columns, in the kind of that column, with timestamps in UTC.
type statementBuilder struct {
	dialect WriteDialect
	table   *Table
	zones   timeZones
	// maxListSize is maxValueListSize, or less if the server limits the size of a statement.
	maxListSize int
}

// A keyJoin joins a table, t, with a list of values, v, whose first columns are a key of t.
type keyJoin struct {
	// table is quoted and has no alias. values has its alias.
	table, values string
	key           []*TableColumn
	condition     string
}

// from returns the join as a table expression.
func (j keyJoin) from() string { return j.values + " JOIN " + j.table + " t ON " + j.condition }

// getWriteDialect returns db's dialect, or a config error if the engine can only be a source.
func (db *DB) getWriteDialect() (WriteDialect, error) {
	dialect, ok := db.dialect.(WriteDialect)
	if !ok {
		return nil, newConfigError(db.conn, "has the type %s, which can only be polled; use another connection "+
			"for enrich and commit steps", db.conn.Type)
	}
	return dialect, nil
}

func (s *Session) newStatementBuilder(dialect WriteDialect, table *Table) statementBuilder {
	b := statementBuilder{dialect: dialect, table: table, zones: s.zones(), maxListSize: maxValueListSize}
	if s.server.maxStatementSize > 0 {
		// Half is left for the rest of the statement.
		b.maxListSize = min(b.maxListSize, s.server.maxStatementSize/2)
	}
	return b
}

// formatValueColumn returns the name of v's column with the given index. v has one column more than the rows that
// it lists, which holds each row's index.
func formatValueColumn(index int) string { return "syncd_" + strconv.Itoa(index) }

// buildInsert returns the INSERT for tuples. If columns is empty, it inserts one row of default values.
func (b statementBuilder) buildInsert(columns []*TableColumn, tuples []string) string {
	traits := b.dialect.writeTraits()
	values := traits.defaultValues
	if len(columns) > 0 {
		values = "(" + joinQuotedNames(columns) + ") " + formatValuesClause(tuples)
	}
	return traits.insertKeywords + " " + b.table.Quoted + " " + values
}

// buildUpdate returns the UPDATE that sets the columns that follow join.key, and the query for the rows that it
// has yet to change.
func (b statementBuilder) buildUpdate(
	join keyJoin, columns []*TableColumn, preserveTimestamps bool,
) (statement string, pending Select) {
	var assignments, differences []string
	for i := len(join.key); i < len(columns); i++ {
		c, value := columns[i], formatValueColumn(i)
		assignments = append(assignments, c.Quoted+" = "+b.dialect.formatCast(c, value))
		differences = append(differences, b.dialect.formatDiffers(c, value))
	}
	assigned := listQuotedNames(columns[len(join.key):])
	for _, name := range b.table.autoUpdated {
		if preserveTimestamps && !slices.Contains(assigned, name) {
			assignments = append(assignments, name+" = t."+name)
		}
	}
	filter := strings.Join(differences, " OR ")
	statement = b.dialect.formatUpdate(join, strings.Join(assignments, ", "), filter)
	return statement, Select{From: join.from(), Where: filter}
}

// buildMatch returns the query for the joined rows. If a key can match several, they are in primary key order.
func (b statementBuilder) buildMatch(join keyJoin) Select {
	query := Select{From: join.from(), Table: join.table}
	if !b.table.IsUnique(join.key...) {
		query.OrderBy = listQuotedNames(b.table.PrimaryKey)
	}
	return query
}

// buildCastCheck returns a query that fails if a value of join.values is invalid for its key column.
func (b statementBuilder) buildCastCheck(join keyJoin) string {
	casts := make([]string, len(join.key))
	for i, c := range join.key {
		casts[i] = b.dialect.formatCast(c, formatValueColumn(i))
	}
	return b.dialect.formatSelect(strings.Join(casts, ", "), Select{From: join.values})
}

// buildJoins divides rows into lists that each fit a statement, and joins each on the first keyCount columns.
func (b statementBuilder) buildJoins(columns []*TableColumn, keyCount int, rows []record.Row) ([]keyJoin, error) {
	tuples, err := b.formatTuples(columns, rows)
	if err != nil {
		return nil, err
	}
	for i := range tuples {
		tuples[i] += "," + strconv.Itoa(i)
	}
	names := make([]string, len(columns)+1)
	for i := range names {
		names[i] = formatValueColumn(i)
	}
	equalities := make([]string, keyCount)
	for i, c := range columns[:keyCount] {
		equalities[i] = b.dialect.formatEquals(c, names[i])
	}
	var joins []keyJoin
	for _, chunk := range b.splitTuples(tuples, len(tuples)) {
		joins = append(joins, keyJoin{
			table: b.table.Quoted, values: b.dialect.formatValueList(names, chunk) + " v",
			key: columns[:keyCount], condition: strings.Join(equalities, " AND "),
		})
	}
	return joins, nil
}

// splitTuples returns chunks of at most maxCount tuples and b.maxListSize bytes. A larger tuple is a chunk by itself.
func (b statementBuilder) splitTuples(tuples []string, maxCount int) (chunks [][]string) {
	for len(tuples) > 0 {
		count, size := 1, len(tuples[0])
		for ; count < min(maxCount, len(tuples)); count++ {
			size += len(tuples[count]) + maxTupleSeparatorSize
			if size > b.maxListSize {
				break
			}
		}
		chunks, tuples = append(chunks, tuples[:count]), tuples[count:]
	}
	return chunks
}

// formatTuples returns each row as comma-separated literals.
func (b statementBuilder) formatTuples(columns []*TableColumn, rows []record.Row) ([]string, error) {
	tuples, literals := make([]string, len(rows)), make([]string, len(columns))
	for i, row := range rows {
		for j, c := range columns {
			literal, err := b.formatValue(c, row[j])
			if err != nil {
				return nil, err
			}
			literals[j] = literal
		}
		tuples[i] = strings.Join(literals, ",")
	}
	return tuples, nil
}

// formatValue returns v as a literal for c, or a Reject if the server would alter it without an error.
func (b statementBuilder) formatValue(c *TableColumn, v record.Value) (string, error) {
	if v.Kind == c.Kind && (v.Kind == record.Time || v.Kind == record.Timestamp) {
		_, fraction, _ := strings.Cut(strings.TrimSuffix(v.Text, "Z"), ".")
		if len(fraction) > c.Scale {
			return "", fault.New(fault.Reject, "TIME_TOO_PRECISE", "%s: %q has more than the column's %d decimal "+
				"places; cut it with formatDate in the mapping, or widen the column", c.Name, v.Text, c.Scale)
		}
		if v.Kind == record.Timestamp {
			return b.formatTimestamp(c, v.Text)
		}
	}
	v, err := b.dialect.convertValue(c, v)
	if err != nil || v.IsNull() {
		return "NULL", err
	}
	return formatLiteral(b.dialect, v), nil
}

func (b statementBuilder) formatTimestamp(c *TableColumn, text string) (string, error) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return "", fault.New(fault.Reject, "INVALID_TIMESTAMP", "%s: %q is out of range", c.Name, text)
	}
	if c.Zoneless {
		return t.In(b.zones.connection).Format("'2006-01-02 15:04:05.999999999'"), nil
	}
	_, literal := b.dialect.formatTimeOperands(c.Column, t, b.zones)
	return literal, nil
}

func formatValuesClause(tuples []string) string {
	return "VALUES (" + strings.Join(tuples, "),(") + ")"
}

// formatValuesSubquery implements WriteDialect.formatValueList for an engine that names the columns of a VALUES
// clause column1, column2 and so on.
func formatValuesSubquery(names, tuples []string) string {
	columns := make([]string, len(names))
	for i, name := range names {
		columns[i] = fmt.Sprintf("column%d AS %s", i+1, name)
	}
	return "(SELECT " + strings.Join(columns, ", ") + " FROM (" + formatValuesClause(tuples) + ") list)"
}
