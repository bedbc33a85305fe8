// Package codec has the binary primitives of the state format: ledger pages,
// queue blocks, intents and pushes are sequences of them. The encoding of a
// primitive is part of the stored format and never changes.
package codec

import (
	"encoding/binary"
	"time"

	"syncd/internal/record"
)

// An Encoder is a buffer to which primitives are appended.
type Encoder []byte

// PutByte appends b.
func (e *Encoder) PutByte(b byte) { *e = append(*e, b) }

// PutUvarint appends n in one to ten bytes.
func (e *Encoder) PutUvarint(n uint64) { *e = binary.AppendUvarint(*e, n) }

// PutCount appends the length of a list whose elements each take at least one byte.
func (e *Encoder) PutCount(count int) { e.PutUvarint(uint64(count)) }

// PutUint32 appends n in four bytes, little-endian.
func (e *Encoder) PutUint32(n uint32) { *e = binary.LittleEndian.AppendUint32(*e, n) }

// PutString appends the length of s and its bytes.
func (e *Encoder) PutString(s string) {
	*e = append(binary.AppendUvarint(*e, uint64(len(s))), s...)
}

// PutFlags appends up to eight flags as one byte, the first in its lowest bit.
func (e *Encoder) PutFlags(flags ...bool) {
	var bits byte
	for i, isSet := range flags {
		if isSet {
			bits |= 1 << i
		}
	}
	e.PutByte(bits)
}

// PutTime appends t in Unix milliseconds, or 0 for the zero time.
func (e *Encoder) PutTime(t time.Time) {
	if t.IsZero() {
		e.PutUvarint(0)
		return
	}
	e.PutUvarint(uint64(t.UnixMilli()))
}

// PutRow appends the number of values in row, then the kind and text of each.
func (e *Encoder) PutRow(row record.Row) {
	e.PutCount(len(row))
	for _, value := range row {
		e.PutValue(value)
	}
}

// PutValue appends the kind and text of value.
func (e *Encoder) PutValue(value record.Value) {
	e.PutByte(byte(value.Kind))
	e.PutString(value.Text)
}
