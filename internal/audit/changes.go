// Package audit lists a job's past runs and the changes that they made. It reads only the state, so it needs no
// secret, and its memory does not grow with the log.
package audit

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/redact"
	"syncd/internal/state"
)

// A Change is what one write did to one field. A create and a delete have no Field, Old or New.
type Change struct {
	Run    string    `json:"run"`
	Time   time.Time `json:"time"`
	Key    string    `json:"key"`
	Step   string    `json:"step"`
	Object string    `json:"object"`
	ID     string    `json:"id"`
	Action string    `json:"action"`
	Field  string    `json:"field"`
	// Old and New are nil for NULL. Old is also nil if IsOldUnknown.
	Old          *string `json:"old"`
	New          *string `json:"new"`
	IsOldUnknown bool    `json:"old_unknown,omitzero"`
	// IsUnconfirmed is true if the write had no response, so the target may not have applied it.
	IsUnconfirmed bool `json:"unconfirmed,omitzero"`
	// BlockID is the state.ChangeBlock.ID of a result of ReadChanges.
	BlockID uint64 `json:"-"`
}

// NewChange returns the Change for one field of logged. field is zero if logged has none.
func NewChange(origin *ledger.ChangeOrigin, logged *ledger.LoggedChange, field ledger.FieldChange) Change {
	return Change{
		Run: origin.Run, Time: origin.Time.UTC(), Key: logged.Key.String(), Step: origin.StepName,
		Object: redact.String(origin.Object), ID: logged.RecordID, Action: logged.Action.String(),
		Field: field.Field, Old: FormatNullable(field.Old), New: FormatNullable(field.New),
		IsOldUnknown: field.Old.Kind == record.Absent, IsUnconfirmed: logged.IsUnconfirmed,
	}
}

// FormatNullable returns the redacted text of value, or nil if it is NULL or absent.
func FormatNullable(value record.Value) *string {
	if value.IsNullOrAbsent() {
		return nil
	}
	return new(redact.String(value.String()))
}

// A Filter selects changes. The zero value selects all.
type Filter struct {
	Run string
	Key record.Key
	// Field is compared without regard to letter case.
	Field string
	// AfterBlockID, if set, excludes the changes whose BlockID is from 1 up to it.
	AfterBlockID uint64
}

// ReadChanges yields the selected changes, oldest first. A write that was sent again occurs once.
func ReadChanges(ctx context.Context, job *state.Job, filter Filter) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		blockFilter := state.ChangeFilter{Run: filter.Run, Key: filter.Key, AfterID: filter.AfterBlockID}
		for block, err := range ReadBlocks(ctx, job, blockFilter) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			for _, logged := range block.Changes {
				fields := logged.Fields
				if len(fields) == 0 {
					fields = []ledger.FieldChange{{}}
				}
				for _, field := range fields {
					if filter.Field != "" && !strings.EqualFold(field.Field, filter.Field) {
						continue
					}
					change := NewChange(&block.ChangeOrigin, &logged, field)
					change.BlockID = block.ID
					if !yield(change, nil) {
						return
					}
				}
			}
		}
	}
}

// ReadBlocks is state.Job.ReadChanges without the unconfirmed changes that were repeated, by any run.
func ReadBlocks(ctx context.Context, job *state.Job, filter state.ChangeFilter) iter.Seq2[state.ChangeBlock, error] {
	return func(yield func(state.ChangeBlock, error) bool) {
		for block, err := range job.ReadChanges(ctx, filter) {
			if err == nil && block.ID != 0 {
				err = removeRepeatedChanges(ctx, job, block)
			}
			if !yield(block, err) || err != nil {
				return
			}
		}
	}
}

// removeRepeatedChanges removes each unconfirmed change of block that the next write of its record repeats.
func removeRepeatedChanges(ctx context.Context, job *state.Job, block state.ChangeBlock) error {
	// pending has the indexes in block.Changes of the unconfirmed changes whose next write is not yet known.
	pending, isRepeated := map[record.Key][]int{}, map[int]bool{}
	compareWithPending := func(origin *ledger.ChangeOrigin, later *ledger.LoggedChange) {
		if origin.Object != block.Object || later.Action == ledger.Keep {
			return
		}
		pending[later.Key] = slices.DeleteFunc(pending[later.Key], func(index int) bool {
			earlier := &block.Changes[index]
			if earlier.Item != later.Item || earlier.RecordID != "" && earlier.RecordID != later.RecordID {
				return false
			}
			isRepeated[index] = origin.Step == block.Step && earlier.Action == later.Action &&
				slices.Equal(earlier.Fields, later.Fields)
			return isRepeated[index] || origin.Run != block.Run
		})
		if len(pending[later.Key]) == 0 {
			delete(pending, later.Key)
		}
	}

	filter := state.ChangeFilter{AfterID: block.ID}
	for index, change := range block.Changes {
		compareWithPending(&block.ChangeOrigin, &change)
		if !change.IsUnconfirmed {
			continue
		}
		pending[change.Key] = append(pending[change.Key], index)
		if filter.FirstKey == "" || change.Key < filter.FirstKey {
			filter.FirstKey = change.Key
		}
		filter.LastKey = max(filter.LastKey, change.Key)
	}
	if len(pending) > 0 {
		for later, err := range job.ReadChanges(ctx, filter) {
			if err != nil {
				return err
			}
			for i := range later.Changes {
				compareWithPending(&later.ChangeOrigin, &later.Changes[i])
			}
			if len(pending) == 0 {
				break
			}
		}
	}

	kept := block.Changes[:0]
	for index, change := range block.Changes {
		if !isRepeated[index] {
			kept = append(kept, change)
		}
	}
	block.Changes = kept
	return nil
}
