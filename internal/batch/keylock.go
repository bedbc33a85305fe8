package batch

import (
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"

	"syncd/internal/ledger"
)

// A lockKey is the hash of a target key that is written, or of a value that is looked up.
type lockKey uint64

// newTargetLockKey ignores accents and the case of all letters, so that the keys which a collation may equate are
// written one after the other.
func newTargetLockKey(space ledger.KeySpace, targetKey string) lockKey {
	if strings.ContainsFunc(targetKey, func(r rune) bool { return r > unicode.MaxASCII }) {
		targetKey = strings.Map(foldLetter, norm.NFKD.String(targetKey))
	}
	return lockKey(xxh3.HashStringSeed(targetKey, uint64(space)))
}

func foldLetter(r rune) rune {
	if unicode.Is(unicode.Mn, r) {
		return -1
	}
	return unicode.ToLower(r)
}

func newQueryLockKey(lookupSpec string, query ledger.Query) lockKey {
	return lockKey(ledger.NewLookupItemID(lookupSpec, query.Key))
}

// keyLocks serializes the tasks that have the same lockKey, first in, first out.
// No request therefore has a key twice, and no two requests race for a record.
type keyLocks struct {
	// waiters has an entry, usually empty, for each lock that is held.
	waiters map[lockKey][]*task
	// waiterCounts is the number of waiting tasks by step index.
	waiterCounts []int
}

func newKeyLocks(stepCount int) *keyLocks {
	return &keyLocks{waiters: map[lockKey][]*task{}, waiterCounts: make([]int, stepCount)}
}

// acquire gives t its lock and reports true, or makes t wait for it.
func (l *keyLocks) acquire(t *task) bool {
	waiters, isHeld := l.waiters[t.lockKey]
	if !isHeld {
		l.waiters[t.lockKey] = nil
		t.holdsLock = true
		return true
	}
	l.waiters[t.lockKey] = append(waiters, t)
	l.waiterCounts[t.stage.index]++
	return false
}

// release passes a held lock to its oldest waiter and returns that task, or nil if there is none.
func (l *keyLocks) release(key lockKey) *task {
	waiters := l.waiters[key]
	if len(waiters) == 0 {
		delete(l.waiters, key)
		return nil
	}
	next := popFront(&waiters)
	l.waiters[key] = waiters
	l.waiterCounts[next.stage.index]--
	next.holdsLock = true
	return next
}

// removeWaiters removes and returns the tasks of r that wait for a lock.
func (l *keyLocks) removeWaiters(key lockKey, r *activeRecord) []*task {
	waiters := l.waiters[key]
	removed := extractTasks(&waiters, func(t *task) bool { return t.record == r })
	for _, t := range removed {
		l.waiters[key] = waiters
		l.waiterCounts[t.stage.index]--
	}
	return removed
}

// hasWaitersUpTo reports whether a task waits at the step with the given index or an earlier one.
func (l *keyLocks) hasWaitersUpTo(stepIndex int) bool {
	return slices.Max(l.waiterCounts[:stepIndex+1]) > 0
}

// findNewestWaiter returns a waiting task of the record with the highest version, or nil.
func (l *keyLocks) findNewestWaiter() *task {
	var newest *task
	for _, waiters := range l.waiters {
		for _, t := range waiters {
			if newest == nil || t.record.Version > newest.record.Version {
				newest = t
			}
		}
	}
	return newest
}

// extractTasks removes from list the tasks that match, and returns them in order.
func extractTasks(list *[]*task, matches func(*task) bool) []*task {
	var extracted []*task
	*list = slices.DeleteFunc(*list, func(t *task) bool {
		if !matches(t) {
			return false
		}
		extracted = append(extracted, t)
		return true
	})
	return extracted
}

// A missLock is the lock on a value that a record looked up and did not find.
// The record keeps it until its write to that object has ended, so that the next
// record with the value finds what was written and creates no duplicate.
type missLock struct {
	key    lockKey
	lookup *stage
	query  ledger.Query
}

// classifyWrite returns whether the lookup that missed would find the row of a write task.
func (m missLock) classifyWrite(t *task) ledger.Visibility {
	if m.lookup.lookupOptions.Object != t.stage.writeOptions.Object {
		return ledger.NotDetectable
	}
	queryKey, ok := t.stage.Write.BuildQueryKey(m.lookup.lookupOptions.Spec, t.change.Values)
	switch {
	case !ok:
		return ledger.MaybeFound
	case queryKey == m.query.Key:
		return ledger.AlwaysFound
	}
	return ledger.NotDetectable
}
