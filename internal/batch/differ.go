package batch

import (
	"context"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A Differ reduces the changes of a Write to the fields that have to be sent, and describes them for the
// change log. Only ReadRecords and SendByID are called concurrently.
type Differ interface {
	// Origin returns the step's ledger.ChangeOrigin, without its Run, Time and StepName.
	Origin() ledger.ChangeOrigin
	// ReadBatchSize is the maximum number of queries for ReadRecords.
	ReadBatchSize() int
	// Diff returns what to send for a comparison. An error fails its record.
	Diff(Comparison) (Diff, error)
	// ReadRecords returns the before-image for each query. The queries have distinct keys.
	ReadRecords(ctx context.Context, queries []*ImageQuery) ([]BeforeImage, error)
	// CanListKeys reports whether ListKeys is implemented, and a row with an unlisted key may be sent unread.
	CanListKeys() bool
	// ListKeys returns the Change.TargetKey of every record in the object, or false if there are too many.
	ListKeys(ctx context.Context) (targetKeys []string, isComplete bool, err error)
	// SendByID is Write.Send for rows with a Diff.RedirectID.
	SendByID(ctx context.Context, recordIDs []string, rows []record.Row) ([]record.Result, error)
}

// A Comparison is a change with all that is known about its record.
type Comparison struct {
	Record   *Record
	Change   *Change
	Baseline ledger.Baseline
	// IsShared is true if another row may have written the record since Baseline.
	IsShared bool
	// Image is nil until the record has been read.
	Image *BeforeImage
	// SurvivorOwner is nil until the owner of a Diff.SurvivorKey has been read. It is zero if there is none.
	SurvivorOwner *ledger.Owner
}

// An ImageQuery asks for the before-image of one record.
type ImageQuery struct {
	KeyValues record.Row
	// RecordID, if set, is followed when no record has the key.
	RecordID string
	// FieldIndexes are the indexes in Change.Values of the fields to read, besides the key.
	FieldIndexes []int
}

// A BeforeImage is what a target holds just before a write.
type BeforeImage struct {
	// Records is empty if there is no such record. Only a key that is not unique has several.
	Records []ExistingRecord
	// IsFollowed is true if the only record was found by ImageQuery.RecordID: its key was edited, or it
	// has survived a merge.
	IsFollowed bool
	// TargetKey, if set, is that of the record's own key values. The target may equate keys whose TargetKeys differ.
	TargetKey string
}

// BuildPrecondition returns the precondition that the records still have the values that were read.
func (b *BeforeImage) BuildPrecondition() record.Precondition {
	precondition := make(record.Precondition, len(b.Records))
	for i, existing := range b.Records {
		precondition[i] = existing.Values
	}
	return precondition
}

// An ExistingRecord is one record of a BeforeImage.
type ExistingRecord struct {
	ID string
	// Values is indexed like Change.Values. A field that was not read is Absent.
	Values record.Row
}

// A Diff is the result of a Comparison. If Query, SurvivorKey or IsSkipped is set, nothing else is.
type Diff struct {
	// Query is the read that the comparison needs. It is nil if the comparison has an Image.
	Query *ImageQuery
	// SurvivorKey asks for Comparison.SurvivorOwner. It is the target key of a record that the change's key
	// finds because the row's record was merged into it.
	SurvivorKey string
	// IsSkipped is true if the record is missing and is not to be created.
	IsSkipped bool

	// Values replaces Change.Values. It is nil if nothing has to be sent.
	Values record.Row
	// Edits are what Values would do, and Sent the hashes of its fields.
	Edits []ledger.Edit
	Sent  []ledger.FieldHash
	// MayRevertEdits is true if Values has a field that only a restored state has made due, and that
	// may have been edited in the target.
	MayRevertEdits bool
	// Precondition is set only by the Differ of a ConditionalWrite, and only for a comparison with an Image.
	Precondition record.Precondition
	// RedirectID is the record to update, if the key does not identify it.
	RedirectID string

	// HasRecord is true if the record exists. Observed then holds the hashes to store whatever becomes of
	// Values, and Conflicts the changes that on_conflict discards.
	HasRecord bool
	RecordID  string
	Observed  []ledger.FieldHash
	Conflicts []ledger.Edit
}
