package job

import (
	"cmp"
	"context"
	"errors"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// An environment is what every part of one run uses. Its fields do not change; each part adds its counts to report.
type environment struct {
	runner  *Runner
	spec    *config.Job
	plan    *plan.Plan
	state   *state.Job
	options Options
	report  *Report
}

func newEnvironment(runner *Runner, p *plan.Plan, st *state.Job, options Options, report *Report) *environment {
	if options.Progress == nil {
		options.Progress = &Progress{}
	}
	return &environment{runner: runner, spec: p.Spec, plan: p, state: st, options: options, report: report}
}

// An execution is the work that a run does under the job's lock. It orders the stages, and its parts implement them.
type execution struct {
	*environment
	source    poll.Source
	restorer  *restorer
	poller    *poller
	processor *queueProcessor
	eraser    *rejectEraser
	// startVersion is the ledger's last version before the run's first load.
	startVersion uint64
}

func newExecution(env *environment, source poll.Source) *execution {
	e := &execution{
		environment: env, source: source, eraser: &rejectEraser{state: env.state},
		restorer: &restorer{environment: env, source: source}, poller: &poller{environment: env, source: source},
	}
	limit := &recordLimit{maxCount: env.options.Limit}
	e.processor = &queueProcessor{
		environment: env, filter: limit.filter, maxFailed: getMaxFailed(env.spec), hasKeys: NewKeyChecker(source),
		poller: e.poller, restorer: e.restorer, revalidator: newRevalidator(env, source, e.eraser),
	}
	return e
}

// run executes the stages in order, until one fails.
func (e *execution) run(ctx context.Context) (err error) {
	defer func() { err = cmp.Or(err, e.eraser.eraseIfPending(context.WithoutCancel(ctx))) }()
	// A drain cancels reading at once, whereas the queueProcessor lets the started records finish.
	readCtx, stop := shutdown.WithDrain(ctx, e.options.Drain)
	defer stop()
	if err := e.loadSource(readCtx); err != nil {
		return err
	}
	if err := e.processChanges(ctx); err != nil {
		return err
	}
	if err := e.processOutdatedRows(ctx, readCtx); err != nil {
		return err
	}
	if err := e.endRestoration(ctx); err != nil {
		return err
	}
	return e.processDeletes(ctx, readCtx)
}

// loadSource checks the job against its state, and makes the run's first load. Unless it is a config error, an
// error of the load stays in the poller, so that the queue is still processed, which frees disk space.
func (e *execution) loadSource(ctx context.Context) (err error) {
	if err := e.state.CheckDefinitionIsCurrent(ctx, e.plan.Definition(), e.runner.Config.ModTime); err != nil {
		return err
	}
	// Rows are loaded even while a target is down, but not if it is the wrong target.
	targetErr := e.plan.CheckBindings(ctx, e.state)
	if isConfigError(targetErr) {
		return targetErr
	}
	if err := e.applyDefinition(ctx); err != nil {
		return err
	}
	if e.startVersion, err = e.state.LastVersion(ctx); err != nil {
		return err
	}
	if err := e.restorer.begin(ctx); err != nil {
		return err
	}
	e.poller.load(ctx, e.options.Progress)
	if isConfigError(e.poller.err) || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), e.poller.err)
	}
	return targetErr
}

func isConfigError(err error) bool {
	_, ok := errors.AsType[config.Problems](err)
	return ok
}

// applyDefinition stores the job's identity and, if it is new or edited, its definition, once both
// have passed their checks. The identity is first: without a registry, a stored definition implies 0.1.0's IDs.
func (e *execution) applyDefinition(ctx context.Context) error {
	summary, err := e.state.ReadSummary(ctx)
	if err != nil {
		return err
	}
	if summary.Definition == e.plan.Definition() {
		return e.plan.SaveIdentity(ctx, e.source, e.state, summary)
	}
	// After a reset, block IDs are used again.
	e.runner.getOutageMemory(e.spec.Name).outages = batch.Outages{}
	if err := e.plan.ResolveAvailableSchemas(ctx); err != nil {
		return err
	}
	bindings, err := e.runner.Store.ReadBindings(ctx, e.spec.Name, e.spec.FormerName)
	if err != nil {
		return err
	}
	if err := e.plan.CheckIncompatibleChanges(bindings, e.runner.Config.Jobs).Err(); err != nil {
		return err
	}
	if err := e.plan.SaveIdentity(ctx, e.source, e.state, summary); err != nil {
		return err
	}
	if e.spec.OnDelete == nil {
		if err := clearDeleteStatus(ctx, e.state); err != nil {
			return err
		}
	}
	return e.state.ApplyDefinition(ctx, e.plan.Definition(), e.plan.KeyColumns(), e.spec.IsSourceReadOnce())
}

// processChanges processes the queue, and the rejects that are due.
func (e *execution) processChanges(ctx context.Context) error {
	if err := e.processor.revalidator.abortStaleLoads(ctx); err != nil {
		return err
	}
	err := newRetrier(e.environment, e.processor, e.eraser).processRounds(ctx)
	return cmp.Or(err, e.plan.OutageError())
}

// processOutdatedRows follows a complete sweep. It processes the rows whose looked-up values have changed.
func (e *execution) processOutdatedRows(ctx, readCtx context.Context) error {
	reader, ok := e.source.(poll.RowReader)
	if !ok || !e.poller.hasCompletedSweep || e.report.LimitReached {
		return nil
	}
	r := &rechecker{
		environment: e.environment, source: reader, hasKeys: e.processor.hasKeys, maxVersion: e.startVersion,
	}
	queuedCount, err := r.recheckIfDue(readCtx)
	if err != nil || queuedCount == 0 {
		return err
	}
	// A resumed sweep has counted some of the rows in an earlier run.
	e.report.Unchanged, e.report.Loaded = max(e.report.Unchanged-queuedCount, 0), e.report.Loaded+queuedCount
	e.report.Read = e.report.Unchanged + e.report.Loaded
	return e.processor.processLoads(ctx)
}

// endRestoration ends a pending restoration once the whole source has been loaded and processed.
func (e *execution) endRestoration(ctx context.Context) error {
	if !e.restorer.status.IsPending || e.poller.HasUnreadRows() {
		return nil
	}
	return e.state.EndRestoration(ctx)
}

// processDeletes takes the keys that have left the source through the steps of on_delete.
func (e *execution) processDeletes(ctx, readCtx context.Context) error {
	tombstoneCount, err := loadDeletes(readCtx, e.environment, e.source)
	if err != nil || tombstoneCount == 0 {
		return err
	}
	e.report.Read += tombstoneCount
	e.report.Loaded += tombstoneCount
	return e.processor.processLoads(ctx)
}
