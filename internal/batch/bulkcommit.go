package batch

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A bulkCommitter is the second phase of a bulk load's two-phase commit. It
// commits a prepared load and stores each row's result in its key's history,
// from which the pipeline completes the record.
type bulkCommitter struct {
	run        *run
	checkpoint *checkpointer

	// cursors has the unread results of each committed load, by the ID of its intent.
	cursors map[uint64]resultCursor
	// intentIDs are those of the loads and parts that have been read.
	intentIDs []uint64
}

// A resultCursor is an iter.Pull over the results of one load.
type resultCursor struct {
	next func() (record.Result, bool)
	stop func()
}

// errNotProcessed is the result of a row for which the target gave none. The row is sent again.
var errNotProcessed = &fault.Fault{Class: fault.Transient}

// commitBulkLoads commits the prepared loads, stores their results and closes
// the intents of all loads. It reports whether it committed any.
func commitBulkLoads(ctx context.Context, r *run) (committed bool, err error) {
	c := &bulkCommitter{
		run: r, checkpoint: newCheckpointer(r.config.Queue, r.progress), cursors: map[uint64]resultCursor{},
	}
	defer c.close()
	for intent, err := range r.config.Queue.ReadIntents(ctx) {
		switch intent := intent.(type) {
		case *ledger.BulkIntent:
			err = c.commitLoad(ctx, intent)
		case *ledger.BulkPart:
			err = c.recordResults(ctx, intent)
		}
		if err != nil {
			return false, err
		}
	}
	return len(c.cursors) > 0, c.closeIntents(ctx)
}

// commitLoad commits a load and waits for its results.
func (c *bulkCommitter) commitLoad(ctx context.Context, intent *ledger.BulkIntent) error {
	c.run.progress.AwaitingBulk.Store(true)
	commit := func(ctx context.Context) (iter.Seq[record.Result], error) {
		return c.run.config.Targets.CommitBulk(ctx, intent.CommitToken)
	}
	var results iter.Seq[record.Result]
	err := c.run.await(ctx, func(ctx context.Context) (err error) {
		results, err = retryWithBackoff(ctx, c.run.config.Drain, commit)
		if isNoLongerPossible(err) {
			// The load can no longer be committed, so none of its rows has a result.
			results, err = slices.Values([]record.Result(nil)), nil
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("commit bulk load: %w", err)
	}
	next, stop := iter.Pull(results)
	c.cursors[intent.ID] = resultCursor{next, stop}
	c.intentIDs = append(c.intentIDs, intent.ID)
	return nil
}

// recordResults stores the results of one part. A part of a load that was never
// prepared has none, and its records are simply sent again.
func (c *bulkCommitter) recordResults(ctx context.Context, part *ledger.BulkPart) error {
	c.intentIDs = append(c.intentIDs, part.ID)
	cursor, ok := c.cursors[part.BulkID]
	if !ok {
		return nil
	}
	keys, results := make([]record.Key, len(part.Items)), make([]record.Result, len(part.Items))
	for i := range part.Items {
		result, ok := cursor.next()
		if !ok {
			result.Err = errNotProcessed
		}
		if result.Err == nil {
			c.checkpoint.setOwner(&part.Spec, &part.Items[i], result.ID)
			c.run.report.countWrite(&part.Spec, result)
		}
		keys[i], results[i] = part.Items[i].Key, result
	}
	err := c.run.config.Queue.UpdateHistories(ctx, keys, func(i int, history *ledger.History) {
		history.RecordBulkResult(part.Items[i].Write(&part.Spec), results[i])
	})
	if err != nil {
		return err
	}
	logBulkResults(c.checkpoint, part, results)
	return c.checkpoint.save(ctx)
}

// closeIntents closes the intents of all loads and parts in one checkpoint.
// Results are matched to parts by position, so after a crash either every part
// of a load must be read again, or none.
func (c *bulkCommitter) closeIntents(ctx context.Context) error {
	for _, id := range c.intentIDs {
		c.checkpoint.deleteIntent(id)
	}
	return c.checkpoint.save(ctx)
}

func (c *bulkCommitter) close() {
	for _, cursor := range c.cursors {
		cursor.stop()
	}
	c.run.progress.BulkRowCount.Store(0)
	c.run.progress.AwaitingBulk.Store(false)
}
