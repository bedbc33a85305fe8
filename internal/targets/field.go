package targets

import (
	"time"

	"syncd/internal/record"
)

// A Type is the data type of a field.
type Type uint8

// The types, each with the kind of value that Field.Convert returns for it.
const (
	Any       Type = iota // as given
	Text                  // Text
	Choices               // Text: several options joined by semicolons
	Bool                  // Bool
	Number                // Int or Decimal, without leading zeros
	Date                  // Date
	Time                  // Time
	Timestamp             // Timestamp, in UTC
	Bytes                 // Bytes
)

// AnyScale is the Scale of a field that stores every decimal place it is sent.
const AnyScale = -1

// A Field describes one field of an Object.
type Field struct {
	// Name is in the target's letter case.
	Name  string
	Label string
	Type  Type
	// NativeType is the target's own name for the type, such as "email".
	NativeType string

	// Length is the maximum number of characters in text, or zero for no limit.
	Length int
	// Digits and Scale are the maximum numbers of digits before and after the decimal point.
	// A number has no limit on either when both are zero. Scale may be AnyScale.
	Digits, Scale int
	// Options lists the only values that the field accepts, if it is restricted.
	Options []string
	// OptionsExpire is set if records may hold values that Options no longer lists.
	OptionsExpire bool
	// AdvisoryOptions lists the defined values of a field that also accepts others.
	AdvisoryOptions []string
	// OptionLabels maps a lower-cased label to the member of Options that it names,
	// or to "" if several have that label.
	OptionLabels map[string]string
	// Zone is the time zone in which a Timestamp field interprets a date, or a time with
	// no zone. If it is nil, a date is in UTC and such a time is rejected.
	Zone *time.Location

	Createable, Updateable bool
	// IsTransformed is true if a read may return a masked or rewritten form of the value that was written.
	IsTransformed bool
	// NullIsFalse is true for a Bool field that stores NULL as false.
	NullIsFalse bool
	// Required fields must be given when a record is created.
	Required bool
	// Variant names the only kind of record that has the field, such as
	// "person account". Required then applies to that kind alone. See Object.Variants.
	Variant string
	// Key fields can identify a record in an upsert. Unique ones are also kept
	// distinct by the target, which makes it safe to send a write twice.
	Key, Unique bool
	// Filterable fields can be matched in a lookup.
	Filterable bool
	// Parent names the object that the field refers to, by ID or by key.
	Parent string
	// LocksParent is true if concurrent writes with equal values contend for the parent record.
	LocksParent bool

	// NormalizeForCompare maps text to the form in which the target compares it, such as lower
	// case without outer spaces. Nil compares text unchanged.
	NormalizeForCompare func(string) string
	// IsCollated is true if the target may also equate texts that NormalizeForCompare does not, as by ignoring accents.
	IsCollated bool
	// NormalizeForStorage maps text to the form in which the target stores it, such as a
	// lower-cased email address or the nearest double. Nil stores text unchanged.
	NormalizeForStorage func(string) string
	// Validate, if set, applies the target's own rules to a converted value that
	// is not blank, and returns f.Reject for one that violates them. It must accept
	// every value that the target may store.
	Validate func(f *Field, v record.Value) error
}

// LimitsScale reports whether the field holds no more than Scale decimal places.
func (f *Field) LimitsScale() bool { return f.limitsDigits() && f.Scale != AnyScale }

func (f *Field) limitsDigits() bool { return f.Digits > 0 || f.Scale != 0 }
