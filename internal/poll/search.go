package poll

import (
	"context"

	"syncd/internal/record"
)

// A Searcher is a Source that can find rows by their text.
type Searcher interface {
	// SearchRows returns up to limit rows in which each of words occurs, in any letter case, in a text column
	// among columns. That includes the rows that the job's filters exclude. The rows have those columns.
	SearchRows(ctx context.Context, columns, words []string, limit int) ([]record.Row, error)
}
