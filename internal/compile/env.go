package compile

import (
	"syncd/internal/batch"
	"syncd/internal/expression"
	"syncd/internal/fault"
	"syncd/internal/ledger"
)

// NewEnv returns the environment in which expressions are evaluated for r.
func NewEnv(r *batch.Record) *expression.Env {
	return &expression.Env{
		Row: r.Row, Vars: r.Vars, VarOmissions: r.VarOmissions, Item: r.Item, Failure: r.Failure,
		TargetIDs: targetIDReader{&r.History},
	}
}

// A targetIDReader implements expression.TargetIDReader.
type targetIDReader struct{ history *ledger.History }

func (r targetIDReader) ReadTargetID(stepID uint32) string {
	operation, _ := r.history.Get(ledger.OperationKey{Step: ledger.StepID(stepID)})
	isDeleted := r.history.Contains(func(other ledger.Operation) bool {
		return other.Deleted && other.Object == operation.Object && other.RecordID == operation.RecordID
	})
	if isDeleted {
		return ""
	}
	return operation.RecordID
}

// NewEvaluationReject returns err as a reject whose message starts with name,
// that of the field or variable whose evaluation failed.
func NewEvaluationReject(name string, err error) error {
	cause := fault.Classify(err)
	return fault.New(fault.Reject, cause.Code, "%s: %s", name, cause.Message)
}
