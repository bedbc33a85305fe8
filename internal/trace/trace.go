// Package trace explains the outcome for one source key, from the source's row,
// the ledger's entry and the targets' records. It changes none of them.
package trace

import (
	"context"
	"strings"

	"syncd/internal/audit"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/redact"
	"syncd/internal/state"
	"syncd/internal/verify"
)

// A Trace is what the source, the ledger and the targets have for one key.
type Trace struct {
	Job string `json:"job"`
	Key string `json:"key"`
	// Verdict summarizes the other fields in one sentence.
	Verdict string `json:"verdict"`
	Source  Source `json:"source"`
	Ledger  Ledger `json:"ledger"`
	// Changes are the key's latest entries in the change log, oldest first. EarlierChangeCount counts the others.
	Changes            []audit.Change `json:"changes"`
	EarlierChangeCount int            `json:"earlier_changes,omitzero"`
	// Steps are the results of the job's steps for the row as it is now.
	Steps   []verify.StepResult `json:"steps"`
	Targets []*verify.Finding   `json:"targets"`
	// TargetError is why the targets could not be read.
	TargetError string `json:"target_error,omitempty"`
}

// IsComplete reports whether both the source and the targets could be read.
func (t *Trace) IsComplete() bool { return t.Source.Error == "" && t.TargetError == "" }

// A tracer reads the parts of a Trace.
type tracer struct {
	plan    *plan.Plan
	state   *state.Job
	summary state.Summary
	// source is nil if it cannot be read.
	source poll.Source
}

// Run traces one key, whose values keyText separates with commas. A source or
// a target that cannot be read is reported in the Trace, not as an error.
func Run(ctx context.Context, runner *job.Runner, spec *config.Job, keyText string) (*Trace, error) {
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return nil, err
	}
	summary, err := jobState.ReadSummary(ctx)
	if err != nil {
		return nil, err
	}
	t := &Trace{Job: spec.Name, Steps: []verify.StepResult{}, Targets: []*verify.Finding{}}
	t.Source.ReadOnce = spec.IsSourceReadOnce()

	// Without a source, the plan is compiled against the key columns of the last run.
	metadata := poll.Metadata{Key: strings.Split(summary.KeyColumns, ", ")}
	var reader poll.RowReader
	var openSource poll.Source
	if t.Source.ReadOnce {
		described := runner.Connections.DescribeSource(ctx, spec)
		metadata.Notation, metadata.MayOmit = described.Notation, described.MayOmit
	} else {
		source, err := runner.Connections.OpenSource(ctx, spec, runner.Store)
		if err != nil {
			t.Source.Error = err.Error()
		} else {
			defer source.Close()
			metadata = source.Metadata()
			openSource = source
			reader, _ = source.(poll.RowReader)
		}
	}
	p, err := plan.CompileWithState(ctx, spec, metadata, runner.Log, jobState, summary)
	if err != nil {
		return nil, err
	}
	tr := &tracer{plan: p, state: jobState, summary: summary, source: openSource}
	if err := tr.plan.OpenTargets(runner.Connections.OpenTarget); err != nil {
		return nil, err
	}
	if err := tr.readAll(ctx, t, reader, keyText); err != nil {
		return nil, err
	}
	t.Verdict = verdictInput{t, spec, summary, tr.plan.Definition() != summary.Definition}.formatVerdict()
	t.redactSecrets()
	return t, context.Cause(ctx)
}

// readAll reads the source, the ledger and the targets into t. reader is nil if the source cannot be read.
func (tr *tracer) readAll(ctx context.Context, t *Trace, reader poll.RowReader, keyText string) error {
	keys, err := tr.state.ParseKeys(ctx, keyText)
	if err != nil {
		return err
	}
	key := keys[0]
	if reader != nil {
		t.Source, err = tr.readSource(ctx, reader, keyText)
		if err != nil {
			return err
		}
	}
	if t.Source.row != nil {
		if err := tr.state.RespellKeys(ctx, tr.plan.Metadata.KeyRules, t.Source.row); err != nil {
			return err
		}
		key = tr.extractKey(t.Source.row) // The source may have matched keyText loosely, as with "07" for 7.
	}
	t.Key = key.String()
	t.Ledger, err = tr.readLedger(ctx, key, t.Source.row)
	if err != nil {
		return err
	}
	if err := tr.readChanges(ctx, t, key); err != nil {
		return err
	}
	if err := tr.readTargets(ctx, t); err != nil {
		t.TargetError = err.Error()
	}
	return nil
}

// readTargets sets t.Steps and t.Targets. After an error they hold the results up to it.
func (tr *tracer) readTargets(ctx context.Context, t *Trace) error {
	row := t.Source.row
	if t.Source.ExcludedBy != "" {
		row = nil
	}
	if row == nil && len(t.Ledger.Writes) == 0 {
		return nil
	}
	inspector, err := verify.NewInspector(ctx, tr.plan, tr.state, tr.source)
	if err != nil {
		return err
	}
	if tr.summary.Definition != "" {
		if err := tr.plan.CheckBindings(ctx, tr.state); err != nil {
			return err
		}
	}
	check := verify.NewRowCheck(tr.plan, &t.Ledger.entry, row)
	err = inspector.Inspect(ctx, []*verify.RowCheck{check})
	t.Steps = append(t.Steps, check.StepResults...)
	t.Targets = append(t.Targets, check.Findings...)
	return err
}

// redactSecrets redacts the fields that may quote the config or a server's response.
func (t *Trace) redactSecrets() {
	texts := []*string{&t.Verdict, &t.Source.Error, &t.TargetError}
	for i := range t.Steps {
		step := &t.Steps[i]
		texts = append(texts, &step.SkippedBy, &step.Matches, &step.Failure)
	}
	for i := range t.Ledger.Writes {
		texts = append(texts, &t.Ledger.Writes[i].Object)
	}
	for _, text := range texts {
		*text = redact.String(*text)
	}
}
