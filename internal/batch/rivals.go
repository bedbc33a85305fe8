package batch

import (
	"iter"
	"slices"
	"strings"
	"time"

	"syncd/internal/ledger"
)

// rivalRecheckInterval is the delay before a record that waits for another job's next run is tried again.
const rivalRecheckInterval = 30 * time.Second

// RivalWrites are the open intents of other jobs that look up and create records of the same objects. While one may
// still create a record, a lookup that finds nothing is not conclusive. The zero value has none.
type RivalWrites struct {
	// byObject is indexed by the object's ID in the job that runs.
	byObject map[ledger.ObjectID][]rivalWrite
}

// A rivalWrite is the rows of an intent that one lookup did not find.
type rivalWrite struct {
	// fields is the result of getMatchedFields.
	fields string
	// isInsertByQueryKey is false for a keyed write, which its job sends again even after expiresAt.
	isInsertByQueryKey map[string]bool
	// expiresAt is zero for a part of a bulk load, which may be committed at any time.
	expiresAt time.Time
}

// Add reads the intents of another job for the object that has the ID rivalObject there, and ownObject in this job.
func (w *RivalWrites) Add(intents iter.Seq2[ledger.Intent, error], rivalObject, ownObject ledger.ObjectID) error {
	var writes []rivalWrite
	for intent, err := range intents {
		if err != nil {
			return err
		}
		switch intent := intent.(type) {
		case *ledger.BulkPart:
			if intent.Spec.Object == rivalObject {
				writes = append(writes, listRivalWrites(intent.Items, time.Time{})...)
			}
		case *ledger.BatchIntent:
			if intent.Spec.Object == rivalObject {
				writes = append(writes, listRivalWrites(intent.Items, intent.ExpiresAt)...)
			}
		}
	}
	if w.byObject == nil {
		w.byObject = map[ledger.ObjectID][]rivalWrite{}
	}
	w.byObject[ownObject] = append(w.byObject[ownObject], writes...)
	return nil
}

func listRivalWrites(items []ledger.IntentItem, expiresAt time.Time) []rivalWrite {
	var writes []rivalWrite
	for _, item := range items {
		for _, miss := range item.Misses {
			fields := getMatchedFields(miss.LookupSpec)
			index := slices.IndexFunc(writes, func(write rivalWrite) bool { return write.fields == fields })
			if index < 0 {
				index = len(writes)
				writes = append(writes, rivalWrite{fields, map[string]bool{}, expiresAt})
			}
			writes[index].isInsertByQueryKey[miss.Query.Key] = item.IsInsert()
		}
	}
	return writes
}

// getMatchedFields returns the part of a lookup spec that follows the connection ID and the object.
func getMatchedFields(lookupSpec string) string {
	parts := strings.SplitN(lookupSpec, "\x00", 3)
	return parts[len(parts)-1]
}

// findBlocking returns until when a miss of lookup task t is inconclusive, in a pass that began at passStartedAt.
func (w *RivalWrites) findBlocking(t *task, passStartedAt time.Time) (until time.Time, ok bool) {
	options := &t.stage.lookupOptions
	for _, write := range w.byObject[options.Object] {
		isInsert, hasQuery := write.isInsertByQueryKey[t.query.Key]
		isComparable := write.fields == getMatchedFields(options.Spec)
		mayMatch := hasQuery || !isComparable
		switch {
		case mayMatch && write.expiresAt.IsZero(), isComparable && hasQuery && !isInsert:
			return time.Now().Add(rivalRecheckInterval), true
		case mayMatch && write.expiresAt.After(passStartedAt):
			return write.expiresAt, true
		}
	}
	return time.Time{}, false
}
