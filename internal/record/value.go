// Package record defines the data that moves through syncd: values, rows and
// the keys that identify them.
package record

import (
	"encoding/hex"
	"strconv"
	"strings"
	"uuid"
)

// A Kind says how to interpret a Value's text. The numbers are stored format.
type Kind uint8

// The kinds, each with the form of its text.
const (
	Null      Kind = iota // empty
	Absent                // empty; a field that a write does not change
	Bool                  // true or false
	Int                   // digits of any length; may have a minus sign or leading zeros
	Decimal               // as Int, with an optional fraction; exact
	Float                 // as Decimal, but approximate: it may be rounded to fit a field
	Text                  // UTF-8
	Bytes                 // raw bytes
	Date                  // 2006-01-02
	Time                  // 15:04:05 with an optional fraction
	Timestamp             // RFC 3339, with the offset of the source's zone; see AppendTimestamp
	JSON                  // a JSON document
	Oversized             // the size in bytes of a value above MaxRowSize, which was not read
	ParentID              // see ParentIDValue
)

// kindNames are stored format: they are inputs of stored hashes.
var kindNames = [...]string{
	"null", "absent", "boolean", "integer", "decimal", "float", "text", "bytes", "date", "time", "timestamp", "json",
	"oversized", "parent_id",
}

func (k Kind) String() string { return kindNames[k] }

// IsNumeric reports whether values of the kind are numbers.
func (k Kind) IsNumeric() bool { return k == Int || k == Decimal || k == Float }

// A Value is one cell. It is held as text because databases send text and APIs accept it: most values
// pass through unparsed, and so stay exact. The zero Value is NULL.
//
// The fields and their order are stored format: a row with a NULL key is identified by a hash of
// fmt.Sprint(row).
type Value struct {
	Kind Kind
	Text string
}

// TextValue returns s as a Value.
func TextValue(s string) Value { return Value{Text, s} }

// IntValue returns n as a Value.
func IntValue(n int64) Value { return Value{Int, strconv.FormatInt(n, 10)} }

// BoolValue returns b as a Value.
func BoolValue(b bool) Value { return Value{Bool, strconv.FormatBool(b)} }

// parentIDPrefix keeps the text of a ParentID from being equal to a numeric key.
const parentIDPrefix = "id:"

// ParentIDValue returns what stands for the key of a parent record that has none.
func ParentIDValue(id string) Value { return Value{ParentID, parentIDPrefix + id} }

// ParentID returns the argument of ParentIDValue, or false if v is of another kind.
func (v Value) ParentID() (string, bool) {
	return strings.TrimPrefix(v.Text, parentIDPrefix), v.Kind == ParentID
}

// IsNull reports whether v is NULL.
func (v Value) IsNull() bool { return v.Kind == Null }

// IsNullOrAbsent reports whether v holds no value.
func (v Value) IsNullOrAbsent() bool { return v.Kind == Null || v.Kind == Absent }

// IsOversized reports whether v stands for a value that was too large to read.
func (v Value) IsOversized() bool { return v.Kind == Oversized }

// String returns v as an operator would type it. Sixteen bytes are formatted as a UUID, other bytes in
// hexadecimal, and NULL as "".
func (v Value) String() string {
	if v.IsOversized() {
		return "(" + v.Text + " bytes, not read)"
	}
	if v.Kind != Bytes {
		return v.Text
	}
	if len(v.Text) == len(uuid.UUID{}) {
		return uuid.UUID([]byte(v.Text)).String()
	}
	return hex.EncodeToString([]byte(v.Text))
}
