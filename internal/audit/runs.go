package audit

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"iter"
	"time"

	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/state"
)

// Unfinished is the status of a run that has changes and no report: it was killed, or is in progress.
// Its only counts are Created, Updated and Deleted, which include unconfirmed writes.
const Unfinished job.Status = "unfinished"

// ReadRuns yields the reports of the named job's runs that started at or after since, newest first.
func ReadRuns(ctx context.Context, jobState *state.Job, jobName string, since time.Time) iter.Seq2[*job.Report, error] {
	return func(yield func(*job.Report, error) bool) {
		unreported, err := jobState.ListUnreportedRuns(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		yieldUnreportedAfter := func(limit time.Time) bool {
			for len(unreported) > 0 && unreported[0].StartedAt.After(limit) {
				report, err := summarizeChanges(ctx, jobState, jobName, unreported[0].ID)
				if (report != nil || err != nil) && !yield(report, err) {
					return false
				}
				unreported = unreported[1:]
			}
			return true
		}
		for run, err := range jobState.ReadRuns(ctx, since) {
			if err != nil {
				yield(nil, err)
				return
			}
			if !yieldUnreportedAfter(run.StartedAt) || !yield(DecodeReport(&run)) {
				return
			}
		}
		yieldUnreportedAfter(since)
	}
}

// FindRun returns the report of the named job's run with the given ID, or nil if the state has no such run.
func FindRun(ctx context.Context, jobState *state.Job, jobName, runID string) (*job.Report, error) {
	run, err := jobState.FindRun(ctx, runID)
	switch {
	case err != nil || runID == "":
		return nil, err
	case run != nil:
		return DecodeReport(run)
	}
	return summarizeChanges(ctx, jobState, jobName, runID)
}

// DecodeReport returns the report of a stored run.
func DecodeReport(run *state.Run) (*job.Report, error) {
	report := &job.Report{}
	if err := json.Unmarshal(run.Report, report); err != nil {
		return nil, fmt.Errorf("decode the report of run %s: %w", run.ID, err)
	}
	return report, nil
}

// summarizeChanges returns an Unfinished report with the counts of a run's changes, or nil if it has none.
func summarizeChanges(ctx context.Context, jobState *state.Job, jobName, runID string) (*job.Report, error) {
	var report *job.Report
	for block, err := range ReadBlocks(ctx, jobState, state.ChangeFilter{Run: runID}) {
		if err != nil {
			return nil, err
		}
		if report == nil {
			report = &job.Report{
				Job: jobName, Run: runID, Status: Unfinished, Started: job.ParseRunStart(runID), Undoes: block.UndoneRun(),
			}
		}
		for _, change := range block.Changes {
			switch change.Action {
			case ledger.Create:
				report.Created++
			case ledger.Update:
				report.Updated++
			case ledger.Delete:
				report.Deleted++
			}
		}
	}
	return report, nil
}
