package batch

import (
	"cmp"
	"context"
	"slices"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
)

const (
	// dueCheckInterval is how often a run that is waiting calls Poller.IsDue.
	dueCheckInterval = 250 * time.Millisecond
	// rewindInterval is how often a pass starts its deferred priority records again.
	rewindInterval = 2 * time.Second
	// initialStallAge is the first value of passExtender.stallAge.
	initialStallAge = 4 * time.Second
	// A record's sendBy is this long after its start. Tasks are sent in that order, so
	// the difference bounds how long new changes can keep a backlog record waiting.
	prioritySendDelay, backlogSendDelay = time.Second, 30 * time.Second
)

// A Poller loads a job's new changes into its queue during a Run. Its methods
// are called by the goroutine that uses the Queue.
type Poller interface {
	// IsDue reports whether to call Poll. It does no I/O.
	IsDue() bool
	// Poll appends blocks to the queue, and returns the ascending ranges that are to go ahead
	// of the backlog, and the number of records in other blocks. A failure is the Poller's to report.
	Poll(ctx context.Context) (priority []ledger.BlockRange, backlogCount int)
	// HasUnreadRows reports whether the last load left a part of the source to the next Poll.
	HasUnreadRows() bool
}

// pollChanges calls Poller.Poll, and returns the blocks that it has added to r.priority.
func (r *run) pollChanges(ctx context.Context) []ledger.BlockRange {
	priority, backlogCount := r.config.Poller.Poll(ctx)
	for _, s := range r.stages {
		if backlogCount > BulkThreshold && s.writeOptions.AllowsBulk && s.bulkMode == BulkNever {
			s.bulkMode, s.canary = BulkIfLarge, newCanary(r.config, s, backlogCount)
		}
	}
	return r.addPriorityRanges(priority)
}

// addPriorityRanges makes ranges go ahead of the backlog, and returns them. It returns
// nil if the first write appends to a file, whose rows stay in load order.
func (r *run) addPriorityRanges(ranges []ledger.BlockRange) []ledger.BlockRange {
	first := slices.IndexFunc(r.stages, func(s *stage) bool { return s.Write != nil && s.Policy != OnlyFailures })
	if len(ranges) == 0 || first >= 0 && r.stages[first].bulkMode == BulkOnly {
		return nil
	}
	r.priority.ranges = append(r.priority.ranges, ranges...)
	r.clearLookupCaches() // A new row may refer to a record that is newer than a cached result.
	return ranges
}

// newDueTimer returns a channel that fires when Poller.IsDue is to be called again, or nil without a Poller.
func (r *run) newDueTimer() <-chan time.Time {
	if r.config.Poller == nil {
		return nil
	}
	return time.After(dueCheckInterval)
}

// await calls operation, which does not use the Queue, while no record is in memory.
// Meanwhile it polls, and sends the priority records in interim passes.
func (r *run) await(ctx context.Context, operation func(context.Context) error) error {
	if r.config.Poller == nil {
		return operation(ctx)
	}
	operationCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	var operationErr, panicErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		panicErr = fault.RecoverPanic(func() error {
			operationErr = operation(operationCtx)
			return nil
		})
	}()
	passErr := r.runInterimPasses(ctx, done)
	cancel()
	<-done
	if panicErr != nil {
		panic(panicErr)
	}
	return cmp.Or(passErr, operationErr)
}

// runInterimPasses makes an interim pass at the start, after each poll, and after
// one that may have unblocked a record, until done is closed. Between passes it yields the job's turn.
func (r *run) runInterimPasses(ctx context.Context, done <-chan struct{}) error {
	for needsPass := true; !r.failures.reached; {
		select {
		case <-done:
			return nil
		case <-r.newDueTimer():
		}
		if r.config.Turn != nil && r.config.Turn.ShouldYield(ctx) {
			if err := r.config.Turn.Yield(ctx); err != nil {
				return err
			}
		}
		if r.config.Poller.IsDue() {
			r.pollChanges(ctx)
			needsPass = true
		}
		if !needsPass || len(r.priority.ranges) == 0 {
			continue
		}
		result, err := runPass(ctx, r, interimPass)
		// A bulk load has reserved its calls, so it completes even if the quota allows no batch.
		if err != nil && !fault.Is(err, fault.Quota) {
			return err
		}
		needsPass = result.deferredCount > 0 && result.madeProgress
	}
	<-done
	return nil
}

// A passExtender adds new changes to a pass in progress.
//
// A pass must end even if changes never stop, so one that has only priority records left is
// extended only while a request hangs, or the oldest record is over stallAge old. A record that
// is being retried stays the oldest. Behind a slow target it changes, which doubles stallAge.
type passExtender struct {
	run        *run
	intake     *intake
	dispatcher *dispatcher

	rewoundAt time.Time
	stallAge  time.Duration
	// stalledReadTime is the read time of the oldest record at the last extension of a stalled pass.
	stalledReadTime time.Time
}

func newPassExtender(r *run, in *intake, d *dispatcher) *passExtender {
	return &passExtender{run: r, intake: in, dispatcher: d, rewoundAt: time.Now(), stallAge: initialStallAge}
}

// extendPass polls if that is due, and rewinds the priority ranges every rewindInterval.
func (e *passExtender) extendPass(ctx context.Context) {
	poller, reader := e.run.config.Poller, e.intake.reader
	if poller == nil {
		return
	}
	isPollDue := poller.IsDue()
	isRewindDue := len(e.run.priority.ranges) > 0 && !reader.hasPriority() && time.Since(e.rewoundAt) >= rewindInterval
	if !isPollDue && !isRewindDue || e.intake.hasOnlyStartedPriority() && !e.detectStall() {
		return
	}
	if isRewindDue {
		reader.rewindPriority()
		e.rewoundAt = time.Now()
	}
	if isPollDue {
		reader.addPolledBlocks(e.run.pollChanges(ctx))
	}
}

// detectStall reports whether a request hangs, or the oldest record of the pass is over stallAge old.
func (e *passExtender) detectStall() bool {
	if slices.ContainsFunc(e.dispatcher.inFlight, e.dispatcher.isHanging) {
		return true
	}
	oldest := e.intake.reader.findOldestReadTime()
	if oldest.IsZero() {
		return false
	}
	if oldest.Equal(e.stalledReadTime) {
		return true
	}
	if time.Since(oldest) < e.stallAge {
		return false
	}
	e.stalledReadTime = oldest
	e.stallAge *= 2
	return true
}
