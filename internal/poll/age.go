package poll

import (
	"context"

	"syncd/internal/record"
)

// An AgeReader is a Source that can tell whether a row has changed since a cursor was saved.
// A job uses it to distinguish a database that has moved from an outdated copy.
type AgeReader interface {
	ReadAges(ctx context.Context, cursor Cursor) (Ages, error)
}

// Ages compares a source with the highest watermark values in a cursor.
type Ages struct {
	// Regression, if set, describes a watermark column that has no value as high as the cursor's.
	Regression string
	// Columns names the watermark columns, and Classify returns the Age of a row from its values of them.
	Columns  []string
	Classify func(values record.Row) Age
}

// An Age is when a row last changed, relative to a cursor.
type Age uint8

// The ages.
const (
	UnknownAge Age = iota // the watermark columns do not tell
	Older                 // before the latest change that the cursor has seen
	Newer                 // after it
)
