package job

import (
	"context"
	"errors"
	"time"

	"syncd/internal/batch"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// A Repair is the run of `syncd verify --repair`. Its caller holds the job's lock.
type Repair struct {
	runner *Runner
	plan   *plan.Plan
	state  *state.Job
	report *Report
	// hasBegunWrites is true once the repair may have sent something.
	hasBegunWrites bool
}

// BeginRepair returns a Repair with a new run ID. The caller calls Finish.
func (r *Runner) BeginRepair(p *plan.Plan, st *state.Job) *Repair {
	report := newReport(p.Spec.Name, time.Now())
	report.IsRepair = true
	return &Repair{runner: r, plan: p, state: st, report: report}
}

// RunBatch is batch.Run with the repair's run ID. It adds the counts of writes to the repair's report.
func (r *Repair) RunBatch(ctx context.Context, batchConfig *batch.Config) error {
	r.hasBegunWrites, batchConfig.RunID = true, r.report.Run
	var counts batch.Report
	err := batch.Run(ctx, batchConfig, &counts)
	r.report.Successful += counts.Successful
	r.report.Failed += counts.Failed
	r.report.Created += counts.Created
	r.report.Updated += counts.Updated
	r.report.Deleted += counts.Deleted
	return err
}

// Finish adds the repair, which ended with workErr, to the job's history, unless it has sent nothing.
// It returns the ID of the stored run or "", and the first error.
func (r *Repair) Finish(ctx context.Context, apiCallCount int64, workErr error) (runID string, err error) {
	if !r.hasBegunWrites || errors.Is(workErr, state.ErrLockLost) {
		return "", workErr
	}
	ctx, report := context.WithoutCancel(ctx), r.report
	report.APICalls = apiCallCount
	report.completeMaintenanceRun(ctx, r.plan.Spec, r.state, workErr)
	r.runner.saveMaintenanceRun(ctx, r.plan.Spec, r.state, report)
	return report.Run, report.Err
}

// DeliverRows loads rows that have the columns of the plan, and processes only those, whatever max_failed_records is.
func (r *Repair) DeliverRows(ctx context.Context, rows []record.Row, hasKeys batch.KeyChecker) error {
	p, st := r.plan, r.state
	r.hasBegunWrites = true
	previousVersion, err := st.LastVersion(ctx)
	if err != nil {
		return err
	}
	if err := loadRows(ctx, p, st, poll.Changes, rows); err != nil {
		return err
	}
	const noFailureLimit = -1
	processor := &queueProcessor{
		environment: newEnvironment(r.runner, p, st, Options{}, r.report),
		filter:      newVersionFilter(previousVersion), maxFailed: noFailureLimit, hasKeys: hasKeys,
	}
	return processor.processQueue(ctx)
}
