package plan

import (
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/targets"
)

// A Recheck selects the part of a job that shows whether a looked-up value has changed since it was written.
type Recheck struct {
	// StepIndexes are the sorted indexes of the steps to evaluate: those of FieldIndexes, and the ones they depend on.
	StepIndexes []int
	// FieldIndexes holds, by the index of a commit step, its fields that depend on a lookup.
	FieldIndexes map[int][]int
}

// SelectRecheck returns the Recheck of the job, which is empty if no updated field depends on a lookup. Unless
// allowsAPI is true, it omits the fields that depend on a lookup outside a database.
func (p *Plan) SelectRecheck(allowsAPI bool) Recheck {
	recheck := Recheck{FieldIndexes: map[int][]int{}}
	isLookup := func(index int) bool { return p.Spec.Steps[index].Enrich != nil }
	usesAPI := func(index int) bool { return isLookup(index) && !p.Spec.Steps[index].Enrich.From.Type.IsDatabase() }
	for stepIndex, step := range p.Spec.Steps {
		if step.Commit == nil || step.Policy == config.OnlyFailures || !p.updatesObject(step.Commit) {
			continue
		}
		stepIndexes := []int{stepIndex}
		for index, field := range step.Commit.Fields {
			dependency := p.steps[stepIndex].compiledCommit.GetFieldDependency(p.compiler, index)
			if dependency.IsVolatile || !allowsAPI && slices.ContainsFunc(dependency.StepIndexes, usesAPI) {
				continue
			}
			isField := func(key config.Text) bool { return strings.EqualFold(key.Value, field.Name.Value) }
			if slices.ContainsFunc(step.Commit.Key, isField) {
				stepIndexes = append(stepIndexes, dependency.StepIndexes...)
			} else if slices.ContainsFunc(dependency.StepIndexes, isLookup) {
				stepIndexes = append(stepIndexes, dependency.StepIndexes...)
				recheck.FieldIndexes[stepIndex] = append(recheck.FieldIndexes[stepIndex], index)
			}
		}
		if recheck.FieldIndexes[stepIndex] != nil {
			recheck.StepIndexes = append(recheck.StepIndexes, stepIndexes...)
		}
	}
	slices.Sort(recheck.StepIndexes)
	recheck.StepIndexes = slices.Compact(recheck.StepIndexes)
	return recheck
}

// updatesObject reports whether a step can update the records that spec writes.
func (p *Plan) updatesObject(spec *config.Commit) bool {
	updatingOperations := []targets.Operation{targets.Upsert, targets.Update}
	return slices.ContainsFunc(p.Spec.Steps, func(step *config.Step) bool {
		return writesObject(step, spec.To, spec.Object) &&
			slices.Contains(updatingOperations, targets.Operation(step.Commit.Operation))
	})
}

// readsOwnWrites reports whether the job writes the object of lookup, so that its own writes change the result.
func (p *Plan) readsOwnWrites(lookup *config.Enrich) bool {
	return slices.ContainsFunc(p.Spec.Steps, func(step *config.Step) bool {
		return writesObject(step, lookup.From, lookup.Object)
	})
}

func writesObject(step *config.Step, conn *config.Connection, object config.Text) bool {
	return step.Commit != nil && step.Commit.To == conn && strings.EqualFold(step.Commit.Object.Value, object.Value)
}
