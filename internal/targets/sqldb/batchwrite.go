package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/database"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// errKeysCollide reports two keys of a batch that match the same row, by a collation rule that
// Field.NormalizeForCompare does not know.
var errKeysCollide = fault.New(fault.Reject, database.CodeDuplicate, "two keys name the same row")

// A batchWrite writes rows in one transaction and fills in their results. It looks the keys up and then updates or
// inserts, since the engines' own upserts do not report which rows were new, consume IDs, and on MySQL overwrite
// the row that any unique index matches.
//
// rowIndexes index rows and results, and fieldIndexes index the values of a row.
type batchWrite struct {
	*writePlan
	rowSet
	tx *database.Tx
}

func (b *batchWrite) apply(ctx context.Context) error {
	all := make([]int, len(b.rows))
	for i := range all {
		all[i] = i
	}
	if b.write.Operation == targets.Insert {
		return b.insertRows(ctx, all)
	}
	satisfied, err := b.checkPreconditions(ctx, all)
	if err != nil {
		return err
	}
	existing, missing, err := b.findExistingRows(ctx, satisfied)
	if err != nil {
		return err
	}
	if b.write.Operation == targets.Delete {
		return b.deleteRows(ctx, existing)
	}
	if err := b.updateRows(ctx, existing); err != nil {
		return err
	}
	if b.write.Operation == targets.Upsert {
		return b.insertRows(ctx, missing)
	}
	for _, i := range missing {
		b.results[i].Err = fault.New(fault.Reject, "NOT_FOUND", "no row of %s has %s; add it, or use operation: upsert",
			b.table.Name, b.formatKey(b.rows[i]))
	}
	return nil
}

// findExistingRows partitions rowIndexes by whether the table has their keys, and sets Result.ID for those it has.
func (b *batchWrite) findExistingRows(ctx context.Context, rowIndexes []int) (existing, missing []int, err error) {
	selected := b.key
	if b.idColumn != nil {
		selected = append(slices.Clip(selected), b.idColumn)
	}
	matches, err := b.tx.FindMatches(ctx, b.key, selected, b.projectRows(rowIndexes, b.write.Key))
	if err != nil {
		return nil, nil, err
	}
	rowIndexByStoredKey := map[record.Key]int{}
	for n, i := range rowIndexes {
		if len(matches[n]) == 0 {
			missing = append(missing, i)
			continue
		}
		existing = append(existing, i)
		if b.idColumn != nil {
			b.results[i].ID = matches[n][0][len(b.key)].String()
		}
		for _, match := range matches[n] {
			storedKey := match[:len(b.key)].Key()
			if other, ok := rowIndexByStoredKey[storedKey]; ok && other != i {
				return nil, nil, errKeysCollide
			}
			rowIndexByStoredKey[storedKey] = i
		}
	}
	return existing, missing, nil
}

func (b *batchWrite) deleteRows(ctx context.Context, rowIndexes []int) error {
	skipped, err := b.tx.Delete(ctx, b.key, b.projectRows(rowIndexes, b.write.Key))
	b.rejectSkipped(selectByIndex(rowIndexes, skipped))
	return err
}

func (b *batchWrite) updateRows(ctx context.Context, rowIndexes []int) error {
	isAssigned := func(fieldIndex int, v record.Value) bool {
		return v.Kind != record.Absent && !slices.Contains(b.write.Key, fieldIndex)
	}
	for _, group := range b.groupRows(rowIndexes, isAssigned) {
		fieldIndexes := slices.Concat(b.write.Key, group.fieldIndexes)
		columns, rows := selectByIndex(b.columns, fieldIndexes), b.projectRows(group.rowIndexes, fieldIndexes)
		skipped, err := b.tx.Update(ctx, columns, len(b.key), rows, b.write.PreserveUpdateTimestamp)
		if err != nil {
			return err
		}
		b.rejectSkipped(selectByIndex(group.rowIndexes, skipped))
	}
	return nil
}

func (b *batchWrite) insertRows(ctx context.Context, rowIndexes []int) error {
	isInserted := func(fieldIndex int, v record.Value) bool {
		isGeneratedID := v.IsNull() && fieldIndex == b.idIndex && b.idColumn.Generated
		return v.Kind != record.Absent && !isGeneratedID
	}
	for _, group := range b.groupRows(rowIndexes, isInserted) {
		if err := b.insertGroup(ctx, group); err != nil {
			return err
		}
	}
	return nil
}

// insertGroup takes each Result.ID from the row itself, or else from a lookup by key, or else from the INSERT.
func (b *batchWrite) insertGroup(ctx context.Context, group rowGroup) error {
	rowsHaveID := slices.Contains(group.fieldIndexes, b.idIndex)
	rowsHaveKey := len(b.key) > 0 && (rowsHaveID || !slices.Contains(b.write.Key, b.idIndex))
	var returnedColumn *database.TableColumn
	if !rowsHaveID && !rowsHaveKey {
		returnedColumn = b.idColumn
	}
	columns, rows := selectByIndex(b.columns, group.fieldIndexes), b.projectRows(group.rowIndexes, group.fieldIndexes)
	ids, complete, err := b.tx.Insert(ctx, columns, rows, returnedColumn)
	if err != nil {
		return err
	}
	for n, i := range group.rowIndexes {
		b.results[i] = targets.Result{ID: ids[n], Created: true}
		if rowsHaveID {
			b.results[i].ID = b.rows[i][b.idIndex].String()
		}
	}
	switch {
	case !complete:
		err = b.rejectSkippedInserts(ctx, group.rowIndexes, rowsHaveKey)
	case b.idColumn != nil && !rowsHaveID && rowsHaveKey:
		_, _, err = b.findExistingRows(ctx, group.rowIndexes)
	}
	return err
}

// rejectSkippedInserts follows an insert of which the server did not count all rows. If the rows have keys, it
// rejects those that are not in the table. Otherwise it rejects the whole transaction, which the caller then
// splits, unless the table routes its rows elsewhere.
func (b *batchWrite) rejectSkippedInserts(ctx context.Context, rowIndexes []int, rowsHaveKey bool) error {
	if rowsHaveKey {
		_, missing, err := b.findExistingRows(ctx, rowIndexes)
		b.rejectSkipped(missing)
		return err
	}
	routes, err := b.tx.RoutesInserts(ctx)
	if err != nil || routes {
		return err
	}
	return b.table.NewSkipFault()
}

func (b *batchWrite) rejectSkipped(rowIndexes []int) {
	for _, i := range rowIndexes {
		b.results[i] = targets.Result{Err: b.table.NewSkipFault()}
	}
}

// A rowGroup is rows that write the same fields, and so can share a statement.
type rowGroup struct{ rowIndexes, fieldIndexes []int }

func (b *batchWrite) groupRows(rowIndexes []int, isWritten func(fieldIndex int, v record.Value) bool) []rowGroup {
	var groups []rowGroup
	for _, i := range rowIndexes {
		var fieldIndexes []int
		for fieldIndex, v := range b.rows[i] {
			if isWritten(fieldIndex, v) {
				fieldIndexes = append(fieldIndexes, fieldIndex)
			}
		}
		n := slices.IndexFunc(groups, func(g rowGroup) bool { return slices.Equal(g.fieldIndexes, fieldIndexes) })
		if n < 0 {
			n = len(groups)
			groups = append(groups, rowGroup{fieldIndexes: fieldIndexes})
		}
		groups[n].rowIndexes = append(groups[n].rowIndexes, i)
	}
	return groups
}

// projectRows returns the given fields of the given rows, with NULL for an absent value.
func (b *batchWrite) projectRows(rowIndexes, fieldIndexes []int) []record.Row {
	projected := make([]record.Row, len(rowIndexes))
	for n, i := range rowIndexes {
		projected[n] = selectByIndex(b.rows[i], fieldIndexes)
		for j, v := range projected[n] {
			if v.Kind == record.Absent {
				projected[n][j] = record.Value{}
			}
		}
	}
	return projected
}

func (b *batchWrite) formatKey(row record.Row) string {
	terms := make([]string, len(b.key))
	for n, fieldIndex := range b.write.Key {
		terms[n] = fmt.Sprintf("%s = %.80q", b.key[n].Name, row[fieldIndex].String())
	}
	return strings.Join(terms, " and ")
}

// selectByIndex returns the elements that have the given indexes.
func selectByIndex[S ~[]E, E any](elements S, indexes []int) S {
	selected := make(S, len(indexes))
	for n, index := range indexes {
		selected[n] = elements[index]
	}
	return selected
}
