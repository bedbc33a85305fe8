package job

import (
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"syncd/internal/batch"
)

// Progress holds the counters of a run, for other goroutines to display.
type Progress struct {
	// Read counts the rows read from the source.
	Read atomic.Int64
	// Queued is the value that CompletedCount will reach. It is zero until the load has ended.
	Queued atomic.Int64
	batch.Progress

	// polledAt is the start of the run's latest load, or nil.
	polledAt atomic.Pointer[time.Time]
}

// Phase describes the bulk load that keeps CompletedCount from advancing, or returns "" if there is none.
func (p *Progress) Phase() string {
	rowCount, isAwaiting := p.BulkRowCount.Load(), p.AwaitingBulk.Load()
	switch {
	case isAwaiting && rowCount == 0:
		return "waiting for an earlier bulk load"
	case isAwaiting:
		return "waiting for a bulk load of " + humanize.Comma(rowCount)
	case rowCount > 0:
		return humanize.Comma(rowCount) + " buffered for a bulk load"
	}
	return ""
}
