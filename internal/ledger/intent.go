package ledger

import (
	"time"

	"syncd/internal/record"
)

// A WriteSpec is the properties of a write step that are stored with its
// intents, so that they can be reconciled after the step is edited or removed.
type WriteSpec struct {
	Step   StepID
	Object ObjectID
	// KeySpace is that of IntentItem.TargetKey.
	KeySpace KeySpace
	// Timeout is how long after it was sent the target may still apply a request.
	Timeout time.Duration
	// Deletes is true if the write deletes records.
	Deletes bool
	// Appends is true if every version of a row is inserted, as in a log.
	// Otherwise a source key is inserted only once.
	Appends bool
	// KeyMayCollide is true if different source rows can have one target key.
	// The row that was loaded last wins.
	KeyMayCollide bool
	// ExclusiveOwner is true if a target record belongs to the first row that
	// writes it. The target key is then the record's ID.
	ExclusiveOwner bool
	// ClaimsRecord is true for an upsert by another key than the ID, whose records
	// a write with ExclusiveOwner must not take for another row.
	ClaimsRecord bool
	// KeyIsInexact is true if the target key is a copy of the source key, but the target may
	// not distinguish all source keys, as by ignoring case. The first row keeps the record.
	KeyIsInexact bool
}

// An Intent is a *BatchIntent, a *BulkIntent or a *BulkPart. It is stored before
// the target is changed and deleted when the outcome is stored, so an intent
// that a pass finds is a write with an unknown outcome.
type Intent interface {
	// IntentID is unique among a job's stored intents.
	IntentID() uint64
	toStored() storedIntent
}

// A BatchIntent is the intent of one batch request.
type BatchIntent struct {
	ID    uint64
	Spec  WriteSpec
	Items []IntentItem
	// ExpiresAt is the time after which the target can no longer apply the request.
	ExpiresAt time.Time
	// Tightened is false while ExpiresAt assumes the latest possible send time.
	Tightened bool
	// Origin is that of the items' Edits.
	Origin ChangeOrigin
}

// NewBatchIntent returns the intent of a request that is cancelled at deadline.
// The request may be sent as late as that and applied up to spec.Timeout later.
func NewBatchIntent(id uint64, spec WriteSpec, items []IntentItem, deadline time.Time) *BatchIntent {
	return &BatchIntent{ID: id, Spec: spec, Items: items, ExpiresAt: deadline.Add(spec.Timeout)}
}

// TightenExpiry moves ExpiresAt earlier, given that the request was sent no
// later than sentBy. The start of a later run is such a time, because a process
// that outlived its lock is fenced off by then.
func (b *BatchIntent) TightenExpiry(sentBy time.Time) {
	expiresAt := sentBy.Add(b.Spec.Timeout)
	if expiresAt.Before(b.ExpiresAt) {
		b.ExpiresAt = expiresAt
	}
	b.Tightened = true
}

// A BulkIntent is the intent of a prepared bulk load. Its rows are listed in the
// BulkParts that follow it in ID order. It is stored after the last of them, so
// parts without a BulkIntent belong to a load that was never prepared.
type BulkIntent struct {
	ID   uint64
	Spec WriteSpec
	// CommitToken commits the load. It is never empty.
	CommitToken []byte
}

// A BulkPart lists consecutive rows of a bulk load.
type BulkPart struct {
	ID uint64
	// BulkID is the ID of the load's BulkIntent.
	BulkID uint64
	Spec   WriteSpec
	Items  []IntentItem
	// Origin is that of the items' Edits.
	Origin ChangeOrigin
}

// IntentID implements Intent.
func (b *BatchIntent) IntentID() uint64 { return b.ID }

// IntentID implements Intent.
func (b *BulkIntent) IntentID() uint64 { return b.ID }

// IntentID implements Intent.
func (b *BulkPart) IntentID() uint64 { return b.ID }

// An IntentItem is one row of a request or bulk load.
type IntentItem struct {
	Key     record.Key
	Version uint64
	Item    ItemID
	// TargetKey identifies the record within WriteSpec.KeySpace. It is empty for an insert.
	TargetKey string
	// Idempotent is true if applying the write twice equals applying it once.
	Idempotent bool
	// Misses are the record's lookups that found nothing and may find this row.
	Misses []Miss
	// Fields and IsUpdate are those of the Write.
	Fields   FieldState
	IsUpdate bool
	// Edits are what the write does. They are removed when they are added to the change log.
	Edits []Edit
}

// IsInsert reports whether no key identifies the record that the item writes.
func (i *IntentItem) IsInsert() bool { return i.TargetKey == "" }

// Write returns the item's write, in a step with the given spec.
func (i *IntentItem) Write(spec *WriteSpec) Write {
	return Write{Spec: spec, Item: i.Item, Version: i.Version, Fields: i.Fields, IsUpdate: i.IsUpdate}
}

// A Query is the values that one record looks up.
type Query struct {
	// Values is nil for a query that nothing can match.
	Values record.Row
	// Key is equal for queries that the target cannot distinguish.
	Key string
}

// A Miss is a lookup that found nothing.
type Miss struct {
	// LookupSpec names the connection, object and fields of the lookup, in a form
	// that stays valid when the job is edited.
	LookupSpec string
	Query      Query
	// Visibility is MaybeFound or AlwaysFound.
	Visibility Visibility
}

// A Visibility is whether repeating a lookup that missed would find the row of
// an applied write. It determines what a second miss proves.
type Visibility uint8

// The visibilities, from the least to the most certain.
const (
	// NotDetectable is for a write that follows no lookup, or whose values differ from those looked up.
	NotDetectable Visibility = iota
	// MaybeFound is for a row that lacks one of the lookup's fields, which the target may fill in.
	MaybeFound
	// AlwaysFound is for a row with the values that were looked up.
	AlwaysFound
)
