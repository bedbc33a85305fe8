package sqldb

import (
	"context"
	"slices"

	"syncd/internal/fault"
	"syncd/internal/record"
)

// checkPreconditions locks the rows that have a precondition, and fails those for which it does not hold.
// It removes those from rowIndexes, which lists all rows.
func (b *batchWrite) checkPreconditions(ctx context.Context, rowIndexes []int) ([]int, error) {
	var checked []int
	isSelected := make([]bool, len(b.columns))
	for i := range b.preconditions {
		if len(b.preconditions[i]) > 0 {
			checked = append(checked, i)
			for _, fieldIndex := range listPresentFields(b.preconditions[i][0]) {
				isSelected[fieldIndex] = true
			}
		}
	}
	if len(checked) == 0 {
		return rowIndexes, nil
	}
	var fieldIndexes []int
	for fieldIndex := range isSelected {
		if isSelected[fieldIndex] {
			fieldIndexes = append(fieldIndexes, fieldIndex)
		}
	}
	keys := b.projectRows(checked, b.write.Key)
	if err := b.tx.LockRows(ctx, b.key, keys); err != nil {
		return nil, err
	}
	matches, err := b.tx.FindMatches(ctx, b.key, selectByIndex(b.columns, fieldIndexes), keys)
	if err != nil {
		return nil, err
	}
	for n, i := range checked {
		if !isSatisfied(b.preconditions[i], matches[n], fieldIndexes) {
			b.results[i].Err = fault.New(fault.LockConflict, record.CodePreconditionFailed,
				"the row of %s with %s was changed between each read and write", b.table.Name, b.formatKey(b.rows[i]))
		}
	}
	return slices.DeleteFunc(rowIndexes, func(i int) bool { return b.results[i].Err != nil }), nil
}

func listPresentFields(row record.Row) (fieldIndexes []int) {
	for fieldIndex, v := range row {
		if v.Kind != record.Absent {
			fieldIndexes = append(fieldIndexes, fieldIndex)
		}
	}
	return fieldIndexes
}

// isSatisfied reports whether matches, which have the fields in fieldIndexes, are the records of precondition,
// in any order.
func isSatisfied(precondition record.Precondition, matches []record.Row, fieldIndexes []int) bool {
	for _, expected := range precondition {
		n := slices.IndexFunc(matches, func(match record.Row) bool {
			return slices.EqualFunc(fieldIndexes, match, func(fieldIndex int, v record.Value) bool {
				return expected[fieldIndex].Kind == record.Absent || expected[fieldIndex] == v
			})
		})
		if n < 0 {
			return false
		}
		matches = slices.Delete(matches, n, n+1)
	}
	return len(matches) == 0
}
