package web

import (
	"context"
	"fmt"

	"syncd/internal/state"
)

// Limits on the rejects that the API shows.
const (
	maxListedCauses    = 20
	maxSamplesPerCause = 3
	maxSampleColumns   = 30
	maxCellRunes       = 200
)

// A rejectCause groups the rejects that failed in one step with one error code.
type rejectCause struct {
	Step    string         `json:"step"`
	Code    string         `json:"code"`
	Count   int            `json:"count"`
	Samples []rejectSample `json:"samples"`
}

type rejectSample struct {
	Key             string `json:"key"`
	Message         string `json:"message"`
	AttemptCount    int    `json:"attempts"`
	ManualRetryOnly bool   `json:"held"`
	Row             []cell `json:"row"`
}

type cell struct {
	Column string `json:"column"`
	// Value is nil for NULL.
	Value *string `json:"value"`
}

// readRejectCauses returns a job's most frequent causes.
func readRejectCauses(ctx context.Context, jobState *state.Job) ([]rejectCause, error) {
	storedCauses, err := jobState.ListRejectCauses(ctx, maxListedCauses, maxSamplesPerCause)
	if err != nil {
		return nil, err
	}
	causes := make([]rejectCause, len(storedCauses))
	for i, stored := range storedCauses {
		causes[i] = rejectCause{Step: stored.Step, Code: stored.Code, Count: stored.Count}
		for _, reject := range stored.Samples {
			causes[i].Samples = append(causes[i].Samples, newRejectSample(reject))
		}
	}
	return causes, nil
}

func newRejectSample(reject *state.Reject) rejectSample {
	row := make([]cell, min(len(reject.Row), len(reject.Columns), maxSampleColumns))
	for i := range row {
		row[i].Column = reject.Columns[i]
		if !reject.Row[i].IsNullOrAbsent() {
			row[i].Value = new(truncateCell(reject.Row[i].String()))
		}
	}
	return rejectSample{
		Key:             reject.Key.String(),
		Message:         reject.Message,
		AttemptCount:    reject.Attempts,
		ManualRetryOnly: reject.ManualRetryOnly,
		Row:             row,
	}
}

func truncateCell(text string) string {
	prefix := fmt.Sprintf("%.*s", maxCellRunes, text)
	if len(prefix) < len(text) {
		return prefix + "…"
	}
	return text
}
