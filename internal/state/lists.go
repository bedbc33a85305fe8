package state

import (
	"iter"
	"math/bits"
	"slices"
	"strings"

	"syncd/internal/record"
)

// maxListLength is the maximum number of keys or rows in one statement.
const maxListLength = 128

// splitIntoLists yields items in lists whose lengths are powers of two. That bounds
// the cache of prepared statements, which has an entry for each length.
func splitIntoLists[T any](items []T) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for rest := items; len(rest) > 0; {
			length := min(maxListLength, 1<<(bits.Len(uint(len(rest)))-1))
			if !yield(rest[:length]) {
				return
			}
			rest = rest[length:]
		}
	}
}

// expandPlaceholder replaces the "(?)" in statement with tuples, as in (?,?),(?,?).
func expandPlaceholder(statement string, tupleCount, tupleWidth int) string {
	tuples := strings.Repeat(",(?"+strings.Repeat(",?", tupleWidth-1)+")", tupleCount)[1:]
	return strings.Replace(statement, "(?)", tuples, 1)
}

// insertRows executes an INSERT whose "VALUES (?)" stands for rows.
func (t *tx) insertRows(statement string, rows [][]any) error {
	for list := range splitIntoLists(rows) {
		if err := t.exec(expandPlaceholder(statement, len(list), len(list[0])), slices.Concat(list...)...); err != nil {
			return err
		}
	}
	return nil
}

// bindKeys yields the queries and arguments that together apply statement to keys.
// Its parameters are those of firstArgs, and then those of "job = ? AND key IN (?)".
func (t *tx) bindKeys(statement string, keys []record.Key, firstArgs ...any) iter.Seq2[string, []any] {
	return func(yield func(string, []any) bool) {
		for list := range splitIntoLists(keys) {
			args := append(slices.Clone(firstArgs), t.job)
			for _, key := range list {
				args = append(args, toBlob(string(key)))
			}
			if !yield(expandPlaceholder(statement, 1, len(list)), args) {
				return
			}
		}
	}
}

// execForKeys executes a statement of the form that bindKeys takes.
func (t *tx) execForKeys(statement string, keys []record.Key, firstArgs ...any) error {
	for query, args := range t.bindKeys(statement, keys, firstArgs...) {
		if err := t.exec(query, args...); err != nil {
			return err
		}
	}
	return nil
}

// listByKey returns, in no order, the rows of a statement of the form that bindKeys takes.
func listByKey[T any](t *tx, statement string, keys []record.Key) ([]T, error) {
	var allRows []T
	for query, args := range t.bindKeys(statement, keys) {
		var rows []T
		if err := t.list(&rows, query, args...); err != nil {
			return nil, err
		}
		allRows = append(allRows, rows...)
	}
	return allRows, nil
}
