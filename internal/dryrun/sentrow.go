package dryrun

import (
	"slices"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A sentRow is a row that the scheduler sends, with the result of its comparison. The scheduler passes only
// a record.Row to Send, so the other members are appended to the values: the key, the edits, and the IDs.
type sentRow struct {
	values record.Row
	key    string
	// edits are batch.Diff.Edits and batch.Diff.Conflicts.
	edits []ledger.Edit
	// existingIDs has an element for each record of the before-image.
	existingIDs []string
}

// appendKey returns the values of a batch.Change, followed by key.
func appendKey(values record.Row, key record.Key) record.Row {
	return append(values, record.TextValue(key.String()))
}

// appendComparison returns diff.Values, which is from appendKey, followed by the edits and the IDs.
func appendComparison(diff batch.Diff, image *batch.BeforeImage) record.Row {
	var block ledger.ChangeBlock
	for _, edit := range slices.Concat(diff.Edits, diff.Conflicts) {
		block.Changes = append(block.Changes, ledger.LoggedChange{Edit: edit})
	}
	row := append(slices.Clip(diff.Values), record.TextValue(string(block.Encode())))
	if diff.HasRecord {
		for _, existing := range image.Records {
			row = append(row, record.TextValue(existing.ID))
		}
	}
	return row
}

// parseSentRow parses the result of appendKey or appendComparison for a write of fieldCount fields.
func parseSentRow(row record.Row, fieldCount int) (sentRow, error) {
	sent := sentRow{values: row[:fieldCount], key: row[fieldCount].Text}
	comparison := row[fieldCount+1:]
	if len(comparison) == 0 {
		return sent, nil
	}
	block, err := ledger.DecodeChangeBlock(comparison[0].Text)
	if err != nil {
		return sent, err
	}
	for _, change := range block.Changes {
		sent.edits = append(sent.edits, change.Edit)
	}
	for _, id := range comparison[1:] {
		sent.existingIDs = append(sent.existingIDs, id.Text)
	}
	return sent, nil
}
