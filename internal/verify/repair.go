package verify

import (
	"cmp"
	"context"
	"slices"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/record"
	"syncd/internal/state"
)

// A repairer writes the records that differ. It sends them through batch.Run, so that a repair has
// the intents, the retries and the change log of a run. The caller holds the job's lock, and has called batch.Recover.
type repairer struct {
	plan    *plan.Plan
	state   *state.Job
	hasKeys batch.KeyChecker
	run     *job.Repair
}

// explainNoRepair returns why the difference of c cannot be repaired, unless c.finding says so already.
func (s *commitStage) explainNoRepair(c *comparison) string {
	f := c.finding
	switch {
	case !f.IsRepairable():
		return ""
	case len(s.policy.FieldNames) > 0 && (f.Unsent || f.State != Differs):
		return "a repair would write more than the fields of --field"
	case f.Unsent:
		return ""
	case c.row.staleReason != "" || c.expected == nil:
		return c.existenceOnlyReason
	case f.State == Missing && !s.canCreate():
		return "the step only updates records, so it cannot create this one"
	case f.State == Missing && s.getMissingPolicy() != config.RecreateMissing:
		return "it was deleted or merged in the target; restore it, create it again with --repair --key, or set on_missing"
	case f.State == Differs && len(f.listRepairableFields()) == 0:
		return "the target does not allow the fields to be updated; replace the record"
	}
	return ""
}

// repairRecords writes the records that differ, reads them again, and updates their findings.
// Unsent rows are left to verification.deliverUnsentRows.
func (r *repairer) repairRecords(ctx context.Context, s *commitStage, comparisons []*comparison) error {
	var applied []*comparison
	// An update by ID cannot share a request with the step's own write.
	for _, isUpdate := range []bool{false, true} {
		selected := slices.DeleteFunc(slices.Clone(comparisons), func(c *comparison) bool {
			return !c.finding.IsRepairable() || c.finding.Unsent || (c.finding.State == Differs) != isUpdate
		})
		written, err := r.sendRepairs(ctx, s, selected)
		if err != nil {
			return err
		}
		applied = append(applied, written...)
	}

	if err := s.reader.readActual(ctx, applied); err != nil {
		return err
	}
	for _, c := range applied {
		after := s.classify(c)
		c.finding.ID = after.ID
		c.finding.Repaired = !after.IsDifference() && after.State != Removed
		// A field that the target has changed again now counts as edited.
		for i, field := range after.Fields {
			wasWritten := c.finding.State != Differs || c.finding.Fields[i].isDifference()
			c.finding.Repaired = c.finding.Repaired && (!wasWritten || !field.Differs)
		}
		if !c.finding.Repaired {
			c.finding.Reason = "it was written and still differs; " +
				"look for a rule or automation in the target that changes it"
		}
	}
	return nil
}

// sendRepairs returns the comparisons whose write was applied, and sets the finding's Reason for the others.
func (r *repairer) sendRepairs(
	ctx context.Context, s *commitStage, comparisons []*comparison,
) (applied []*comparison, err error) {
	write := newRepairWrite(s)
	var pending []*comparison
	var keys []record.Key
	var repairs []ledger.Repair
	for _, c := range comparisons {
		if err := write.addChange(s, c); err != nil {
			c.finding.Reason = err.Error()
			continue
		}
		pending = append(pending, c)
		keys = append(keys, c.row.Key)
		repairs = append(repairs, ledger.Repair{
			Spec: &s.options.WriteSpec, Item: c.item.ID, Version: c.row.Version,
			Recreates: c.finding.State == Missing, MissingRecordID: c.ledgerID,
		})
	}
	if len(pending) == 0 {
		return nil, nil
	}

	keptSteps := []ledger.StepID{s.options.Step}
	for _, later := range s.laterCommits {
		keptSteps = append(keptSteps, later.id)
	}
	// The items of one row are adjacent, so Compact leaves distinct keys.
	queue := newRepairQueue(r.state.Queue(nil), slices.Compact(slices.Clone(keys)))
	err = queue.UpdateHistories(ctx, keys, func(i int, history *ledger.History) {
		history.BeginRepair(repairs[i], keptSteps)
	})
	if err != nil {
		return nil, err
	}

	runErr := r.runScheduler(ctx, s, write, queue)

	// Every BeginRepair needs its EndRepair, even after an error or a cancellation.
	err = queue.UpdateHistories(context.WithoutCancel(ctx), keys, func(i int, history *ledger.History) {
		c := pending[i]
		wasApplied := history.EndRepair(repairs[i], c.operation != nil && c.operation.Created)
		c.row.History = history.Clone()
		c.operation = s.findOperation(c.task)
		failure := queue.failures[c.row.Key]
		switch {
		case wasApplied:
			c.ledgerID = c.operation.RecordID
			applied = append(applied, c)
		case failure != nil:
			c.finding.Reason = failure.Code + ": " + failure.Message
		default:
			c.finding.Reason = "a write with no response may still be applied; verify again after call_timeout"
		}
	})
	return applied, cmp.Or(runErr, err)
}

// runScheduler runs a job whose only step is write.
func (r *repairer) runScheduler(ctx context.Context, s *commitStage, write *repairWrite, queue batch.Queue) error {
	step := batch.Step{Name: s.name, Write: write}
	if s.hasForEach {
		step.ForEach = write.listItems
	}
	const noFailureLimit = -1
	return r.run.RunBatch(ctx, &batch.Config{
		Steps:       []batch.Step{step},
		BlockSize:   r.plan.Spec.BlockSize,
		MaxFailed:   noFailureLimit,
		Concurrency: r.plan.Spec.MaxConcurrency,
		Queue:       queue,
		Targets:     r.plan.Targets,
		HasKeys:     r.hasKeys,
	})
}
