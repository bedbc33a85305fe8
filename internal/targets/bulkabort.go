package targets

import "context"

// A BulkAborter is a Target that can abort a prepared BulkLoad.
type BulkAborter interface {
	// AbortBulk keeps Capabilities.CommitBulk from processing the rows of token, unless that has been committed.
	AbortBulk(ctx context.Context, token CommitToken) error
}
