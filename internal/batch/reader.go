package batch

import (
	"context"
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// maxPriorityLead is how many more priority records than backlog records a pass may start
// while it has both. Beyond it the two alternate, so new changes cannot starve the backlog.
const maxPriorityLead = 2000

// A queueReader decides the order in which one pass reads the queue. The priority
// ranges take turns, the newest first, and the backlog is all other blocks in load order.
// It never returns a record while another version of its key is in the pass.
type queueReader struct {
	queue      Queue
	priority   *priorityRanges
	outageGate *outageGate
	// isStaged reports whether a bulk load that has no results yet has a row for the source key.
	isStaged func(record.Key) bool

	// unreadRanges is what remains of the priority ranges, in the order of their turns.
	unreadRanges []ledger.BlockRange
	// nextBacklogID is the lowest ID of an unread backlog block.
	nextBacklogID                        uint64
	isBacklogExhausted, isBacklogStopped bool
	// The buffers have the unstarted records of the last stored block of each kind.
	priorityBuffer, backlogBuffer []*ledger.Record
	priorityLead                  int

	// readTimes has each key from when its record is read until its history is saved.
	readTimes    map[record.Key]time.Time
	releasedKeys []record.Key
	// waitingVersions has the version that was last left out, for each key in readTimes that has one.
	waitingVersions map[record.Key]uint64
	// skippedCount is the number of records that were left out because of readTimes or isStaged.
	skippedCount int
}

func newQueueReader(
	config *Config, priority *priorityRanges, gate *outageGate, isStaged func(record.Key) bool,
) *queueReader {
	reader := &queueReader{
		queue: config.Queue, priority: priority, outageGate: gate, isStaged: isStaged,
		nextBacklogID: ledger.AllBlocks.First, readTimes: map[record.Key]time.Time{},
		waitingVersions: map[record.Key]uint64{},
	}
	reader.rewindPriority()
	return reader
}

func (q *queueReader) hasPriority() bool { return len(q.unreadRanges)+len(q.priorityBuffer) > 0 }

func (q *queueReader) hasBacklog() bool { return !q.isBacklogExhausted && !q.isBacklogStopped }

// isPriorityTurn reports whether priority records are unread and within maxPriorityLead.
func (q *queueReader) isPriorityTurn() bool {
	return q.hasPriority() && q.priorityLead < maxPriorityLead
}

// addPolledBlocks makes the reader continue with the blocks of a poll, which added the ranges of priority.
func (q *queueReader) addPolledBlocks(priority []ledger.BlockRange) {
	q.isBacklogExhausted = false
	q.unreadRanges = slices.Concat(priority, q.unreadRanges)
}

// rewindPriority makes the reader return the priority records that are still queued once more.
func (q *queueReader) rewindPriority() {
	q.unreadRanges = slices.Clone(q.priority.ranges)
	slices.Reverse(q.unreadRanges)
}

// stopBacklog limits the rest of the pass to priority records.
func (q *queueReader) stopBacklog() {
	for _, r := range q.backlogBuffer {
		q.releaseKey(r.Key)
	}
	q.backlogBuffer, q.isBacklogStopped = nil, true
}

// readRecords returns up to maxCount records of one stored block. It may return none.
func (q *queueReader) readRecords(
	ctx context.Context, maxCount int,
) (records []*ledger.Record, isPriority bool, err error) {
	if q.isPriorityTurn() || q.hasPriority() && !q.hasBacklog() {
		if len(q.priorityBuffer) == 0 {
			q.priorityBuffer, err = q.readPriorityBlock(ctx)
		}
		records = takeRecords(&q.priorityBuffer, maxCount)
		q.priorityLead = min(q.priorityLead+len(records), maxPriorityLead)
		return records, true, err
	}
	if len(q.backlogBuffer) == 0 {
		q.backlogBuffer, err = q.readBacklogBlock(ctx)
	}
	records = takeRecords(&q.backlogBuffer, maxCount)
	q.priorityLead = max(q.priorityLead-len(records), 0)
	return records, false, err
}

func takeRecords(buffer *[]*ledger.Record, maxCount int) []*ledger.Record {
	count := min(maxCount, len(*buffer))
	records := (*buffer)[:count]
	*buffer = (*buffer)[count:]
	return records
}

func (q *queueReader) readPriorityBlock(ctx context.Context) ([]*ledger.Record, error) {
	blocks := q.unreadRanges[0]
	q.unreadRanges = q.unreadRanges[1:]
	id, records, err := q.readFirstBlock(ctx, blocks)
	switch {
	case err != nil:
		return nil, err
	case id == 0:
		q.priority.removeRange(blocks)
	case id < blocks.Last:
		q.unreadRanges = append(q.unreadRanges, ledger.BlockRange{First: id + 1, Last: blocks.Last})
	}
	return records, nil
}

func (q *queueReader) readBacklogBlock(ctx context.Context) ([]*ledger.Record, error) {
	blocks := q.priority.findBacklogRange(q.nextBacklogID)
	id, records, err := q.readFirstBlock(ctx, blocks)
	switch {
	case id != 0:
		q.nextBacklogID = id + 1
	case blocks.Last == ledger.MaxBlockID:
		q.isBacklogExhausted = true
	default:
		q.nextBacklogID = blocks.Last + 1
	}
	return records, err
}

// readFirstBlock returns the ID of the first of blocks that has queued records, or 0,
// and those of its records that may be started.
func (q *queueReader) readFirstBlock(ctx context.Context, blocks ledger.BlockRange) (uint64, []*ledger.Record, error) {
	blocks.First = q.outageGate.skipWaitingBlocks(blocks.First)
	if blocks.First > blocks.Last {
		return 0, nil, nil
	}
	for records, err := range q.queue.ReadBlocks(ctx, blocks) {
		if err != nil {
			return 0, nil, err
		}
		if len(records) > 0 {
			id := records[0].Block
			q.outageGate.beginBlock(blocks.First, records)
			return id, q.acquireKeys(records), nil
		}
	}
	return 0, nil, nil
}

func (q *queueReader) acquireKeys(records []*ledger.Record) []*ledger.Record {
	now := time.Now()
	return slices.DeleteFunc(records, func(r *ledger.Record) bool {
		_, isInPass := q.readTimes[r.Key]
		if isInPass {
			q.waitingVersions[r.Key] = r.Version
		}
		if isInPass || q.isStaged(r.Key) {
			q.skippedCount++
			return true
		}
		q.readTimes[r.Key] = now
		return false
	})
}

// isSuperseded reports whether a newer version waits for the record of t to leave the pass.
func (q *queueReader) isSuperseded(t *task) bool {
	return q.waitingVersions[t.record.Key] > t.record.Version
}

// releaseKey lets a record with the key be read again after the next confirmSaved.
func (q *queueReader) releaseKey(key record.Key) { q.releasedKeys = append(q.releasedKeys, key) }

// confirmSaved is called when the histories of the released keys have been saved.
func (q *queueReader) confirmSaved() {
	for _, key := range q.releasedKeys {
		delete(q.readTimes, key)
		delete(q.waitingVersions, key)
	}
	clear(q.releasedKeys)
	q.releasedKeys = q.releasedKeys[:0]
}

// findOldestReadTime returns when the oldest record in the pass was read, or the zero time.
func (q *queueReader) findOldestReadTime() (oldest time.Time) {
	for _, readAt := range q.readTimes {
		oldest = earliest(oldest, readAt)
	}
	return oldest
}

// priorityRanges is the blocks of a run that go ahead of its backlog.
type priorityRanges struct {
	// ranges are disjoint and ascending.
	ranges []ledger.BlockRange
}

// removeRange removes the range that equals blocks, if there is one.
func (p *priorityRanges) removeRange(blocks ledger.BlockRange) {
	p.ranges = slices.DeleteFunc(p.ranges, func(other ledger.BlockRange) bool { return other == blocks })
}

// findBacklogRange returns the first maximal range from minID that has no priority block.
func (p *priorityRanges) findBacklogRange(minID uint64) ledger.BlockRange {
	for _, blocks := range p.ranges {
		if blocks.First > minID {
			return ledger.BlockRange{First: minID, Last: blocks.First - 1}
		}
		minID = max(minID, blocks.Last+1)
	}
	return ledger.BlockRange{First: minID, Last: ledger.MaxBlockID}
}
