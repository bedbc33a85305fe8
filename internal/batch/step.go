package batch

import (
	"context"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A Record is a queued record as a step sees it.
type Record struct {
	ledger.Record
	// Vars holds the variables that earlier steps have set. They are not stored:
	// a later pass computes them again.
	Vars record.Row
	// VarOmissions parallels Vars.
	VarOmissions []record.Omission
	// Item is the current item of a step that has ForEach.
	Item record.Value
	// Replaying is true at the steps that an earlier pass took this version through.
	Replaying bool
}

// A Policy selects records by whether they have a Failure.
type Policy uint8

// The policies.
const (
	NoFailures Policy = iota
	OnlyFailures
	All
)

const (
	// MaxSteps is the maximum number of steps in a job, including those for tombstones.
	MaxSteps = 128
	// maxItems bounds the size of a record's history, which is searched linearly.
	maxItems = 5000
)

// A Step has exactly one of Apply, Lookup, Write and Outage. An error from any of its
// functions that take a Record fails that record.
type Step struct {
	Name   string
	Policy Policy
	// OnDelete steps take only tombstones, and the other steps take no tombstones.
	OnDelete bool
	// Accept, if set, filters the records that Policy selects.
	Accept func(*Record) (bool, error)
	// ForEach, if set, returns the items for each of which the step runs.
	ForEach func(*Record) ([]record.Value, error)

	Apply  func(*Record) error
	Lookup Lookup
	Write  Write
	// Outage is why a lookup or write could not be resolved. The step defers the records that it accepts.
	Outage error
	// Connection names the connection of a lookup or write.
	Connection string
}

// An Item is one execution of a step for one record.
type Item struct {
	Value record.Value
	ID    ledger.ItemID
	// Occurrence counts the items with equal text, from 1.
	Occurrence int
}

var singleItem = []Item{{}}

// ListItems returns the items for which the step runs: those of ForEach, or one
// zero Item. The caller must not modify the result.
func (s *Step) ListItems(r *Record) ([]Item, error) {
	if s.ForEach == nil {
		return singleItem, nil
	}
	values, err := s.ForEach(r)
	if err != nil {
		return nil, err
	}
	if len(values) > maxItems {
		return nil, fault.New(fault.Reject, "TOO_MANY_ITEMS",
			"for_each has %d items and the limit is %d; read the items as rows of a separate job",
			len(values), maxItems)
	}
	items := make([]Item, len(values))
	occurrences := map[string]int{}
	for i, value := range values {
		occurrences[value.Text]++
		occurrence := occurrences[value.Text]
		items[i] = Item{Value: value, ID: ledger.NewForEachItemID(value, occurrence), Occurrence: occurrence}
	}
	return items, nil
}

// selects reports whether the step's OnDelete and Policy admit r.
func (s *Step) selects(r *Record) bool {
	if s.OnDelete != r.Tombstone {
		return false
	}
	return s.Policy == All || (s.Policy == OnlyFailures) == (r.Failure != nil)
}

// A Lookup finds records in a target. Only Find is called concurrently.
type Lookup interface {
	Options() LookupOptions
	// BuildQuery returns the values to look up for the record.
	BuildQuery(*Record) (ledger.Query, error)
	// Find returns the matches of each of the distinct queries' values.
	Find(ctx context.Context, keys []record.Row) ([][]record.Row, error)
	// ApplyMatches sets the record's variables from the result.
	ApplyMatches(r *Record, matches []record.Row) error
}

// LookupOptions are the properties of a Lookup that the scheduler needs.
type LookupOptions struct {
	Step   ledger.StepID
	Object ledger.ObjectID
	// Spec is the lookup's ledger.Miss.LookupSpec, which Targets.FindRecordIDs can execute.
	Spec string
	// BatchSize is the maximum number of keys for Find.
	BatchSize int
}

// A Write sends records to a target. Only Send is called concurrently.
type Write interface {
	Options() WriteOptions
	// BuildChange returns what to send for the record.
	BuildChange(*Record) (Change, error)
	// BuildQueryKey returns the ledger.Query.Key by which a lookup with the given
	// spec finds the row once it is written. It reports false if the row lacks
	// one of the lookup's fields.
	BuildQueryKey(lookupSpec string, row record.Row) (string, bool)
	// Send returns a result for each row. After an error no row was applied,
	// unless the error is a fault.Indeterminate.
	Send(ctx context.Context, rows []record.Row) ([]record.Result, error)
	// BeginBulkLoad is called only if WriteOptions has AllowsBulk, or another BulkMode than BulkNever.
	BeginBulkLoad(ctx context.Context) (BulkLoad, error)
	// ApplyResult sets the record's variables from the result of its write.
	ApplyResult(*Record, record.Result) error
}

// A ConditionalWrite is a Write whose target can refuse a row whose record has changed since its before-image.
type ConditionalWrite interface {
	// SendIfUnchanged is Write.Send with a precondition for each row. A row for which that does not hold may
	// fail with a fault.LockConflict whose code is record.CodePreconditionFailed.
	SendIfUnchanged(
		ctx context.Context, rows []record.Row, preconditions []record.Precondition,
	) ([]record.Result, error)
}

// WriteOptions are the properties of a Write that the scheduler needs.
type WriteOptions struct {
	ledger.WriteSpec
	// BatchSize is the maximum number of rows for Send. It is unused with BulkOnly.
	BatchSize int
	BulkMode  BulkMode
	// AllowsBulk is true if BulkMode is not BulkNever for a queue of over BulkThreshold records.
	AllowsBulk bool
	// Probe, if set, makes a write of no rows. Its error is a fault.IsOutage only if the target is unavailable.
	Probe func(context.Context) error
	// Differ is nil if every change is sent whole, and none is logged.
	Differ Differ
	// KeyLookupSpec is the LookupOptions.Spec of a lookup by exactly the write's key.
	KeyLookupSpec string
	// IsKeyCollision, if set, reports whether the row with otherKey has the target key of r only because the
	// target does not distinguish their source keys.
	IsKeyCollision func(r *Record, otherKey record.Key) bool
}

// CollidesWith reports whether r has the target key of owner, another row, only because the target does not
// distinguish their source keys.
func (o *WriteOptions) CollidesWith(r *Record, owner ledger.Owner) bool {
	return o.KeyIsInexact || o.IsKeyCollision != nil && o.IsKeyCollision(r, owner.SourceKey)
}

// BulkThreshold is the number of records above which a bulk load is faster than batches.
const BulkThreshold = 50_000

// A BulkMode says when a Write uses a bulk load in place of batches.
type BulkMode uint8

// The bulk modes.
const (
	// BulkNever uses batches.
	BulkNever BulkMode = iota
	// BulkIfLarge uses batches for fewer than minBulkRows rows, and if the target refuses the load.
	BulkIfLarge
	// BulkPreferred uses a bulk load for any number of rows, and batches for what that leaves.
	BulkPreferred
	// BulkOnly is for a target without batches, such as a file. Send is never called.
	BulkOnly
)

// CodeMissingKey is the code of a write whose target key is empty.
const CodeMissingKey = "MISSING_KEY"

// A Change is what one record writes for one item.
type Change struct {
	Values record.Row
	// TargetKey is equal for changes to one target record, and empty for an insert.
	TargetKey string
	// Idempotent is true if sending the change twice, even concurrently, equals sending it once.
	Idempotent bool
	// BulkEligible is true if a bulk load would deliver the change exactly as Send would.
	BulkEligible bool
	// ParentKey is equal for changes that lock the same parent record in the target.
	ParentKey string
	// DependsOnKey is the TargetKey of another change of this step that must be applied first.
	DependsOnKey string
}

// A BulkLoad collects rows on disk. None is visible in the target until
// Targets.CommitBulk is called with its commit token.
type BulkLoad interface {
	// Add reports false, without adding the row, if the load is full.
	Add(row record.Row) (bool, error)
	// Prepare uploads the rows and returns the commit token.
	Prepare(ctx context.Context) (commitToken []byte, err error)
	// Close deletes the load's temporary files.
	Close() error
}
