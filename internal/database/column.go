package database

import (
	"strings"

	"syncd/internal/record"
)

// A Column is a column of a table or query, and the expression that reads it.
type Column struct {
	record.Column
	// Type is the engine's name for the column's type, in upper case.
	Type string
	// Quoted is the column's name as a SQL identifier.
	Quoted string
	// Zoneless is true for a date and time without a time zone.
	Zoneless bool
	// Seekable is true if the column can be used for keyset pagination: its values sort as they compare, and each
	// can be sent back to the server exactly.
	Seekable bool

	// expression is the column's item in a select list.
	expression string
	isFloat32  bool
	// untyped is true if the declared type is a hint, and each value has its own.
	untyped bool
}

// IsWallClock reports whether the column holds local dates or times, not instants.
func (c Column) IsWallClock() bool { return c.Zoneless || c.Kind == record.Date }

// MayBePadded reports whether the column's declaration can add zeros to a number, by a scale or by ZEROFILL.
func (c Column) MayBePadded() bool {
	return c.Kind == record.Decimal || strings.HasPrefix(c.Type, "UNSIGNED")
}

// NewConditionColumn returns a column that is 1 where condition is true, and 0 elsewhere.
func NewConditionColumn(condition string) Column {
	return newIntColumn("CASE WHEN " + condition + " THEN 1 ELSE 0 END")
}

func newIntColumn(expression string) Column { return Column{Kind: record.Int, expression: expression} }

// isReadAsText reports whether the driver returns every value of the column as text or bytes.
func (c Column) isReadAsText() bool {
	return !c.untyped && c.Kind != record.Int && c.Kind != record.Float && c.Kind != record.Bool
}
