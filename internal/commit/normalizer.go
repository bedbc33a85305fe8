package commit

import (
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// nullText stands for NULL in a ledger.ValueHash. No target stores this text.
const nullText = "\x00"

// A normalizer compares and hashes values in the form in which a target stores them.
type normalizer struct {
	// storesBlankText is that of the target's Capabilities.
	storesBlankText bool
}

func newNormalizer(target targets.Target) normalizer {
	return normalizer{storesBlankText: target.Capabilities().StoresBlankText}
}

// isNull reports whether the target stores value as NULL.
func (n normalizer) isNull(value record.Value) bool {
	return value.IsNull() || !n.storesBlankText && targets.IsBlank(value)
}

// normalizeValue returns text that is equal for a value that was sent to f and for the value that is read back.
// It is stored format.
func (n normalizer) normalizeValue(f *targets.Field, value record.Value) string {
	if !n.isNull(value) {
		return f.FormatStored(value)
	}
	if f.NullIsFalse {
		return record.BoolValue(false).Text
	}
	return nullText
}

// hashValue returns ledger.UnknownValue for an Absent value, so that a later NULL clears the field.
func (n normalizer) hashValue(f *targets.Field, value record.Value) ledger.ValueHash {
	if value.Kind == record.Absent {
		return ledger.UnknownValue
	}
	return ledger.HashTargetValue(n.normalizeValue(f, value))
}

// hashField returns the hash of the value that f has in row.
func (n normalizer) hashField(f trackedField, row record.Row) ledger.FieldHash {
	return ledger.FieldHash{Field: f.id, Value: n.hashValue(f.target, row[f.index])}
}
