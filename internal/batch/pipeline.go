package batch

import (
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A pipeline takes each record through the steps in order. A record runs until a
// task has to wait for a lock or a request, and the workList resumes it.
type pipeline struct {
	stages        []*stage
	variableCount int

	intake     *intake
	work       *workList
	lookups    *lookupExecutor
	writes     *writeExecutor
	checkpoint *checkpointer
	failures   *failureLimit
	outageGate *outageGate
	bypassed   *bypassedLoads
	writeGate  WriteGate
	report     *Report

	// finishedCount is the number of records that were completed, or have run every step and start again.
	finishedCount int
	queued        queuedCounts
}

// startBlock starts the records of the block that the intake has just read.
func (p *pipeline) startBlock(block []*ledger.Record) {
	for _, queued := range block {
		r := p.newActiveRecord(queued)
		p.intake.addRecord(r)
		if p.intake.isCutOff(r) || p.writeGate != nil && p.writeGate.IsPostponed(queued) {
			p.intake.removeRecord(r)
			p.queued.deferredCount++
			continue
		}
		p.failures.startRecord(r.stored())
		p.runSteps(r)
	}
	p.runWorkList()
}

func (p *pipeline) newActiveRecord(queued *ledger.Record) *activeRecord {
	r := &activeRecord{
		Record: Record{
			Record:       *queued,
			Vars:         make(record.Row, p.variableCount),
			VarOmissions: make([]record.Omission, p.variableCount),
		},
		sizeBytes: recordOverheadBytes + estimateRowBytes(queued.Row),
	}
	r.Filtered = true // Until a write step accepts it.
	for operation := range r.History.All() {
		if operation.Version != r.Version {
			continue
		}
		for _, s := range p.stages {
			if s.Write != nil && s.writeOptions.Step == operation.Step {
				r.lastWrittenIndex = max(r.lastWrittenIndex, s.index)
				// The writes of a retry may be from earlier attempts, so only a stored refusal shows that it started.
				r.mustFinish = r.mustFinish || !r.Retry || operation.State == ledger.Refused
			}
		}
	}
	return r
}

// runWorkList runs everything that ended tasks have made runnable.
func (p *pipeline) runWorkList() {
	for !p.work.isEmpty() {
		if len(p.work.resumable) > 0 {
			r := popFront(&p.work.resumable)
			p.finishStep(r)
			p.runSteps(r)
			continue
		}
		t := popFront(&p.work.granted)
		if t.stage.Lookup != nil {
			p.lookups.resolve(t)
		} else {
			p.writes.enqueue(t)
		}
	}
}

// runSteps runs r from its current step until it is suspended or released.
func (p *pipeline) runSteps(r *activeRecord) {
	for r.stepIndex < len(p.stages) && r.canProceed() {
		p.work.releaseMissLocks(r, func(miss missLock) bool { return miss.lookup.lastWriterIndex < r.stepIndex })
		p.startStep(r)
		if r.openTaskCount > 0 {
			r.suspended = true
			return
		}
		p.finishStep(r)
	}
	p.releaseRecord(r)
}

// startStep starts a task for each item, if the current step accepts r.
func (p *pipeline) startStep(r *activeRecord) {
	s := p.stages[r.stepIndex]
	if p.bypassed.blocksStep(s, r.Key) {
		r.deferred = true
		return
	}
	if !p.acceptRecord(r, s) {
		return
	}
	if s.Outage != nil {
		r.deferred, r.awaited = true, s
		return
	}
	r.outcomes.accepted.add(s.index)
	items, err := s.ListItems(&r.Record)
	if err != nil {
		p.failRecord(r, s, err)
		return
	}
	if s.ForEach != nil {
		p.intake.growRecord(r, recordOverheadBytes*len(items))
	}
	r.tasks, r.openTaskCount = make([]task, len(items)), len(items)
	for i, item := range items {
		t := &r.tasks[i]
		t.record, t.stage, t.item = r, s, item
		r.Item = item.Value
		switch {
		case s.Lookup != nil:
			p.lookups.start(t)
		case s.Write != nil:
			p.writes.start(t)
		default:
			p.work.endTask(t, s.Apply(&r.Record))
		}
	}
}

func (p *pipeline) acceptRecord(r *activeRecord, s *stage) bool {
	if !s.selects(&r.Record) {
		return false
	}
	r.Replaying = s.index < r.lastWrittenIndex
	if s.Accept == nil {
		return true
	}
	accepted, err := s.Accept(&r.Record)
	if err != nil {
		p.failRecord(r, s, err)
		return false
	}
	return accepted
}

// finishStep applies the results of the ended tasks in item order, and moves r to the next step.
func (p *pipeline) finishStep(r *activeRecord) {
	for i := 0; i < len(r.tasks) && r.canProceed(); i++ {
		t := &r.tasks[i]
		if err := applyTaskResult(t); err != nil {
			p.failRecord(r, t.stage, err)
		}
	}
	r.tasks = nil
	r.stepIndex++
}

func applyTaskResult(t *task) error {
	r := &t.record.Record
	r.Item = t.item.Value
	switch {
	case t.err != nil && fault.Classify(t.err).Code == CodeMissingKey && t.isForUnwrittenRow():
		return t.stage.Write.ApplyResult(r, record.Result{})
	case t.err != nil:
		return t.err
	case t.stage.Lookup != nil:
		return t.stage.Lookup.ApplyMatches(r, t.matches)
	case t.stage.Write != nil:
		return t.stage.Write.ApplyResult(r, t.result)
	}
	return nil
}

// failRecord records that step s failed r. The record continues to the steps
// whose Policy selects failures, and keeps its first Failure.
func (p *pipeline) failRecord(r *activeRecord, s *stage, err error) {
	r.outcomes.failed.add(s.index)
	r.mustFinish = true
	if r.Failure != nil {
		return
	}
	cause := fault.Classify(err)
	r.Failure = &fault.Failure{Step: s.Name, Code: cause.Code, Message: cause.Message}
	r.countedAsFailure = !r.Retry
	if r.countedAsFailure && p.failures.addFailure(r.stored()) {
		p.intake.stopAfterBlock(r.blockNumber)
	}
}

// releaseRecord removes r from the pass, and adds its disposition to the next checkpoint.
func (p *pipeline) releaseRecord(r *activeRecord) {
	p.work.releaseMissLocks(r, func(missLock) bool { return true })
	p.intake.removeRecord(r)
	p.failures.releaseRecord(r.stored())
	p.checkpoint.releaseRecord(r)
	p.outageGate.releaseRecord(r)
	if r.disposition() == completed && r.Failure == nil && r.History.ForgetInheritedMisses(r.Version) {
		// r has finished the steps of an older version, whose insert it skipped. The next pass delivers its own values.
		r.deferred = true
		p.finishedCount++
		p.checkpoint.updateHistory(r)
	}
	switch r.disposition() {
	case completed:
		p.finishedCount++
		p.report.countRecord(r, p.stages)
		p.checkpoint.completeRecord(r)
	case deferredToNextPass:
		p.deferRecord(r)
	case blockedByUnconfirmedWrite:
		p.deferRecord(r)
		p.queued.blockedCount++
		p.queued.resumeAt = earliest(p.queued.resumeAt, r.blockedUntil)
	case awaitingResend:
		p.queued.resendCount++
		p.queued.resumeAt = earliest(p.queued.resumeAt, r.resendAt)
	}
}

func (p *pipeline) deferRecord(r *activeRecord) {
	if r.awaited == nil {
		p.queued.deferredCount++
	}
	for _, refused := range r.refusals {
		if r.History.MarkRefused(refused.write, refused.cause) {
			p.checkpoint.updateHistory(r)
		}
	}
	if r.countedAsFailure {
		p.failures.removeFailure(r.stored())
	}
}
