package job

import (
	"context"
	"math"
	"slices"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/state"
)

// A RejectSelector selects the rejects to retry or drop. The zero value selects
// all except the inserts in doubt: retrying one of those without a look at the
// target could create its record twice, and dropping one could lose the record.
type RejectSelector struct {
	// Keys, if not empty, selects the rejects with these keys, in doubt or not.
	Keys []record.Key
	// InDoubt selects only the inserts in doubt. It is ignored if Keys is set.
	InDoubt bool
	// Step and Code, if set, exclude the rejects with another step or code.
	Step, Code string
}

// RejectCounts is the result of RetryRejects and DropRejects.
type RejectCounts struct {
	Changed int
	// LeftInDoubt is the number of inserts in doubt that a zero RejectSelector excluded.
	LeftInDoubt int
	// LeftMissing is the number of rejects without a source row that RetryRejects excluded.
	LeftMissing int
	// LeftHeld is the number of held records that were excluded. They are never retried, and are
	// dropped only by key or by code.
	LeftHeld int
	// LeftQueued is the number of selected rejects whose retry is in the queue. A run
	// may be sending those, so they are not changed.
	LeftQueued int
}

// RetryRejects makes the selected rejects due at the next run. One whose row the
// source no longer has is selected only by its key.
func RetryRejects(ctx context.Context, st *state.Job, selector RejectSelector) (RejectCounts, error) {
	return changeRejects(ctx, st, selector, st.RetryRejects, true)
}

// DropRejects erases the selected rejects. Their rows are sent again only if they change.
func DropRejects(ctx context.Context, st *state.Job, selector RejectSelector) (RejectCounts, error) {
	counts, err := changeRejects(ctx, st, selector, st.DropRejects, false)
	if err != nil || counts.Changed == 0 {
		return counts, err
	}
	return counts, eraseDiscardedRejects(ctx, st)
}

// A rejectChange applies to the rejects with the given keys, or to all if there are no keys.
type rejectChange func(context.Context, ...record.Key) (int, error)

// changeRejects applies change to the rejects that selector selects. isRetry excludes those of RetryRejects.
func changeRejects(
	ctx context.Context, st *state.Job, selector RejectSelector, change rejectChange, isRetry bool,
) (counts RejectCounts, err error) {
	if len(selector.Keys) == 0 {
		causes, err := st.ListRejectCauses(ctx, math.MaxInt32, 0)
		if err != nil {
			return counts, err
		}
		queuedCount, _, err := st.CountRetries(ctx)
		if err != nil {
			return counts, err
		}
		isExcluded := func(c state.RejectCause) bool {
			return !selector.selects(c.Step, c.Code, isRetry, &RejectCounts{})
		}
		if queuedCount == 0 && !slices.ContainsFunc(causes, isExcluded) {
			counts.Changed, err = change(ctx)
			return counts, err
		}
	}

	var keys []record.Key
	for reject, err := range st.ReadRejects(ctx, selector.Keys...) {
		if err != nil {
			return RejectCounts{}, err
		}
		// A queued insert keeps its code, but the operator's retry has ended the doubt.
		isQueued := reject.DueAt.IsZero() && !reject.ManualRetryOnly
		if isQueued && selector.InDoubt || !selector.selects(reject.Step, reject.Code, isRetry, &counts) {
			continue
		}
		if isQueued {
			counts.LeftQueued++
		} else {
			keys = append(keys, reject.Key)
		}
	}
	if len(keys) > 0 {
		counts.Changed, err = change(ctx, keys...)
	}
	return counts, err
}

// selects reports whether s selects a reject with step and code that Keys does not exclude. It adds one
// that it leaves out for safety to counts.
func (s RejectSelector) selects(step, code string, isRetry bool, counts *RejectCounts) bool {
	isNamed := len(s.Keys) > 0
	switch {
	case s.Step != "" && step != s.Step, s.Code != "" && code != s.Code:
		return false
	case s.InDoubt && !isNamed:
		return ledger.IsInDoubt(code)
	case ledger.IsHoldCode(code) && (isRetry || !isNamed && s.Code == ""):
		counts.LeftHeld++
	case isNamed:
		return true
	case isRetry && ledger.IsSourceMissing(code):
		counts.LeftMissing++
	case ledger.IsInDoubt(code):
		counts.LeftInDoubt++
	default:
		return true
	}
	return false
}
