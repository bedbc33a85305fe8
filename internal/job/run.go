package job

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/render"
	"syncd/internal/shutdown"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// A phase is a stage in the life cycle of a Run. It only ever advances.
type phase uint8

const (
	phaseReady phase = iota // nothing has kept the run from executing
	phaseEnded              // Run.result is set
)

// An outcome is the reason that a run ended.
type outcome uint8

const (
	outcomeAttempted outcome = iota // the run did what it could; result.err is what stopped it, if anything
	outcomePaused                   // an operator has paused the job; result.err is set if that drained the run
	outcomeSkipped                  // a job in its `after` did not finish; result.err names it
)

// A result is how a run ended.
type result struct {
	outcome outcome
	err     error
}

// A Run is one run of a job, from Prepare to Execute or Close.
type Run struct {
	runner *Runner
	spec   *config.Job
	phase  phase
	result result

	// state, plan and source are nil if Prepare ended the run before it opened them.
	state  *state.Job
	plan   *plan.Plan
	source poll.Source

	prepareDuration time.Duration
	apiCallCount    atomic.Int64
	monitor         connectionMonitor
}

// Prepare checks a job against its source and, if the job is new or edited,
// against its targets. It writes to no target. The caller calls Execute or Close.
func (r *Runner) Prepare(ctx context.Context, spec *config.Job) *Run {
	return r.prepareRun(ctx, spec, outagePolicy{})
}

func (r *Runner) prepareRun(ctx context.Context, spec *config.Job, policy outagePolicy) *Run {
	run := &Run{runner: r, spec: spec, monitor: connectionMonitor{calls: newCallTracker(), onFailing: policy.onFailing}}
	startedAt := time.Now()
	ctx = run.observeCalls(ctx)
	if err := run.catchPanic(func() error { return run.prepare(ctx, policy) }); err != nil {
		run.end(result{err: err})
	}
	run.prepareDuration = time.Since(startedAt)
	return run
}

// observeCalls returns a context under which the calls to targets are attributed to the run.
func (r *Run) observeCalls(ctx context.Context) context.Context {
	return targets.WithCallWatcher(targets.WithCallCounter(ctx, &r.apiCallCount), r.monitor.calls.beginCall)
}

func (r *Run) prepare(ctx context.Context, policy outagePolicy) error {
	var err error
	r.state, err = r.runner.OpenState(ctx, r.spec)
	if err != nil {
		return err
	}
	summary, err := r.state.ReadSummary(ctx)
	if err != nil {
		return err
	}
	if summary.Paused {
		r.end(result{outcome: outcomePaused})
		return nil
	}
	if policy.isMonitored {
		r.monitor.start(ctx, r.state, r.runner.Log.With("job", r.spec.Name))
	}
	endCall := func(error) {}
	if r.spec.Poll != nil {
		endCall = r.monitor.calls.beginCall(targets.Call{Connection: r.spec.Poll.From.Name})
	}
	r.plan, r.source, err = r.runner.OpenPlan(ctx, r.spec, r.state, summary)
	endCall(err)
	if err != nil {
		return err
	}
	r.plan.TolerateOutages(policy.preflights)
	if r.spec.OnDelete != nil {
		if _, err := requireRowReader(r.spec, r.source); err != nil {
			return err
		}
	}
	if summary.Definition != r.plan.Definition() || r.plan.HasConfigErrors() {
		return r.plan.ResolveAvailableSchemas(ctx)
	}
	return nil
}

// end sets the result, unless the run has already ended.
func (r *Run) end(res result) {
	if r.phase == phaseReady {
		r.phase, r.result = phaseEnded, res
	}
}

// PrepareError returns the error with which Prepare failed, or nil. A paused job has none.
func (r *Run) PrepareError() error { return r.result.err }

// ConfigErrors returns the config errors that Prepare found, or nil.
func (r *Run) ConfigErrors() config.Problems {
	problems, _ := errors.AsType[config.Problems](r.result.err)
	return problems
}

// Close releases a run that will not be executed.
func (r *Run) Close() {
	r.monitor.stop()
	if r.source == nil {
		return
	}
	if err := r.source.Close(); err != nil {
		r.runner.Log.Warn("could not close the source", "job", r.spec.Name, "error", err)
	}
}

// Execute waits for the job's lock, runs the job, stores the report and closes
// the run. A run that has already ended only gets its report.
func (r *Run) Execute(ctx context.Context, options Options) *Report {
	defer r.Close()
	ctx = r.observeCalls(ctx)
	lock := r.acquireLock(ctx, options.Drain)
	report := newReport(r.spec.Name, time.Now().Add(-r.prepareDuration))
	if lock != nil {
		defer lock.Release()
		ctx = lock.Guard(ctx)
		res := r.runUnlessPaused(ctx, options, report)
		if res.err != nil && lock.IsLost() {
			res.err = state.ErrLockLost
		}
		r.end(res)
	}

	if errors.Is(r.result.err, state.ErrOutdated) || errors.Is(r.result.err, state.ErrLockLost) {
		// Another host has the job, so this one must not add to its history or call its webhook.
		report.setStatus(r.spec, r.result)
		return report
	}
	ctx = context.WithoutCancel(ctx)
	r.monitor.finish(ctx, r.result.err)
	r.completeReport(ctx, report)
	if report.Paused && report.Err == nil {
		return report
	}
	r.saveReport(ctx, report)
	if r.runner.OnComplete != nil {
		r.runner.OnComplete(ctx, r.spec, report)
	}
	return report
}

// acquireLock waits for the job's lock. It returns nil if the run has ended, which a failure to lock causes too.
func (r *Run) acquireLock(ctx context.Context, drain <-chan struct{}) *state.Lock {
	if r.phase != phaseReady {
		return nil
	}
	ctx, stop := shutdown.WithDrain(ctx, drain)
	defer stop()
	lock, err := r.state.Lock(ctx)
	if err != nil {
		r.end(result{err: err})
		return nil
	}
	return lock
}

// runUnlessPaused is called with the job's lock, for which the run may have waited since Prepare.
func (r *Run) runUnlessPaused(ctx context.Context, options Options, report *Report) result {
	isPaused, err := r.state.IsPaused(ctx)
	switch {
	case err != nil:
		return result{err: err}
	case isPaused:
		return result{outcome: outcomePaused}
	case options.Due == nil:
		return result{err: r.runExecution(ctx, options, report)}
	}
	var stopWatch func() (isPaused bool)
	options.Drain, stopWatch = drainOnPause(ctx, r.state, options.Drain)
	err = r.runExecution(ctx, options, report)
	if stopWatch() && errors.Is(err, shutdown.ErrDrained) {
		return result{outcome: outcomePaused, err: err}
	}
	return result{err: err}
}

func (r *Run) runExecution(ctx context.Context, options Options, report *Report) error {
	// A panic leaves requests in flight. Cancelling ends them, as a crash would.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	e := newExecution(newEnvironment(r.runner, r.plan, r.state, options, report), r.source)
	defer startHeartbeat(ctx, e.environment)()
	return r.catchPanic(func() error { return e.run(ctx) })
}

// catchPanic logs a panic in work and returns it as an error, so that other jobs continue.
func (r *Run) catchPanic(work func() error) error {
	err := fault.RecoverPanic(work)
	if panicErr, ok := errors.AsType[*fault.Panic](err); ok {
		r.runner.Log.Error("panic", "job", r.spec.Name, "value", panicErr.Value, "stack", panicErr.Stack)
	}
	return err
}

// completeReport sets the status and the totals that are known only at the end.
func (r *Run) completeReport(ctx context.Context, report *Report) {
	res := r.result
	if r.state != nil {
		summary, err := r.state.ReadSummary(ctx)
		if res.outcome == outcomeAttempted && res.err == nil {
			res.err = err
		}
		report.Queued, report.Rejects = summary.QueuedCount, summary.RejectCount
		report.Watermark = poll.DescribeCursor(summary.Cursor)
		res.err = cmp.Or(res.err, UpdateHoldProblems(ctx, r.state, r.spec.Name), report.setHeldWork(ctx, r.state))
	}
	report.Unchanged += report.UnwrittenCount
	report.APICalls = r.apiCallCount.Load()
	report.ElapsedMS = time.Since(report.Started).Milliseconds()
	report.setStatus(r.spec, res)
}

// saveReport stores the run's problems, and adds the report to the job's history.
// A failure to do so becomes the run's error, unless it already has one.
func (r *Run) saveReport(ctx context.Context, report *Report) {
	if r.state == nil {
		return
	}
	encoded, err := render.MarshalJSON(report)
	err = cmp.Or(err, storeRunProblems(ctx, r.state, report, r.result.outcome))
	if err == nil {
		err = r.state.RecordRun(ctx, state.Run{
			ID: report.Run, StartedAt: report.Started, Report: encoded,
			OK: report.IsFinished() && report.Queued == 0, Idle: report.hasNoWork(), Wrote: report.HasWritten(),
		}, r.runner.Config.History)
	}
	if err != nil && report.Err == nil {
		report.setStatus(r.spec, result{err: err})
	}
}

// ListConfigErrors checks a job against its source and the schemas of its targets, even if it is
// unedited, and returns the config errors that it finds. It records no run.
func (r *Runner) ListConfigErrors(ctx context.Context, spec *config.Job) config.Problems {
	run := r.Prepare(ctx, spec)
	defer run.Close()
	if run.phase == phaseReady {
		run.end(result{err: run.catchPanic(func() error { return run.plan.ResolveAvailableSchemas(ctx) })})
	}
	return run.ConfigErrors()
}
