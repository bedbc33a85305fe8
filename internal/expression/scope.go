package expression

import (
	"fmt"
	"slices"

	"syncd/internal/notation"
	"syncd/internal/record"
	"syncd/internal/suggest"
)

// A Scope assigns slots to the columns and variables of one job. It is not safe for concurrent use;
// the expressions that it compiles are.
type Scope struct {
	// Restriction, if set, explains why the source may have columns that are not listed. It is
	// appended to the error for an unknown name.
	Restriction string
	// Notation is that of the numbers and dates in the source's text, or nil if it is the standard one.
	Notation *notation.Notation
	// MayOmit is true if a record of the source may omit a column or a nested key.
	MayOmit bool
	// ItemOrigin is the origin of the current step's for_each.
	ItemOrigin notation.Origin

	source    record.Schema
	used      record.Schema
	variables []string
	// variableOrigins holds, by slot, the union of the origins of a variable's assignments.
	variableOrigins map[int]notation.Origin
	// clockVariables holds the slots of the variables that depend on the current time.
	clockVariables []int
	// savesFoundRecords is set once an expression returns whole found records. A later expression may
	// read one through a variable, and ask for a field that was not selected.
	savesFoundRecords bool
	// commitIDs holds the arguments of DeclareCommit.
	commitIDs map[string]uint32
}

// NewScope returns a Scope over a source's columns. If columns is nil, every name that has no other
// meaning is a column.
func NewScope(columns record.Schema) *Scope {
	return &Scope{source: columns, variableOrigins: map[int]notation.Origin{}, commitIDs: map[string]uint32{}}
}

// UseColumn returns the slot of a column, ignoring case. Slots are assigned in order of first use.
func (s *Scope) UseColumn(column string) (slot int, err error) {
	if s.source == nil {
		slot = s.used.Index(column)
		if slot >= 0 {
			return slot, nil
		}
		return findOrAppend(&s.used, record.Column{Name: column}), nil
	}
	i := s.source.Index(column)
	if i < 0 && s.Restriction != "" {
		return 0, fmt.Errorf("column %q is unknown or denied: %s", column, s.Restriction)
	}
	if i < 0 {
		return 0, fmt.Errorf("unknown column %q%s", column, suggest.FormatHint(column, s.source.Names()))
	}
	return findOrAppend(&s.used, s.source[i]), nil
}

// Columns returns the used columns in slot order, which is the layout of Env.Row.
func (s *Scope) Columns() record.Schema { return slices.Clone(s.used) }

// DeclareVariable returns a variable's slot in Env.Vars and lets later expressions read
// it. A variable shadows a column of the same name.
func (s *Scope) DeclareVariable(variable string) (slot int) {
	return findOrAppend(&s.variables, variable)
}

// RecordAssignment records that e computes the variable in slot.
func (s *Scope) RecordAssignment(slot int, e *Expression) {
	s.variableOrigins[slot] |= e.origin
	if e.readsClock {
		s.clockVariables = append(s.clockVariables, slot)
	}
}

// VariableCount returns the number of variables declared.
func (s *Scope) VariableCount() int { return len(s.variables) }

// findOrAppend returns the index of item in list, and appends item if it is absent.
func findOrAppend[L ~[]T, T comparable](list *L, item T) int {
	i := slices.Index(*list, item)
	if i >= 0 {
		return i
	}
	*list = append(*list, item)
	return len(*list) - 1
}
