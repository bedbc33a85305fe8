package job

import (
	"time"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

const (
	// maxPriorityCount is the most changes of one load that go ahead of the backlog. A load with more joins it.
	maxPriorityCount = batch.BulkThreshold
	// minBacklogCount is the number of other queued records from which the changes of a run's first load go ahead.
	minBacklogCount = 1000
	// minSweepDuration is how long a load sweeps before it yields to a poll that is due.
	minSweepDuration = 1500 * time.Millisecond
)

// A loadObserver is the poll.Sink of one load. It divides the load into parts, which
// end at a resumed sweep and at a Recent read, and finds those that have priority.
type loadObserver struct {
	poll.Sink
	loader    *state.Loader
	due       <-chan struct{}
	startedAt time.Time
	// hasYielded is true if a sweep was left for the next load to resume.
	hasYielded bool

	// The current part began with partScope, after the block partBlockID and partLoadedCount changes.
	partScope       poll.Scope
	partBlockID     uint64
	partLoadedCount int

	priority      []ledger.BlockRange
	priorityCount int
	// changesDuration is the duration of the first part, unless that is a sweep which has yielded.
	changesDuration time.Duration
}

// wrapSink returns the sink for a load that passes its rows through sink to loader.
func (o *loadObserver) wrapSink(sink poll.Sink, loader *state.Loader) poll.Sink {
	o.Sink, o.loader, o.partBlockID = sink, loader, loader.LastBlockID()
	return o
}

func (o *loadObserver) Begin(scope poll.Scope, columns record.Schema) error {
	if err := o.Sink.Begin(scope, columns); err != nil {
		return err
	}
	if scope == poll.SweepResume || scope == poll.Recent {
		o.endPart()
		o.partScope = scope
	}
	if scope == poll.Recent {
		o.loader.MoveQueuedRows()
	}
	return nil
}

func (o *loadObserver) endPart() {
	if o.loader == nil {
		return
	}
	if o.partScope == poll.Changes && !o.hasYielded {
		o.changesDuration = time.Since(o.startedAt)
	}
	count := o.loader.LoadedCount - o.partLoadedCount
	maxCount := maxPriorityCount
	if o.partScope == poll.SweepResume {
		maxCount = minBacklogCount - 1 // With more, a Recent read follows.
	}
	if count > 0 && count <= maxCount {
		o.priority = append(o.priority, ledger.BlockRange{First: o.partBlockID + 1, Last: o.loader.LastBlockID()})
		o.priorityCount += count
	}
	o.partBlockID, o.partLoadedCount = o.loader.LastBlockID(), o.loader.LoadedCount
}

// shouldYield is a poll.Request.ShouldYield.
func (o *loadObserver) shouldYield() bool {
	o.hasYielded = len(o.due) > 0 && time.Since(o.startedAt) >= minSweepDuration
	return o.hasYielded
}

// getBacklogCheck returns the poll.Request.HasBacklog, which is nil without Options.Due.
func (o *loadObserver) getBacklogCheck() func() bool {
	if o.due == nil {
		return nil
	}
	return func() bool { return o.loader.LoadedCount >= minBacklogCount }
}
