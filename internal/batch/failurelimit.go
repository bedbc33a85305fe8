package batch

import "syncd/internal/ledger"

const (
	// MaxFailedAuto is the Config.MaxFailed that stops a run when over half of
	// FailureWindowSize consecutive new records fail.
	MaxFailedAuto = -2
	// FailureWindowSize is the minimum number of records that MaxFailedAuto judges together.
	FailureWindowSize = 1000

	// maxSampleSize is the number of new records that a run starts before it knows their outcome.
	maxSampleSize = 2 * FailureWindowSize
	// conclusiveSampleSize is the number of failures among maxSampleSize records that must exceed the limit.
	conclusiveSampleSize = maxSampleSize*3/4 + 1
)

// A failureLimit enforces Config.MaxFailed. It ignores retries of rejects.
//
// For MaxFailedAuto it groups the stored blocks into windows, in the order in which they
// are first read. The order in which records end would overstate the failures, because a
// conversion fails at once, whereas a success waits for a request or a later pass.
type failureLimit struct {
	maxCount int
	count    int
	reached  bool

	blocks       map[uint64]*blockWindow
	latestWindow *failureWindow
	// startedCount and releasedCount count a record once for each pass that takes it.
	startedCount, releasedCount int
}

// A failureWindow counts the records of consecutive stored blocks.
type failureWindow struct{ recordCount, failureCount int }

// A blockWindow is the window of a stored block, which has counted the block's records up to lastVersion.
type blockWindow struct {
	*failureWindow
	lastVersion uint64
}

func newFailureLimit(maxCount int, reached bool) *failureLimit {
	return &failureLimit{
		maxCount: maxCount, reached: reached, blocks: map[uint64]*blockWindow{}, latestWindow: &failureWindow{},
	}
}

// startRecord counts a record that a pass starts.
func (l *failureLimit) startRecord(r *ledger.Record) {
	if r.Retry {
		return
	}
	l.startedCount++
	block := l.blocks[r.Block]
	if block == nil {
		if l.latestWindow.recordCount >= FailureWindowSize {
			l.latestWindow = &failureWindow{}
		}
		block = &blockWindow{failureWindow: l.latestWindow}
		l.blocks[r.Block] = block
	}
	if r.Version > block.lastVersion {
		block.lastVersion = r.Version
		block.recordCount++
	}
}

// releaseRecord counts a record that leaves a pass.
func (l *failureLimit) releaseRecord(r *ledger.Record) {
	if !r.Retry {
		l.releasedCount++
	}
}

// addFailure counts the failure of a new record, and reports whether it is the one that exceeds the limit.
func (l *failureLimit) addFailure(r *ledger.Record) bool {
	window := l.blocks[r.Block]
	window.failureCount++
	l.count++
	isExceeded := l.maxCount >= 0 && l.count > l.maxCount
	if l.maxCount == MaxFailedAuto {
		isExceeded = window.recordCount >= FailureWindowSize && window.failureCount > window.recordCount/2
	}
	if l.reached || !isExceeded {
		return false
	}
	l.reached = true
	return true
}

// removeFailure uncounts the failure of a deferred record, which a later pass counts again.
func (l *failureLimit) removeFailure(r *ledger.Record) {
	l.blocks[r.Block].failureCount--
	l.count--
}

// limitBlockSize returns how many of another blockSize records may start before the outcome of the
// first ones is known. That keeps a run in which every record fails within maxSampleSize records.
func (l *failureLimit) limitBlockSize(blockSize int) int {
	if l.maxCount != MaxFailedAuto || l.releasedCount >= min(l.startedCount, conclusiveSampleSize) {
		return blockSize
	}
	return max(0, min(blockSize, maxSampleSize-l.startedCount))
}
