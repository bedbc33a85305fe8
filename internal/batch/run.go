package batch

import (
	"cmp"
	"context"
	"time"

	"syncd/internal/shutdown"
)

// maxExpiryWait is how long a run waits for an unconfirmed write to expire.
// Records that would have to wait longer are left to the next run.
const maxExpiryWait = 10 * time.Second

// A run is the state that lasts from pass to pass.
type run struct {
	config       *Config
	stages       []*stage
	report       *Report
	progress     *Progress
	failures     *failureLimit
	dependencies *dependencyTracker
	outages      *Outages
	priority     priorityRanges
}

func newRun(config *Config, report *Report) *run {
	r := &run{
		config:       config,
		stages:       newStages(config),
		report:       report,
		progress:     cmp.Or(config.Progress, &Progress{}),
		failures:     newFailureLimit(config.MaxFailed, report.LimitReached),
		dependencies: newDependencyTracker(),
		outages:      cmp.Or(config.Outages, &Outages{}),
	}
	for _, step := range config.Steps[len(report.Steps):] {
		report.Steps = append(report.Steps, StepReport{Name: step.Name})
	}
	r.addPriorityRanges(config.PriorityBlocks)
	return r
}

func (r *run) clearLookupCaches() {
	for _, s := range r.stages {
		s.cache = lookupCache{}
	}
}

// Run processes the queue until it is empty or no pass can make progress, and
// adds what it did to report. Records that it does not complete stay queued.
func Run(ctx context.Context, config *Config, report *Report) error {
	r := newRun(config, report)
	for {
		for _, s := range r.stages {
			s.health = s.health.withNewPass()
		}
		result, err := runPass(ctx, r, fullPass)
		report.LimitReached = result.limitReached
		report.BlockedCount, report.ResendCount = result.blockedCount, result.resendCount
		report.ResumeAt = result.resumeAt
		if err != nil {
			return err
		}
		// After a bulk load, the turn is yielded while its commit is awaited.
		if result.isYielding && !result.usedBulk && !result.limitReached {
			if err := config.Turn.Yield(ctx); err != nil {
				return err
			}
			continue
		}
		next := decideNextPass(result, time.Now())
		if next.awaitsStep {
			next.delay, err = r.outages.decideWait(result.awaited)
			if err != nil {
				return err
			}
		}
		if result.awaited == nil {
			r.outages.waitingBlocks = nil
			if result.deferredCount+result.resendCount == 0 {
				r.outages.forgetIdle()
			}
		}
		if next.stop {
			return nil
		}
		if next.stopWaitingForParents {
			if config.Poller != nil && config.Poller.HasUnreadRows() {
				return nil // The parents may be among those rows.
			}
			r.dependencies.disable()
		}
		if next.delay > 0 {
			sleep := func(ctx context.Context) error { return sleepUntilDrained(ctx, config.Drain, next.delay) }
			if err := r.await(ctx, sleep); err != nil {
				return err
			}
		}
	}
}

// A nextPass says whether and when a run makes another pass. The zero value is at once.
type nextPass struct {
	stop  bool
	delay time.Duration
	// stopWaitingForParents makes a missing parent a reject from now on.
	stopWaitingForParents bool
	// awaitsStep leaves the decision to Outages.decideWait.
	awaitsStep bool
}

// decideNextPass returns what follows a pass that ended without an error at now.
func decideNextPass(result passResult, now time.Time) nextPass {
	switch {
	case result.usedBulk:
		return nextPass{} // The next pass commits the load, even past the failure limit.
	case result.limitReached:
		return nextPass{stop: true}
	case result.deferredCount > 0 && result.madeProgress:
		return nextPass{}
	case result.awaited != nil:
		return nextPass{awaitsStep: true}
	case result.waitingForParents:
		return nextPass{stopWaitingForParents: true}
	case result.resumeAt.IsZero() || result.resumeAt.Sub(now) > maxExpiryWait:
		return nextPass{stop: true}
	}
	return nextPass{delay: result.resumeAt.Sub(now)}
}

func sleepUntilDrained(ctx context.Context, drain <-chan struct{}, delay time.Duration) error {
	ctx, cancel := shutdown.WithDrain(ctx, drain)
	defer cancel()
	return shutdown.Sleep(ctx, delay)
}
