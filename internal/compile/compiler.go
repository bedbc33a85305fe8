// Package compile holds what the steps of one job share while they are built
// from its config: the scope of its expressions, its config errors, its
// fingerprints, and the lineage of its values.
package compile

import (
	"errors"
	"slices"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/expression"
	"syncd/internal/fault"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/notation"
	"syncd/internal/record"
)

// A Source describes the rows that a job reads.
type Source struct {
	// Columns is nil if the columns are not yet known.
	Columns record.Schema
	Key     []string
	// Restriction, Notation and MayOmit set the fields of expression.Scope with those names.
	Restriction string
	Notation    *notation.Notation
	MayOmit     bool
}

// A Compiler compiles the steps of one job, in order. It is not safe for concurrent use.
type Compiler struct {
	// Scope has the source's key columns in its first slots.
	Scope       *expression.Scope
	Fingerprint *fingerprint.Job
	// Problems holds the config errors found so far.
	Problems config.Problems

	keyColumnCount int
	lineage        lineageTracker
	dataflow       dataflowTracker
	isInOnDelete   bool
	// hasItem is true if the current step has for_each.
	hasItem bool
	// accept is that of the current step, or nil.
	accept *expression.Expression
}

// New returns the Compiler for a job. Its connections and commits keep the IDs that they have in registry.
func New(spec *config.Job, source Source, registry ledger.Registry) *Compiler {
	ids := fingerprint.AssignIDs(spec, registry)
	scope := expression.NewScope(source.Columns)
	scope.Restriction, scope.Notation, scope.MayOmit = source.Restriction, source.Notation, source.MayOmit
	for _, step := range spec.Steps {
		if step.Commit != nil && !step.ForEach.IsSet() {
			scope.DeclareCommit(step.Name, uint32(ids.GetCommitID(step.Commit)))
		}
	}
	c := &Compiler{
		Scope:          scope,
		Fingerprint:    fingerprint.NewJob(spec, ids, source.Key, scope),
		Problems:       ids.Problems,
		keyColumnCount: len(source.Key),
		lineage:        newLineageTracker(),
		dataflow:       newDataflowTracker(),
	}
	for _, name := range source.Key {
		if _, err := scope.UseColumn(name); err != nil {
			c.Problems.Addf(spec.Pos, "key: %v", err)
		}
	}
	return c
}

// KeyColumnCount returns the number of columns in the source's key.
func (c *Compiler) KeyColumnCount() int { return c.keyColumnCount }

// BeginOnDelete precedes the steps of on_delete, which may read only the key columns.
func (c *Compiler) BeginOnDelete() {
	c.Fingerprint.BeginOnDelete()
	c.isInOnDelete = true
}

var batchPolicies = map[config.Policy]batch.Policy{
	config.NoFailures:   batch.NoFailures,
	config.OnlyFailures: batch.OnlyFailures,
	config.All:          batch.All,
}

// BeginStep starts the next step and compiles its accept and for_each. The caller
// then compiles the step's action, and sets Apply, Lookup or Write in the result.
func (c *Compiler) BeginStep(spec *config.Step) batch.Step {
	c.Fingerprint.BeginStep(spec)
	c.dataflow.beginStep(spec)
	c.hasItem, c.lineage.item, c.accept = false, nil, nil
	step := batch.Step{Name: spec.Name, Policy: batchPolicies[spec.Policy], OnDelete: c.isInOnDelete}
	if spec.Accept.IsSet() {
		accept := c.CompileExpression(fingerprint.Accept, spec.Accept, expression.Locals{})
		c.accept = accept
		step.Accept = func(r *batch.Record) (bool, error) { return accept.EvalBool(NewEnv(r)) }
	}
	if spec.ForEach.IsSet() {
		items := c.CompileExpression(fingerprint.ForEach, spec.ForEach, expression.Locals{})
		step.ForEach = func(r *batch.Record) ([]record.Value, error) { return items.EvalList(NewEnv(r)) }
		c.hasItem, c.lineage.item = true, c.lineage.expressions[items]
		c.dataflow.item = c.GetDependency(items)
		if items != nil {
			c.Scope.ItemOrigin = items.Origin()
		}
	}
	return step
}

// AcceptReadsVariables reports whether the current step has an accept that depends on earlier steps.
func (c *Compiler) AcceptReadsVariables() bool {
	return c.accept != nil && !c.accept.IsRowOnly() && !c.accept.ReadsOnlyRowAndClock()
}

// CompileExpression compiles a part of the current step and adds it to the
// fingerprints. After a config error it returns nil.
func (c *Compiler) CompileExpression(
	part fingerprint.Part, text config.Text, locals expression.Locals,
) *expression.Expression {
	e := c.compilePart(part, text, locals)
	c.lineage.requireInputs(e)
	return e
}

// compilePart is CompileExpression for a value on which no step acts yet.
func (c *Compiler) compilePart(
	part fingerprint.Part, text config.Text, locals expression.Locals,
) *expression.Expression {
	e := c.compileText(text, locals)
	if e != nil {
		c.Fingerprint.AddExpression(part, e)
	}
	return e
}

// CompileMatch compiles a value that a lookup matches. Its inputs are required only if
// a step uses the lookup's variables without a fallback.
func (c *Compiler) CompileMatch(field string, text config.Text) *expression.Expression {
	value := c.compilePart(fingerprint.NewMatchPart(field), text, expression.Locals{})
	c.AddIdentifier(value)
	return value
}

// CompileField compiles the value of a commit's field and adds the field to the
// fingerprints. It returns nil for a constant, and after a config error.
func (c *Compiler) CompileField(spec *config.Field, translate fingerprint.Translation) *expression.Expression {
	var value *expression.Expression
	if spec.Const == nil {
		value = c.compileText(spec.Value, expression.Locals{})
		c.lineage.requireInputs(value)
	}
	c.Fingerprint.AddField(spec, value, translate)
	return value
}

func (c *Compiler) compileText(text config.Text, locals expression.Locals) *expression.Expression {
	locals.Item = c.hasItem
	e, err := c.Scope.Compile(text.Value, locals)
	if err != nil {
		c.Problems.Addf(text.Pos, "%v", err)
		return nil
	}
	readsNonKeyColumn := slices.ContainsFunc(e.Columns(), func(slot int) bool { return slot >= c.keyColumnCount })
	if c.isInOnDelete && c.keyColumnCount > 0 && readsNonKeyColumn {
		keyNames := strings.Join(c.Scope.Columns()[:c.keyColumnCount].Names(), ", ")
		c.Problems.Addf(text.Pos, "a deleted row has only its key; use only %s here", keyNames)
	}
	c.lineage.addExpression(e, c.Scope.Columns())
	c.dataflow.addExpression(e)
	return e
}

// RecordConfigError adds err to Problems, at pos, if it is a config error, and then
// returns nil. It returns any other error, such as that of an unreachable target.
func (c *Compiler) RecordConfigError(pos config.Pos, err error) error {
	if problems, ok := errors.AsType[config.Problems](err); ok {
		c.Problems = append(c.Problems, problems...)
		return nil
	}
	if fault.Is(err, fault.Config) {
		c.Problems.Addf(pos, "%v", err)
		return nil
	}
	return err
}
