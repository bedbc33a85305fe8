package plan

import (
	"context"
	"fmt"
	"log/slog"

	"syncd/internal/config"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/state"
)

// CompileWithState is Compile with the step and connection IDs that the job has in st, whose summary is given.
// st may be nil if the job has never run.
func CompileWithState(
	ctx context.Context, spec *config.Job, metadata poll.Metadata, log *slog.Logger,
	st *state.Job, summary state.Summary,
) (*Plan, error) {
	p := compileWithRegistry(spec, metadata, log, summary.Registry)
	isUnregistered := summary.Registry.IsEmpty() && summary.Definition != ""
	// A config error, or a source that could not be opened, changes the definition without an edit.
	isComplete := !p.HasConfigErrors() && p.KeyColumns() == summary.KeyColumns
	if !isUnregistered || !isComplete || summary.Definition == p.Definition() {
		return p, nil
	}
	// Release 0.1.0 ran the job before this edit, so only the ledger shows which steps it had.
	hasHistory := map[ledger.StepID]bool{}
	for entry, err := range st.ReadAllEntries(ctx) {
		if err != nil {
			return nil, err
		}
		for operation := range entry.History().All() {
			hasHistory[operation.Step] = true
		}
	}
	p = compileWithRegistry(spec, metadata, log, fingerprint.InferRegistry(spec, hasHistory))
	p.storedRegistry, p.hasInferredIDs = summary.Registry, true
	return p, nil
}

// SaveIdentity stores the plan's IDs, its source and the rules for its keys, where they differ from summary.
// It stores nothing if CheckSource fails. The caller has held the job's lock since it read summary.
func (p *Plan) SaveIdentity(ctx context.Context, source poll.Source, st *state.Job, summary state.Summary) error {
	binding, err := p.checkSource(ctx, source, st, summary)
	if err != nil {
		return err
	}
	registry := p.compiler.Fingerprint.Registry
	if !summary.Registry.Equal(registry) {
		if !summary.Registry.IsEmpty() && !summary.Registry.Equal(p.storedRegistry) {
			return fmt.Errorf("another process ran job %q with other steps while this run waited; run it again",
				p.Spec.Name)
		}
		if err := st.SaveRegistry(ctx, registry); err != nil {
			return err
		}
	}
	if err := st.IndexSpellings(ctx, p.Metadata.KeyRules, summary); err != nil || binding.IsSameSource(summary.Source) {
		return err
	}
	hasMoved := hasSourceMoved(summary.Source, binding)
	if hasMoved {
		p.log.Warn("the source has changed and appears to hold the same data; the job continues with it",
			"from", formatSource(summary.Source), "to", formatSource(binding))
	}
	return st.BindSource(ctx, binding, hasMoved)
}
