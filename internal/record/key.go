package record

import (
	"slices"
	"strings"
)

// A Key identifies a source row. It depends on the text of the key columns
// alone, so an operator can type it and a column may change its type. Keys sort as
// most databases sort them, which keeps the ledger's writes close together.
type Key string

// Each part of a key is a count of digits followed by the digits, or textMarker
// followed by escaped text and a zero byte. This encoding is stored format.
const (
	maxDigits  = 40
	textMarker = maxDigits + 1
)

var partEscaper = strings.NewReplacer("\x00", "\x01\x01", "\x01", "\x01\x02")

// unescapePart is the inverse of partEscaper. A strings.Replacer for two-byte patterns would copy every part.
func unescapePart(part string) string {
	return strings.ReplaceAll(strings.ReplaceAll(part, "\x01\x01", "\x00"), "\x01\x02", "\x01")
}

// NewKey returns the key made of parts, each formatted as by Value.String.
func NewKey(parts ...string) Key {
	var b []byte
	for _, part := range parts {
		b = AppendKeyPart(b, part)
	}
	return Key(b)
}

// AppendKeyPart appends one more column's text to the key in b.
func AppendKeyPart(b []byte, part string) []byte {
	b = slices.Grow(b, len(part)+2)
	if isCanonicalInteger(part) {
		return append(append(b, byte(len(part))), part...)
	}
	return append(append(append(b, textMarker), partEscaper.Replace(part)...), 0)
}

// isCanonicalInteger reports whether s is at most maxDigits digits without a leading zero.
func isCanonicalInteger(s string) bool {
	if s == "" || len(s) > maxDigits || s[0] == '0' && len(s) > 1 {
		return false
	}
	for i := range len(s) {
		if s[i] < '0' || s[i] > '9' {
			return false
		}
	}
	return true
}

// Parts returns the text of each key column.
func (k Key) Parts() []string {
	var parts []string
	for rest := string(k); rest != ""; {
		var part string
		digitCount := int(rest[0])
		if digitCount < min(textMarker, len(rest)) {
			part, rest = rest[1:1+digitCount], rest[1+digitCount:]
		} else {
			part, rest, _ = strings.Cut(rest[1:], "\x00")
			part = unescapePart(part)
		}
		parts = append(parts, part)
	}
	return parts
}

// String returns the key's parts, separated by commas.
func (k Key) String() string { return strings.Join(k.Parts(), ",") }

// Key returns the key made of all of r's values.
func (r Row) Key() Key {
	var b []byte
	for _, v := range r {
		b = AppendKeyPart(b, v.String())
	}
	return Key(b)
}
