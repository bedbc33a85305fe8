package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/health"
	"syncd/internal/job"
	"syncd/internal/shutdown"
	"syncd/internal/state"
	"syncd/internal/web"
)

// outdatedConfigDelay is how long a host with an outdated definition of a job does not claim its runs.
const outdatedConfigDelay = time.Minute

// A worker runs one job, one run at a time.
type worker struct {
	runner *job.Runner
	spec   *config.Job
	// requests holds a request that is not yet in the triggerStore. Its capacity is 1,
	// so all the requests during a run cause one more run.
	requests chan struct{}

	mu       sync.Mutex
	activity web.Activity
}

func newWorker(runner *job.Runner, spec *config.Job) *worker {
	return &worker{runner: runner, spec: spec, requests: make(chan struct{}, 1)}
}

func (w *worker) requestRun() { sendSignal(w.requests) }

// sendSignal sends on a buffered channel unless it is full.
func sendSignal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

func (w *worker) readActivity() web.Activity {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.activity
}

func (w *worker) setActivity(activity web.Activity) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.activity = activity
}

// run is the scheduling loop. It calls onReport after each run, and returns once
// drain is closed or ctx has ended, and the run in progress has returned.
func (w *worker) run(ctx context.Context, drain <-chan struct{}, store triggerStore, onReport func(*job.Report)) {
	log := runLog{log: w.runner.Log}
	defer log.flush(ctx)
	defer w.setActivity(web.Activity{})
	waitCtx, cancel := shutdown.WithDrain(ctx, drain)
	defer cancel()
	var retries retryPolicy
	for {
		claim, triggers := w.waitForRun(waitCtx, drain, store)
		if claim == nil {
			return
		}
		due, stopWatch := w.startWatch(ctx, store, triggers)
		report := w.executeRun(claim.Guard(ctx), drain, due)
		stopWatch()
		retryAt := retries.computeRetryTime(w.spec, report, time.Now())
		if ctx.Err() != nil {
			retryAt = time.Now() // This host is stopping, and another can resume the run at once.
		}
		claim.Release(report.UnblocksFollowers(), retryAt)
		w.setActivity(web.Activity{NextRun: pickEarlier(buildActivity(w.spec, triggers).NextRun, retryAt)})
		onReport(report)
		log.add(ctx, report)
		if errors.Is(report.Err, state.ErrOutdated) {
			storeProblem(ctx, w.runner, health.CodeConfigOutdated, report.Message, w.spec)
			w.setActivity(web.Activity{})
			_ = shutdown.Sleep(waitCtx, outdatedConfigDelay) // If it fails, waitForRun returns nil.
		}
	}
}

// waitForRun returns the next run that this host claims, and the triggers that remain.
// It returns nil once drain is closed or ctx has ended.
func (w *worker) waitForRun(
	ctx context.Context, drain <-chan struct{}, store triggerStore,
) (claimedRun, state.Triggers) {
	var previousErr error
	// The end of ctx follows drain only after a delay, in which no run may start.
	for ctx.Err() == nil && !shutdown.IsDraining(drain) {
		claim, triggers, err := w.tryClaimRun(ctx, store)
		if claim != nil {
			return claim, triggers
		}
		if err != nil && previousErr == nil && ctx.Err() == nil {
			w.runner.Log.Error("job cannot run", "job", w.spec.Name, "error", err.Error())
		}
		previousErr = err
		var activity web.Activity
		var requests <-chan struct{}
		if err == nil {
			// After an error a request may still be pending, and would end the wait at once.
			activity, requests = buildActivity(w.spec, triggers), w.requests
		}
		w.setActivity(activity)
		sleepDuration := store.pollInterval()
		if !activity.NextRun.IsZero() {
			sleepDuration = min(sleepDuration, time.Until(activity.NextRun))
		}
		select {
		case <-requests:
			w.requestRun() // It stays pending until tryClaimRun has stored it.
		case <-store.changes():
		case <-time.After(sleepDuration):
		case <-ctx.Done():
		}
	}
	return nil, state.Triggers{}
}

// tryClaimRun claims a run if the job is due. It also returns the triggers, as the
// claim has left them; they are zero if another host has claimed the run first.
func (w *worker) tryClaimRun(ctx context.Context, store triggerStore) (claimedRun, state.Triggers, error) {
	if err := w.storePendingRequest(ctx, store); err != nil {
		return nil, state.Triggers{}, err
	}
	triggers, err := store.read(ctx)
	if err != nil || !isDue(w.spec, triggers) {
		return nil, triggers, err
	}
	var remaining state.Triggers
	claim, err := store.claimRun(ctx, func(current *state.Triggers) bool {
		if !isDue(w.spec, *current) {
			return false
		}
		remaining = consumeTriggers(w.spec, *current)
		*current = remaining
		return true
	})
	return claim, remaining, err
}

// storePendingRequest moves a request from w.requests to store. After an error it stays pending.
func (w *worker) storePendingRequest(ctx context.Context, store triggerStore) error {
	select {
	case <-w.requests:
		err := store.requestRun(ctx)
		if err != nil {
			w.requestRun()
		}
		return err
	default:
		return nil
	}
}

// buildActivity describes a job that this host is not running, with times by this host's clock.
func buildActivity(spec *config.Job, triggers state.Triggers) web.Activity {
	if triggers.Holder != "" {
		return web.Activity{RemoteHost: triggers.Holder, StartedAt: triggers.HeldSince.Add(triggers.ClockOffset)}
	}
	nextRun := computeNextRun(spec, triggers)
	if triggers.Now.IsZero() || nextRun.IsZero() {
		return web.Activity{}
	}
	return web.Activity{NextRun: nextRun.Add(triggers.ClockOffset)}
}

func (w *worker) executeRun(ctx context.Context, drain, due <-chan struct{}) (report *job.Report) {
	activity := web.Activity{Progress: &job.Progress{}, StartedAt: time.Now()}
	w.setActivity(activity)
	// A run recovers from its own panics, except those while it completes its report.
	err := fault.RecoverPanic(func() error {
		report = w.runner.Run(ctx, w.spec, job.Options{Drain: drain, Due: due, Progress: activity.Progress})
		return nil
	})
	if panicErr, ok := errors.AsType[*fault.Panic](err); ok {
		w.runner.Log.Error("panic", "job", w.spec.Name, "value", panicErr.Value, "stack", panicErr.Stack)
		return &job.Report{
			Job: w.spec.Name, Started: activity.StartedAt, Status: job.Error, Message: err.Error(), Err: err,
		}
	}
	return report
}
