package ledger

// This file has the transitions of a key whose state was restored from a backup.

// MarkSuspect records that the job may have written the key's records after the backup. It sets Review.IsSuspect,
// and Review.MayRevert to mayRevert, for each write that has field state.
func (e *Entry) MarkSuspect(mayRevert bool) {
	e.updateOperations(func(o *Operation) {
		if !o.Fields.IsZero() {
			o.Review.IsSuspect, o.Review.MayRevert = true, mayRevert && e.status == Delivered
		}
	})
}

// MarkSuspect sets Review.IsSuspect for w, whose record may have been created after the backup.
func (h *History) MarkSuspect(w Write) { h.findOrAdd(w.OperationKey()).Review.IsSuspect = true }

// RevokeApprovals makes each approved write need approval again, since it may have been applied after the backup.
func (e *Entry) RevokeApprovals() {
	e.updateOperations(func(o *Operation) {
		o.Review.IsApproved = false
	})
}

// NeedsComparison reports whether the key is to be queued even if its row is unchanged.
func (e *Entry) NeedsComparison() bool {
	return e.status == Delivered && e.History().Contains(func(o Operation) bool { return o.Review.IsSuspect })
}

// BeginComparison follows MarkQueued while a restored state is reconciled. previous is the entry before Observe.
// If the row is unchanged, its appends count as applied, so that the comparison does not repeat them.
func (e *Entry) BeginComparison(previous *Entry) {
	e.updateOperations(func(o *Operation) {
		if e.digest != previous.digest {
			o.Review.MayRevert = false
		} else if o.State == Applied && o.Version == previous.version && o.Fields.IsZero() {
			o.Version = e.version
		}
	})
}

// MarkUnreconciled is called at the end of a restoration. A row that has failed may not have reached every
// insert that it made after the backup, so MayHaveInserts is true until it succeeds or an insert is approved.
func (e *Entry) MarkUnreconciled() {
	e.mayHaveInserts = e.status == Rejected || e.status == Dropped || e.status == Invalidated
}

// MayHaveInserts reports whether the key's row may have inserted records that its history lacks.
func (e *Entry) MayHaveInserts() bool { return e.mayHaveInserts }

// confirmHeldInserts records an operator's decision that the records of the held inserts of version exist.
func (h *History) confirmHeldInserts(version uint64) {
	for i := range h.operations {
		o := &h.operations[i]
		if o.Review.HeldVersion == version && !o.Review.IsApproved && o.Fields.Key == 0 {
			o.State, o.Inserted = Applied, true
		}
	}
}
