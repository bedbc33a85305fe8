package batch

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

const (
	// bulkChunkSize is the number of tasks that are added to a bulk load together,
	// so that they share one read of their owners.
	bulkChunkSize = 200
	// maxPartBytes is the total size of the records whose items form one ledger.BulkPart.
	maxPartBytes = maxBufferedBytes / 2
	// minBulkRows is the size below which batches cost less than a bulk load.
	minBulkRows = 2000
	// maxBulkConflicts bounds the records that one pass reads only to defer them.
	maxBulkConflicts = 100_000
)

// A bulkLoader is the first phase of a bulk load's two-phase commit. It adds
// changes to the load and defers their records; at the end of the pass it prepares
// the load and stores the commit token. The next pass's bulkCommitter commits it.
type bulkLoader struct {
	stages     []*stage
	drain      <-chan struct{}
	intake     *intake
	work       *workList
	ownership  *ownershipFilter
	checkpoint *checkpointer
	changes    *changeLog
	progress   *Progress
	report     *Report
	// await is run.await.
	await func(context.Context, func(context.Context) error) error

	// pending and loads are indexed like stages. A load is nil until it has a task.
	pending       [][]*task
	loads         []*openBulkLoad
	staged        stagedKeys
	conflictCount int
	// isDisabled is true in an interimPass, which defers the tasks of BulkOnly steps.
	isDisabled bool
}

// stagedKeys has the source keys and target keys of the rows in bulk loads
// that have no results yet, and the lookup values that those rows may satisfy.
type stagedKeys map[lockKey]struct{}

func newSourceLockKey(key record.Key) lockKey {
	const seed = math.MaxUint64 // No ledger.KeySpace has this value.
	return lockKey(xxh3.HashStringSeed(string(key), seed))
}

// addItem adds the keys of one row. It omits those of an appended row, because such a load has no size limit.
func (s stagedKeys) addItem(spec *ledger.WriteSpec, item *ledger.IntentItem, includesSourceKey bool) {
	if includesSourceKey && !spec.Appends {
		s.addSourceKey(item.Key)
	}
	if !item.IsInsert() {
		s[newTargetLockKey(spec.KeySpace, item.TargetKey)] = struct{}{}
	}
	for _, miss := range item.Misses {
		s[newQueryLockKey(miss.LookupSpec, miss.Query)] = struct{}{}
	}
}

func (s stagedKeys) addPart(part *ledger.BulkPart, includesSourceKeys bool) {
	for i := range part.Items {
		s.addItem(&part.Spec, &part.Items[i], includesSourceKeys)
	}
}

func (s stagedKeys) addSourceKey(key record.Key) { s[newSourceLockKey(key)] = struct{}{} }

func (s stagedKeys) containsSourceKey(key record.Key) bool {
	_, ok := s[newSourceLockKey(key)]
	return ok
}

// An openBulkLoad is a bulk load that has not been prepared.
type openBulkLoad struct {
	BulkLoad
	intentID uint64
	rowCount int
	isFull   bool
	// partItems are the rows that no saved ledger.BulkPart lists yet.
	partItems []ledger.IntentItem
	partBytes int
}

func (b *bulkLoader) addTask(t *task) {
	b.pending[t.stage.index] = append(b.pending[t.stage.index], t)
}

// removeTasks removes and returns the pending tasks that match.
func (b *bulkLoader) removeTasks(matches func(*task) bool) []*task {
	var removed []*task
	for i := range b.pending {
		removed = append(removed, extractTasks(&b.pending[i], matches)...)
	}
	return removed
}

func (b *bulkLoader) hasWork(s *stage) bool { return len(b.pending[s.index]) > 0 }

func (b *bulkLoader) hasFullChunk(s *stage) bool { return len(b.pending[s.index]) >= bulkChunkSize }

func (b *bulkLoader) hasBackpressure() bool { return slices.ContainsFunc(b.stages, b.hasFullChunk) }

func (b *bulkLoader) hasLoads() bool {
	return slices.ContainsFunc(b.loads, func(load *openBulkLoad) bool { return load != nil })
}

// deferIfConflicting defers a task that must come after a row in one of the
// loads, and reports whether it did.
func (b *bulkLoader) deferIfConflicting(t *task) bool {
	_, isStaged := b.staged[t.lockKey]
	if !isStaged && (!b.isDisabled || t.stage.bulkMode != BulkOnly) {
		return false
	}
	b.conflictCount++
	if b.conflictCount > maxBulkConflicts {
		b.intake.stopAfterBlock(b.intake.blockCount)
	}
	b.work.deferTask(t)
	return true
}

// flushTasks adds the pending tasks of step s to its load, and defers them.
func (b *bulkLoader) flushTasks(ctx context.Context, s *stage) error {
	if b.loads[s.index] == nil {
		opened, err := s.Write.BeginBulkLoad(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		b.loads[s.index] = &openBulkLoad{BulkLoad: opened, intentID: b.checkpoint.newIntentID()}
	}
	load := b.loads[s.index]
	tasks, err := b.ownership.filterTasks(ctx, s, b.pending[s.index])
	if err != nil {
		return err
	}
	b.pending[s.index] = nil
	for _, t := range tasks {
		if err := b.addRow(load, t); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		// The next pass needs the lookup results that led to the write.
		if t.record.History.Contains(func(o ledger.Operation) bool { return o.State == ledger.LookupDone }) {
			b.checkpoint.updateHistory(t.record)
		}
		b.work.deferTask(t)
	}
	if load.partBytes < maxPartBytes {
		return nil
	}
	return b.savePart(ctx, s, load)
}

// addRow adds the change of t to load. If the load is full, it stops the backlog instead.
func (b *bulkLoader) addRow(load *openBulkLoad, t *task) error {
	if !load.isFull {
		added, err := load.Add(t.diff.Values)
		if err != nil {
			return err
		}
		load.isFull = !added
	}
	if load.isFull {
		b.intake.reader.stopBacklog()
		return nil
	}
	item := t.newIntentItem()
	b.staged.addItem(&t.stage.writeOptions.WriteSpec, &item, true)
	if t.record.isPriority {
		b.staged.addSourceKey(item.Key) // This pass reads the record again, and must not append it twice.
	}
	if !t.stage.writeOptions.KeyMayCollide && !t.stage.writeOptions.KeyIsInexact {
		item.TargetKey = "" // No other row has it, so the source key is enough to order the writes.
	}
	load.partItems = append(load.partItems, item)
	load.partBytes += t.record.sizeBytes / len(t.record.tasks)
	load.rowCount++
	b.progress.BulkRowCount.Add(1)
	return nil
}

func (b *bulkLoader) savePart(ctx context.Context, s *stage, load *openBulkLoad) error {
	b.checkpoint.putIntent(&ledger.BulkPart{
		ID: b.checkpoint.newIntentID(), BulkID: load.intentID, Spec: s.writeOptions.WriteSpec, Items: load.partItems,
		Origin: b.changes.newOrigin(s),
	})
	load.partItems, load.partBytes = nil, 0
	return b.checkpoint.save(ctx)
}

// prepareLoads prepares each load and stores its commit token. It abandons a load
// for which batches are better, and the next pass sends its records in batches.
// Past the failure limit that pass would send nothing, so small loads are kept.
func (b *bulkLoader) prepareLoads(ctx context.Context, limitReached bool) error {
	var kept []*stage
	for _, s := range b.stages {
		load := b.loads[s.index]
		if load == nil || load.rowCount == 0 && s.bulkMode == BulkOnly {
			continue
		}
		isSmall := load.rowCount < minBulkRows && !load.isFull && !limitReached
		if load.rowCount == 0 || s.bulkMode == BulkIfLarge && isSmall {
			s.bulkMode = BulkNever
			continue
		}
		// An interim pass learns the rows of the loads, and the intent IDs in use, from the saved parts.
		if err := b.savePart(ctx, s, load); err != nil {
			return err
		}
		kept = append(kept, s)
	}
	for _, s := range kept {
		if err := b.prepareLoad(ctx, s, b.loads[s.index]); err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkLoader) prepareLoad(ctx context.Context, s *stage, load *openBulkLoad) error {
	b.progress.AwaitingBulk.Store(true)
	var commitToken []byte
	err := b.await(ctx, func(ctx context.Context) (err error) {
		commitToken, err = retryWithBackoff(ctx, b.drain, load.Prepare)
		return err
	})
	if s.bulkMode == BulkIfLarge && fault.Is(err, fault.Config) {
		s.bulkMode = BulkNever
		return nil
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	if s.bulkMode == BulkPreferred {
		s.bulkMode = BulkIfLarge // A few remaining rows do not justify another load.
	}
	b.report.Steps[s.index].Batches++
	b.checkpoint.putIntent(&ledger.BulkIntent{
		ID: load.intentID, Spec: s.writeOptions.WriteSpec, CommitToken: commitToken,
	})
	return b.checkpoint.save(ctx)
}

func (b *bulkLoader) closeLoads() {
	for _, load := range b.loads {
		if load != nil {
			_ = load.Close() // A failure leaves only temporary files.
		}
	}
}
