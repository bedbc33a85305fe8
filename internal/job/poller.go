package job

import (
	"cmp"
	"context"
	"errors"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// CodePollFailed is the code of the problem that lasts while the polls within a run fail.
const CodePollFailed = "POLL_FAILED"

const (
	// minSweepDelay is the time between two parts of a sweep, in which the queue is processed.
	minSweepDelay = 1500 * time.Millisecond
	// A poll is followed by none for pollDelayFactor times its duration, up to maxPollDelay,
	// because the queue is not processed during a poll.
	pollDelayFactor, maxPollDelay = 2, time.Minute
)

// A poller makes the loads of one run. With Options.Due it is the run's batch.Poller.
type poller struct {
	*environment
	source poll.Source
	// last is the latest load, and err its error.
	last *loadObserver
	err  error
	// notBefore is the earliest time of the next Poll.
	notBefore time.Time
	// hasCompletedSweep is true once a load of this run has read the end of a sweep.
	hasCompletedSweep bool
}

// load queues the rows that have changed, and counts those that it reads in progress.
func (p *poller) load(ctx context.Context, progress *Progress) {
	p.last = &loadObserver{due: p.options.Due, startedAt: time.Now()}
	p.options.Progress.polledAt.Store(&p.last.startedAt)
	p.err = p.loadChanges(ctx, progress)
	if p.err == nil && p.options.Due == nil && !p.hasCompletedSweep {
		p.err = backfillUnreadRows(ctx, p.plan, p.state, p.source)
	}
	p.err = cmp.Or(storeBadFiles(ctx, p.state, p.source), p.err)
	p.last.endPart()
}

// loadChanges passes the rows of one poll.Source.Load through p.last to the queue.
func (p *poller) loadChanges(ctx context.Context, progress *Progress) error {
	trackReads := !p.plan.Metadata.Unique || p.spec.OnDelete != nil
	loader, err := p.state.NewLoader(ctx, state.LoadOptions{
		TrackReads: trackReads, ReadOnce: p.spec.IsSourceReadOnce(), NestedPaths: p.plan.NestedPaths,
	})
	if err != nil {
		return err
	}
	sink := newQueueSink(ctx, p.plan, loader, progress)
	if sink.backfill, err = newBackfill(ctx, p.plan, p.state); err != nil {
		return err
	}
	err = p.source.Load(ctx, poll.Request{
		Cursor:  loader.Cursor(),
		Columns: p.plan.Columns.Names(),
		ResolveUsages: func() (record.Usages, error) {
			err := p.plan.ResolveSchemas(ctx)
			return p.plan.Usages(), err
		},
		AddPredating: sink.addPredating,
		Misses:       sink.getMissCounter(),
		Overwrites:   p.plan.Overwrites(),
		Sweep:        p.options.Sweep || p.options.AllowDeletes || loader.IsSweepRequested(),
		ShouldYield:  p.last.shouldYield,
		HasBacklog:   p.last.getBacklogCheck(),
	}, p.last.wrapSink(sink, loader))
	loader.Release()
	p.report.addLoadCounts(loader)
	if err == nil {
		err = sink.backfill.endLoad(ctx, sink.isSweepComplete)
	}
	if err != nil || !sink.isSweepComplete {
		return err
	}
	p.hasCompletedSweep = true
	if err := markMissingInserts(ctx, p.environment, p.source, sink.sweptCount); err != nil || !trackReads {
		return err
	}
	return loader.DeleteResolvedRejects(ctx)
}

// IsDue implements batch.Poller.
func (p *poller) IsDue() bool {
	return len(p.options.Due) > 0 && !time.Now().Before(p.notBefore)
}

// HasUnreadRows implements batch.Poller.
func (p *poller) HasUnreadRows() bool { return p.last.hasYielded && p.err == nil }

// Poll implements batch.Poller. Its error is a problem until a poll succeeds or the run reports it.
func (p *poller) Poll(ctx context.Context) (priority []ledger.BlockRange, backlogCount int) {
	ctx, stop := shutdown.WithDrain(ctx, p.options.Drain)
	defer stop()
	select {
	case <-p.options.Due:
	default:
	}
	// Reading the overlap again must not count as progress, or it would hide a run that hangs.
	progress := &Progress{}
	if p.HasUnreadRows() {
		progress = p.options.Progress
	}
	previousErr, previousLoadedCount := p.err, p.report.Loaded
	p.load(ctx, progress)
	delay := min(pollDelayFactor*p.last.changesDuration, maxPollDelay)
	if p.last.hasYielded {
		delay = max(delay, minSweepDelay)
	}
	p.notBefore = time.Now().Add(delay)
	loadedCount := p.report.Loaded - previousLoadedCount
	p.options.Progress.Queued.Add(int64(loadedCount))
	if p.err == nil {
		p.err = p.state.ClearProblems(ctx, CodePollFailed)
	} else if ctx.Err() == nil {
		message := redact.String(p.err.Error())
		if previousErr == nil {
			p.runner.Log.Error("poll failed", "job", p.spec.Name, "run", p.report.Run, "error", message)
		}
		p.err = errors.Join(p.err, p.state.SetProblem(ctx, CodePollFailed, message))
	}
	return p.last.priority, loadedCount - p.last.priorityCount
}

// selectInitialPriority returns the batch.Config.PriorityBlocks for a queue with the given summary.
func (p *poller) selectInitialPriority(summary state.Summary) []ledger.BlockRange {
	if summary.IntentCount == 0 && summary.QueuedCount-p.last.priorityCount < minBacklogCount {
		return nil
	}
	return p.last.priority
}
