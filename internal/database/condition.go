package database

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"syncd/internal/record"
)

// Conditions that are valid on every engine.
const (
	AlwaysTrue  = "1 = 1"
	AlwaysFalse = "1 = 0"
)

// FormatEquals returns the condition that c holds a value whose record.Value.String is one of texts.
func (s *Session) FormatEquals(c Column, texts ...string) string {
	var conditions, literals []string
	for _, text := range texts {
		t, isTime := ParseTime(text, s.db.Zone())
		if !isTime || c.Kind != record.Timestamp && c.Kind != record.Date {
			literals = append(literals, s.listLiterals(c, text)...)
			continue
		}
		if c.IsWallClock() {
			t = replaceZone(t.In(s.db.Zone()), time.UTC)
		}
		conditions = append(conditions, s.FormatTimeComparison(c, "=", t))
	}
	if len(literals) > 0 {
		conditions = append(conditions, c.Quoted+" IN ("+strings.Join(literals, ", ")+")")
	}
	return FormatAny(conditions)
}

// FormatAny returns the condition that one of conditions is true. It nests them as a balanced
// tree, because SQLite limits the depth of an expression to 1,000.
func FormatAny(conditions []string) string {
	switch len(conditions) {
	case 0:
		return AlwaysFalse
	case 1:
		return conditions[0]
	}
	middle := len(conditions) / 2
	return "(" + FormatAny(conditions[:middle]) + " OR " + FormatAny(conditions[middle:]) + ")"
}

// NewFirstMatchColumn returns a column with the index of the first of conditions that is true.
func NewFirstMatchColumn(conditions []string) Column {
	var cases strings.Builder
	for i, condition := range conditions {
		fmt.Fprintf(&cases, " WHEN %s THEN %d", condition, i)
	}
	return newIntColumn("CASE" + cases.String() + " END")
}

// listLiterals returns the literals of the values of c whose record.Value.String is text.
func (s *Session) listLiterals(c Column, text string) []string {
	// An untyped column is compared with every kind of value that text can stand for.
	mayBeNumber := c.Kind.IsNumeric() || s.db.Untyped && c.Kind != record.Text
	mayBeBytes := c.Kind == record.Bytes || s.db.Untyped
	mayBeText := !c.Kind.IsNumeric() && c.Kind != record.Bytes || s.db.Untyped
	var literals []string
	if mayBeNumber && numberLiteralPattern.MatchString(text) {
		literals = append(literals, text)
	}
	data, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if mayBeBytes && err == nil {
		literals = append(literals, s.db.dialect.formatBytes(data))
	}
	if mayBeText {
		literals = append(literals, s.db.dialect.formatText(text))
	}
	return literals
}

// FormatTupleComparison returns the condition "(columns) operator (values)", in a form that can use an index on
// columns. operator is <, <=, > or >=, and columns is not empty.
func (db *DB) FormatTupleComparison(columns []Column, operator string, values record.Row) string {
	names, literals := make([]string, len(columns)), make([]string, len(columns))
	for i, c := range columns {
		names[i], literals[i] = c.Quoted, db.FormatLiteral(values[i])
	}
	if db.seeksRowValues {
		return fmt.Sprintf("(%s) %s (%s)", strings.Join(names, ", "), operator, strings.Join(literals, ", "))
	}
	last, strictOperator := len(columns)-1, strings.TrimSuffix(operator, "=")
	condition := fmt.Sprintf("%s %s %s", names[last], operator, literals[last])
	for i, name := range slices.Backward(names[:last]) {
		condition = fmt.Sprintf("(%s %s %s OR %[1]s = %[3]s AND %s)", name, strictOperator, literals[i], condition)
	}
	return condition
}

// FormatTimeComparison returns the condition "c operator t". For a wall-clock column, t is the local time with UTC
// as its location.
func (s *Session) FormatTimeComparison(c Column, operator string, t time.Time) string {
	column, value := s.db.dialect.formatTimeOperands(c, t, s.zones())
	return column + " " + operator + " " + value
}

// FormatTimeSortKey returns an expression that sorts c's values chronologically.
func (s *Session) FormatTimeSortKey(c Column) string {
	column, _ := s.db.dialect.formatTimeOperands(c, time.Time{}, s.zones())
	return column
}

// FormatNullTime returns the condition that c is NULL or holds something that is not a time, such as a zero date.
func (s *Session) FormatNullTime(c Column) string {
	invalid := s.db.dialect.formatInvalidTime(c)
	if invalid == "" {
		return c.Quoted + " IS NULL"
	}
	return "(" + c.Quoted + " IS NULL OR " + invalid + ")"
}
