package batch

import (
	"slices"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A lookupExecutor runs the tasks of lookup steps.
type lookupExecutor struct {
	runNumber     uint64
	passStartedAt time.Time
	rivals        *RivalWrites
	locks         *keyLocks
	work          *workList
	batcher       *batcher
	bulk          *bulkLoader
	unconfirmed   *unconfirmedWrites
}

// start builds the query of t and locks its value. Locking before the request
// looks each value up once, and lets no write make a miss stale in transit.
func (e *lookupExecutor) start(t *task) {
	query, err := t.stage.Lookup.BuildQuery(&t.record.Record)
	if err != nil || query.Values == nil {
		e.work.endTask(t, err)
		return
	}
	t.query, t.lockKey = query, newQueryLockKey(t.stage.lookupOptions.Spec, query)
	holdsMissLock := slices.ContainsFunc(t.record.missLocks, func(miss missLock) bool { return miss.key == t.lockKey })
	if holdsMissLock || e.locks.acquire(t) {
		e.resolve(t)
	}
}

// resolve ends t with a result from its history or the cache, or else queues it
// for a request. The record holds the lock.
func (e *lookupExecutor) resolve(t *task) {
	stored, ok := t.record.History.Get(newLookupKey(t))
	if ok && e.isReusable(t, stored) {
		e.endLookup(t, stored.Matches)
		return
	}
	if matches, ok := t.stage.cache.get(t.query.Key); ok {
		e.recordMatches(t, matches)
		return
	}
	e.batcher.addTask(t)
}

func newLookupKey(t *task) ledger.OperationKey {
	options := &t.stage.lookupOptions
	return ledger.OperationKey{Step: options.Step, Item: ledger.NewLookupItemID(options.Spec, t.query.Key)}
}

// isReusable reports whether a stored result replaces the lookup. A record that
// has written because of a result keeps it, or it would find its own write and
// take other steps. Any other result is valid within its run and version.
func (e *lookupExecutor) isReusable(t *task, stored ledger.Operation) bool {
	isSameVersion := stored.Version == t.record.Version
	if !t.stage.precedesWrite {
		return isSameVersion && stored.Run == e.runNumber
	}
	// A newer version keeps a miss too, because it has the remaining steps to run.
	return t.record.History.IsFollowedByWrite(stored) && (isSameVersion || len(stored.Matches) == 0)
}

// applyResponse ends the tasks of a successful request.
func (e *lookupExecutor) applyResponse(req *request) {
	for i, t := range req.tasks {
		matches := req.matches[i]
		// After a write step, a miss may be older than another record's write.
		if len(matches) > 0 || !req.stage.followsWrite {
			req.stage.cache.put(t.query.Key, matches)
		}
		e.recordMatches(t, matches)
	}
}

// recordMatches stores a new result in the history and ends t, unless the result is inconclusive.
func (e *lookupExecutor) recordMatches(t *task, matches []record.Row) {
	if t.stage.precedesWrite && e.deferIfInconclusive(t, len(matches) > 0) {
		return
	}
	t.record.History.RecordLookup(ledger.Lookup{
		OperationKey: newLookupKey(t), Object: t.stage.lookupOptions.Object,
		Version: t.record.Version, Run: e.runNumber, Matches: matches,
	})
	e.endLookup(t, matches)
}

// deferIfInconclusive defers a miss that a pending write, of this job or another, may be about to turn into a match.
// It also defers a match that may be adopted while the row that created the record does not yet own it.
func (e *lookupExecutor) deferIfInconclusive(t *task, isMatch bool) bool {
	conflict, ok := e.unconfirmed.findByLockKey(t.lockKey)
	if ok && conflict.sourceKey != t.record.Key && (!isMatch || t.stage.precedesAdoption) {
		e.work.deferTaskUntil(t, conflict.expiresAt)
		return true
	}
	if isMatch {
		return false
	}
	if until, ok := e.rivals.findBlocking(t, e.passStartedAt); ok {
		e.work.deferTaskUntil(t, until)
		return true
	}
	return e.bulk.deferIfConflicting(t)
}

// endLookup ends t with its result. For a miss that precedes a write, the lock
// passes from the task to its record.
func (e *lookupExecutor) endLookup(t *task, matches []record.Row) {
	t.matches = matches
	if t.stage.precedesWrite && len(matches) == 0 && t.holdsLock {
		t.holdsLock = false
		t.record.missLocks = append(t.record.missLocks, missLock{key: t.lockKey, lookup: t.stage, query: t.query})
		if t.stage.ForEach != nil {
			// Items with the same value would wait for their own record.
			for _, sameValue := range e.locks.removeWaiters(t.lockKey, t.record) {
				e.work.endTask(sameValue, nil)
			}
		}
	}
	e.work.endTask(t, nil)
}
