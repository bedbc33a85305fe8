package job

import (
	"cmp"
	"context"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/ledger"
)

// A queueProcessor takes a job's queued records through its steps.
type queueProcessor struct {
	*environment
	filter blockFilter
	// maxFailed and hasKeys are those of batch.Config.
	maxFailed int
	hasKeys   batch.KeyChecker
	// poller, restorer and revalidator are nil in a Repair, and revalidator also for a source that is read once.
	poller      *poller
	restorer    *restorer
	revalidator *revalidator

	// A retrier sets these. prefersBulk is commit.Workload.PrefersBulk, and onComplete, unless it is nil, is
	// called with each record that is about to leave the queue.
	prefersBulk bool
	onComplete  func(*ledger.Record)
}

// processLoads processes the queue, and alternates that with the remaining parts of a sweep
// that has yielded. If processing succeeds, it returns the error of the last load.
func (p *queueProcessor) processLoads(ctx context.Context) error {
	for {
		err := p.processQueue(ctx)
		if err != nil || p.report.LimitReached || !p.poller.HasUnreadRows() {
			return cmp.Or(err, p.poller.err, p.state.ClearProblems(context.WithoutCancel(ctx), CodePollFailed))
		}
		p.poller.Poll(ctx)
	}
}

// processQueue reconciles the open intents, and takes the queued records that p.filter selects through the steps.
func (p *queueProcessor) processQueue(ctx context.Context) error {
	summary, err := p.state.ReadSummary(ctx)
	if err != nil || summary.QueuedCount == 0 && summary.IntentCount == 0 {
		return err
	}
	steps, err := p.buildSteps(ctx, summary.QueuedCount)
	if err != nil {
		return err
	}
	progress := p.options.Progress
	total := progress.CompletedCount.Load() + int64(summary.QueuedCount)
	if p.options.Limit > 0 {
		total = min(total, int64(p.options.Limit))
	}
	progress.Queued.Store(total)

	queue := p.revalidator.wrapQueue(p.state.Queue(p.plan.Columns))
	batchConfig := &batch.Config{
		Steps:         steps,
		VariableCount: p.plan.VariableCount(),
		BlockSize:     p.spec.BlockSize,
		MaxFailed:     p.maxFailed,
		QueuedCount:   summary.QueuedCount,
		Concurrency:   p.spec.MaxConcurrency,
		Queue:         runQueue{Queue: queue, filter: p.filter, onComplete: p.observeRecord},
		Targets:       p.plan.AvailableTargets(),
		Outages:       &p.runner.getOutageMemory(p.spec.Name).outages,
		HasKeys:       p.hasKeys,
		RunID:         p.report.Run,
		RunNumber:     uint64(p.report.Started.UnixMilli()),
		Drain:         p.options.Drain,
		Progress:      &progress.Progress,
	}
	if p.options.Due != nil {
		batchConfig.Poller, batchConfig.PriorityBlocks = p.poller, p.poller.selectInitialPriority(summary)
	}
	err = p.runGatedBatch(ctx, batchConfig)
	return cmp.Or(err, p.revalidator.getError())
}

// buildSteps returns the plan's steps for a queue of recordCount records, after Runner.ReplaceWrite.
func (p *queueProcessor) buildSteps(ctx context.Context, recordCount int) ([]batch.Step, error) {
	if err := p.plan.ResolveAvailableSchemas(ctx); err != nil {
		return nil, err
	}
	scratch, err := p.state.CreateScratchDirectory()
	if err != nil {
		return nil, err
	}
	steps := p.plan.BuildSteps(commit.Workload{
		RecordCount: recordCount, PrefersBulk: p.prefersBulk, ScratchDirectory: scratch,
	})
	if p.runner.ReplaceWrite == nil {
		return steps, nil
	}
	for i, step := range steps {
		if step.Write != nil {
			// An unknown kind of write panics here, so that a dry run cannot send it.
			steps[i].Write = p.runner.ReplaceWrite(p.spec, step.Name, step.Write.(*commit.Write))
		}
	}
	return steps, nil
}

// runGatedBatch is runBatch with a writeGate, if the records come from the job's own loads.
func (p *queueProcessor) runGatedBatch(ctx context.Context, batchConfig *batch.Config) error {
	if p.poller == nil {
		return p.runBatch(ctx, batchConfig)
	}
	gate := newWriteGate(ctx, p.environment, p.poller, p.restorer.status)
	batchConfig.Gate, batchConfig.Queue = gate, gatedQueue{batchConfig.Queue, gate}
	// The generation advances twice, to cover a run that is killed and a backup that is taken during a run.
	if err := p.state.AdvanceGeneration(ctx); err != nil {
		return err
	}
	err := p.runBatch(ctx, batchConfig)
	return cmp.Or(err, gate.err, p.state.AdvanceGeneration(context.WithoutCancel(ctx)))
}

// runBatch is batch.Run, once the owners of the job's records are indexed, and during the job's turn on the objects
// in which it creates the records that it does not find.
func (p *queueProcessor) runBatch(ctx context.Context, batchConfig *batch.Config) error {
	if err := IndexOwners(ctx, p.plan, p.state); err != nil {
		return err
	}
	objects, err := listGuardedObjects(ctx, p.plan, batchConfig.Steps)
	if err != nil {
		return err
	}
	if len(objects) > 0 {
		t := &turn{state: p.state, drain: p.options.Drain, objects: objects, rivalWrites: &batchConfig.RivalWrites}
		defer t.release(ctx)
		if err := t.take(ctx); err != nil {
			return err
		}
		batchConfig.Turn = t
	}
	return batch.Run(ctx, batchConfig, &p.report.Report)
}

func (p *queueProcessor) observeRecord(r *ledger.Record) {
	if p.onComplete != nil {
		p.onComplete(r)
	}
	if p.runner.OnRecordComplete != nil {
		p.runner.OnRecordComplete(p.spec, r)
	}
}
