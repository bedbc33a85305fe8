package dryrun

import (
	"context"

	"syncd/internal/batch"
	"syncd/internal/commit"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const (
	// batchSize is large, so that the lookups of a dry run take no more API calls
	// than the bulk load that it replaces.
	batchSize = 2000
	// maxConcurrency bounds the memory of the batches that wait for the overlay.
	maxConcurrency = 4
)

// A simulatedWrite replaces a commit's write. It predicts each row's result, and
// applies the row to the overlay and the report.
type simulatedWrite struct {
	*commit.Write
	connections readOnlyConnections
	csv         *csvReport
	result      *Result
	writes      *StepWrites
}

func (w *simulatedWrite) Options() batch.WriteOptions {
	options := w.Write.Options()
	options.BatchSize, options.BulkMode = batchSize, batch.BulkNever
	if options.Differ != nil {
		options.Differ = simulatedDiffer{options.Differ, w}
	}
	return options
}

// A simulatedDiffer reads as the commit's own batch.Differ does, but does not write.
type simulatedDiffer struct {
	batch.Differ
	write *simulatedWrite
}

// Diff reports a record that needs no write, and passes any other result on to Send.
func (d simulatedDiffer) Diff(comparison batch.Comparison) (batch.Diff, error) {
	diff, err := d.Differ.Diff(comparison)
	switch {
	case diff.Values != nil:
		diff.Values = appendComparison(diff, comparison.Image)
	case diff.HasRecord:
		d.write.reportChange(Change{
			Key: comparison.Record.Key.String(), Action: Keep, ID: diff.RecordID, Diffs: listFieldDiffs(diff.Conflicts),
		})
	}
	return diff, err
}

// SendByID is Send, because each row has the ID of its before-image.
func (d simulatedDiffer) SendByID(ctx context.Context, _ []string, rows []record.Row) ([]record.Result, error) {
	return d.write.simulateSend(ctx, rows, func(record.Row) bool { return false })
}

// BuildChange appends the record's source key to the values, for Send to report.
func (w *simulatedWrite) BuildChange(r *batch.Record) (batch.Change, error) {
	change, err := w.Write.BuildChange(r)
	if err != nil {
		return change, err
	}
	change.Values = appendKey(change.Values, r.Key)
	return change, nil
}

func (w *simulatedWrite) Send(ctx context.Context, rows []record.Row) ([]record.Result, error) {
	return w.simulateSend(ctx, rows, w.IsBulkEligible)
}

// simulateSend predicts and reports the result of each row, and counts the requests of the real run.
func (w *simulatedWrite) simulateSend(
	ctx context.Context, rows []record.Row, isBulkEligible func(values record.Row) bool,
) ([]record.Result, error) {
	sentRows := make([]sentRow, len(rows))
	for i, row := range rows {
		var err error
		sentRows[i], err = parseSentRow(row, len(w.TargetWrite().Fields))
		if err != nil {
			return nil, fault.MarkNotApplied(err)
		}
	}
	// The real run would not make these calls, so they are counted separately.
	results, err := w.simulateRows(targets.WithCallCounter(ctx, &w.result.predictionCallCount), sentRows)
	if err != nil {
		return nil, fault.MarkNotApplied(err)
	}
	bulkRowCount := 0
	for i, result := range results {
		if isBulkEligible(sentRows[i].values) {
			bulkRowCount++
		}
		w.reportResult(sentRows[i], result)
	}
	rowsPerBatch := max(w.Write.Options().BatchSize, 1)
	w.writes.batchCount.Add(int64((len(rows) - bulkRowCount + rowsPerBatch - 1) / rowsPerBatch))
	w.writes.bulkRowCount.Add(int64(bulkRowCount))
	return results, nil
}

func (w *simulatedWrite) reportResult(row sentRow, result record.Result) {
	if result.Err != nil {
		return
	}
	write := w.TargetWrite()
	change := Change{Key: row.key, Fields: Payload{write.Fields, row.values}, Diffs: listFieldDiffs(row.edits)}
	switch {
	case write.Operation == targets.Delete:
		change.Action, change.ID = Delete, result.ID
	case result.Created:
		change.Action = Create
	default:
		change.Action, change.ID = Update, result.ID
	}
	w.reportChange(change)
}

func (w *simulatedWrite) reportChange(change Change) {
	w.writes.addChange(change)
	w.csv.addChange(w.result.spec.Name, w.writes, change)
}

// simulateRows is predictor.predictResults, followed by applying rows to the overlay.
func (w *simulatedWrite) simulateRows(ctx context.Context, sentRows []sentRow) ([]record.Result, error) {
	target, err := w.connections.openReadOnlyTarget(w.Connection())
	if err != nil {
		return nil, err
	}
	write := w.TargetWrite()
	rows, existingIDs := make([]record.Row, len(sentRows)), make([][]string, len(sentRows))
	for i, row := range sentRows {
		rows[i], existingIDs[i] = row.values, row.existingIDs
	}
	results, err := (&predictor{write: write, target: target}).predictResults(ctx, rows, existingIDs)
	if err != nil {
		return nil, err
	}
	// No lookup can read a BulkOnly target, and later jobs must not see a write that waits.
	if w.Write.Options().BulkMode == batch.BulkOnly || w.writes.WaitingFor != "" {
		return results, nil
	}
	return results, target.overlay.applyWrite(ctx, target.buildObjectKey(write.Object), write, rows, results)
}
