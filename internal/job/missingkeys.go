package job

import (
	"context"
	"slices"
	"strings"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// missingKeyChunkSize is the maximum number of missing keys that are in memory.
const missingKeyChunkSize = 50_000

// A missingKeyFinder finds the keys that are in the ledger and no longer in the source.
type missingKeyFinder struct {
	state      *state.Job
	source     poll.RowReader
	keyColumns []string
	// includesExcluded is true if a row that `where` excludes counts as missing.
	includesExcluded bool
	// presentReadTime is the share of markKeys' time in the source that went to keys which it has.
	presentReadTime time.Duration
}

// A missingKey is a key that the source does not have, with the records that it was written to.
type missingKey struct {
	key     record.Key
	since   time.Time
	records []targetRecord
}

// A targetRecord identifies a record in a target.
type targetRecord struct {
	object ledger.ObjectID
	id     string
}

func isMissing(entry *ledger.Entry) bool { return !entry.MissingSince().IsZero() }

// markKeys asks the source for the keys that isCandidate selects, and stores which are missing at now. It
// returns the number of keys in the ledger that are neither tombstones nor skipped.
func (f *missingKeyFinder) markKeys(
	ctx context.Context, isCandidate func(*ledger.Entry) bool, now time.Time,
) (knownCount int, err error) {
	selectKey := func(entry *ledger.Entry) bool {
		if entry.IsTombstone() || entry.Status() == ledger.Skipped {
			return false
		}
		knownCount++
		return isCandidate(entry) && !isSubstituteKey(entry.Key(), f.keyColumns)
	}
	err = f.visitChunks(ctx, selectKey, func(chunk []missingKey) error {
		keys, isPresent := make([]record.Key, len(chunk)), make([]bool, len(chunk))
		for i, candidate := range chunk {
			keys[i] = candidate.key
		}
		startedAt, presentCount := time.Now(), 0
		err := f.source.ReadKeys(ctx, poll.Request{Columns: f.keyColumns}, keys, func(match poll.Match) error {
			if !f.includesExcluded || !match.ExcludedByWhere {
				isPresent[match.KeyIndex] = true
				presentCount++
			}
			return nil
		})
		if err != nil {
			return err
		}
		f.presentReadTime += time.Since(startedAt) * time.Duration(presentCount) / time.Duration(len(keys))
		return f.state.MarkMissingKeys(ctx, keys, isPresent, now)
	})
	return knownCount, err
}

// visitUnsharedKeys calls visit with each key that isSelected selects, unless a key that it does not
// select was written to one of the same records.
func (f *missingKeyFinder) visitUnsharedKeys(
	ctx context.Context, isSelected func(*ledger.Entry) bool, visit func(missingKey) error,
) error {
	return f.visitChunks(ctx, isSelected, func(chunk []missingKey) error {
		isShared := map[targetRecord]bool{}
		for _, missing := range chunk {
			for _, written := range missing.records {
				isShared[written] = false
			}
		}
		for entry, err := range f.state.ReadAllEntries(ctx) {
			if err != nil {
				return err
			}
			if entry.IsTombstone() || isSelected(entry) {
				continue
			}
			for _, written := range listWrittenRecords(entry) {
				if _, ok := isShared[written]; ok {
					isShared[written] = true
				}
			}
		}
		for _, missing := range chunk {
			if slices.ContainsFunc(missing.records, func(written targetRecord) bool { return isShared[written] }) {
				continue
			}
			if err := visit(missing); err != nil {
				return err
			}
		}
		return nil
	})
}

// visitChunks calls visit with the keys that isSelected selects, in chunks that are not empty.
func (f *missingKeyFinder) visitChunks(
	ctx context.Context, isSelected func(*ledger.Entry) bool, visit func([]missingKey) error,
) error {
	var chunk []missingKey
	for entry, err := range f.state.ReadAllEntries(ctx) {
		if err != nil {
			return err
		}
		if !isSelected(entry) {
			continue
		}
		chunk = append(chunk, missingKey{cloneKey(entry.Key()), entry.MissingSince(), listWrittenRecords(entry)})
		if len(chunk) == missingKeyChunkSize {
			if err := visit(chunk); err != nil {
				return err
			}
			chunk = nil
		}
	}
	if len(chunk) == 0 {
		return nil
	}
	return visit(chunk)
}

func listWrittenRecords(entry *ledger.Entry) []targetRecord {
	var records []targetRecord
	for operation := range entry.History().All() {
		if operation.RecordID != "" && !operation.Deleted {
			records = append(records, targetRecord{operation.Object, strings.Clone(operation.RecordID)})
		}
	}
	return records
}
