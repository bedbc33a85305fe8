package ledger

import (
	"time"

	"syncd/internal/codec"
	"syncd/internal/fault"
	"syncd/internal/record"
)

// An OperationState is the progress of an Operation. The package comment has the transitions.
type OperationState uint8

// The operation states.
const (
	// NotApplied is a write that is not known to be applied, and is safe to send.
	NotApplied OperationState = iota
	// LookupDone is a lookup whose result is stored.
	LookupDone
	// Sent is a write that has no response, or that the target applied only in part.
	Sent
	// InDoubt is an insert that has no response, and that only an operator can confirm.
	InDoubt
	// Applied is a write that changed the target.
	Applied
	// Refused is a write that the target rejected while its record stayed queued.
	// The record fails with Operation.Refusal in its next pass.
	Refused
)

// An OperationKey identifies an Operation within a History.
type OperationKey struct {
	Step StepID
	Item ItemID
}

// An Operation is the latest lookup or write for one source key, step and item.
type Operation struct {
	OperationKey
	State OperationState
	// Object is what was read or written, and Version the row version that did it.
	Object  ObjectID
	Version uint64

	// Matches is the result of a lookup, made in the run numbered Run.
	Matches []record.Row
	Run     uint64
	// followedByWrite is true once a write to Object has been applied after the lookup.
	followedByWrite bool

	// RecordID is the target record that was last written. Created and Deleted
	// say what that write did.
	RecordID         string
	Created, Deleted bool
	// Inserted is true if any write of this operation created the record, and
	// none has deleted it. Such an operation is never inserted again.
	Inserted bool
	// ExpiredCount is the number of consecutive non-idempotent writes that
	// had no response and were never applied.
	ExpiredCount uint8
	// ResendAt, if not zero, is when to send this Applied write once more. Until
	// then the target may still apply an older, unconfirmed write over it.
	ResendAt time.Time
	// Refusal is the target's error, in the state Refused.
	Refusal *fault.Fault

	// Fields are the values that the job has last delivered to the record, or has found that it need not deliver.
	Fields FieldState
	// MayBeMissing is true if the job may have deleted the record, or may have failed to create it.
	MayBeMissing bool
	// IsResend is true if the next write sends every field, and creates a record that is missing.
	IsResend bool
	Review   Review
	// MustCreate is true if an operator has decided that the record with the write's key is a former row's.
	MustCreate bool
}

// IsUnconfirmed reports whether the operation is a write whose outcome is unknown.
func (o Operation) IsUnconfirmed() bool { return o.State == Sent || o.State == InDoubt }

// HasRecord reports whether the operation has written a record, and has not deleted it.
func (o Operation) HasRecord() bool {
	return (o.State == Applied || o.RecordID != "" || o.Inserted) && !o.Deleted
}

func (o *Operation) encode(out *codec.Encoder) {
	out.PutByte(byte(o.State))
	out.PutUint32(uint32(o.Step))
	out.PutUint32(uint32(o.Object))
	out.PutUvarint(uint64(o.Item))
	out.PutUvarint(o.Version)
	if o.State == LookupDone {
		out.PutFlags(o.followedByWrite)
		out.PutUvarint(o.Run)
		out.PutCount(len(o.Matches))
		for _, row := range o.Matches {
			out.PutRow(row)
		}
		return
	}
	hasFields, hasReview := !o.Fields.IsZero(), o.Review != Review{}
	out.PutFlags(o.Created, o.Deleted, o.Inserted, hasFields, o.MayBeMissing, o.IsResend, hasReview, o.MustCreate)
	out.PutString(o.RecordID)
	out.PutByte(o.ExpiredCount)
	out.PutTime(o.ResendAt)
	if o.State == Refused {
		out.PutString(o.Refusal.Code)
		out.PutString(o.Refusal.Message)
	}
	if hasFields {
		o.Fields.encode(out)
	}
	if hasReview {
		o.Review.encode(out)
	}
}

func (o *Operation) decode(in *codec.Decoder) {
	o.State = OperationState(in.Byte())
	o.Step = StepID(in.Uint32())
	o.Object = ObjectID(in.Uint32())
	o.Item = ItemID(in.Uvarint())
	o.Version = in.Uvarint()
	if o.State == LookupDone {
		in.Flags(&o.followedByWrite)
		o.Run = in.Uvarint()
		for range in.Count() {
			o.Matches = append(o.Matches, in.Row())
		}
		return
	}
	var hasFields, hasReview bool
	in.Flags(&o.Created, &o.Deleted, &o.Inserted, &hasFields, &o.MayBeMissing, &o.IsResend, &hasReview, &o.MustCreate)
	o.RecordID = in.Text()
	o.ExpiredCount = in.Byte()
	o.ResendAt = in.Time()
	if o.State == Refused {
		o.Refusal = &fault.Fault{Class: fault.Reject, Code: in.Text(), Message: in.Text()}
	}
	if hasFields {
		o.Fields = decodeFieldState(in)
	}
	if hasReview {
		o.Review.decode(in)
	}
}
