package verify

import (
	"fmt"

	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/record"
)

// A RowCheck is one source row and the results of inspecting it. The record's
// Version and History are the ledger's.
type RowCheck struct {
	batch.Record
	StepResults []StepResult
	Findings    []*Finding

	// isCompleted is true if the job has delivered or filtered the row as it is
	// now. History then says which commits accepted it; otherwise their accept does.
	isCompleted bool
	// staleReason, if set, is why the values of a completed row can no longer be computed.
	staleReason string
	// missedObjects are those in which a lookup has found nothing.
	missedObjects []ledger.ObjectID
}

// A StepResult is what one step does with a row.
type StepResult struct {
	Step string `json:"step"`
	// SkippedBy is the step's accept expression, if that is false for the row.
	SkippedBy string `json:"passed_over,omitempty"`
	// Matches describes the result of a lookup.
	Matches string `json:"found,omitempty"`
	Failure string `json:"failure,omitempty"`
	// Writes is true for a commit that accepts the row.
	Writes bool `json:"writes,omitzero"`
}

// NewRowCheck returns the RowCheck of a ledger entry. row has the columns of
// p.Columns, or is nil if it cannot be read.
func NewRowCheck(p *plan.Plan, entry *ledger.Entry, row record.Row) *RowCheck {
	return &RowCheck{
		Key: entry.Key(), Version: entry.Version(), Row: row, History: entry.History(), Replaying: true,
		Vars:         make(record.Row, p.VariableCount()),
		VarOmissions: make([]record.Omission, p.VariableCount()),
		isCompleted:  row != nil && hasSucceeded(entry) && entry.MatchesRow(p.HashRow(row)),
	}
}

// hasSucceeded reports whether the entry's latest row version left the queue without a failure.
func hasSucceeded(entry *ledger.Entry) bool {
	return entry.Status() == ledger.Delivered || entry.Status() == ledger.Filtered
}

// hasValues reports whether expressions can be evaluated for the row.
func (r *RowCheck) hasValues() bool { return r.Row != nil && r.Failure == nil }

// isCurrentWrite reports whether operation is a write of the row as it is now.
func (r *RowCheck) isCurrentWrite(operation ledger.Operation) bool {
	return r.isCompleted && operation.State != ledger.LookupDone && operation.Version == r.Version
}

// currentResult returns the result of the step that is being inspected.
func (r *RowCheck) currentResult() *StepResult { return &r.StepResults[len(r.StepResults)-1] }

// recordError records an error of the current step. A nil err has no effect. A
// completed row did not fail in its run, so it only becomes stale, and continues.
func (r *RowCheck) recordError(err error) {
	if err == nil || r.Failure != nil {
		return
	}
	result, cause := r.currentResult(), fault.Classify(err)
	result.Failure = cause.Error()
	if !r.isCompleted {
		r.Failure = &fault.Failure{Step: result.Step, Code: cause.Code, Message: cause.Message}
	} else if r.staleReason == "" {
		r.staleReason = fmt.Sprintf("%s now fails: %v", result.Step, cause)
	}
}

// A task is one row at one step, for one item.
type task struct {
	row  *RowCheck
	item batch.Item
}

// bindRecord returns the row's record with Item set to the task's. The tasks of a row share that record.
func (t task) bindRecord() *batch.Record {
	t.row.Item = t.item.Value
	return &t.row.Record
}
