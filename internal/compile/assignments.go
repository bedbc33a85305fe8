package compile

import (
	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/fingerprint"
)

// Assignments are a compiled set block. Each can read the variables set before it.
type Assignments []assignment

type assignment struct {
	name  string
	slot  int
	value *expression.Expression
	// match is that of CompileAssignments, if the source may omit fields.
	match []*expression.Expression
}

// CompileAssignments compiles a set block and declares its variables. For a
// lookup, match holds the expressions on which the found records depend.
func (c *Compiler) CompileAssignments(
	specs []config.Assignment, locals expression.Locals, match ...*expression.Expression,
) Assignments {
	if !c.Scope.MayOmit {
		match = nil
	}
	var compiled Assignments
	for _, spec := range specs {
		name := spec.Name.Value
		value := c.compilePart(fingerprint.NewSetPart(name), spec.Value, locals)
		// The variable is declared even after a config error, so that its uses report no further errors.
		slot := c.Scope.DeclareVariable(name)
		if value == nil {
			continue
		}
		c.Scope.RecordAssignment(slot, value)
		c.lineage.addAssignment(name, value, match)
		compiled = append(compiled, assignment{name, slot, value, match})
	}
	// The step is evaluated as a whole, so each variable depends on all of its expressions.
	for _, a := range compiled {
		c.dataflow.addAssignment(a.name)
	}
	return compiled
}

// Apply sets the variables in env.Vars.
func (as Assignments) Apply(env *expression.Env) error {
	for _, a := range as {
		result, err := a.evaluate(env)
		if err != nil {
			return NewEvaluationReject(a.name, err)
		}
		env.Vars[a.slot], env.VarOmissions[a.slot] = result.Value, result.Omission
	}
	return nil
}

// evaluate returns the variable's value. Its Omission includes those of the match values.
func (a assignment) evaluate(env *expression.Env) (expression.Result, error) {
	result, err := a.value.EvalResult(env)
	for _, e := range a.match {
		matched, _ := e.EvalResult(env) // The lookup has evaluated it without an error.
		result.Omission = max(result.Omission, matched.Omission)
	}
	return result, err
}

// FoundFields returns the fields that the assignments read from found records.
func (as Assignments) FoundFields() []string {
	var fields []string
	for _, a := range as {
		fields = append(fields, a.value.FoundFields()...)
	}
	return fields
}
