package batch

import (
	"context"
	"slices"
	"sort"
	"strings"
	"time"
)

// maxLockRetryWait is how long a request in flight and a retry of lock conflicts keep each other waiting.
// It exceeds the 10 seconds for which Salesforce waits for a row lock.
const maxLockRetryWait = 15 * time.Second

// A batcher groups the tasks of each step into requests, and passes those to the dispatcher.
type batcher struct {
	stages     []*stage
	dispatcher *dispatcher
	ownership  *ownershipFilter
	// queues is indexed like stages.
	queues []taskQueue
}

// A taskQueue is the tasks and requests of one step.
type taskQueue struct {
	ready []*task
	// lockConflicts are the writes that failed because the target had a row locked.
	lockConflicts []*task
	// requestCount is the number of requests in the dispatcher.
	requestCount int
	// isRetryingLockConflicts is true while the step's one request is a retry of lockConflicts.
	isRetryingLockConflicts bool
}

func (b *batcher) addTask(t *task) {
	queue := &b.queues[t.stage.index]
	queue.ready = insertTask(queue.ready, t)
}

// insertTask inserts t after the tasks whose records have no later sendBy.
func insertTask(tasks []*task, t *task) []*task {
	index := sort.Search(len(tasks), func(i int) bool { return tasks[i].record.sendBy.After(t.record.sendBy) })
	return slices.Insert(tasks, index, t)
}

func (b *batcher) addLockConflict(t *task) {
	t.lockConflictCount++
	queue := &b.queues[t.stage.index]
	queue.lockConflicts = append(queue.lockConflicts, t)
}

// removeTasks removes and returns the ready tasks that match.
func (b *batcher) removeTasks(matches func(*task) bool) []*task {
	var removed []*task
	for i := range b.queues {
		removed = append(removed, extractTasks(&b.queues[i].ready, matches)...)
	}
	return removed
}

// hasWork reports whether step s has a task or a request.
func (b *batcher) hasWork(s *stage) bool {
	queue := &b.queues[s.index]
	return len(queue.ready)+len(queue.lockConflicts)+queue.requestCount > 0
}

// isThrottled reports whether step s is limited to one request, and has one.
// That is so after an unconfirmed insert, and around a retry of lock conflicts. A request with no response
// counts only for maxLockRetryWait.
func (b *batcher) isThrottled(s *stage) bool {
	queue := &b.queues[s.index]
	hasLockRetry := queue.isRetryingLockConflicts || len(queue.lockConflicts) >= s.batchSize
	return (s.health.unconfirmedRequestCount > 0 || hasLockRetry) && b.mayHoldLocks(s)
}

// mayHoldLocks reports whether step s has a request that has not been in flight for maxLockRetryWait.
func (b *batcher) mayHoldLocks(s *stage) bool {
	return b.queues[s.index].requestCount > b.dispatcher.countInFlight(s, maxLockRetryWait)
}

// hasBackpressure reports whether the first step that sends batches has more
// full ones than it can send soon.
func (b *batcher) hasBackpressure() bool {
	const batchesAhead = 2
	first := slices.IndexFunc(b.stages, (*stage).sendsBatches)
	if first < 0 {
		return false
	}
	s := b.stages[first]
	return len(b.queues[first].ready) >= (b.dispatcher.countFreeSlots(s)+batchesAhead)*s.batchSize
}

// shouldDispatch reports whether to send requests before more records are read.
// Writes wait until they fill the free slots, to share one checkpoint. A lookup
// needs no checkpoint, so one full batch is enough.
func (b *batcher) shouldDispatch() bool {
	fullBatches := 0
	for _, s := range b.stages {
		readyCount, freeSlots := len(b.queues[s.index].ready), b.dispatcher.countFreeSlots(s)
		if readyCount == 0 || readyCount < s.batchSize || freeSlots <= 0 || b.isThrottled(s) {
			continue
		}
		fullBatches += readyCount / s.batchSize
		if s.Lookup != nil || fullBatches >= freeSlots {
			return true
		}
	}
	return false
}

// buildRequests fills the free slots with requests of step s. A partial batch is
// held back while mayReceiveTasks reports true, until its first task is overdue.
func (b *batcher) buildRequests(ctx context.Context, s *stage, mayReceiveTasks func(*stage) bool) error {
	queue := &b.queues[s.index]
	for b.dispatcher.countFreeSlots(s) > 0 && !b.isThrottled(s) {
		preferConflicts := len(queue.lockConflicts) >= s.batchSize || len(queue.ready) < s.batchSize
		if len(queue.lockConflicts) > 0 && !b.mayHoldLocks(s) && preferConflicts {
			b.retryLockConflicts(s)
			continue
		}
		if len(queue.ready) == 0 {
			return nil
		}
		if len(queue.ready) < s.batchSize && !queue.ready[0].record.isOverdue() && mayReceiveTasks(s) {
			return nil
		}
		if err := b.buildRequest(ctx, s, takeBatch(&queue.ready, s.batchSize)); err != nil {
			return err
		}
	}
	return nil
}

func (b *batcher) buildRequest(ctx context.Context, s *stage, tasks []*task) error {
	tasks, err := b.ownership.filterTasks(ctx, s, tasks)
	if err != nil || len(tasks) == 0 {
		return err
	}
	b.addRequest(&request{stage: s, tasks: tasks})
	return nil
}

// addRequest passes a new request, for which there is a free slot, to the dispatcher.
func (b *batcher) addRequest(req *request) {
	s := req.stage
	req.retry = newRetryState(s.health)
	if s.health.unconfirmedRequestCount > 0 && !req.isRead() {
		b.scheduleRequest(req, computeBackoff(2*s.health.unconfirmedRequestCount))
		return
	}
	b.queues[s.index].requestCount++
	b.dispatcher.addReady(req)
}

// retryLockConflicts sends the children of one parent together, with no other
// request of the step to conflict with.
func (b *batcher) retryLockConflicts(s *stage) {
	queue := &b.queues[s.index]
	slices.SortStableFunc(queue.lockConflicts, func(x, y *task) int {
		return strings.Compare(x.change.ParentKey, y.change.ParentKey)
	})
	tasks := takeBatch(&queue.lockConflicts, s.batchSize)
	queue.isRetryingLockConflicts = true
	req := &request{stage: s, tasks: tasks, retry: newRetryState(s.health)}
	b.scheduleRequest(req, computeBackoff(int(tasks[0].lockConflictCount)-1))
}

// scheduleRequest passes req to the dispatcher, to be sent after delay.
func (b *batcher) scheduleRequest(req *request, delay time.Duration) {
	b.queues[req.stage.index].requestCount++
	b.dispatcher.addDelayed(req, delay)
}

// endRequest accounts for a request whose response has been received.
func (b *batcher) endRequest(req *request) {
	queue := &b.queues[req.stage.index]
	queue.requestCount--
	queue.isRetryingLockConflicts = false
	b.dispatcher.releaseSlot(req)
}

// takeBatch removes and returns the longest prefix of a non-empty list whose
// length is within batchSize and within the limitBatchSize of each of its tasks.
// Either all of them are redirected, or none is.
func takeBatch(list *[]*task, batchSize int) []*task {
	count, limit := 0, batchSize
	for _, t := range *list {
		limit = min(limit, limitBatchSize(batchSize, t.expiredCount))
		if count >= limit || (t.diff.RedirectID == "") != ((*list)[0].diff.RedirectID == "") {
			break
		}
		count++
	}
	batch := slices.Clone((*list)[:count])
	*list = slices.Delete(*list, 0, count)
	return batch
}
