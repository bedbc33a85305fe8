package push

import (
	"context"
	"encoding/json/v2"
	"fmt"

	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/poll/inbox"
	"syncd/internal/state"
)

// CompleteRun links the pushes that a run has loaded to its report. The caller holds the job's lock. If
// the call is missed or fails, the next run links them.
func CompleteRun(ctx context.Context, runner *job.Runner, spec *config.Job, report *job.Report) {
	if spec.Push == nil {
		return
	}
	if err := markProcessed(ctx, runner, spec, report); err != nil {
		runner.Log.Warn("cannot link pushes to their run", "job", spec.Name, "run", report.Run, "error", err)
	}
}

func markProcessed(ctx context.Context, runner *job.Runner, spec *config.Job, report *job.Report) error {
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return err
	}
	summary, err := jobState.ReadSummary(ctx)
	if err != nil {
		return err
	}
	run := state.Run{ID: report.Run, StartedAt: report.Started, OK: report.IsFinished() && report.Queued == 0}
	lastNumber := inbox.LastLoadedPush(summary.Cursor)
	return jobState.MarkPushesProcessed(ctx, lastNumber, run, report.Failed+report.Held > 0, runner.Config.History)
}

// An Outcome is the status of a push or a run.
type Outcome struct {
	// Done is false while a push needs another run.
	Done bool
	// Report is that of the latest run that processed the push, or nil. Its Status also reflects
	// records that failed in earlier runs.
	Report *job.Report
}

// FindOutcome returns the outcome of the push or run with the given ID, or nil if the history has neither.
func FindOutcome(ctx context.Context, jobState *state.Job, id string) (*Outcome, error) {
	status, err := jobState.ReadPushStatus(ctx, id)
	if err != nil || status == nil {
		return nil, err
	}
	outcome := &Outcome{Done: status.Done}
	if status.Report == nil {
		return outcome, nil
	}
	if err := json.Unmarshal(status.Report, &outcome.Report); err != nil {
		return nil, fmt.Errorf("read the report of run %s: %w", id, err)
	}
	if status.Failed && outcome.Report.Status == job.OK {
		outcome.Report.Status = job.FailedRecords
	}
	return outcome, nil
}
