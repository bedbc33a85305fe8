package batch

import (
	"context"
	"math"
	"time"

	"syncd/internal/ledger"
)

// The active records of a pass may take maxBufferedBytes. While they number
// fewer than largeRowRecordCount, which would fill only a few batches, they may
// take maxBufferedBytesLargeRows.
const (
	maxBufferedBytes          = 10 << 20
	maxBufferedBytesLargeRows = 48 << 20
	largeRowRecordCount       = 800
)

const noBlockLimit = math.MaxInt

// An intake starts the blocks of one pass, and accounts for the records in memory.
type intake struct {
	reader *queueReader
	// isPolling is true if the run has a Poller.
	isPolling bool
	// blockCount is the number of blocks read, and so the number of the latest.
	blockCount int
	// isPriorityBlock is true if the latest block has priority.
	isPriorityBlock bool
	// blockLimit is the number of the last block whose records may all proceed.
	blockLimit int

	// recordCount includes priorityCount.
	recordCount, priorityCount int
	sizeBytes                  int
}

func newIntake(config *Config, reader *queueReader) *intake {
	return &intake{reader: reader, isPolling: config.Poller != nil, blockLimit: noBlockLimit}
}

// readBlock returns the next block, of up to maxCount records. It may be empty.
func (in *intake) readBlock(ctx context.Context, maxCount int) (records []*ledger.Record, err error) {
	records, in.isPriorityBlock, err = in.reader.readRecords(ctx, maxCount)
	in.blockCount++
	return records, err
}

// isExhausted reports whether the pass has read the whole queue.
func (in *intake) isExhausted() bool { return in.reader.isBacklogExhausted && !in.reader.hasPriority() }

// hasOnlyStartedPriority reports whether all that the pass has left is priority records that it has started.
func (in *intake) hasOnlyStartedPriority() bool {
	return !in.reader.hasBacklog() && !in.reader.hasPriority() && in.recordCount == in.priorityCount
}

// canReadAhead reports whether to read a priority block even if the backlog has filled the pass.
func (in *intake) canReadAhead() bool {
	return in.reader.isPriorityTurn() && in.sizeBytes < maxBufferedBytesLargeRows
}

func (in *intake) hasCapacity() bool {
	return in.sizeBytes < maxBufferedBytes ||
		in.recordCount < largeRowRecordCount && in.sizeBytes < maxBufferedBytesLargeRows
}

// addRecord adds a record of the latest block to the pass.
func (in *intake) addRecord(r *activeRecord) {
	r.blockNumber, r.isPriority = in.blockCount, in.isPriorityBlock
	switch {
	case r.isPriority:
		in.priorityCount++
		r.sendBy = time.Now().Add(prioritySendDelay)
	case in.isPolling:
		r.sendBy = time.Now().Add(backlogSendDelay)
	}
	in.recordCount++
	in.sizeBytes += r.sizeBytes
}

// growRecord accounts for extraBytes more memory in an active record.
func (in *intake) growRecord(r *activeRecord, extraBytes int) {
	r.sizeBytes += extraBytes
	in.sizeBytes += extraBytes
}

func (in *intake) removeRecord(r *activeRecord) {
	in.reader.releaseKey(r.Key)
	if r.isPriority {
		in.priorityCount--
	}
	in.recordCount--
	in.sizeBytes -= r.sizeBytes
}

// stopAfterBlock cuts off the records of later blocks than blockNumber.
func (in *intake) stopAfterBlock(blockNumber int) { in.blockLimit = min(in.blockLimit, blockNumber) }

// stop cuts off all records.
func (in *intake) stop() { in.stopAfterBlock(0) }

// resume undoes stop.
func (in *intake) resume() { in.blockLimit = noBlockLimit }

func (in *intake) isStopped() bool { return in.blockLimit != noBlockLimit }

// isCutOff reports whether r is to be left to a later pass because the intake has stopped.
func (in *intake) isCutOff(r *activeRecord) bool {
	return !r.mustFinish && (r.blockNumber > in.blockLimit || in.reader.isBacklogStopped && !r.isPriority)
}
