package sqlsource

import (
	"context"
	"slices"

	"syncd/internal/database"
	"syncd/internal/poll"
	"syncd/internal/record"
)

var _ poll.Searcher = (*Source)(nil)

// SearchRows implements poll.Searcher.
func (s *Source) SearchRows(ctx context.Context, columnNames, words []string, limit int) ([]record.Row, error) {
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	columns, err := s.selectColumns(session, columnNames)
	if err != nil {
		return nil, err
	}
	wordConditions := make([]string, len(words))
	for i, word := range words {
		var columnConditions []string
		for _, c := range columns {
			if c.Kind == record.Text || s.db.Untyped {
				columnConditions = append(columnConditions, s.db.FormatContains(c, word))
			}
		}
		wordConditions[i] = database.FormatAny(columnConditions)
	}
	query := s.selectUnfiltered(wordConditions...)
	query.Limit = limit
	var rows []record.Row
	err = session.Read(ctx, columns, query, func(row record.Row) error {
		rows = append(rows, slices.Clone(row))
		return nil
	})
	return rows, err
}
