package targets

import (
	"context"
	"time"

	"syncd/internal/record"
)

// An Operation is what a write does to a record.
type Operation string

// The operations.
const (
	Upsert Operation = "upsert"
	Insert Operation = "insert"
	Update Operation = "update"
	Delete Operation = "delete"
)

// A Write describes the rows that a commit step sends.
type Write struct {
	Object    *Object
	Operation Operation
	Fields    []*Field
	// Key holds the indexes in Fields that identify a record. An insert has none.
	// An upsert keyed by Object.ID inserts the rows whose key is NULL.
	Key []int

	// PreserveUpdateTimestamp asks the target not to mark a record as changed, where
	// it can. It is set for a write to the table that the job polls.
	PreserveUpdateTimestamp bool
	// IsRepair is set for an update that only corrects differing fields. The target
	// then ignores those Options that would change other fields.
	IsRepair bool
	// Options holds the config keys of the target-specific options that the step
	// enables. Only the target interprets them.
	Options []string
}

// KeyFields returns the Fields at the indexes in Key.
func (w *Write) KeyFields() []*Field { return selectByIndex(w.Fields, w.Key) }

// KeyValues returns the values of row at the indexes in Key.
func (w *Write) KeyValues(row record.Row) record.Row { return selectByIndex(row, w.Key) }

// IsKeyedByID reports whether the key is Object.ID alone.
func (w *Write) IsKeyedByID() bool { return len(w.Key) == 1 && w.Fields[w.Key[0]] == w.Object.ID }

func selectByIndex[S ~[]E, E any](values S, indexes []int) S {
	var selected S
	for _, index := range indexes {
		selected = append(selected, values[index])
	}
	return selected
}

// A Writer executes one Write.
type Writer interface {
	// Properties returns the same value on every call.
	Properties() WriterProperties
	// Write sends rows, which have been through Field.Convert and share no key,
	// and returns a result for each in order. After an error none was applied,
	// unless its class is fault.Indeterminate. Deleting a record that does not exist succeeds.
	Write(ctx context.Context, rows []record.Row) ([]Result, error)
}

// A ConditionalWriter is a Writer that can compare and write a record atomically.
type ConditionalWriter interface {
	// WriteIfUnchanged is Write with a precondition for each row. A row for which that does not hold
	// fails with a fault.LockConflict whose code is record.CodePreconditionFailed.
	WriteIfUnchanged(ctx context.Context, rows []record.Row, preconditions []record.Precondition) ([]Result, error)
}

// WriterProperties are the limits and optional features of a Writer.
type WriterProperties struct {
	// BatchSize is the maximum number of rows for Writer.Write. It is unused with BulkOnly.
	BatchSize int
	// Timeout is how long after it was sent a write may still be applied.
	Timeout time.Duration
	// CallsPerBatch estimates the API calls of one Writer.Write. It is zero for a target without an API.
	CallsPerBatch int
	// Probe is nil unless one row can make the target fail with a server error. It sends a write
	// of no rows, which the target may refuse: only a fault.IsOutage means that it is unavailable.
	Probe func(context.Context) error
	// Bulk is nil if the write cannot be made as a bulk load, for example because
	// the load's results could not be matched to its rows.
	Bulk BulkWriter
	// BulkOnly is true if Writer.Write always fails, and Bulk appends every row to
	// an output that cannot be read back, such as a file.
	BulkOnly bool
}

// A Result is the outcome of writing one row.
type Result = record.Result

// A BulkWriter sends many rows as one unit of work, in two phases: BulkLoad.Prepare
// and Capabilities.CommitBulk.
type BulkWriter interface {
	// SupportsRow reports whether a bulk load would store row exactly as Writer.Write would.
	SupportsRow(row record.Row) bool
	// BeginLoad starts a bulk load, which may keep temporary files in directory.
	BeginLoad(ctx context.Context, directory string) (BulkLoad, error)
	// EstimateCalls returns the approximate number of API calls for loading rowCount rows.
	EstimateCalls(rowCount int) int
}

// A BulkLoad collects rows on disk. None is visible in the target until its
// CommitToken is committed.
type BulkLoad interface {
	// Add appends a row, whose key no earlier row has. It reports false, without
	// adding the row, if the load is full.
	Add(row record.Row) (bool, error)
	// Prepare uploads the rows and returns the token that commits them.
	Prepare(ctx context.Context) (CommitToken, error)
	// Close deletes the load's temporary files.
	Close() error
}

// A CommitToken identifies a prepared BulkLoad. It holds all that
// Capabilities.CommitBulk needs, since a later process may commit it, after the
// job was edited.
type CommitToken []byte
