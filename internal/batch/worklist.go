package batch

import (
	"slices"
	"time"
)

// A workList is how tasks end. Ending a task runs no further step: it only lists
// what can now proceed, and pipeline.runWorkList runs that. The call stack
// therefore stays flat, however long a chain of locks is.
type workList struct {
	locks *keyLocks
	// resumable records were suspended and have no open task left.
	resumable []*activeRecord
	// granted tasks were waiting for a lock and now hold it.
	granted []*task
}

func (w *workList) isEmpty() bool { return len(w.resumable) == 0 && len(w.granted) == 0 }

// endTask ends t and releases its lock. A non-nil err fails its record.
func (w *workList) endTask(t *task, err error) {
	t.err = err
	if t.holdsLock {
		t.holdsLock = false
		w.releaseLock(t.lockKey)
	}
	r := t.record
	r.openTaskCount--
	if r.openTaskCount == 0 && r.suspended {
		r.suspended = false
		w.resumable = append(w.resumable, r)
	}
}

// deferTask ends t without running it. Its record stays queued for a later pass.
func (w *workList) deferTask(t *task) {
	t.record.deferred = true
	w.endTask(t, nil)
}

// deferTaskUntil defers a task that must wait for an unconfirmed write to expire.
func (w *workList) deferTaskUntil(t *task, expiresAt time.Time) {
	t.record.blockedUntil = earliest(t.record.blockedUntil, expiresAt)
	w.deferTask(t)
}

// deferUntilAvailable defers tasks whose step is unavailable.
func (w *workList) deferUntilAvailable(tasks []*task) {
	for _, t := range tasks {
		t.record.awaited = t.stage
		w.deferTask(t)
	}
}

// releaseMissLocks releases the miss locks of r for which isObsolete reports true.
func (w *workList) releaseMissLocks(r *activeRecord, isObsolete func(missLock) bool) {
	r.missLocks = slices.DeleteFunc(r.missLocks, func(miss missLock) bool {
		if !isObsolete(miss) {
			return false
		}
		w.releaseLock(miss.key)
		return true
	})
}

func (w *workList) releaseLock(key lockKey) {
	next := w.locks.release(key)
	if next != nil {
		w.granted = append(w.granted, next)
	}
}

// breakDeadlock defers the newest record that waits for a lock. Records that each
// look up several values can come to wait for one another.
func (w *workList) breakDeadlock() {
	r := w.locks.findNewestWaiter().record
	for i := range r.tasks {
		for _, t := range w.locks.removeWaiters(r.tasks[i].lockKey, r) {
			w.deferTask(t)
		}
	}
}

// popFront removes and returns the first element of a non-empty list.
func popFront[T any](list *[]*T) *T {
	first := (*list)[0]
	(*list)[0] = nil
	*list = (*list)[1:]
	return first
}
