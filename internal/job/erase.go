package job

import (
	"context"
	"encoding/json/v2"

	"syncd/internal/ledger"
	"syncd/internal/render"
	"syncd/internal/state"
)

// erasedMessage replaces the message of a cause, which may quote the row, in the report of an earlier run.
const erasedMessage = "the reason was erased with the reject"

// A rejectEraser erases, in one pass, the rejects that the parts of a run have discarded.
type rejectEraser struct {
	state *state.Job
	// isPending is set by a part that has discarded a reject.
	isPending bool
}

func (e *rejectEraser) eraseIfPending(ctx context.Context) error {
	if !e.isPending {
		return nil
	}
	e.isPending = false
	return eraseDiscardedRejects(ctx, e.state)
}

// eraseDiscardedRejects removes the remaining copies of the text of the rejects that were dropped or discarded.
func eraseDiscardedRejects(ctx context.Context, st *state.Job) error {
	summary, err := st.ReadSummary(ctx)
	if err != nil {
		return err
	}
	err = st.UpdateReports(ctx, `"causes"`, func(encoded []byte) ([]byte, error) {
		return eraseCauses(ctx, st, summary, encoded)
	})
	if err != nil {
		return err
	}
	return st.EraseDiscardedRows(ctx)
}

// eraseCauses returns the encoded report without the messages of discarded rejects, or nil if it has none.
func eraseCauses(ctx context.Context, st *state.Job, summary state.Summary, encoded []byte) ([]byte, error) {
	var report Report
	if err := json.Unmarshal(encoded, &report); err != nil {
		return nil, err
	}
	keyTexts := make([]string, len(report.Causes))
	for i, cause := range report.Causes {
		keyTexts[i] = cause.Key
	}
	entries, err := st.ReadEntries(ctx, summary.ParseKeys(keyTexts...))
	isChanged := false
	for i, entry := range entries {
		isDiscarded := entry.Status() == ledger.Dropped || entry.Status() == ledger.Invalidated
		if isDiscarded && report.Causes[i].Message != erasedMessage {
			report.Causes[i].Message, isChanged = erasedMessage, true
		}
	}
	if err != nil || !isChanged {
		return nil, err
	}
	return render.MarshalJSON(&report)
}
