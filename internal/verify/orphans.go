package verify

import (
	"context"
	"errors"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/redact"
)

// orphanChunkSize is the number of ledger entries that are checked together, and of gone rows that share a scan
// of the ledger.
const orphanChunkSize = 20_000

// A goneRow is a key whose records the job wrote, and that it no longer reads.
type goneRow struct {
	key     record.Key
	history ledger.History
	// isExcluded is true if the source has the row, but where excludes it.
	isExcluded bool
}

// reportOrphans reports the records whose rows are gone, unless on_delete has run for them.
func (v *verification) reportOrphans(ctx context.Context, source poll.RowReader) error {
	var candidates, gone []goneRow
	flush := func(isLast bool) error {
		found, err := v.selectGoneRows(ctx, source, candidates)
		candidates, gone = nil, append(gone, found...)
		if err != nil || !isLast && len(gone) < orphanChunkSize {
			return err
		}
		err = v.reportGoneRows(ctx, gone)
		gone = nil
		return err
	}
	for entry, err := range v.state.ReadAllEntries(ctx) {
		if err != nil {
			return err
		}
		if entry.Status() == ledger.Deleted || entry.Status() == ledger.Queued {
			continue
		}
		history := entry.History()
		if history.Contains(ledger.Operation.HasRecord) {
			key := record.Key(strings.Clone(string(entry.Key())))
			candidates = append(candidates, goneRow{key: key, history: history})
		}
		if len(candidates) < orphanChunkSize {
			continue
		}
		if err := flush(false); err != nil {
			return err
		}
	}
	return flush(true)
}

// selectGoneRows returns the candidates that the source has deleted, or that where excludes.
func (v *verification) selectGoneRows(
	ctx context.Context, source poll.RowReader, candidates []goneRow,
) ([]goneRow, error) {
	keys, isPresent := make([]record.Key, len(candidates)), make([]bool, len(candidates))
	for i, candidate := range candidates {
		keys[i] = candidate.key
	}
	err := source.ReadKeys(ctx, poll.Request{Columns: v.plan.Metadata.Key}, keys, func(match poll.Match) error {
		candidates[match.KeyIndex].isExcluded = true
		isPresent[match.KeyIndex] = isPresent[match.KeyIndex] || !match.ExcludedByWhere
		return nil
	})
	mayBeHidden := errors.Is(err, poll.ErrRowsHidden)
	if err != nil && !mayBeHidden {
		return nil, err
	}
	var gone []goneRow
	for i, candidate := range candidates {
		if !isPresent[i] && (candidate.isExcluded || !mayBeHidden) {
			gone = append(gone, candidate)
		}
	}
	return gone, nil
}

// A recordRef identifies a record in a target.
type recordRef struct {
	object ledger.ObjectID
	id     string
}

// reportGoneRows reports the records of gone that still exist, and that no other row has written.
func (v *verification) reportGoneRows(ctx context.Context, gone []goneRow) error {
	if len(gone) == 0 {
		return nil
	}
	isShared, err := v.findSharedRecords(ctx, gone)
	if err != nil {
		return err
	}
	for _, s := range v.inspector.stages {
		stage := s.commit
		if stage == nil || !stage.reader.canRead() || !v.pairsRecordsWithRows(stage) {
			continue
		}
		var comparisons []*comparison
		var findings []*Finding
		for _, row := range gone {
			for operation := range row.history.All() {
				ref := recordRef{operation.Object, operation.RecordID}
				if operation.Step != stage.options.Step || !operation.HasRecord() || isShared[ref] {
					continue
				}
				isShared[ref] = ref.id != "" // Each record is listed once.
				c := &comparison{ledgerID: ref.id}
				if ref.id == "" && operation.Item == 0 && !stage.options.KeyMayCollide {
					c.expected = stage.step.InferKeyRow(row.key)
				}
				comparisons, findings = append(comparisons, c), append(findings, newOrphanFinding(stage, row, ref.id))
			}
		}
		if err := stage.reader.readActual(ctx, comparisons); err != nil {
			return err
		}
		for i, c := range comparisons {
			if len(c.actual) == 0 {
				continue
			}
			v.report.OrphanCount++
			if err := v.options.OnDifference(findings[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// pairsRecordsWithRows reports whether each record of stage stands for a row. It does not if the step only updates
// some of its fields, or if the rows are events about it.
func (v *verification) pairsRecordsWithRows(stage *commitStage) bool {
	areEvents := stage.options.KeyMayCollide && v.plan.IsAppendOnly()
	return (stage.canCreate() || stage.options.ExclusiveOwner) && !areEvents
}

func newOrphanFinding(stage *commitStage, row goneRow, recordID string) *Finding {
	reason := "the source no longer has the row"
	if row.isExcluded {
		reason = "the job's where excludes the row"
	}
	return &Finding{
		Key: row.key.String(), Step: stage.name, Object: redact.String(stage.write.Object.Name), ID: recordID,
		State: Orphaned, Reason: reason, stage: stage,
	}
}

// findSharedRecords reports, for each record of gone, whether a key that is not in gone was written to it.
func (v *verification) findSharedRecords(ctx context.Context, gone []goneRow) (map[recordRef]bool, error) {
	isGone, isShared := map[record.Key]bool{}, map[recordRef]bool{}
	for _, row := range gone {
		isGone[row.key] = true
		for operation := range row.history.All() {
			if operation.RecordID != "" {
				isShared[recordRef{operation.Object, operation.RecordID}] = false
			}
		}
	}
	for entry, err := range v.state.ReadAllEntries(ctx) {
		if err != nil {
			return nil, err
		}
		if isGone[entry.Key()] || entry.IsTombstone() {
			continue
		}
		for operation := range entry.History().All() {
			ref := recordRef{operation.Object, operation.RecordID}
			if _, ok := isShared[ref]; ok {
				isShared[ref] = true
			}
		}
	}
	return isShared, nil
}
