package ledger

import (
	"slices"

	"syncd/internal/codec"
)

// The Failure.Codes of held records. Such a reject is sent only after an operator's approval.
const (
	CodeClearsHeld     = "CLEARS_HELD"
	CodeUpdatesHeld    = "UPDATES_HELD"
	CodeInsertsHeld    = "INSERTS_HELD"
	CodeOverwritesHeld = "OVERWRITES_HELD"
)

// HoldCodes lists the codes of held records.
var HoldCodes = []string{CodeClearsHeld, CodeUpdatesHeld, CodeInsertsHeld, CodeOverwritesHeld}

// IsHoldCode reports whether code is one of HoldCodes.
func IsHoldCode(code string) bool { return slices.Contains(HoldCodes, code) }

// A Review is what decides whether a write needs approval, or reverts an edit. Applying the write resets it.
type Review struct {
	// HeldVersion is the latest row version whose write was held, or 0. IsApproved releases that version.
	HeldVersion uint64
	IsApproved  bool
	// IsSuspect is true if Operation.Fields come from a restored backup, and may not be what the job last wrote.
	// MayRevert adds that the row has been written since, and is now as it was then.
	IsSuspect, MayRevert bool
	// RowDigest, unless it is zero, is that of the row that a release without field state last delivered.
	RowDigest Digest
}

func (r Review) encode(out *codec.Encoder) {
	out.PutUvarint(r.HeldVersion)
	out.PutFlags(r.IsApproved, r.IsSuspect, r.MayRevert, r.RowDigest != noDigest)
	if r.RowDigest != noDigest {
		out.PutUvarint(uint64(r.RowDigest))
	}
}

func (r *Review) decode(in *codec.Decoder) {
	r.HeldVersion = in.Uvarint()
	var hasRowDigest bool
	in.Flags(&r.IsApproved, &r.IsSuspect, &r.MayRevert, &hasRowDigest)
	if hasRowDigest {
		r.RowDigest = Digest(in.Uvarint())
	}
}

// MarkHeld records that w waits for approval.
func (h *History) MarkHeld(w Write) {
	operation := h.findOrAdd(w.OperationKey())
	operation.Object = w.Spec.Object
	operation.Review.HeldVersion, operation.Review.IsApproved = w.Version, false
}

// Approve releases the held writes of a Rejected key's version. It reports false, and changes nothing, for any
// other status.
func (e *Entry) Approve() bool {
	if e.status != Rejected {
		return false
	}
	e.updateOperations(func(operation *Operation) {
		if operation.Review.HeldVersion == e.version {
			operation.Review.IsApproved = true
			// An insert that the target lacks was followed by no other.
			e.mayHaveInserts = e.mayHaveInserts && operation.Fields.Key != 0
		}
	})
	return true
}
