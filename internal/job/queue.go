package job

import (
	"context"
	"iter"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A blockFilter returns the records of a non-empty block that a run is to
// process. isLast is true if it would select none from any later block.
type blockFilter func(block []*ledger.Record) (selected []*ledger.Record, isLast bool)

// A runQueue is a job's queue as the scheduler of one run sees it.
type runQueue struct {
	batch.Queue
	filter     blockFilter
	onComplete func(*ledger.Record)
}

func (q runQueue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	return func(yield func([]*ledger.Record, error) bool) {
		for block, err := range q.Queue.ReadBlocks(ctx, blocks) {
			if err != nil {
				yield(nil, err)
				return
			}
			if len(block) == 0 {
				continue
			}
			selected, isLast := q.filter(block)
			if len(selected) > 0 && !yield(selected, nil) || isLast {
				return
			}
		}
	}
}

func (q runQueue) SaveCheckpoint(ctx context.Context, checkpoint *ledger.Checkpoint) error {
	for _, r := range checkpoint.Completed {
		q.onComplete(r)
	}
	return q.Queue.SaveCheckpoint(ctx, checkpoint)
}

// newVersionFilter selects the records that were loaded after version.
func newVersionFilter(version uint64) blockFilter {
	return func(block []*ledger.Record) ([]*ledger.Record, bool) {
		return slices.DeleteFunc(block, func(r *ledger.Record) bool { return r.Version <= version }), false
	}
}

// A recordLimit selects the first maxCount records of the queue, or all if
// maxCount is 0. Every pass gets the same records, so that those which need
// several passes can complete.
type recordLimit struct {
	maxCount      int
	selectedCount int
	// All records of the blocks before lastBlock are selected, and those of lastBlock that are in lastBlockKeys.
	lastBlock     uint64
	lastBlockKeys map[record.Key]bool
	// isExceeded is true once a record has been left out.
	isExceeded bool
}

// filter is a blockFilter.
func (l *recordLimit) filter(block []*ledger.Record) (selected []*ledger.Record, isLast bool) {
	blockID, size := block[0].Block, len(block)
	if l.maxCount <= 0 || blockID < l.lastBlock {
		return block, false
	}
	if blockID > l.lastBlock && l.selectedCount < l.maxCount {
		l.lastBlock, l.lastBlockKeys = blockID, map[record.Key]bool{}
		for _, r := range block[:min(l.maxCount-l.selectedCount, size)] {
			l.lastBlockKeys[r.Key] = true
		}
		l.selectedCount += len(l.lastBlockKeys)
	}
	if blockID == l.lastBlock {
		selected = slices.DeleteFunc(block, func(r *ledger.Record) bool { return !l.lastBlockKeys[r.Key] })
	}
	l.isExceeded = l.isExceeded || len(selected) < size
	return selected, len(selected) == 0 && l.selectedCount == l.maxCount
}
