// Package undo reverts a run from the change log.
//
// An index on disk groups the run's changes by target record (index.go). The records of each object then pass
// through batch.Run (queue.go), which reads them, and writes the fields that still hold the run's value (write.go).
// An undo stores no progress: repeating it finds the restored fields equal to their old values, and skips them.
package undo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/render"
	"syncd/internal/state"
)

// Options configure one Run.
type Options struct {
	// DryRun reads the targets, and changes neither them nor the state.
	DryRun bool
	// DeleteCreated deletes the records that the run created, unless a later run has changed them.
	DeleteCreated bool
	// Drain, once closed, lets the requests in flight finish and starts no more.
	Drain <-chan struct{}
	// Progress is updated during the Run. It must not be nil.
	Progress *job.Progress
	// OnFinding is called for all that cannot be restored and, in a dry run, for all that can. An error ends the Run.
	OnFinding func(*Finding) error
}

// A reversal is the state of one Run.
type reversal struct {
	runner  *job.Runner
	spec    *config.Job
	state   *state.Job
	options Options
	// undone is the report of the run to revert.
	undone       *job.Report
	report       *Report
	destinations *plan.Destinations
	index        *index
	// unconfirmedUntil is when the targets can no longer apply a request of the undone run that had no response.
	unconfirmedUntil time.Time
}

// Run reverts the run of spec whose report is undone. An error that ends it early is the result's Err.
func Run(
	ctx context.Context, runner *job.Runner, spec *config.Job, undone *job.Report, options Options,
) (*Report, error) {
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return nil, err
	}
	result := &Report{IsDryRun: options.DryRun}
	r := &reversal{runner: runner, spec: spec, state: jobState, options: options, undone: undone, report: result}
	err = runner.RunUndo(ctx, job.Undo{
		Spec: spec, State: jobState, RunID: undone.Run, IsDryRun: options.DryRun, Drain: options.Drain,
		Work: func(ctx context.Context, report *job.Report) error {
			result.Report = report
			return r.revertRun(ctx)
		},
	})
	return result, err
}

func (r *reversal) revertRun(ctx context.Context) (err error) {
	summary, err := r.state.ReadSummary(ctx)
	if err != nil {
		return err
	}
	bindings, err := r.runner.Store.ReadBindings(ctx, r.spec.Name, r.spec.FormerName)
	if err != nil {
		return err
	}
	r.destinations = plan.NewDestinations(
		r.runner.Config, r.spec, summary.Registry, bindings, r.runner.Connections.OpenTarget)
	var intentTargets plan.TargetSet
	if summary.IntentCount > 0 {
		if intentTargets, err = r.reconcileIntents(ctx); err != nil {
			return err
		}
	}
	if r.index, err = openIndex(ctx); err != nil {
		return err
	}
	defer r.index.close()
	if err := r.index.addRun(ctx, r.state, r.undone.Run, r.destinations); err != nil {
		return err
	}
	if err := r.reportUnloggedWrites(ctx); err != nil {
		return err
	}

	// Every target is checked before the first write.
	var writes []*write
	for _, g := range r.index.listGroups() {
		if g.isCreated && !r.options.DeleteCreated {
			r.report.KeptCount += g.recordCount
			continue
		}
		w, err := newWrite(ctx, r, g)
		if err != nil {
			return err
		}
		writes = append(writes, w)
		r.options.Progress.Queued.Add(int64(g.recordCount))
	}
	for _, w := range writes {
		if err := r.revertGroup(ctx, w, intentTargets); err != nil {
			return err
		}
	}
	return nil
}

// reconcileIntents completes the log with the outcome of any bulk load that a killed run has left, and sets
// r.unconfirmedUntil. It returns the targets for reconciling the intents that stay open, or nil in a dry run.
func (r *reversal) reconcileIntents(ctx context.Context) (targets plan.TargetSet, err error) {
	if !r.options.DryRun {
		if targets, err = r.destinations.OpenTargets(ctx); err != nil {
			return nil, err
		}
		if err := batch.Recover(ctx, r.state.Queue(nil), targets); err != nil {
			return nil, err
		}
	}
	for intent, err := range r.state.ReadIntents(ctx) {
		if err != nil {
			return nil, err
		}
		open, ok := intent.(*ledger.BatchIntent)
		if ok && open.Origin.Run == r.undone.Run && open.ExpiresAt.After(r.unconfirmedUntil) {
			r.unconfirmedUntil = open.ExpiresAt
		}
	}
	return targets, nil
}

// reportUnloggedWrites reports the writes of the undone run that the log does not have.
func (r *reversal) reportUnloggedWrites(ctx context.Context) error {
	var findings []*Finding
	commits := slices.Collect(maps.Values(r.destinations.Commits))
	for _, step := range r.undone.Steps {
		for _, commit := range commits {
			if commit.Name == step.Name && step.Accepted > step.Failed && r.destinations.IsFile(commit.ConnectionID) {
				findings = append(findings, &Finding{Code: CodeFile, Message: fmt.Sprintf(
					"step %s wrote %s to a file, which cannot be undone",
					step.Name, render.FormatCount(step.Accepted-step.Failed, "record"))})
				break
			}
		}
	}
	latest, err := r.state.ListRuns(ctx, 1)
	if err != nil {
		return err
	}
	mayHaveExpired := len(latest) > 0 && latest[0].StartedAt.Sub(r.undone.Started) > r.runner.Config.History
	switch {
	case !r.undone.HasWritten():
	case mayHaveExpired:
		findings = append(findings, &Finding{Code: CodeLogExpired,
			Message: "the run is older than history, so some or all of its changes have left the log"})
	case len(r.index.groups) == 0 && len(findings) == 0:
		findings = append(findings, &Finding{Code: CodeNotLogged,
			Message: "the log has none of the run's writes: they changed no value, preceded release 0.2.0, " +
				"or completed the bulk load of an earlier run"})
	}
	for _, finding := range findings {
		if err := r.addFindings([]*Finding{finding}); err != nil {
			return err
		}
	}
	return nil
}

// revertGroup writes the records of a group. It then reads those that it has updated again, because a target may
// accept a write and keep its value, as HubSpot does for an association that is cleared.
func (r *reversal) revertGroup(ctx context.Context, w *write, intentTargets plan.TargetSet) error {
	if err := r.runScheduler(ctx, w, intentTargets); err != nil || r.options.DryRun || w.group.isCreated {
		return err
	}
	w.isReadBack = true
	return r.runScheduler(ctx, w, intentTargets)
}

func (r *reversal) runScheduler(ctx context.Context, w *write, intentTargets plan.TargetSet) error {
	const noFailureLimit = -1
	batchConfig := &batch.Config{
		Steps:       []batch.Step{{Name: ledger.UndoStepPrefix + r.undone.Run, Write: w}},
		BlockSize:   r.spec.BlockSize,
		MaxFailed:   noFailureLimit,
		Concurrency: r.spec.MaxConcurrency,
		Queue:       &queue{Queue: r.state.Queue(nil), reversal: r, write: w},
		Targets:     intentTargets,
		RunID:       r.report.Run,
		Drain:       r.options.Drain,
	}
	if !w.isReadBack {
		batchConfig.Progress = &r.options.Progress.Progress
	}
	if err := batch.Run(ctx, batchConfig, &batch.Report{}); err != nil || len(w.outcomes) == 0 {
		return err
	}
	return fault.New(fault.Transient, "", "the writes of %s had no response",
		render.FormatCount(len(w.outcomes), "record"))
}

// addFindings reports the findings of one record, or one of the whole run.
func (r *reversal) addFindings(findings []*Finding) error {
	r.report.countFindings(findings)
	for _, finding := range findings {
		if err := r.options.OnFinding(finding); err != nil {
			return err
		}
	}
	return nil
}
