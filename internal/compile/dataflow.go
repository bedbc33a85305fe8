package compile

import (
	"slices"

	"syncd/internal/config"
	"syncd/internal/expression"
)

// A Dependency lists the earlier steps that compute a value from the row.
type Dependency struct {
	// StepIndexes is sorted.
	StepIndexes []int
	// IsVolatile is true if computing the value again may give another result although no looked-up record has changed.
	IsVolatile bool
}

func (d *Dependency) add(other Dependency) {
	d.StepIndexes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(d.StepIndexes, other.StepIndexes))))
	d.IsVolatile = d.IsVolatile || other.IsVolatile
}

// A dataflowTracker records the Dependency of each expression and variable.
type dataflowTracker struct {
	expressions map[*expression.Expression]Dependency
	variables   map[string]Dependency
	// item is the Dependency of the current step's for_each.
	item Dependency
	// step is the Dependency of the current step's result, so far.
	step      Dependency
	stepCount int
}

func newDataflowTracker() dataflowTracker {
	return dataflowTracker{expressions: map[*expression.Expression]Dependency{}, variables: map[string]Dependency{}}
}

// beginStep makes the result of a commit volatile, like that of a step for failures or for each item.
func (t *dataflowTracker) beginStep(spec *config.Step) {
	isVolatile := spec.Commit != nil || spec.Policy == config.OnlyFailures || spec.ForEach.IsSet()
	t.step = Dependency{StepIndexes: []int{t.stepCount}, IsVolatile: isVolatile}
	t.item = Dependency{}
	t.stepCount++
}

func (t *dataflowTracker) addExpression(e *expression.Expression) {
	dependency := Dependency{IsVolatile: e.ReadsClock()}
	dependency.add(t.item)
	for _, reference := range e.References() {
		dependency.add(t.variables[reference.Name])
		// The expression may read any variable.
		dependency.IsVolatile = dependency.IsVolatile || reference.Name == "vars" || reference.Name == "recordVars"
	}
	t.expressions[e] = dependency
	t.step.add(dependency)
}

// addAssignment records that the current step assigns the named variable. Its accept may leave that as it was.
func (t *dataflowTracker) addAssignment(name string) {
	dependency := t.variables[name]
	dependency.add(t.step)
	t.variables[name] = dependency
}

// MarkStepVolatile makes the variables that the current step assigns Dependency.IsVolatile.
func (c *Compiler) MarkStepVolatile() { c.dataflow.step.IsVolatile = true }

// GetDependency returns the Dependency of an expression that c has compiled. That of nil is zero.
func (c *Compiler) GetDependency(e *expression.Expression) Dependency {
	return c.dataflow.expressions[e]
}
