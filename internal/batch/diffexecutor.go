package batch

import (
	"context"
	"slices"
	"time"

	"syncd/internal/ledger"
)

// planChunkSize is the number of tasks that are compared together, so that they share one read of their owners.
const planChunkSize = 200

// A diffExecutor compares each write with its field state and, where that is not enough, with a before-image
// that it reads in batches. It passes on only the fields that have to be sent.
type diffExecutor struct {
	stages     []*stage
	work       *workList
	ownership  *ownershipFilter
	batcher    *batcher
	writes     *writeExecutor
	snapshots  *keySnapshots
	changes    *changeLog
	writeGate  WriteGate
	checkpoint *checkpointer
	// queues is indexed like stages.
	queues []diffQueue
}

// A diffQueue is the tasks of one step whose Diff is not yet known.
type diffQueue struct {
	// unplanned tasks have not been compared, and unread tasks wait for a read request.
	unplanned, unread []*task
	// readingCount is the number of tasks in read requests that have had no response.
	readingCount int
}

// addTask takes a write task that holds its lock.
func (e *diffExecutor) addTask(t *task) {
	if t.isInsert() || t.stage.writeOptions.Deletes {
		e.compare(t, &BeforeImage{})
		return
	}
	queue := &e.queues[t.stage.index]
	queue.unplanned = append(queue.unplanned, t)
}

// removeTasks removes and returns the waiting tasks that match.
func (e *diffExecutor) removeTasks(matches func(*task) bool) []*task {
	var removed []*task
	for i := range e.queues {
		queue := &e.queues[i]
		removed = slices.Concat(removed, extractTasks(&queue.unplanned, matches), extractTasks(&queue.unread, matches))
	}
	return removed
}

func (e *diffExecutor) hasWork(s *stage) bool {
	queue := &e.queues[s.index]
	return len(queue.unplanned)+len(queue.unread)+queue.readingCount > 0
}

func (e *diffExecutor) hasUnplannedTasks() bool {
	return slices.ContainsFunc(e.queues, func(queue diffQueue) bool { return len(queue.unplanned) > 0 })
}

func (e *diffExecutor) hasFullRead(s *stage) bool {
	unreadCount := len(e.queues[s.index].unread)
	return unreadCount > 0 && unreadCount >= s.writeOptions.Differ.ReadBatchSize()
}

// hasPriorityRead reports whether the next read of step s is for a priority record.
func (e *diffExecutor) hasPriorityRead(s *stage) bool {
	unread := e.queues[s.index].unread
	return len(unread) > 0 && unread[0].record.isPriority
}

// hasBackpressure reports whether the first step that sends batches has a full read to send.
func (e *diffExecutor) hasBackpressure() bool {
	first := slices.IndexFunc(e.stages, (*stage).sendsBatches)
	return first >= 0 && e.hasFullRead(e.stages[first])
}

// planTasks compares the unplanned tasks of each step that has at least minCount, a positive number.
func (e *diffExecutor) planTasks(ctx context.Context, minCount int) error {
	for _, s := range e.stages {
		queue := &e.queues[s.index]
		if len(queue.unplanned) < minCount {
			continue
		}
		tasks, err := e.ownership.filterTasks(ctx, s, queue.unplanned)
		if err != nil {
			return err
		}
		queue.unplanned = nil
		if err := e.readSurvivorOwners(ctx, s, tasks); err != nil {
			return err
		}
		for _, t := range tasks {
			isNew, err := e.snapshots.provesNew(ctx, t)
			if err != nil {
				return err
			}
			if isNew {
				e.compare(t, &BeforeImage{})
			} else {
				e.compare(t, nil)
			}
		}
	}
	return nil
}

// readSurvivorOwners sets the survivorOwner of each task whose diff has a SurvivorKey.
func (e *diffExecutor) readSurvivorOwners(ctx context.Context, s *stage, tasks []*task) error {
	var merged []*task
	var claims []ledger.Owner
	for _, t := range tasks {
		if t.diff.SurvivorKey != "" {
			merged = append(merged, t)
			claims = append(claims, ledger.Owner{TargetKey: t.diff.SurvivorKey, SourceKey: t.record.Key})
		}
	}
	if len(merged) == 0 {
		return nil
	}
	owners, err := e.ownership.owners.ReadOtherOwners(ctx, s.writeOptions.KeyIndex(), claims)
	if err != nil {
		return err
	}
	for i, t := range merged {
		t.survivorOwner = &owners[i]
	}
	return e.ownership.owners.ClearStaleOwners(ctx, owners)
}

// buildReads fills the free slots with read requests of step s. A partial batch is held back while
// mayReceiveTasks reports true. So that a before-image is fresh when its write is sent, no more
// records are read ahead than the slots can write at once.
func (e *diffExecutor) buildReads(s *stage, mayReceiveTasks func(*stage) bool) {
	queue, dispatcher := &e.queues[s.index], e.batcher.dispatcher
	for len(queue.unread) > 0 && dispatcher.countFreeSlots(s) > 0 && !e.batcher.isThrottled(s) {
		mayFill := !e.hasFullRead(s) && !queue.unread[0].record.isOverdue() && mayReceiveTasks(s)
		if mayFill || queue.readingCount >= dispatcher.slotCount*s.batchSize {
			return
		}
		count := min(len(queue.unread), s.writeOptions.Differ.ReadBatchSize())
		req := &request{stage: s, tasks: slices.Clone(queue.unread[:count]), readingCount: count}
		queue.unread = slices.Delete(queue.unread, 0, count)
		queue.readingCount += count
		e.batcher.addRequest(req)
	}
}

// endRead handles the response of a read request, unless it has failed.
func (e *diffExecutor) endRead(req *request) {
	e.queues[req.stage.index].readingCount -= req.readingCount
	if req.err != nil {
		return
	}
	if req.wasDelayed() && req.suspended == nil {
		// Only a write counts as a success of the step, but the read may be all that it needs.
		req.stage.health.failingSince = time.Time{}
	}
	now := time.Now()
	for _, t := range req.tasks {
		t.imageQuery, t.imageReadAt = t.diff.Query, now
	}
	// A redirected write needs another request than the others, so those come last.
	for _, isFollowed := range []bool{false, true} {
		for i, t := range req.tasks {
			if req.images[i].IsFollowed == isFollowed && !e.adoptTargetKey(t, req.images[i].TargetKey) {
				e.compare(t, &req.images[i])
			}
		}
	}
	if req.suspended != nil {
		resumeWrite(req.suspended, e.batcher)
	}
}

// repeatRead queues t, whose precondition has failed, to be read and compared again.
func (e *diffExecutor) repeatRead(t *task) {
	t.lockConflictCount++
	t.discardImage()
	e.queueRead(t)
}

// queueRead queues t, whose diff has a Query, for a read request.
func (e *diffExecutor) queueRead(t *task) {
	queue := &e.queues[t.stage.index]
	queue.unread = insertTask(queue.unread, t)
}

// adoptTargetKey reports whether the record of t has another target key than t. If so, it queues t again with that
// key, so that the record's owner is checked.
func (e *diffExecutor) adoptTargetKey(t *task, targetKey string) bool {
	if !t.stage.writeOptions.KeyIsInexact || targetKey == "" || targetKey == t.change.TargetKey || t.aliasKey != "" {
		return false
	}
	t.aliasKey, t.change.TargetKey = t.change.TargetKey, targetKey
	e.addTask(t)
	return true
}

// compare computes the Diff of t, and acts on it. image is nil if the record has not been read.
func (e *diffExecutor) compare(t *task, image *BeforeImage) {
	r := t.record
	var recordID string
	if image != nil && len(image.Records) > 0 && !image.IsFollowed {
		recordID = image.Records[0].ID
	}
	isMissing := image != nil && len(image.Records) == 0 && !t.isInsert() && !t.stage.writeOptions.Deletes
	if err := checkFormerRecord(t, recordID); err != nil || isMissing && t.isForUnwrittenRow() {
		e.work.endTask(t, err)
		return
	}
	r.Item = t.item.Value
	diff, err := t.stage.writeOptions.Differ.Diff(Comparison{
		Record: &r.Record, Change: &t.change, Baseline: e.findBaseline(t, recordID),
		IsShared: t.isShared, Image: image, SurvivorOwner: t.survivorOwner,
	})
	t.diff = diff
	switch {
	case err != nil, diff.IsSkipped:
		e.work.endTask(t, err)
	case diff.SurvivorKey != "":
		e.addTask(t)
	case diff.Query != nil:
		e.queueRead(t)
	default:
		e.releaseTask(t)
	}
}

// findBaseline returns the Comparison.Baseline of t. recordID is that of the record with its key, or "".
func (e *diffExecutor) findBaseline(t *task, recordID string) ledger.Baseline {
	r, write := t.record, t.write()
	baseline := r.History.FindBaseline(write, recordID)
	if recordID == "" && t.stage.writeOptions.TracksRecordOwners() && !t.stage.OnDelete {
		baseline = r.History.FindAdoptedBaseline(write, baseline)
	}
	if e.writeGate != nil && !baseline.HasRecord {
		operation, _ := r.History.Get(write.OperationKey())
		review := &baseline.Review
		review.IsSuspect = review.IsSuspect || e.writeGate.MayLackHistory(r.stored(), operation.Review)
	}
	return baseline
}

// releaseTask ends t or queues it to be sent. Every write of a step with a Differ passes through here
// before its intent is stored, with the old and new value of each field in t.diff.Edits.
func (e *diffExecutor) releaseTask(t *task) {
	r, diff := t.record, &t.diff
	if diff.HasRecord && r.History.ObserveFields(t.write(), diff.RecordID, diff.Observed) {
		e.checkpoint.updateHistory(r)
	}
	if diff.MayRevertEdits {
		r.History.MarkSuspect(t.write())
	}
	e.changes.addConflicts(t)
	if diff.Values == nil {
		e.writes.endUnchanged(t)
		return
	}
	if !t.isRefreshed && !admitTask(e.writeGate, t, e.work) {
		return
	}
	if diff.RedirectID != "" {
		t.change.BulkEligible = false
	}
	e.writes.queueTask(t)
}

// hasReadyUpdate reports whether an update of step s is waiting for its batch to fill.
func (e *diffExecutor) hasReadyUpdate(s *stage) bool {
	return slices.ContainsFunc(e.batcher.queues[s.index].ready, func(t *task) bool { return t.diff.HasRecord })
}
