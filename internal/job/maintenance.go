package job

import (
	"cmp"
	"context"
	"time"

	"syncd/internal/config"
	"syncd/internal/render"
	"syncd/internal/state"
)

// completeMaintenanceRun sets the status and the totals of an undo or a repair that ended with workErr.
func (r *Report) completeMaintenanceRun(ctx context.Context, spec *config.Job, st *state.Job, workErr error) {
	summary, err := st.ReadSummary(ctx)
	r.Queued, r.Rejects = summary.QueuedCount, summary.RejectCount
	r.ElapsedMS = time.Since(r.Started).Milliseconds()
	r.setStatus(spec, result{err: cmp.Or(workErr, err)})
}

// saveMaintenanceRun adds an undo or a repair to the job's history, which changes neither its health nor its lag.
// A failure to do so becomes the report's error, unless it already has one.
func (r *Runner) saveMaintenanceRun(ctx context.Context, spec *config.Job, st *state.Job, report *Report) {
	encoded, err := render.MarshalJSON(report)
	if err == nil {
		run := state.Run{
			ID: report.Run, StartedAt: report.Started, Report: encoded, Wrote: report.HasWritten(), IsMaintenance: true,
		}
		err = st.RecordRun(ctx, run, r.Config.History)
	}
	report.setStatus(spec, result{err: cmp.Or(report.Err, err)})
}
