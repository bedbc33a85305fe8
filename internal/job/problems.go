package job

import (
	"context"
	"errors"

	"syncd/internal/fault"
	"syncd/internal/poll"
	"syncd/internal/redact"
	"syncd/internal/shutdown"
	"syncd/internal/state"
)

// The codes of the problems that a run stores.
const (
	CodeRunFailed         = "RUN_FAILED"
	CodeUnconfirmedWrites = "UNCONFIRMED_WRITES"
	CodeBadFile           = "BAD_FILE"
)

// storeRunProblems stores the problems that the run has found, and clears those that it shows to be resolved.
// A run that was drained or skipped proves neither.
func storeRunProblems(ctx context.Context, st *state.Job, report *Report, outcome outcome) error {
	if errors.Is(report.Err, shutdown.ErrDrained) || outcome == outcomeSkipped {
		return nil
	}
	hasFailed := report.Status == Error || fault.Is(report.Err, fault.Quota) ||
		report.Status == Stopped && report.LimitReached
	return errors.Join(
		updateProblem(ctx, st, CodeRunFailed, hasFailed, report.Message),
		updateProblem(ctx, st, CodeUnconfirmedWrites, report.HasUnconfirmedWrites() && !hasFailed, report.Message))
}

// storeBadFiles stores or clears CodeBadFile, if source reads files and its last Load has examined them all.
func storeBadFiles(ctx context.Context, jobState *state.Job, source poll.Source) error {
	rejecter, ok := source.(poll.FileRejecter)
	if !ok {
		return nil
	}
	message, ok := rejecter.DescribeBadFiles()
	if !ok {
		return nil
	}
	return updateProblem(ctx, jobState, CodeBadFile, message != "", redact.String(message))
}

func updateProblem(ctx context.Context, jobState *state.Job, code string, exists bool, message string) error {
	if exists {
		return jobState.SetProblem(ctx, code, message)
	}
	return jobState.ClearProblems(ctx, code)
}
