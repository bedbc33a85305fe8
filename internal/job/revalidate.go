package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

const (
	// One revalidation covers consecutive blocks, until it reaches either limit.
	maxRevalidatedRecords, maxRevalidatedBytes = 3500, 32 << 20
	// minRevalidationInterval is how long a run trusts a row that it has read itself, even with a shorter overlap.
	minRevalidationInterval = 5 * time.Minute
)

// A revalidator reads the keys of stale records from the source again, just before they are processed.
type revalidator struct {
	*environment
	source poll.RowReader
	eraser *rejectEraser
	// revalidatedAt is when this run revalidated each block.
	revalidatedAt map[uint64]time.Time
	// err is the first failure. From then on, stale records stay queued.
	err error
}

// newRevalidator returns nil if source cannot read a key again.
func newRevalidator(env *environment, source poll.Source, eraser *rejectEraser) *revalidator {
	reader, ok := source.(poll.RowReader)
	if !ok {
		return nil
	}
	return &revalidator{environment: env, source: reader, eraser: eraser, revalidatedAt: map[uint64]time.Time{}}
}

// wrapQueue returns queue, with revalidation unless v is nil.
func (v *revalidator) wrapQueue(queue batch.Queue) batch.Queue {
	if v == nil {
		return queue
	}
	return revalidatedQueue{queue, v}
}

// abortStaleLoads aborts the bulk loads that an earlier run has uploaded but not committed, if the queue has
// stale records. Their records are then revalidated and sent again. v may be nil.
func (v *revalidator) abortStaleLoads(ctx context.Context) error {
	if v == nil {
		return nil
	}
	var commitTokens [][]byte
	for intent, err := range v.state.Queue(v.plan.Columns).ReadIntents(ctx) {
		if err != nil {
			return err
		}
		if load, ok := intent.(*ledger.BulkIntent); ok {
			commitTokens = append(commitTokens, load.CommitToken)
		}
	}
	if len(commitTokens) == 0 {
		return nil
	}
	retryCount, _, err := v.state.CountRetries(ctx)
	if err != nil {
		return err
	}
	queuedAt, err := v.state.ReadOldestQueuedAt(ctx)
	// queuedAt is zero for state format 1, whose loads are committed, so that an upgrade sends nothing again.
	hasOldRecords := !queuedAt.IsZero() && time.Since(queuedAt) > v.spec.Poll.Overlap
	if err != nil || retryCount == 0 && !hasOldRecords {
		return err
	}
	for _, token := range commitTokens {
		if err := v.plan.AvailableTargets().AbortBulk(ctx, token); err != nil {
			return fmt.Errorf("abort a stale bulk load: %w", err)
		}
	}
	return nil
}

// getError returns the error that has left stale records in the queue, or nil.
func (v *revalidator) getError() error {
	if v == nil || v.err == nil {
		return nil
	}
	return fmt.Errorf("read queued rows from the source again: %w", v.err)
}

// A revalidatedQueue yields no stale record.
type revalidatedQueue struct {
	batch.Queue
	revalidator *revalidator
}

func (q revalidatedQueue) ReadBlocks(ctx context.Context, blocks ledger.BlockRange) iter.Seq2[[]*ledger.Record, error] {
	v := q.revalidator
	return func(yield func([]*ledger.Record, error) bool) {
		for records, err := range q.Queue.ReadBlocks(ctx, blocks) {
			if err == nil && v.err == nil && slices.ContainsFunc(records, v.isStale) {
				id := records[0].Block
				v.err = v.revalidateBlocks(ctx, ledger.BlockRange{First: id, Last: blocks.Last})
				records, err = q.readBlock(ctx, id)
			}
			if v.err != nil {
				records = slices.DeleteFunc(records, v.isStale)
			}
			for _, r := range records {
				v.checkColumns(r)
			}
			if (err != nil || len(records) > 0) && !yield(records, err) {
				return
			}
		}
	}
}

func (q revalidatedQueue) readBlock(ctx context.Context, id uint64) ([]*ledger.Record, error) {
	for records, err := range q.Queue.ReadBlocks(ctx, ledger.BlockRange{First: id, Last: id}) {
		return records, err
	}
	return nil, nil
}

// isStale reports whether the key of r must be read again before r is processed.
func (v *revalidator) isStale(r *ledger.Record) bool {
	readAt := cmp.Or(v.revalidatedAt[r.Block], r.QueuedAt)
	maxAge := v.spec.Poll.Overlap
	if !readAt.Before(v.report.Started) {
		maxAge = max(maxAge, minRevalidationInterval)
	} else if r.Retry || r.Tombstone {
		maxAge = 0
	}
	return time.Since(readAt) > maxAge && !v.isWritten(r) && !isSubstituteKey(r.Key, v.plan.Metadata.Key)
}

// isWritten reports whether every commit has an outcome for r, as after a bulk load, so that r sends nothing more.
func (v *revalidator) isWritten(r *ledger.Record) bool {
	writtenCount, commitCount := 0, 0
	for o := range r.History.All() {
		hasOutcome := o.State == ledger.Refused || o.State == ledger.Applied && o.ResendAt.IsZero()
		if hasOutcome && o.Version == r.Version && o.Item == 0 && v.plan.FindCommitSpec(o.Step) != nil {
			writtenCount++
		}
	}
	for _, step := range v.spec.Steps {
		if step.Commit != nil {
			commitCount++
		}
	}
	return !r.Tombstone && writtenCount > 0 && writtenCount == commitCount
}

// checkColumns fails a record that was read before the job was edited, and lacks a column that the job now uses.
func (v *revalidator) checkColumns(r *ledger.Record) {
	p := v.plan
	if r.Tombstone || r.Failure != nil || p.Metadata.MayOmit {
		return
	}
	index := slices.IndexFunc(r.Row, isAbsent)
	if index >= 0 && !v.isWritten(r) {
		r.Failure = &fault.Failure{Step: "queue", Code: ledger.CodeMissingColumn, Message: fmt.Sprintf(
			"the row was read before the job used column %q, and the source no longer has it; "+
				"restore the row, or remove the column from the job", p.Columns[index].Name)}
	}
}

func isAbsent(value record.Value) bool { return value.Kind == record.Absent }

// A staleRecord is what a revalidation keeps of a record.
type staleRecord struct {
	key              record.Key
	tombstone, retry bool
	// rowHash is that of the stored row under the job's current definition, or 0 if the row lacks a column.
	rowHash uint64
	finding finding
}

// A finding is what the source has for a key. If it has several rows, the highest finding counts.
type finding uint8

const (
	foundNoRow finding = iota
	foundExcludedByWhere
	foundExcludedByStart
	foundRow
)

// revalidateBlocks revalidates the first of blocks, and those after it that have stale records.
func (v *revalidator) revalidateBlocks(ctx context.Context, blocks ledger.BlockRange) error {
	ctx, stop := shutdown.WithDrain(ctx, v.options.Drain)
	defer stop()
	var stale []staleRecord
	var blockIDs []uint64
	sizeBytes := 0
	for records, err := range v.state.Queue(v.plan.Columns).ReadBlocks(ctx, blocks) {
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(records, v.isStale) {
			break
		}
		blockIDs = append(blockIDs, records[0].Block)
		for _, r := range slices.DeleteFunc(records, func(r *ledger.Record) bool { return !v.isStale(r) }) {
			stale = append(stale, v.newStaleRecord(r))
			sizeBytes += r.Row.Size()
		}
		if len(stale) > maxRevalidatedRecords || sizeBytes > maxRevalidatedBytes {
			break
		}
	}
	err := v.reloadRows(ctx, stale)
	mayBeHidden := errors.Is(err, poll.ErrRowsHidden)
	if err != nil && !mayBeHidden {
		return cmp.Or(context.Cause(ctx), err)
	}
	if err := v.applyFindings(ctx, stale, mayBeHidden); err != nil {
		return err
	}
	for _, id := range blockIDs {
		v.revalidatedAt[id] = time.Now()
	}
	return nil
}

func (v *revalidator) newStaleRecord(r *ledger.Record) staleRecord {
	stale := staleRecord{key: cloneKey(r.Key), tombstone: r.Tombstone, retry: r.Retry}
	if !slices.ContainsFunc(r.Row, isAbsent) {
		stale.rowHash = v.plan.HashRow(r.Row)
	}
	return stale
}

// reloadRows sets the finding of each record, and loads the rows as a poll does, so that
// a changed row replaces its record. After poll.ErrRowsHidden, it has loaded the visible rows.
func (v *revalidator) reloadRows(ctx context.Context, stale []staleRecord) error {
	loader, err := v.state.NewLoader(ctx, state.LoadOptions{TrackReads: !v.plan.Metadata.Unique, ReplacesRows: true})
	if err != nil {
		return err
	}
	sink := newQueueSink(ctx, v.plan, loader, &Progress{})
	if err := sink.Begin(poll.Changes, v.plan.Columns); err != nil {
		return err
	}
	keys := make([]record.Key, len(stale))
	for i := range stale {
		keys[i] = stale[i].key
	}
	request := poll.Request{Cursor: loader.Cursor(), Columns: v.plan.Columns.Names()}
	readErr := v.source.ReadKeys(ctx, request, keys, func(match poll.Match) error {
		r := &stale[match.KeyIndex]
		found, isFirstRow := classifyMatch(match), r.finding != foundRow
		r.finding = max(r.finding, found)
		if found != foundRow {
			return nil
		}
		match.Row.SetKeySpelling(r.key)
		// After an edit, the stored row may differ from the source's although the ledger's digest does not.
		sink.scope = poll.Changes
		if isFirstRow && v.plan.HashRow(match.Row) != r.rowHash {
			sink.scope = poll.Replay
		}
		return sink.Add(match.Row)
	})
	if readErr != nil && !errors.Is(readErr, poll.ErrRowsHidden) {
		return readErr
	}
	err = sink.Save(loader.Cursor())
	v.report.Refreshed += loader.LoadedCount
	return cmp.Or(err, readErr)
}

func classifyMatch(match poll.Match) finding {
	switch {
	case match.ExcludedByWhere:
		return foundExcludedByWhere
	case match.ExcludedByStart:
		return foundExcludedByStart
	}
	return foundRow
}

// applyFindings removes from the queue the records that are not to be sent.
func (v *revalidator) applyFindings(ctx context.Context, stale []staleRecord, mayBeHidden bool) error {
	var excluded, cancelledDeletes, missing []record.Key
	for _, r := range stale {
		switch {
		case r.finding == foundRow:
			continue
		case r.tombstone:
			if !v.isDeleted(r.finding, mayBeHidden) {
				cancelledDeletes = append(cancelledDeletes, r.key)
			}
		case r.finding != foundNoRow:
			excluded = append(excluded, r.key)
			v.eraser.isPending = v.eraser.isPending || r.retry
		case r.retry:
			missing = append(missing, r.key)
		}
	}
	if err := v.state.DiscardRecords(ctx, slices.Concat(excluded, cancelledDeletes)); err != nil {
		return err
	}
	v.report.Excluded += len(excluded)
	code, reason := ledger.CodeSourceDeleted, "the source no longer has the row"
	if mayBeHidden {
		code, reason = ledger.CodeSourceHidden, "the row was deleted, or row security hides it"
	}
	withheldCount, err := v.state.WithholdRetries(ctx, missing, code, reason)
	v.report.Withheld += withheldCount
	return err
}

// isDeleted reports whether on_delete applies to a key with the given finding.
func (v *revalidator) isDeleted(found finding, mayBeHidden bool) bool {
	onDelete := v.spec.OnDelete
	if onDelete == nil {
		return false
	}
	return found == foundNoRow && !mayBeHidden || found == foundExcludedByWhere && onDelete.Excluded
}
