package state

import (
	"bytes"
	"context"

	"syncd/internal/codec"
	"syncd/internal/fault"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A chunk of rows is compared with the ledger and queued in one transaction, at either limit.
const maxChunkRows, maxChunkBytes = 25_000, 4 << 20

// LoadOptions describe how a job reads its source.
type LoadOptions struct {
	// TrackReads stores, for each key, the last read that returned it. That finds
	// keys which occur twice in a read, and keys which a sweep did not return.
	TrackReads bool
	// ReadOnce is true if the source returns each row only once, as an inbox does.
	ReadOnce bool
	// ReplacesRows is true if each row replaces a queued one, so that a nearly full disk does not end the load.
	ReplacesRows bool
	// NestedPaths are the keys that a row inherits, like columns, from an undelivered version.
	NestedPaths []record.Path
}

// A SourceRow is a row that a read returned.
type SourceRow struct {
	Key record.Key
	Row record.Row
	// RowHash is the row's fingerprint, which is stored as a ledger.Digest. It is unused for a tombstone.
	RowHash uint64
	// NullRowHash is zero unless Row omits fields; see ledger.Observation.NullDigest.
	NullRowHash uint64
	// Signature and Names are those of ledger.Observation.
	Signature, Names ledger.Signature
	// Force queues the row even if it has not changed.
	Force bool
	// BeforeStart keeps the row from being queued if the ledger does not have its key.
	BeforeStart bool
	// Predates is ledger.Observation.Predates.
	Predates bool
	// IsUnpolled and Position are for a poll.MissCounter.
	IsUnpolled bool
	Position   int64
	// Tombstone marks a key that the source no longer has.
	Tombstone bool
	// Failure makes the row a reject.
	Failure *fault.Failure
}

// A Loader compares rows with the ledger and queues those that have changed.
// The caller holds the job's lock.
type Loader struct {
	// UnchangedCount and LoadedCount count the rows of the chunks that have been stored.
	UnchangedCount, LoadedCount int
	// MissedCount counts the loaded rows that have SourceRow.IsUnpolled, and HighestMissed is their highest Position.
	MissedCount   int
	HighestMissed int64

	job     *Job
	options LoadOptions
	// saved is the job's row as it is stored, and current as the next flush stores it.
	saved, current jobRow
	columns        []string
	// initialVersion is the last version before this load. Later ones are queued again if movesQueuedRows is true.
	initialVersion  uint64
	movesQueuedRows bool
	sweepBegun      bool

	chunk      []pendingRow
	chunkBytes int
	rowBuffer  codec.Encoder
	duplicates duplicateKeyBuffer
}

// A pendingRow is a row of the chunk.
type pendingRow struct {
	ledger.Observation
	key        record.Key
	encodedRow string
	failure    *fault.Failure
	// isOnlyRow is true if the duplicateKeyBuffer found no other row with the key.
	isOnlyRow  bool
	isUnpolled bool
	position   int64
	// isChanged is set when the row is compared with the ledger.
	isChanged bool
}

// NewLoader begins a load.
func (j *Job) NewLoader(ctx context.Context, options LoadOptions) (*Loader, error) {
	l := &Loader{job: j, options: options}
	err := j.read(ctx, func(t *tx) (err error) {
		l.saved, err = t.readJobRow()
		return err
	})
	l.current, l.initialVersion = l.saved, l.saved.LastVersion
	return l, err
}

// Cursor returns the source cursor that was last saved.
func (l *Loader) Cursor() []byte { return l.saved.Cursor }

// LastBlockID returns an ID that no stored block exceeds, and that every later block does.
func (l *Loader) LastBlockID() uint64 { return l.saved.LastVersion }

// IsSweepRequested reports whether an edit of the job or a resend has requested a sweep.
func (l *Loader) IsSweepRequested() bool { return l.saved.SweepsRequested > l.saved.SweepsBegun }

// BeginRead starts a read of rows with the given columns. beginsSweep is true
// for the first read of a sweep.
func (l *Loader) BeginRead(ctx context.Context, columns []string, beginsSweep bool) error {
	if err := l.endRead(ctx); err != nil {
		return err
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	l.columns = columns
	l.current.LastRead++
	if beginsSweep {
		l.current.SweepRead, l.sweepBegun = l.current.LastRead, true
	}
	return nil
}

// MoveQueuedRows makes the rest of the load queue a row again, at the end of the
// queue, if this load has queued it, even if it is unchanged.
func (l *Loader) MoveQueuedRows() { l.movesQueuedRows = true }

// Add takes one row of the current read. It does not retain row.Row.
func (l *Loader) Add(ctx context.Context, row SourceRow) error {
	l.rowBuffer = l.rowBuffer[:0]
	l.rowBuffer.PutRow(row.Row)
	pending := pendingRow{
		key: row.Key, encodedRow: string(l.rowBuffer), failure: row.Failure,
		isUnpolled: row.IsUnpolled, position: row.Position,
		Digest: ledger.NewDigest(row.RowHash), Force: row.Force, BeforeStart: row.BeforeStart,
		Signature: row.Signature, Names: row.Names, Predates: row.Predates,
	}
	if l.options.TrackReads {
		pending.Read = l.current.LastRead
	}
	if row.NullRowHash != 0 {
		pending.NullDigest = ledger.NewDigest(row.NullRowHash)
	}
	if row.Tombstone {
		pending.Digest = ledger.TombstoneDigest
	}
	l.chunk = append(l.chunk, pending)
	l.chunkBytes += pending.sizeBytes()
	if len(l.chunk) < maxChunkRows && l.chunkBytes < maxChunkBytes {
		return nil
	}
	return l.flush(ctx)
}

func (r *pendingRow) sizeBytes() int { return len(r.key) + len(r.encodedRow) }

// CompleteSweep records that the latest sweep has returned every row. The next Save stores that.
func (l *Loader) CompleteSweep() {
	if l.options.TrackReads {
		l.current.SweptRead = l.current.SweepRead
	}
}

// Save stores the rows so far and the source cursor. The cursor is stored in
// the same transaction as the last rows, so it is never ahead of the queue.
func (l *Loader) Save(ctx context.Context, cursor []byte) error {
	if err := l.endRead(ctx); err != nil {
		return err
	}
	l.current.Cursor = cursor
	if l.sweepBegun {
		l.current.SweepsBegun = l.saved.SweepsRequested
	}
	return l.flush(ctx)
}

// endRead adds to the chunk the buffered rows whose key had no second row in
// this read. That is known only once the read's other rows are stored.
func (l *Loader) endRead(ctx context.Context) error {
	if !l.buffersDuplicates() {
		return nil
	}
	if err := l.flush(ctx); err != nil {
		return err
	}
	l.chunk = l.duplicates.takeOnlyRows()
	l.UnchangedCount -= len(l.chunk) // The next flush counts them again.
	return nil
}

func (l *Loader) buffersDuplicates() bool { return l.options.TrackReads && !l.options.ReadOnce }

// flush stores the chunk and the job's row in one transaction.
func (l *Loader) flush(ctx context.Context) error {
	cursorChanged := !bytes.Equal(l.current.Cursor, l.saved.Cursor) ||
		l.current.SweepsBegun != l.saved.SweepsBegun || l.current.SweptRead != l.saved.SweptRead
	if len(l.chunk) == 0 && !cursorChanged {
		return nil
	}
	if err := l.job.store.backend.checkDiskSpace(); err != nil && !l.options.ReplacesRows {
		return l.job.store.wrapError(err)
	}
	var counts chunkCounts
	err := l.job.write(ctx, func(t *tx) (err error) {
		if counts, err = l.storeChunk(t); err != nil {
			return err
		}
		if counts.changed == 0 && !cursorChanged && !l.options.TrackReads {
			return nil // An idle poll writes nothing.
		}
		row := &l.current
		return t.exec(`UPDATE jobs SET position = ?, last_version = ?, last_read = ?, sweep_read = ?, sweeps_begun = ?,
			swept_read = ?, queued = queued + ? WHERE id = ?`,
			row.Cursor, row.LastVersion, row.LastRead, row.SweepRead, row.SweepsBegun,
			row.SweptRead, counts.newlyQueued, t.job)
	})
	if err != nil {
		return err
	}
	l.countMissedRows()
	l.LoadedCount += counts.changed
	l.UnchangedCount += len(l.chunk) - counts.changed
	l.saved, l.chunk, l.chunkBytes = l.current, l.chunk[:0], 0
	return nil
}

func (l *Loader) countMissedRows() {
	for i := range l.chunk {
		row := &l.chunk[i]
		if !row.isChanged || !row.isUnpolled {
			continue
		}
		if l.MissedCount == 0 || row.position > l.HighestMissed {
			l.HighestMissed = row.position
		}
		l.MissedCount++
	}
}

// chunkCounts counts the rows of a chunk that have changed, and those of them
// whose key was not already queued.
type chunkCounts struct{ changed, newlyQueued int }

// storeChunk updates the ledger entries of the chunk's rows, and queues the changed ones.
func (l *Loader) storeChunk(t *tx) (chunkCounts, error) {
	keys := make([]record.Key, len(l.chunk))
	for i := range l.chunk {
		keys[i] = l.chunk[i].key
	}
	firstVersion := l.current.LastVersion + 1
	var counts chunkCounts
	var replacedRejects []record.Key
	var undelivered []undeliveredVersion
	err := t.visitEntries(keys, func(i int, entry *ledger.Entry) {
		row, previous := &l.chunk[i], *entry
		row.isChanged = l.detectChange(row, entry)
		if !row.isChanged {
			return
		}
		counts.changed++
		isStored := previous.Version() < firstVersion // Otherwise it is in this chunk.
		if row.NullDigest != 0 && previous.IsUndelivered() && isStored {
			undelivered = append(undelivered, undeliveredVersion{previous, row})
		}
		if entry.Status() != ledger.Queued {
			counts.newlyQueued++
		}
		if entry.HasReject() {
			replacedRejects = append(replacedRejects, row.key)
		}
		entry.MarkQueued(firstVersion + uint64(i))
		if l.saved.IsRestoring != 0 {
			entry.BeginComparison(&previous)
		}
	})
	if err != nil || counts.changed == 0 {
		return counts, err
	}
	if err := t.inheritOmittedValues(undelivered, l.columns, l.options.NestedPaths); err != nil {
		return counts, err
	}
	if err := t.deleteRejects(replacedRejects); err != nil {
		return counts, err
	}
	l.current.LastVersion += uint64(len(l.chunk))
	changedRecords := func(yield func(storedRecord) bool) {
		for i, row := range l.chunk {
			stored := storedRecord{
				key: row.key, version: firstVersion + uint64(i), encodedRow: row.encodedRow,
				tombstone: row.Digest == ledger.TombstoneDigest, failure: row.failure,
			}
			if row.isChanged && !yield(stored) {
				return
			}
		}
	}
	return counts, t.insertBlocks(l.columns, changedRecords, l.current.newBlockID)
}

// newBlockID returns the ID for a block. Blocks and versions share a counter.
func (row *jobRow) newBlockID() uint64 {
	row.LastVersion++
	return row.LastVersion
}

// detectChange records row in its entry, and reports whether it is to be queued.
func (l *Loader) detectChange(row *pendingRow, entry *ledger.Entry) bool {
	if l.buffersDuplicates() && l.duplicates.intercept(row, entry) {
		return false
	}
	if l.movesQueuedRows && entry.Status() == ledger.Queued && entry.Version() > l.initialVersion {
		row.Force = true
	}
	row.Force = row.Force || l.saved.IsRestoring != 0 && entry.NeedsComparison()
	change := entry.Observe(row.Observation)
	if change == ledger.DuplicateKey {
		row.failure = &fault.Failure{
			Code:    "DUPLICATE_KEY",
			Message: "different rows have this key; remove one, or add columns to the job's key",
		}
	}
	return change != ledger.Unchanged
}

// Release frees the loader's buffers. The loader can still be used.
func (l *Loader) Release() { l.chunk, l.chunkBytes, l.rowBuffer = nil, 0, nil }

// WasSwept reports whether the latest sweep returned the key of entry. The sweep
// must be complete, and made with TrackReads.
func (l *Loader) WasSwept(entry *ledger.Entry) bool { return entry.WasReadSince(l.current.SweepRead) }

// DeleteResolvedRejects deletes the rejects of rows that could not be loaded and
// for which WasSwept is false: those rows were corrected or removed.
func (l *Loader) DeleteResolvedRejects(ctx context.Context) error {
	return l.job.write(ctx, func(t *tx) error {
		var keys, resolved []record.Key
		err := t.list(&keys, `SELECT key FROM rejects WHERE job = ? AND due_at IS NULL AND step = ?`,
			t.job, ledger.LoadStep)
		if err != nil {
			return err
		}
		err = t.visitEntries(keys, func(_ int, entry *ledger.Entry) {
			if entry.Status() == ledger.Rejected && !l.WasSwept(entry) {
				entry.Invalidate()
				resolved = append(resolved, entry.Key())
			}
		})
		if err != nil {
			return err
		}
		return t.deleteRejects(resolved)
	})
}
