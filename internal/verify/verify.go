// Package verify compares what a job would write with what its targets hold,
// and optionally repairs the differences.
//
// Run spools the source's rows and passes them to an Inspector in chunks. The
// Inspector interprets the job's steps itself, without package batch's
// scheduler, because for a delivered row the ledger's history, not accept,
// decides which commits apply. Otherwise a job with `accept: !exists` would find
// its own records and skip them all.
//
// At each commit the Inspector computes the expected record (compare.go), reads
// the actual one (reader.go), classifies the pair as a Finding (classify.go),
// and may repair it (repair.go).
package verify

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"syncd/internal/batch"
	"syncd/internal/config"
	"syncd/internal/fault"
	"syncd/internal/job"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
	"syncd/internal/targets"
)

// Options configure one Run.
type Options struct {
	// Repair writes the records that differ. Run then holds the job's lock.
	Repair bool
	// DryRun makes a repair only report what it would write.
	DryRun bool
	Policy
	// Keys, if not empty, are the only rows to compare, as text from the command line.
	Keys []string
	// OnDifference is called with each difference and each edit in the target, whose Fields are only those that
	// differ. An error ends the Run.
	OnDifference func(*Finding) error
	// Progress is updated during the Run. It must not be nil.
	Progress *job.Progress
}

// A verification is the state of one Run.
type verification struct {
	plan      *plan.Plan
	state     *state.Job
	inspector *Inspector
	options   Options
	report    *Report
	// repair is nil unless the verification writes.
	repair *job.Repair
	// selectedKeys holds Options.Keys, each with whether the source has its row.
	selectedKeys map[record.Key]bool
	// startVersion is the ledger's last version before the source was read.
	startVersion uint64
}

// Run compares every row of a job's source with its targets.
func Run(ctx context.Context, runner *job.Runner, spec *config.Job, options Options) (*Report, error) {
	if spec.IsSourceReadOnce() {
		return nil, newConfigError("job %q cannot read its records a second time, so there is nothing to compare; "+
			"`syncd trace` shows the outcome for one key", spec.Name)
	}
	var callCount atomic.Int64
	ctx = targets.WithCallCounter(ctx, &callCount)
	jobState, err := runner.OpenState(ctx, spec)
	if err != nil {
		return nil, err
	}
	if options.Repair && !options.DryRun {
		lock, err := jobState.Lock(ctx)
		if err != nil {
			return nil, err
		}
		defer lock.Release()
		ctx = lock.Guard(ctx)
	}
	summary, err := jobState.ReadSummary(ctx)
	if err != nil {
		return nil, err
	}
	p, source, err := runner.OpenPlan(ctx, spec, jobState, summary)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	inspector, err := NewInspector(ctx, p, jobState, source)
	if err != nil {
		return nil, err
	}
	inspector.policy = options.Policy
	v := &verification{
		plan: p, state: jobState, inspector: inspector, options: options, selectedKeys: map[record.Key]bool{},
		report: &Report{Job: spec.Name, isRepair: options.Repair, isDryRun: options.DryRun, isStrict: options.IsStrict},
	}
	if options.Repair && !options.DryRun {
		v.repair = runner.BeginRepair(p, jobState)
	}
	err = v.run(ctx, source, summary)
	v.report.APICallCount = callCount.Load()
	if v.repair != nil {
		v.report.Run, err = v.repair.Finish(ctx, v.report.APICallCount, err)
	}
	return v.report, err
}

func (v *verification) run(ctx context.Context, source poll.Source, summary state.Summary) (err error) {
	if err := v.checkPreconditions(ctx, summary); err != nil {
		return err
	}
	checkIdentity := v.plan.CheckSource
	if v.repair != nil {
		checkIdentity = v.plan.SaveIdentity
	}
	if err := checkIdentity(ctx, source, v.state, summary); err != nil {
		return err
	}
	if v.repair != nil {
		// The results of a bulk load that a crash left open would be mistaken for those of a repair.
		if err := batch.Recover(ctx, v.state.Queue(nil), v.plan.Targets); err != nil {
			return err
		}
		if err := job.IndexOwners(ctx, v.plan, v.state); err != nil {
			return err
		}
		v.inspector.repairer = &repairer{plan: v.plan, state: v.state, hasKeys: v.inspector.owners.HasKeys, run: v.repair}
	}
	for _, key := range summary.ParseKeys(v.options.Keys...) {
		v.selectedKeys[key] = false
	}
	v.startVersion, err = v.state.LastVersion(ctx)
	if err != nil {
		return err
	}

	progress := v.options.Progress
	rows, err := newSpool(&progress.Read)
	if err != nil {
		return err
	}
	defer rows.Close()
	request := poll.Request{Cursor: summary.Cursor, Columns: v.plan.Columns.Names(), Sweep: true}
	if err := source.Load(ctx, request, rows); err != nil {
		return err
	}
	progress.Queued.Store(progress.Read.Load())
	for chunk, err := range rows.readChunks() {
		if err != nil {
			return err
		}
		if err := v.verifyChunk(ctx, chunk); err != nil {
			return err
		}
		progress.CompletedCount.Add(int64(len(chunk)))
	}
	for _, key := range slices.Sorted(maps.Keys(v.selectedKeys)) {
		if !v.selectedKeys[key] {
			return newConfigError("job %q reads no row with the key %q; `syncd trace` shows why", v.report.Job, key)
		}
	}
	reader, ok := source.(poll.RowReader)
	if !ok || v.plan.ConsumesRows() || len(v.options.Keys)+len(v.options.FieldNames) > 0 {
		return nil
	}
	return v.reportOrphans(ctx, reader)
}

// checkPreconditions returns an error if the job has nothing to compare, or if
// its ledger does not describe the job and the targets as they are configured.
func (v *verification) checkPreconditions(ctx context.Context, summary state.Summary) error {
	var readableSteps []string
	readableSteps, v.report.UnreadableSteps = v.inspector.partitionCommits()
	name := v.report.Job
	for _, fieldName := range v.options.FieldNames {
		if !v.inspector.writesField(fieldName) {
			return newConfigError("job %q writes no field %q; give --field a name from a commit's fields", name, fieldName)
		}
	}
	switch {
	case len(readableSteps) == 0:
		return newConfigError("job %q writes nothing that can be read back by a key or an ID, "+
			"so there is nothing to compare", name)
	case v.options.Repair && summary.Paused:
		return newConfigError("job %q is paused; run `syncd resume %[1]s` before --repair", name)
	case v.options.Repair && v.plan.Definition() != summary.Definition:
		return newConfigError("job %q has not run with its current definition; "+
			"run `syncd --once --job %[1]s` before --repair", name)
	case summary.Definition == "":
		return nil // A job that has never run has no bindings.
	}
	return v.plan.CheckBindings(ctx, v.state)
}

func (v *verification) verifyChunk(ctx context.Context, chunk []spooledRow) error {
	checks, err := v.selectRows(ctx, chunk)
	if err != nil {
		return err
	}
	if err := v.inspector.Inspect(ctx, checks); err != nil {
		return err
	}
	if v.repair != nil {
		if err := v.deliverUnsentRows(ctx, checks); err != nil {
			return err
		}
	}
	for _, check := range checks {
		for _, finding := range check.Findings {
			finding.WouldRepair = v.options.DryRun && finding.IsRepairable()
		}
		v.report.countRow(check)
		for _, finding := range check.Findings {
			if !finding.IsDifference() && !finding.IsTargetEdit() {
				continue
			}
			finding.Fields = slices.DeleteFunc(finding.Fields, func(f Field) bool { return !f.Differs })
			if err := v.options.OnDifference(finding); err != nil {
				return err
			}
		}
	}
	return nil
}

// selectRows returns a RowCheck for each distinct key of chunk that is to be compared, and counts the other rows.
func (v *verification) selectRows(ctx context.Context, chunk []spooledRow) ([]*RowCheck, error) {
	rows := make([]record.Row, len(chunk))
	for i, row := range chunk {
		rows[i] = row.Values
	}
	if err := v.state.RespellKeys(ctx, v.plan.Metadata.KeyRules, rows...); err != nil {
		return nil, err
	}
	keys := make([]record.Key, len(chunk))
	for i, row := range chunk {
		keys[i] = row.Values[:len(v.plan.Metadata.Key)].Key()
	}
	entries, err := v.state.ReadEntries(ctx, keys)
	if err != nil {
		return nil, err
	}
	hasOutdatedReject, err := v.findOutdatedRejects(ctx, entries, chunk)
	if err != nil {
		return nil, err
	}
	var checks []*RowCheck
	isSelected := map[record.Key]bool{}
	for i, row := range chunk {
		if isSelected[keys[i]] {
			continue
		}
		if len(v.selectedKeys) > 0 {
			if _, ok := v.selectedKeys[keys[i]]; !ok {
				continue
			}
			v.selectedKeys[keys[i]] = true
		}
		v.report.RowCount++
		if v.countIfExcluded(&entries[i], row, hasOutdatedReject[keys[i]]) {
			continue
		}
		isSelected[keys[i]] = true
		checks = append(checks, NewRowCheck(v.plan, &entries[i], row.Values))
	}
	return checks, nil
}

// findOutdatedRejects returns the keys whose rows have changed since a step rejected them.
func (v *verification) findOutdatedRejects(
	ctx context.Context, entries []ledger.Entry, chunk []spooledRow,
) (map[record.Key]bool, error) {
	var changedKeys []record.Key
	for i, entry := range entries {
		if entry.Status() == ledger.Rejected && !entry.MatchesRow(v.plan.HashRow(chunk[i].Values)) {
			changedKeys = append(changedKeys, entry.Key())
		}
	}
	isOutdated := map[record.Key]bool{}
	if len(changedKeys) == 0 {
		return isOutdated, nil
	}
	for reject, err := range v.state.ReadRejects(ctx, changedKeys...) {
		if err != nil {
			return nil, err
		}
		// A changed row does not resolve a write in doubt, and only a load detects that a duplicate key is gone.
		isOutdated[reject.Key] = reject.Step != ledger.LoadStep && !ledger.IsInDoubt(reject.Code)
	}
	return isOutdated, nil
}

// countIfExcluded reports whether row is not expected in the targets, and if so counts it by the reason.
func (v *verification) countIfExcluded(entry *ledger.Entry, row spooledRow, hasOutdatedReject bool) bool {
	status := entry.Status()
	isUnchanged := entry.MatchesRow(v.plan.HashRow(row.Values))
	switch {
	case status == ledger.Queued, entry.Version() > v.startVersion:
		v.report.QueuedCount++
	case slices.ContainsFunc(row.Values[:len(v.plan.Metadata.Key)], record.Value.IsNull):
		v.report.NullKeyCount++
	case status == ledger.Rejected && !hasOutdatedReject, status == ledger.Dropped && isUnchanged:
		v.report.RejectedCount++
	case status == ledger.Skipped && isUnchanged, status == ledger.Unknown && row.BeforeStart:
		v.report.BeforeStartCount++
	case status == ledger.Filtered && isUnchanged && entry.History().Len() == 0:
		v.report.FilteredCount++
	default:
		return false
	}
	return true
}

// deliverUnsentRows runs the job for the rows that differ because no run has loaded their current version.
func (v *verification) deliverUnsentRows(ctx context.Context, checks []*RowCheck) error {
	needsDelivery := func(f *Finding) bool { return f.Unsent && f.IsDifference() && len(v.options.FieldNames) == 0 }
	var unsent []*RowCheck
	var rows []record.Row
	var keys []record.Key
	for _, check := range checks {
		if slices.ContainsFunc(check.Findings, needsDelivery) {
			unsent = append(unsent, check)
			rows = append(rows, check.Row)
			keys = append(keys, check.Key)
		}
	}
	if len(unsent) == 0 {
		return nil
	}
	if err := v.repair.DeliverRows(ctx, rows, v.inspector.owners.HasKeys); err != nil {
		return err
	}

	entries, err := v.state.ReadEntries(ctx, keys)
	if err != nil {
		return err
	}
	rejectReasons := map[record.Key]string{}
	for reject, err := range v.state.ReadRejects(ctx, keys...) {
		if err != nil {
			return err
		}
		rejectReasons[reject.Key] = reject.Code + ": " + reject.Message
	}
	for i, check := range unsent {
		for _, finding := range check.Findings {
			if !needsDelivery(finding) {
				continue
			}
			finding.Reason = rejectReasons[check.Key]
			isEdit := func(field Field) bool { return field.IsEdited && !field.isTolerated }
			if finding.Reason == "" && v.options.IsStrict && slices.ContainsFunc(finding.Fields, isEdit) {
				finding.Reason = "the row's changes were delivered; repair again to revert the edits in the target"
			}
			finding.Repaired = hasSucceeded(&entries[i]) && finding.Reason == ""
		}
	}
	return nil
}

func newConfigError(format string, args ...any) error {
	return fault.New(fault.Config, "", format, args...)
}
