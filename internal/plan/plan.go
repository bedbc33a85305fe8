// Package plan compiles a job's config and its source's metadata into steps,
// and resolves those against the schemas of the job's targets. It reads no row
// and writes to no target.
//
// A Plan is used in this order: Compile, OpenTargets, ResolveSchemas, BuildSteps.
package plan

import (
	"log/slog"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/compile"
	"syncd/internal/config"
	"syncd/internal/enrich"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A Plan is a job compiled against its source's columns. It serves one run.
type Plan struct {
	Spec     *config.Job
	Metadata poll.Metadata
	// Columns are the columns that the job uses, the key columns first.
	Columns record.Schema
	// NestedPaths are the keys within Columns that the job reads, if the source may omit fields.
	NestedPaths []record.Path
	// Targets holds the targets that OpenTargets has opened.
	Targets TargetSet

	compiler *compile.Compiler
	// steps has one element for each of Spec.AllSteps.
	steps      []*step
	log        *slog.Logger
	isResolved bool
	outages    outageSet
	// storedRegistry is what the state held when the plan was compiled.
	storedRegistry ledger.Registry
	// hasInferredIDs is true if the job has been edited since release 0.1.0, which stored no registry, ran it.
	hasInferredIDs bool
}

// A step is a batch.Step whose Lookup is set by resolveSteps, and whose Write by BuildSteps.
type step struct {
	batch.Step
	compiledEnrich *enrich.Compiled
	compiledCommit *commit.Compiled
	// resolvedCommit and mapping are the results of resolving compiledCommit.
	resolvedCommit *commit.Step
	mapping        commit.Mapping
}

// HasConfigErrors reports whether ResolveSchemas is already known to return config.Problems.
func (p *Plan) HasConfigErrors() bool { return len(p.compiler.Problems) > 0 }

// Definition returns the digest of the compiled job. It changes when the job is edited.
func (p *Plan) Definition() string { return p.compiler.Fingerprint.Definition() }

// KeyColumns returns the names of the key columns in the form that the state stores.
func (p *Plan) KeyColumns() string { return fingerprint.FormatKeyColumns(p.Metadata.Key) }

// VariableCount returns the length of batch.Record.Vars.
func (p *Plan) VariableCount() int { return p.compiler.Scope.VariableCount() }

// Usages returns how the job interprets its columns. The types of target fields
// are included only after ResolveSchemas.
func (p *Plan) Usages() record.Usages { return p.compiler.Usages() }

// HashRow returns the row hash of a row that has the columns of p.Columns. A ledger.Digest is its stored form.
func (p *Plan) HashRow(row record.Row) uint64 { return p.compiler.Fingerprint.HashRow(row) }

// HashFields returns the field state that each commit would leave for a row with the columns of p.Columns.
func (p *Plan) HashFields(row record.Row) []ledger.StepFields {
	var steps []ledger.StepFields
	for _, s := range p.steps {
		if s.compiledCommit != nil && !s.OnDelete && s.ForEach == nil {
			hashes := s.compiledCommit.HashSourceValues(row)
			steps = append(steps, ledger.StepFields{Step: s.compiledCommit.StepID(), Hashes: hashes})
		}
	}
	return steps
}

// Overwrites reports whether a step can change a record that an earlier row wrote.
func (p *Plan) Overwrites() bool {
	return slices.ContainsFunc(p.Spec.Steps, func(step *config.Step) bool {
		return step.Commit != nil && targets.Operation(step.Commit.Operation) != targets.Insert
	})
}

// FindCommitSpec returns the commit step that has the given ID, or nil if the job has none.
func (p *Plan) FindCommitSpec(id ledger.StepID) *config.Step {
	for i, s := range p.steps {
		if s.compiledCommit != nil && s.compiledCommit.StepID() == id {
			return p.Spec.AllSteps()[i]
		}
	}
	return nil
}

// BuildSteps returns a step for each of Spec.AllSteps, with the write modes that
// suit workload. ResolveAvailableSchemas must have succeeded.
func (p *Plan) BuildSteps(workload commit.Workload) []batch.Step {
	var commits []*commit.Step
	for _, s := range p.steps {
		if s.compiledCommit != nil && p.outages.causes[s.getConnection()] == nil {
			commits = append(commits, s.resolvedCommit)
		}
	}
	writes := commit.NewWrites(commits, workload)
	steps := make([]batch.Step, len(p.steps))
	for i, s := range p.steps {
		steps[i] = s.Step
		conn := s.getConnection()
		if conn != nil {
			steps[i].Connection, steps[i].Outage = conn.Name, p.outages.causes[conn]
		}
		if steps[i].Outage != nil {
			steps[i].Lookup = nil
		} else if s.compiledCommit != nil {
			steps[i].Write = writes[slices.Index(commits, s.resolvedCommit)]
		}
	}
	return steps
}

// ListMappings returns the mapping of each commit whose object ResolveSchemas or Examine has described.
func (p *Plan) ListMappings() []commit.Mapping {
	var mappings []commit.Mapping
	for _, s := range p.steps {
		if s.mapping.Write.Object != nil {
			mappings = append(mappings, s.mapping)
		}
	}
	return mappings
}
