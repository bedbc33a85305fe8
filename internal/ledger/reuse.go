package ledger

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"syncd/internal/record"
)

// CodeKeyReused is the Failure.Code of a row whose key had another row when its record was inserted.
const CodeKeyReused = "KEY_REUSED"

// IsInDoubt reports whether only an operator can tell if the row with the given Failure.Code has a record.
func IsInDoubt(code string) bool { return code == CodeInDoubt || code == CodeKeyReused }

// A Signature holds a 16-bit hash of each of a row's values, so that an edit of the row can be told from its
// replacement by another. It is stored format. The empty Signature is unknown.
type Signature string

const signatureHashBytes, maxSignatureValues = 2, 32

// NewSignature returns the signature of the first maxSignatureValues of values that are not empty.
func NewSignature(values record.Row) Signature {
	hashes := make([]byte, 0, signatureHashBytes*maxSignatureValues)
	for _, value := range values {
		if value.Text != "" && len(hashes) < cap(hashes) {
			hashes = binary.LittleEndian.AppendUint16(hashes, uint16(xxh3.HashString(value.Text)))
		}
	}
	return Signature(hashes)
}

func (s Signature) listHashes() []string {
	var hashes []string
	for hash := range slices.Chunk([]byte(s), signatureHashBytes) {
		hashes = append(hashes, string(hash))
	}
	return hashes
}

// countReplaced returns how many values of s have been replaced in next. A value that was only added or removed, as
// by an edit of the job, does not count.
func (s Signature) countReplaced(next Signature) int {
	hashes, nextHashes := s.listHashes(), next.listHashes()
	comparedCount := min(len(hashes), len(nextHashes))
	keptCount := 0
	for _, hash := range hashes {
		index := slices.Index(nextHashes, hash)
		if index >= 0 {
			keptCount++
			nextHashes = slices.Delete(nextHashes, index, index+1)
		}
	}
	return comparedCount - keptCount
}

// IsKeyReused reports whether the key's row may be another than that for which its records were inserted.
func (e *Entry) IsKeyReused() bool { return e.isKeyReused }

// isReplacedBy reports whether o is another row than that of s, and not an edit. At least two values are then replaced
// at once: a third of them, with all of o.Names, or two thirds if o has no Names.
func (s Signature) isReplacedBy(o Observation) bool {
	replacedCount, valueCount := s.countReplaced(o.Signature), len(s)/signatureHashBytes
	if o.Names == "" {
		return replacedCount >= 2 && 3*replacedCount >= 2*valueCount
	}
	hashes := s.listHashes()
	keepsName := slices.ContainsFunc(o.Names.listHashes(), func(hash string) bool {
		return slices.Contains(hashes, hash)
	})
	return !keepsName && replacedCount >= 2 && 3*replacedCount >= valueCount
}

// detectReuse is the part of Observe that sets isKeyReused, before the digest is replaced. A key is reused if it
// returns to the source with any value replaced, or if Signature.isReplacedBy is true.
// The signature then stays that of the former row, whose return ends the reuse.
func (e *Entry) detectReuse(o Observation) {
	if o.Digest == TombstoneDigest {
		return
	}
	wasMissing := e.wasMissing || e.IsTombstone()
	e.wasMissing = false
	hasOwnInsert := func(operation Operation) bool { return operation.Created && operation.Version == e.version }
	hasFormerInsert := func(operation Operation) bool { return operation.Inserted && !hasOwnInsert(operation) }
	if e.isKeyReused && e.History().Contains(hasOwnInsert) && !e.History().Contains(hasFormerInsert) {
		e.resolveReuse(false) // The former row's unconfirmed insert was not applied.
	}
	if o.Signature == "" || o.Signature == e.signature && !e.isKeyReused {
		return
	}
	var isReused bool
	switch {
	case e.signature == "":
		hasOtherRow := e.HasRowDigest() && e.digest != o.Digest
		isReused = e.isKeyReused || wasMissing && hasOtherRow
	case e.isKeyReused || wasMissing:
		isReused = e.signature.countReplaced(o.Signature) > 0
	default:
		isReused = e.signature.isReplacedBy(o)
	}
	e.isKeyReused = isReused && e.History().Contains(func(operation Operation) bool {
		return operation.Inserted || operation.State == Sent
	})
	if !e.isKeyReused {
		e.signature = o.Signature
	}
}

// resolveReuse records an operator's decision on a reused key. If isOtherRow is true, the former row's writes are
// forgotten, so that the current row gets records of its own.
func (e *Entry) resolveReuse(isOtherRow bool) {
	if !e.isKeyReused {
		return
	}
	e.isKeyReused, e.signature = false, ""
	if !isOtherRow {
		return
	}
	e.updateHistory(func(history *History) {
		former := history.Clone()
		history.forgetWrites(func(o Operation) bool { return o.Version < e.version })
		for operation := range former.All() {
			if operation.Inserted && history.find(operation.OperationKey) == nil {
				history.findOrAdd(operation.OperationKey).MustCreate = true
			}
		}
	})
}

// ForgetInserts makes the next version of the row insert its records again.
func (e *Entry) ForgetInserts() {
	e.updateHistory(func(history *History) { history.forgetWrites(func(o Operation) bool { return o.Inserted }) })
	e.resolveReuse(false)
}

// forgetWrites removes the confirmed writes that isSelected selects.
func (h *History) forgetWrites(isSelected func(Operation) bool) {
	h.operations = slices.DeleteFunc(h.operations, func(o Operation) bool {
		return o.State != LookupDone && !o.IsUnconfirmed() && isSelected(o)
	})
}
