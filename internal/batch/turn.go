package batch

import (
	"context"
	"slices"
	"time"
)

// initialStaleLookupAge is the first value of turnYielder.staleLookupAge.
const initialStaleLookupAge = 15 * time.Second

// A Turn is the run's exclusive right to look up and create the records of its objects.
type Turn interface {
	// ShouldYield reports whether the turn has lasted long enough, and another job waits for it.
	ShouldYield(ctx context.Context) bool
	// Yield lets the waiting jobs take their turns, and returns when the run has the next.
	Yield(ctx context.Context) error
}

// A turnYielder gives the job's turn to another job that waits for it. Usually it ends the pass early, and Run
// yields. A pass that only waits for requests with no response cannot end for up to call_timeout, so it yields
// within the pass.
type turnYielder struct {
	run        *run
	dispatcher *dispatcher
	intake     *intake
	bulk       *bulkLoader
	// canEndPass is false in an interimPass, and without a Turn. isEndingPass is true once the intake is stopped.
	canEndPass, isEndingPass bool
	// staleLookupAge is the age from which a lookup in flight that precedes a write is marked request.isStale.
	// It doubles each time, so that a slow lookup completes.
	staleLookupAge time.Duration
}

// endPassIfDue stops the intake if Turn.ShouldYield reports true.
func (t *turnYielder) endPassIfDue(ctx context.Context) {
	if t.canEndPass && !t.intake.isStopped() && t.run.config.Turn.ShouldYield(ctx) {
		t.isEndingPass = true
		t.intake.stop()
	}
}

// yieldIfStalled yields the turn if isStalled and Turn.ShouldYield report true, and returns with the next turn.
// A pass that endPassIfDue was ending then continues.
func (t *turnYielder) yieldIfStalled(ctx context.Context) error {
	turn := t.run.config.Turn
	if turn == nil || !t.isStalled() || !turn.ShouldYield(ctx) {
		return nil
	}
	for _, req := range t.dispatcher.inFlight {
		if req.stage.precedesWrite && !req.isStale {
			req.isStale = true
			t.staleLookupAge *= 2
		}
	}
	t.run.clearLookupCaches()
	if t.isEndingPass && !t.run.failures.reached {
		t.isEndingPass = false
		t.intake.resume()
	}
	return turn.Yield(ctx)
}

// isStalled reports whether every record in memory is in a request that may stay in flight during another job's turn.
func (t *turnYielder) isStalled() bool {
	d := t.dispatcher
	if len(d.inFlight) == 0 || len(d.ready)+len(d.delayed) > 0 || t.bulk.hasLoads() {
		return false
	}
	if slices.ContainsFunc(d.inFlight, t.needsTurn) {
		return false
	}
	records := map[*activeRecord]bool{}
	for _, req := range d.inFlight {
		for _, task := range req.tasks {
			records[task.record] = true
		}
	}
	return len(records) == t.intake.recordCount
}

// needsTurn reports whether req may yet return soon, or has a record that relies on
// a miss which other jobs cannot see in its intent.
func (t *turnYielder) needsTurn(req *request) bool {
	minAge := silenceTimeout
	if req.stage.precedesWrite && !req.isStale {
		minAge = t.staleLookupAge
	}
	if time.Since(req.sentAt) < minAge {
		return true
	}
	for i, task := range req.tasks {
		visibleCount := 0
		if req.intent != nil {
			visibleCount = len(req.intent.Items[i].Misses)
		}
		if len(task.record.missLocks) > visibleCount {
			return true
		}
	}
	return false
}
