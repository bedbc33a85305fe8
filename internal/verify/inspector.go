package verify

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/config"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// An Inspector runs rows through a job's steps without writing, and compares
// what each commit would write with what its target holds.
type Inspector struct {
	owners batch.OwnerReader
	// stages omits the on_delete steps.
	stages      []*stage
	concurrency int
	// policy is shared with each commitStage.
	policy Policy
	// repairer, if set, repairs the differences of each commit before the next
	// step, so that later steps see the IDs of recreated records.
	repairer *repairer
}

// A stage is one step of the job.
type stage struct {
	*batch.Step
	spec *config.Step
	// commit is nil unless the step is a commit.
	commit *commitStage
}

// NewInspector resolves the schemas of p, whose targets must be open. source may be nil.
func NewInspector(ctx context.Context, p *plan.Plan, jobState *state.Job, source poll.Source) (*Inspector, error) {
	if err := p.ResolveSchemas(ctx); err != nil {
		return nil, err
	}
	steps := p.BuildSteps(commit.Workload{})
	owners := batch.OwnerReader{Queue: jobState.Queue(nil), HasKeys: job.NewKeyChecker(source)}
	in := &Inspector{owners: owners, concurrency: p.Spec.MaxConcurrency}
	for i, spec := range p.Spec.Steps {
		s := &stage{Step: &steps[i], spec: spec}
		if s.Write != nil {
			var err error
			s.commit, err = newCommitStage(ctx, p, s.Step, steps[i+1:])
			if err != nil {
				return nil, err
			}
			s.commit.policy = &in.policy
		}
		in.stages = append(in.stages, s)
	}
	return in, nil
}

// Inspect sets the StepResults and Findings of rows, which must have distinct keys.
func (in *Inspector) Inspect(ctx context.Context, rows []*RowCheck) error {
	for _, s := range in.stages {
		if s.Policy == batch.OnlyFailures {
			continue
		}
		var tasks []task
		for _, row := range rows {
			tasks = append(tasks, s.listTasks(row)...)
		}
		if err := in.runStage(ctx, s, tasks); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
	}
	return nil
}

func (in *Inspector) runStage(ctx context.Context, s *stage, tasks []task) error {
	switch {
	case s.Lookup != nil:
		return runLookup(ctx, s, tasks, in.concurrency)
	case s.commit != nil:
		return in.runCommit(ctx, s.commit, tasks)
	}
	for _, t := range tasks {
		t.row.recordError(s.Apply(t.bindRecord()))
	}
	return nil
}

// runCommit adds a Finding for each task that should have a record, and sets
// the step's variables as if it had written.
func (in *Inspector) runCommit(ctx context.Context, s *commitStage, tasks []task) error {
	all := make([]*comparison, len(tasks))
	var compared []*comparison
	for i, t := range tasks {
		c := &comparison{task: t, operation: s.findOperation(t)}
		all[i] = c
		if s.reader.canRead() && s.computeExpected(c) && !s.applyLaterWrites(c) {
			compared = append(compared, c)
		}
	}
	compared, err := s.filterOwned(ctx, in.owners, compared)
	if err != nil {
		return err
	}
	if err := s.reader.readActual(ctx, compared); err != nil {
		return err
	}
	if err := s.excludeClaimedRecords(ctx, in.owners, compared); err != nil {
		return err
	}
	for _, c := range compared {
		c.finding = s.classify(c)
		c.finding.Reason = cmp.Or(s.explainNoRepair(c), c.finding.Reason)
		c.row.Findings = append(c.row.Findings, c.finding)
	}
	if in.repairer != nil {
		if err := in.repairer.repairRecords(ctx, s, compared); err != nil {
			return err
		}
	}
	for _, c := range all {
		if c.row.hasValues() {
			c.row.recordError(s.step.ApplyResult(c.bindRecord(), c.inferResult()))
		}
	}
	return nil
}

// writesField reports whether a commit maps the named field, in any letter case.
func (in *Inspector) writesField(name string) bool {
	hasName := func(f *targets.Field) bool { return strings.EqualFold(f.Name, name) }
	return slices.ContainsFunc(in.stages, func(s *stage) bool {
		return s.commit != nil && slices.ContainsFunc(s.commit.write.Fields, hasName)
	})
}

// partitionCommits returns the names of the inspected commits whose records can, and cannot, be read back.
func (in *Inspector) partitionCommits() (readable, unreadable []string) {
	for _, s := range in.stages {
		if s.commit == nil || s.Policy == batch.OnlyFailures {
			continue
		}
		if s.commit.reader.canRead() {
			readable = append(readable, s.Name)
		} else {
			unreadable = append(unreadable, s.Name)
		}
	}
	return readable, unreadable
}

// listTasks returns the tasks of row at the stage. If it evaluates the step, it appends a StepResult.
func (s *stage) listTasks(row *RowCheck) []task {
	if !row.hasValues() {
		return s.listWrittenTasks(row)
	}
	if row.isCompleted && s.spec.Fail.IsSet() {
		return nil // The step did not accept the row in its run, or that would have failed.
	}
	row.StepResults = append(row.StepResults, StepResult{Step: s.Name})
	if s.Accept != nil && !s.hasWritten(row) {
		accepted, err := s.Accept(&row.Record)
		if err != nil {
			row.recordError(err)
			return nil
		}
		if !accepted {
			row.currentResult().SkippedBy = s.spec.Accept.Value
			return nil
		}
	}
	row.currentResult().Writes = s.commit != nil
	items, err := s.ListItems(&row.Record)
	row.recordError(err)
	tasks := make([]task, len(items))
	for i, item := range items {
		tasks[i] = task{row, item}
	}
	return tasks
}

// hasWritten reports whether the stage is a commit that wrote row as it is now.
func (s *stage) hasWritten(row *RowCheck) bool {
	return s.commit != nil && row.History.Contains(func(operation ledger.Operation) bool {
		return operation.Step == s.commit.options.Step && row.isCurrentWrite(operation)
	})
}

// listWrittenTasks returns a task for each record ID that row's history has for the stage.
func (s *stage) listWrittenTasks(row *RowCheck) []task {
	if s.commit == nil || !s.commit.reader.canReadByID() {
		return nil
	}
	var tasks []task
	for operation := range row.History.All() {
		if operation.Step == s.commit.options.Step && operation.RecordID != "" && !operation.Deleted {
			tasks = append(tasks, task{row, batch.Item{ID: operation.Item}})
		}
	}
	return tasks
}
