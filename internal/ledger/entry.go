package ledger

import (
	"cmp"
	"encoding/binary"
	"strings"
	"time"

	"syncd/internal/codec"
	"syncd/internal/record"
)

// A Status is the outcome of the latest row version of a key. The package
// comment has the transitions.
type Status uint8

// The statuses.
const (
	Unknown     Status = iota // never loaded
	Queued                    // in the queue, as a new version or as a retry
	Delivered                 // written by at least one step
	Filtered                  // accepted by no write step
	Rejected                  // failed; listed among the rejects
	Dropped                   // a reject that an operator dropped
	Skipped                   // existed before the job's start
	Invalidated               // its stored row was discarded; the next read queues the key
	Deleted                   // deleted from the source, and on_delete has run
)

// statusNames are printed by `syncd trace --json`.
var statusNames = [...]string{
	Unknown: "unknown", Queued: "queued", Delivered: "delivered", Filtered: "filtered", Rejected: "rejected",
	Dropped: "dropped", Skipped: "skipped", Invalidated: "forgotten", Deleted: "gone",
}

func (s Status) String() string { return statusNames[s] }

// A Digest is the hash of a row, which is odd, or one of the even constants.
type Digest uint64

const (
	// noDigest matches no row, so the next read queues the key.
	noDigest Digest = 0
	// duplicateKeyDigest marks a key that two different rows had in one read.
	duplicateKeyDigest Digest = 2
	// TombstoneDigest marks a key that the source no longer has.
	TombstoneDigest Digest = 4
	// outdatedDigest matches no row either, but requests no resend of unchanged fields. It marks a key
	// that has not been read since the job was edited, or since the source was without it.
	outdatedDigest Digest = 6
)

// NewDigest returns the Digest of a row with the given hash.
func NewDigest(rowHash uint64) Digest { return Digest(rowHash | 1) }

// An Entry is what the ledger stores for one source key. Entries are comparable
// with ==, and equal entries have equal encodings.
type Entry struct {
	key    record.Key
	status Status
	// version and digest are those of the row that was last loaded.
	version uint64
	digest  Digest
	// lastRead is the number of the last tracked read that returned the key.
	lastRead uint64
	// firstBlock is the lowest block whose copy of the record is current. A
	// requeued reject has the same version in a new block.
	firstBlock uint64
	// completedAt is in Unix seconds.
	completedAt uint64
	// missingSince is in Unix milliseconds, or 0; see MissingSince.
	missingSince uint64
	// hasReject is true while the key has a row among the rejects, which it
	// keeps during a retry.
	hasReject bool
	// wasMissing is true from MarkMissing until the next row is observed.
	wasMissing bool
	// isKeyReused and signature are set by detectReuse.
	isKeyReused bool
	signature   Signature
	// mayHaveInserts is set by MarkUnreconciled.
	mayHaveInserts bool
	// history is encoded, because most accesses do not need it.
	history string
}

// Clone returns a copy that shares no memory with the page that e was decoded from.
func (e *Entry) Clone() Entry {
	clone := *e
	clone.history, clone.signature = strings.Clone(e.history), Signature(strings.Clone(string(e.signature)))
	return clone
}

// Key returns the source key.
func (e *Entry) Key() record.Key { return e.key }

// Status returns the outcome of the latest row version.
func (e *Entry) Status() Status { return e.status }

// Version returns the version of the row that was last loaded.
func (e *Entry) Version() uint64 { return e.version }

// CompletedAt returns when the key last left the queue, or the zero time.
func (e *Entry) CompletedAt() time.Time {
	if e.completedAt == 0 {
		return time.Time{}
	}
	return time.Unix(int64(e.completedAt), 0)
}

// MissingSince returns since when the source has been without the key at every check, or the zero time.
func (e *Entry) MissingSince() time.Time {
	if e.missingSince == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(e.missingSince))
}

// MarkMissing records that the source did not have the key at now. It keeps an earlier MissingSince.
func (e *Entry) MarkMissing(now time.Time) {
	e.missingSince, e.wasMissing = cmp.Or(e.missingSince, uint64(now.UnixMilli())), true
}

// MarkPresent records that the source has the key.
func (e *Entry) MarkPresent() { e.missingSince = 0 }

// HasReject reports whether the key has a row among the rejects. When a
// transition makes it false, the caller deletes that row.
func (e *Entry) HasReject() bool { return e.hasReject }

// IsTombstone reports whether the key is known to have been deleted from the source.
func (e *Entry) IsTombstone() bool { return e.digest == TombstoneDigest }

// HasDuplicateKey reports whether two different rows had the key when it was last loaded.
func (e *Entry) HasDuplicateKey() bool { return e.digest == duplicateKeyDigest }

// HasRowDigest reports whether any row can match the entry.
func (e *Entry) HasRowDigest() bool { return e.digest&1 == 1 }

// IsOutdated reports whether the next read queues the key, unless it is Skipped, because of ExpireDigest or Withhold.
func (e *Entry) IsOutdated() bool { return e.digest == outdatedDigest }

// MatchesRow reports whether reading a row with the given hash would queue nothing.
func (e *Entry) MatchesRow(rowHash uint64) bool { return e.digest == NewDigest(rowHash) }

// IsResendRequested reports whether the next read queues the key's row even if it is unchanged.
func (e *Entry) IsResendRequested() bool { return e.status != Unknown && e.digest == noDigest }

// WasReadSince reports whether the tracked read with the given number, or a later one, returned the key.
func (e *Entry) WasReadSince(read uint64) bool { return e.lastRead >= read }

// IsQueuedAs reports whether the copy of the record with the given version, in
// the given block, is the one to process. Blocks are immutable, so they keep
// copies that have been completed or replaced.
func (e *Entry) IsQueuedAs(version, block uint64) bool {
	return e.status == Queued && e.version == version && block >= e.firstBlock
}

// IsUndelivered reports whether the key's stored row has values that a target may not have received.
func (e *Entry) IsUndelivered() bool {
	return (e.status == Queued || e.status == Rejected) && !e.HasDuplicateKey()
}

// MinBlockID returns the lowest ID that the block of a Queued key can have.
// Blocks and versions share a counter.
func (e *Entry) MinBlockID() uint64 { return max(e.version, e.firstBlock) }

// History returns a copy of the key's history.
func (e *Entry) History() History {
	if e.history == "" {
		return History{}
	}
	// Without the clone, each record ID would keep a whole page in memory.
	return decodeHistory(codec.NewDecoder(strings.Clone(e.history)))
}

// SetHistory replaces the key's history.
func (e *Entry) SetHistory(history *History) {
	e.history = ""
	if history.Len() > 0 {
		out := make(codec.Encoder, 0, 160*history.Len())
		history.encode(&out)
		e.history = string(out)
	}
}

// updateHistory calls update with the key's history, and stores the result.
func (e *Entry) updateHistory(update func(*History)) {
	history := e.History()
	update(&history)
	e.SetHistory(&history)
}

// updateOperations is updateHistory for a transition of each operation.
func (e *Entry) updateOperations(update func(*Operation)) {
	e.updateHistory(func(history *History) {
		for i := range history.operations {
			update(&history.operations[i])
		}
	})
}

// An Observation is one row, or one tombstone, that a read returned.
type Observation struct {
	Digest Digest
	// NullDigest is zero unless the row omits columns. It is then the digest of the
	// row with NULL in those columns: after that row, this one changes nothing.
	NullDigest Digest
	// Signature is empty unless the job inserts a record once for each key. Names is the part
	// of it that covers the columns which name the row's entity.
	Signature, Names Signature
	// Force makes the row Changed even if its digest is the stored one.
	Force bool
	// Read is the number of the read, or 0 if the job does not track its reads.
	Read uint64
	// BeforeStart is true for a row that is older than the job's start.
	BeforeStart bool
	// Predates is true if the row's watermark shows no change since the job's start. BeforeStart implies it.
	Predates bool
}

// A Change is what an Observation means for a key.
type Change uint8

// The changes. For all but Unchanged, the caller queues the row and calls MarkQueued.
const (
	Unchanged Change = iota
	Changed
	// DuplicateKey means that the same read already returned a different row with the key.
	DuplicateKey
)

// Observe compares a row with the one that was last loaded, and records its digest.
func (e *Entry) Observe(o Observation) Change {
	e.missingSince = 0
	isRepeated := o.Read != 0 && e.lastRead == o.Read
	if o.Read != 0 && o.Digest != TombstoneDigest {
		e.MarkRead(o.Read)
	}
	if !isRepeated {
		e.detectReuse(o)
	}
	isSameRow := e.digest == o.Digest || o.NullDigest != noDigest && e.digest == o.NullDigest
	if isSameRow && !o.Force || isRepeated && e.HasDuplicateKey() {
		return Unchanged
	}
	if isRepeated {
		e.digest = duplicateKeyDigest
		return DuplicateKey
	}
	staysSkipped := e.status == Skipped && e.IsOutdated() && (o.Predates || o.BeforeStart)
	if e.IsResendRequested() && e.status != Invalidated {
		e.updateHistory((*History).RequestResend)
	}
	e.digest = o.Digest
	if o.BeforeStart && e.status == Unknown || staysSkipped {
		e.status = Skipped
		return Unchanged
	}
	return Changed
}

// MarkRead records that the tracked read with the given number returned the key.
func (e *Entry) MarkRead(read uint64) { e.lastRead, e.missingSince = read, 0 }

// MarkQueued records that a new row version is in the queue. It replaces any
// earlier version, queued or rejected.
func (e *Entry) MarkQueued(version uint64) { e.status, e.version, e.hasReject = Queued, version, false }

// Complete records that r has left the queue. A reject keeps its whole history,
// so that a retry skips the writes that were applied.
func (e *Entry) Complete(r *Record, now time.Time) {
	switch {
	case r.Failure != nil:
		e.status = Rejected
	case r.Tombstone:
		e.status = Deleted
	case r.Filtered:
		e.status = Filtered
	default:
		e.status = Delivered
	}
	e.hasReject, e.completedAt = r.Failure != nil, uint64(now.Unix())
	if r.Failure == nil {
		e.mayHaveInserts = false
		r.History.Compact(r.Version)
	}
	e.SetHistory(&r.History)
}

// Requeue makes a Rejected key Queued, in a block numbered firstBlock or higher.
// It reports false, and changes nothing, for any other status.
func (e *Entry) Requeue(firstBlock uint64) bool {
	if e.status != Rejected {
		return false
	}
	e.status, e.firstBlock = Queued, firstBlock
	e.updateHistory((*History).forgetRefusedVersions)
	return true
}

// Withhold reverses Requeue for a key that the source no longer has. The next read of the key queues its row.
func (e *Entry) Withhold() {
	e.status = Rejected
	if e.HasRowDigest() {
		e.digest = outdatedDigest
	}
}

// AllowRetry records an operator's decision to retry a Rejected key whose reject has code: the row
// has no record. It reports false, and changes nothing, for any other status.
func (e *Entry) AllowRetry(code string) bool {
	if e.status != Rejected {
		return false
	}
	e.resolveDoubt(code, false)
	return true
}

// Drop records an operator's decision to drop a Rejected key, whose reject has code, until its row
// changes: the row has its record. It reports false, and changes nothing, for any other status.
func (e *Entry) Drop(code string) bool {
	if e.status != Rejected {
		return false
	}
	e.resolveDoubt(code, true)
	e.updateHistory(func(history *History) {
		if code == CodeInsertsHeld {
			history.confirmHeldInserts(e.version)
		}
		history.Compact(e.version)
	})
	e.status, e.hasReject = Dropped, false
	return true
}

// resolveDoubt decides only what a reject with code has asked the operator. Any other doubt causes its own reject.
func (e *Entry) resolveDoubt(code string, hasRecord bool) {
	switch code {
	case CodeInDoubt:
		e.updateHistory(func(history *History) { history.ResolveInDoubt(hasRecord) })
	case CodeKeyReused:
		e.resolveReuse(!hasRecord)
	}
}

// Invalidate discards the stored row of a Queued or Rejected key, so that the
// next read queues it again. It reports false, and changes nothing, for any
// other status.
func (e *Entry) Invalidate() bool {
	if e.status != Queued && e.status != Rejected {
		return false
	}
	e.status, e.digest, e.hasReject = Invalidated, noDigest, false
	return true
}

// ExpireDigest records that the job has been edited. The next read then replaces a queued row that is
// not a retry. A different digest no longer shows that a Skipped row has changed, so that read
// decides by Observation.Predates.
func (e *Entry) ExpireDigest() {
	if (e.status == Skipped || e.status == Queued && !e.hasReject) && e.HasRowDigest() {
		e.digest = outdatedDigest
	}
}

// RequestResend makes the next read queue the key's row even if it is unchanged.
// It reports false, and changes nothing, for an Unknown key.
func (e *Entry) RequestResend() bool {
	if e.status == Unknown {
		return false
	}
	e.digest = noDigest
	return true
}

// Encode returns the stored form of the entry, without its key.
func (e *Entry) Encode() string {
	var flags byte
	bits := [...]bool{
		e.hasReject, e.missingSince != 0, e.signature != "", e.wasMissing, e.isKeyReused, e.mayHaveInserts,
	}
	for bit, isSet := range bits {
		if isSet {
			flags |= 1 << bit
		}
	}
	// Unlike a codec.Encoder, this buffer stays on the stack.
	header := append(make([]byte, 0, 64), byte(e.status), flags)
	header = binary.AppendUvarint(header, e.version)
	header = binary.LittleEndian.AppendUint64(header, uint64(e.digest))
	header = binary.AppendUvarint(header, e.lastRead)
	header = binary.AppendUvarint(header, e.firstBlock)
	header = binary.AppendUvarint(header, e.completedAt)
	if e.missingSince != 0 {
		header = binary.AppendUvarint(header, e.missingSince)
	}
	if e.signature != "" {
		header = binary.AppendUvarint(header, uint64(len(e.signature)))
	}
	return string(header) + string(e.signature) + e.history
}

// DecodeEntry returns the entry that Encode returned data for. Empty data is an Unknown key.
func DecodeEntry(key record.Key, data string) (Entry, error) {
	e := Entry{key: key}
	if data == "" {
		return e, nil
	}
	in := codec.NewDecoder(data)
	e.status = Status(in.Byte())
	var isMissing, hasSignature bool
	in.Flags(&e.hasReject, &isMissing, &hasSignature, &e.wasMissing, &e.isKeyReused, &e.mayHaveInserts)
	e.version = in.Uvarint()
	e.digest = Digest(in.Uint64())
	e.lastRead = in.Uvarint()
	e.firstBlock = in.Uvarint()
	e.completedAt = in.Uvarint()
	if isMissing {
		e.missingSince = in.Uvarint()
	}
	if hasSignature {
		e.signature = Signature(in.Text())
	}
	e.history = in.Rest()
	if int(e.status) >= len(statusNames) {
		return Entry{key: key}, codec.ErrCorrupt
	}
	return e, in.Err()
}
