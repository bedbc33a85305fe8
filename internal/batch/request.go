package batch

import (
	"context"
	"slices"
	"time"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A request is one call of Lookup.Find, Differ.ReadRecords or Write.Send for a batch of tasks.
type request struct {
	stage *stage
	tasks []*task
	retry retryState
	// bisection is set for a half of a batch that the target refused as too large.
	bisection *bisection
	// notBefore is when a delayed request may be sent. It is zero for one that was never delayed.
	notBefore time.Time
	// shouldProbe is true if a failure is followed by a probe. probeCount is the number of
	// consecutive probes that have succeeded, also after earlier attempts of the same batch.
	shouldProbe bool
	probeCount  int

	// dispatcher.send sets these.
	sentAt time.Time
	cancel context.CancelFunc
	// isAbandoned is true if the request was cancelled to release its records.
	isAbandoned bool
	// isStale is true for a lookup that was in flight during another job's turn. Its result is discarded.
	isStale bool

	// readingCount is what the request has added to diffQueue.readingCount.
	readingCount int
	// suspended is set for a read that refreshes the before-images of this write request.
	suspended *request

	// For a write, intentLog.open sets these.
	intent   *ledger.BatchIntent
	deadline time.Time

	// execute sets err, or else matches for a lookup, images for a read and results for a write.
	matches [][]record.Row
	images  []BeforeImage
	results []record.Result
	err     error
	// panicErr is the *fault.Panic that ended execute, if one did.
	panicErr error
}

// A bisection is shared by the two halves of a batch that was too large.
type bisection struct {
	// pendingCount is the number of halves that have not yet succeeded.
	pendingCount int
}

func (req *request) wasDelayed() bool { return !req.notBefore.IsZero() }

// isRead reports whether the request reads the before-images of a write step.
func (req *request) isRead() bool { return req.tasks[0].diff.Query != nil }

func (req *request) isWrite() bool { return req.stage.Write != nil && !req.isRead() }

// isSafeToRepeat reports whether the request sends no change that is not idempotent.
func (req *request) isSafeToRepeat() bool {
	return !slices.ContainsFunc(req.tasks, func(t *task) bool { return t.diff.Values != nil && !t.change.Idempotent })
}

// execute makes the call, and the probe that follows it. It runs in its own goroutine and changes only req.
func (req *request) execute(ctx context.Context) {
	req.callTarget(ctx)
	if req.stage.probe != nil && (req.shouldProbe || req.isIsolatedResend()) && fault.IsOutage(req.getError(0)) {
		req.sendProbe(ctx)
	}
}

func (req *request) callTarget(ctx context.Context) {
	if req.isRead() {
		queries := make([]*ImageQuery, len(req.tasks))
		for i, t := range req.tasks {
			queries[i] = t.diff.Query
		}
		req.images, req.err = req.stage.writeOptions.Differ.ReadRecords(ctx, queries)
		return
	}
	rows := make([]record.Row, len(req.tasks))
	if req.stage.Lookup != nil {
		for i, t := range req.tasks {
			rows[i] = t.query.Values
		}
		req.matches, req.err = req.stage.Lookup.Find(ctx, rows)
		return
	}
	var redirectIDs []string
	for i, t := range req.tasks {
		rows[i] = t.diff.Values
		if t.diff.RedirectID != "" {
			redirectIDs = append(redirectIDs, t.diff.RedirectID)
		}
	}
	sendCtx, cancel := context.WithDeadline(ctx, req.deadline)
	defer cancel()
	if redirectIDs != nil {
		req.results, req.err = req.stage.writeOptions.Differ.SendByID(sendCtx, redirectIDs, rows)
	} else {
		req.results, req.err = req.sendRows(sendCtx, rows)
	}
}

// sendRows sends the rows of a write request, with the preconditions of its tasks if any has one.
func (req *request) sendRows(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	preconditions, hasPrecondition := make([]record.Precondition, len(rows)), false
	for i, t := range req.tasks {
		preconditions[i], hasPrecondition = t.diff.Precondition, hasPrecondition || len(t.diff.Precondition) > 0
	}
	if conditional, ok := req.stage.Write.(ConditionalWrite); ok && hasPrecondition {
		return conditional.SendIfUnchanged(ctx, rows, preconditions)
	}
	return req.stage.Write.Send(ctx, rows)
}

// sendProbe updates req.probeCount after req has failed.
func (req *request) sendProbe(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err := req.stage.probe(ctx)
	if fault.IsOutage(err) || ctx.Err() != nil {
		req.probeCount = 0
	} else {
		req.probeCount++
	}
}

// isIsolatedResend reports whether the request has one non-idempotent write, of which an earlier one has expired.
func (req *request) isIsolatedResend() bool {
	return req.isWrite() && len(req.tasks) == 1 && !req.tasks[0].change.Idempotent && req.tasks[0].expiredCount > 0
}

// canExpireEarly reports whether the unconfirmed writes of a request that has returned need not wait for
// ledger.WriteSpec.Timeout. Expiries lead to a reject, so an isolated resend also needs a sign that the target works.
func (req *request) canExpireEarly() bool {
	for i := range req.tasks {
		cause := fault.Classify(req.getError(i))
		if cause != nil && cause.Class == fault.Indeterminate && !cause.HasEnded {
			return false
		}
	}
	return !req.isIsolatedResend() || req.probeCount > 0 && req.stage.health.unconfirmedRequestCount == 0
}

// getError returns the error of the task with the given index: that of the whole request, or its own.
func (req *request) getError(index int) error {
	if req.err != nil || req.results == nil {
		return req.err
	}
	return req.results[index].Err
}

// mayBeApplied reports whether the target may have applied some of the failed row with the given index.
func (req *request) mayBeApplied(index int) bool {
	return fault.Is(req.getError(index), fault.Indeterminate) || req.err == nil && req.results[index].ID != ""
}
