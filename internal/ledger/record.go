package ledger

import (
	"time"

	"syncd/internal/fault"
	"syncd/internal/record"
)

// A Record is one version of a source row in the queue.
type Record struct {
	Key record.Key
	// Version increases with each row that the job loads.
	Version uint64
	// Block is the ID of the queue block that stores the record.
	Block uint64
	Row   record.Row
	// QueuedAt is when the row was read. It is zero for a retry, and if the job has been edited since.
	QueuedAt time.Time
	// Tombstone is true if the source no longer has the key. Row then has only the key columns.
	Tombstone bool
	// Retry is true for a reject that was requeued.
	Retry   bool
	History History
	// IsKeyReused and MayHaveInserts are those of the key's Entry.
	IsKeyReused, MayHaveInserts bool

	// Failure is the record's first failure, in the load or in a step.
	Failure *fault.Failure
	// HeldFields names what a held record would write. It is empty unless Failure has one of HoldCodes.
	HeldFields []string
	// Filtered is true, once the record is completed, if no write step accepted it.
	Filtered bool
}

const (
	// LoadStep is the Failure.Step of a row that could not be loaded.
	LoadStep = "poll"
	// CodeInDoubt is the Failure.Code of a record with an insert whose outcome no lookup can determine.
	CodeInDoubt = "IN_DOUBT"
	// CodeSourceDeleted is the code of a reject whose row the source no longer has.
	CodeSourceDeleted = "SOURCE_DELETED"
	// CodeSourceHidden replaces CodeSourceDeleted if the source may hide rows.
	CodeSourceHidden = "SOURCE_HIDDEN"
	// CodeMissingColumn is the code of a stored row that lacks a column which an edit of the job has added.
	CodeMissingColumn = "MISSING_COLUMN"
)

// IsSourceMissing reports whether a reject with code is retried only if an operator names its key.
func IsSourceMissing(code string) bool { return code == CodeSourceDeleted || code == CodeSourceHidden }

// IsManualRetryOnly reports whether an automatic retry cannot change the
// outcome of a record that failed with failure.
func IsManualRetryOnly(failure *fault.Failure) bool {
	return failure.Step == LoadStep || IsHoldCode(failure.Code) || IsInDoubt(failure.Code)
}
