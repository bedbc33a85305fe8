// Package expression compiles the expressions of a job once and evaluates them for each record.
//
// The syntax, bytecode and virtual machine are those of expr. Its operators support neither NULL nor
// exact decimals, so each parsed tree is lowered to one in which names, operators and functions are
// calls into this package, and expr supplies only the control flow.
//
// The text of a run-time error is stored format: a row digest hashes it in place of the value.
// Rewording one makes an upgrade resend the rows that produce it. Compile-time errors may change.
package expression

import (
	"github.com/expr-lang/expr/vm"

	"syncd/internal/fault"
	"syncd/internal/notation"
	"syncd/internal/record"
)

// Locals selects which of the names item, result and found an expression may use.
type Locals struct{ Item, Result, Found bool }

// An Env holds the values of the names in an expression. Evaluation does not modify it.
type Env struct {
	// Row and Vars are indexed by slot. Slots past their end are NULL.
	Row, Vars record.Row
	// VarOmissions parallels Vars. It is empty unless the scope has MayOmit.
	VarOmissions  []record.Omission
	Item          record.Value
	Failure       *fault.Failure
	ResultID      string
	ResultCreated bool
	// TargetIDs is nil if the record has no history.
	TargetIDs TargetIDReader
	// Found holds the records that a lookup returned. Their values are in the order of FoundFields.
	Found       []record.Row
	FoundFields []string
}

// An Expression is a compiled expression. It is safe for concurrent use. Evaluation errors are faults
// of class Reject.
type Expression struct {
	text     string
	program  *vm.Program
	notation *notation.Notation
	origin   notation.Origin
	// bare is set if the expression is a single column, variable or other stored value.
	bare         storedValue
	isBareColumn bool
	columns      []int
	// readsRecordState is true if the expression reads a variable, item, error, result or found.
	readsRecordState bool
	readsClock       bool
	foundFields      []string
	references       []Reference
}

// Eval returns the expression's value. Lists and maps are returned as JSON.
//
// A bare name returns its value unchanged. The virtual machine would decode a JSON scalar.
func (e *Expression) Eval(env *Env) (record.Value, error) {
	result, err := e.EvalResult(env)
	return result.Value, err
}

// EvalResult is like Eval, and also reports whether the value depends on an omitted field.
func (e *Expression) EvalResult(env *Env) (Result, error) {
	if e.bare.getValue != nil {
		value := e.bare.getValue(env)
		if value.Kind != record.Absent {
			return Result{value, e.bare.readOmission(env, value)}, nil
		}
	}
	return evaluate(e, env, func(ev *evaluator, v any) (Result, error) {
		value, err := ev.exportValue(v)
		return Result{value, ev.omission}, err
	})
}

// EvalBool evaluates a condition. NULL is false.
func (e *Expression) EvalBool(env *Env) (bool, error) {
	return evaluate(e, env, (*evaluator).isTrue)
}

// EvalList evaluates a list, or text that contains a JSON array. NULL is an empty list.
func (e *Expression) EvalList(env *Env) ([]record.Value, error) {
	return evaluate(e, env, (*evaluator).exportList)
}

// IsRowOnly reports whether the value depends only on the row's columns.
func (e *Expression) IsRowOnly() bool { return !e.readsRecordState && !e.readsClock }

// ReadsOnlyRowAndClock reports whether the value depends on the current time, and otherwise only on the row's columns.
func (e *Expression) ReadsOnlyRowAndClock() bool { return !e.readsRecordState && e.readsClock }

// ReadsClock reports whether the value may depend on the current time.
func (e *Expression) ReadsClock() bool { return e.readsClock }

// Columns returns the slots of the columns that the expression reads.
func (e *Expression) Columns() []int { return e.columns }

// Column returns a column's slot if the expression is a bare reference to that column.
func (e *Expression) Column() (slot int, ok bool) {
	if !e.isBareColumn {
		return 0, false
	}
	return e.columns[0], true
}

// FoundFields returns the fields that the expression reads from found records.
func (e *Expression) FoundFields() []string { return e.foundFields }

// String returns the expression's source text.
func (e *Expression) String() string { return e.text }
