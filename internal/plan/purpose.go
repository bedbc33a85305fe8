package plan

import (
	"slices"
	"strings"

	"syncd/internal/config"
	"syncd/internal/targets"
)

// IsInsertOnce reports whether step inserts a row's record once, and not for each version of the row.
func IsInsertOnce(step *config.Step) bool {
	return step.Commit != nil && targets.Operation(step.Commit.Operation) == targets.Insert &&
		step.Policy != config.OnlyFailures && step.Commit.To.Type != config.File
}

// InsertsOnce reports whether a step creates a record only for a row that has none: an insert, or an
// upsert that is conditional on a lookup of its object.
func (p *Plan) InsertsOnce() bool {
	for i, step := range p.Spec.Steps {
		commit := step.Commit
		if commit == nil {
			continue
		}
		looksUpObject := func(earlier *config.Step) bool {
			enrich := earlier.Enrich
			return enrich != nil && enrich.From == commit.To &&
				strings.EqualFold(enrich.Object.Value, commit.Object.Value)
		}
		isUpsert := targets.Operation(commit.Operation) == targets.Upsert
		if IsInsertOnce(step) || isUpsert && slices.ContainsFunc(p.Spec.Steps[:i], looksUpObject) {
			return true
		}
	}
	return false
}

// ConsumesRows reports whether the job's records are evidently meant to outlast their rows, as those of an outbox
// are: the job only inserts, deletes from its own source, or updates a source that it filters.
func (p *Plan) ConsumesRows() bool {
	return !p.Overwrites() || slices.ContainsFunc(p.Spec.Steps, func(step *config.Step) bool {
		if step.Commit == nil || !isWriteBack(p.Spec.Poll, step.Commit) {
			return false
		}
		isFiltered := p.Spec.Poll.Where.IsSet() || p.Spec.Poll.Query.IsSet()
		return isFiltered || targets.Operation(step.Commit.Operation) == targets.Delete
	})
}

// IsAppendOnly reports whether the job's watermark is its key, so that its polls see only new rows.
func (p *Plan) IsAppendOnly() bool {
	return slices.EqualFunc(p.Spec.Poll.Watermark, p.Metadata.Key, func(column config.Text, name string) bool {
		return strings.EqualFold(column.Value, name)
	})
}
