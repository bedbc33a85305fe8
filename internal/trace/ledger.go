package trace

import (
	"context"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/render"
	"syncd/internal/targets"
)

// Ledger is what the job's state has for a key.
type Ledger struct {
	Status      string    `json:"status"`
	CompletedAt time.Time `json:"settled_at,omitzero"`
	// Changed is true if the digest of the source's row differs from that of the row that was last loaded.
	Changed bool               `json:"changed"`
	Writes  []Write            `json:"writes"`
	Reject  *render.RejectView `json:"reject,omitempty"`

	entry ledger.Entry
}

// A Write is the latest write of one step and item for a key.
type Write struct {
	// Step and Object are empty if the job no longer has the step.
	Step   string `json:"step"`
	Object string `json:"object"`
	ID     string `json:"id,omitempty"`
	Action Action `json:"action"`
	// IsOutdated is true if the write was for an earlier version of the row.
	IsOutdated bool `json:"earlier,omitzero"`

	// isFinalInsert is true for an insert that a resend does not repeat.
	isFinalInsert bool
}

// An Action is the outcome of a Write.
type Action string

// The actions.
const (
	Created     Action = "created"
	Updated     Action = "updated"
	Deleted     Action = "deleted"
	Unconfirmed Action = "unanswered"
	InDoubt     Action = "in_doubt"
	NotApplied  Action = "unsent"
)

// readLedger reads the entry and the reject of key. row is the source's row, or nil.
func (tr *tracer) readLedger(ctx context.Context, key record.Key, row record.Row) (Ledger, error) {
	entries, err := tr.state.ReadEntries(ctx, []record.Key{key})
	if err != nil {
		return Ledger{}, err
	}
	entry := entries[0]
	hasDigest := entry.Status() != ledger.Unknown && !entry.IsResendRequested()
	l := Ledger{
		Status:      entry.Status().String(),
		CompletedAt: entry.CompletedAt().UTC(),
		Changed:     row != nil && hasDigest && !entry.MatchesRow(tr.plan.HashRow(row)),
		Writes:      []Write{},
		entry:       entry,
	}
	for operation := range entry.History().All() {
		if operation.State != ledger.LookupDone {
			l.Writes = append(l.Writes, tr.describeWrite(operation, entry.Version()))
		}
	}
	reject, err := tr.state.FindReject(ctx, key)
	if err != nil {
		return Ledger{}, err
	}
	if reject != nil {
		l.Reject = new(render.NewRejectView(tr.plan.Spec.Name, reject))
		if reject.Step == ledger.LoadStep {
			l.Changed = false // Only a load can tell whether its reject, such as a duplicate key, is outdated.
		}
	}
	return l, nil
}

func (tr *tracer) describeWrite(operation ledger.Operation, currentVersion uint64) Write {
	write := Write{
		ID: operation.RecordID, Action: classifyWrite(operation), IsOutdated: operation.Version != currentVersion,
	}
	step := tr.plan.FindCommitSpec(operation.Step)
	if step != nil {
		write.Step, write.Object = step.Name, step.Commit.Object.Value
		write.isFinalInsert = operation.Inserted && targets.Operation(step.Commit.Operation) == targets.Insert
	}
	return write
}

func classifyWrite(operation ledger.Operation) Action {
	switch {
	case operation.State == ledger.Sent:
		return Unconfirmed
	case operation.State == ledger.InDoubt:
		return InDoubt
	case operation.State != ledger.Applied:
		return NotApplied
	case operation.Deleted:
		return Deleted
	case operation.Created:
		return Created
	}
	return Updated
}
