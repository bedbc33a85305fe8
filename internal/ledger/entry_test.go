package ledger

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"syncd/internal/fault"
)

func TestEntryTransitions(t *testing.T) {
	now := time.Unix(1000, 0)
	complete := func(r Record) func(*Entry) bool {
		return func(e *Entry) bool {
			e.Complete(&r, now)
			return true
		}
	}
	markQueued := func(e *Entry) bool {
		e.MarkQueued(6)
		return true
	}
	known := []Status{Queued, Delivered, Filtered, Rejected, Dropped, Skipped, Invalidated, Deleted}
	all, rejected := append([]Status{Unknown}, known...), []Status{Rejected}
	setCompleted := func(status Status) func(*Entry) {
		return func(e *Entry) { e.status, e.hasReject, e.completedAt = status, status == Rejected, 1000 }
	}
	// From a status in allowed, a transition makes the change of expect. From any other it makes none.
	tests := map[string]struct {
		transition func(*Entry) bool
		allowed    []Status
		expect     func(*Entry)
	}{
		"MarkQueued":         {markQueued, all, func(e *Entry) { e.status, e.version, e.hasReject = Queued, 6, false }},
		"Complete":           {complete(Record{}), all, setCompleted(Delivered)},
		"Complete filtered":  {complete(Record{Filtered: true}), all, setCompleted(Filtered)},
		"Complete tombstone": {complete(Record{Tombstone: true, Filtered: true}), all, setCompleted(Deleted)},
		"Complete failure": {
			complete(Record{Tombstone: true, Failure: &fault.Failure{}}), all, setCompleted(Rejected),
		},
		"AllowRetry": {func(e *Entry) bool { return e.AllowRetry("") }, rejected, func(*Entry) {}},
		"Drop": {
			func(e *Entry) bool { return e.Drop("") }, rejected,
			func(e *Entry) { e.status, e.hasReject = Dropped, false },
		},
		"RequestResend": {(*Entry).RequestResend, known, func(e *Entry) { e.digest = noDigest }},
		"Requeue": {
			func(e *Entry) bool { return e.Requeue(7) }, rejected,
			func(e *Entry) { e.status, e.firstBlock = Queued, 7 },
		},
		"Invalidate": {
			(*Entry).Invalidate, []Status{Queued, Rejected},
			func(e *Entry) { e.status, e.digest, e.hasReject = Invalidated, noDigest, false },
		},
	}
	for name, test := range tests {
		for _, status := range all {
			subject := fmt.Sprintf("%s from %s", name, status)
			entry := Entry{key: "k", status: status, version: 5, digest: 11, lastRead: 3, hasReject: true}
			expected, isAllowed := entry, slices.Contains(test.allowed, status)
			if isAllowed {
				test.expect(&expected)
			}
			assertEqual(t, subject+": result", test.transition(&entry), isAllowed)
			assertEqual(t, subject, entry, expected)
		}
	}
}

func TestEntryTransitionsUpdateTheHistory(t *testing.T) {
	lookup := Operation{State: LookupDone}
	inDoubt := Operation{OperationKey: testKey, State: InDoubt}
	tests := map[string]struct {
		transition func(*Entry)
		expected   History
	}{
		"AllowRetry":                   {func(e *Entry) { e.AllowRetry(CodeInDoubt) }, newHistory(lookup, Operation{OperationKey: testKey})},
		"AllowRetry of another reject": {func(e *Entry) { e.AllowRetry("REFUSED") }, newHistory(lookup, inDoubt)},
		"Drop of another reject":       {func(e *Entry) { e.Drop(CodeKeyReused) }, newHistory(inDoubt)},
		"Drop": {
			func(e *Entry) { e.Drop(CodeInDoubt) },
			newHistory(Operation{OperationKey: testKey, State: Applied, Inserted: true}),
		},
		"Complete": {func(e *Entry) { e.Complete(&Record{History: e.History()}, time.Now()) }, newHistory(inDoubt)},
		"Complete failure": {
			func(e *Entry) { e.Complete(&Record{History: e.History(), Failure: &fault.Failure{}}, time.Now()) },
			newHistory(lookup, inDoubt),
		},
	}
	for name, test := range tests {
		entry := Entry{status: Rejected}
		entry.SetHistory(new(newHistory(lookup, inDoubt)))
		test.transition(&entry)
		assertEqual(t, name, entry.History(), test.expected)
	}
}

func TestObserve(t *testing.T) {
	const a, b, duplicate, tombstone = Digest(11), Digest(13), duplicateKeyDigest, TombstoneDigest
	delivered := func(digest Digest, read uint64) Entry {
		return Entry{status: Delivered, digest: digest, lastRead: read}
	}
	row := func(digest Digest, read uint64) Observation { return Observation{Digest: digest, Read: read} }
	tests := map[string]struct {
		entry          Entry
		observation    Observation
		expectedChange Change
		expectedEntry  Entry
	}{
		"new key":                  {Entry{}, row(a, 0), Changed, Entry{digest: a}},
		"new key before start":     {Entry{}, Observation{Digest: a, BeforeStart: true}, Unchanged, Entry{status: Skipped, digest: a}},
		"known key before start":   {delivered(a, 0), Observation{Digest: b, BeforeStart: true}, Changed, delivered(b, 0)},
		"same row":                 {delivered(a, 1), row(a, 0), Unchanged, delivered(a, 1)},
		"same row, tracked":        {delivered(a, 1), row(a, 2), Unchanged, delivered(a, 2)},
		"changed row, tracked":     {delivered(a, 1), row(b, 2), Changed, delivered(b, 2)},
		"resend requested":         {delivered(noDigest, 0), row(a, 0), Changed, delivered(a, 0)},
		"same row twice in a read": {delivered(a, 2), row(a, 2), Unchanged, delivered(a, 2)},
		"second row in a read":     {delivered(a, 2), row(b, 2), DuplicateKey, delivered(duplicate, 2)},
		"third row in a read": {
			delivered(duplicate, 2), row(a, 2), Unchanged, delivered(duplicate, 2),
		},
		"duplicate, next read": {delivered(duplicate, 2), row(a, 3), Changed, delivered(a, 3)},
		"tombstone": {
			delivered(a, 1), row(tombstone, 2), Changed, delivered(tombstone, 1),
		},
		"tombstone again": {
			delivered(tombstone, 1), row(tombstone, 2), Unchanged, delivered(tombstone, 1),
		},
		"same row, forced":          {delivered(a, 0), Observation{Digest: a, Force: true}, Changed, delivered(a, 0)},
		"omits what was NULL":       {delivered(a, 0), Observation{Digest: b, NullDigest: a}, Unchanged, delivered(a, 0)},
		"NULL for what was omitted": {delivered(b, 0), row(a, 0), Changed, delivered(a, 0)},
		"row after tombstone":       {delivered(tombstone, 1), row(a, 2), Changed, delivered(a, 2)},
	}
	for name, test := range tests {
		assertEqual(t, name+": change", test.entry.Observe(test.observation), test.expectedChange)
		assertEqual(t, name+": entry", test.entry, test.expectedEntry)
	}
}

func TestRowDigestsNeverEqualAReservedOne(t *testing.T) {
	assertEqual(t, "digests", []Digest{NewDigest(0), NewDigest(2), NewDigest(4)}, []Digest{1, 3, 5})
}

func TestIsQueuedAsSelectsTheCurrentCopy(t *testing.T) {
	entry := Entry{status: Queued, version: 5, firstBlock: 7}
	assertEqual(t, "current copy", entry.IsQueuedAs(5, 7), true)
	assertEqual(t, "older version", entry.IsQueuedAs(4, 7), false)
	assertEqual(t, "earlier block", entry.IsQueuedAs(5, 6), false)
	entry.status = Delivered
	assertEqual(t, "completed copy", entry.IsQueuedAs(5, 7), false)
}
