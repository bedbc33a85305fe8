package mock

import (
	"encoding/binary"
	"iter"
	"slices"
	"strconv"
	"time"
)

// table holds the fields and rows of one object. A row's ID is derived from its index.
type table struct {
	name, prefix  string
	fixedIDs      []string // the IDs of the first rows, if they are not derived from the index
	fields        []*field
	defaulted     []*field // the stored ones with a Default
	required      []*field // those that a write must not leave null
	byName        nameMap[field]
	relationships nameMap[field]
	fullName      []*field // Name, FirstName and LastName, if the first is computed from the others
	duplicateRule *DuplicateRule
	recordTypes   []RecordType
	triggers      []trigger

	noCreate, noUpdate, noDelete bool

	rows         []row
	liveCount    int
	indexes      []*index
	unpackBuffer []string // the buffer of unpack
	packBuffer   []byte   // the buffer of pack
}

type rowState uint8

const (
	rowAbsent rowState = iota // never committed
	rowLive
	rowDeleted
	rowArchived // as a deleted row, but with IsDeleted false
)

// row packs its values into one string, as a sequence of field index, length and text.
// Values are in canonical text form, and null is the empty string.
type row struct {
	cells             string
	created, modified uint32 // Unix seconds
	state             rowState
	isModifiedByOther bool
}

type rowRef struct {
	table *table
	index int
}

func (r rowRef) id() string { return r.table.id(r.index) }

func (t *table) id(n int) string { return string(t.appendID(make([]byte, 0, 18), n)) }

func (t *table) appendID(dst []byte, n int) []byte {
	if n < len(t.fixedIDs) {
		return append(dst, t.fixedIDs[n]...)
	}
	return appendID(dst, t.prefix, n)
}

func (t *table) clear() { t.rows, t.liveCount, t.indexes = nil, 0, nil }

func (r row) storedValues() iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for rest := r.cells; rest != ""; {
			var fieldIndex, size int
			fieldIndex, rest = cutUvarint(rest)
			size, rest = cutUvarint(rest)
			if !yield(fieldIndex, rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func cutUvarint(s string) (n int, rest string) {
	for i := 0; ; i++ {
		n |= int(s[i]&0x7f) << (7 * i)
		if s[i] < 0x80 {
			return n, s[i+1:]
		}
	}
}

// value returns a field of row n.
func (t *table) value(n int, f *field) string { return t.valueIn(t.rows[n], n, f) }

func (t *table) valueIn(r row, n int, f *field) string {
	switch f.index {
	case indexID:
		return t.id(n)
	case indexIsDeleted:
		return strconv.FormatBool(r.state == rowDeleted)
	case indexCreatedDate:
		return formatDateTime(time.Unix(int64(r.created), 0))
	case indexLastModifiedDate, indexSystemModstamp:
		return formatDateTime(time.Unix(int64(r.modified), 0))
	case indexCreatedBy, indexLastModifiedBy:
		if f.index == indexLastModifiedBy && r.isModifiedByOther {
			return otherUserID
		}
		return userID
	}
	for fieldIndex, value := range r.storedValues() {
		if fieldIndex == f.index {
			return value
		}
	}
	if f.Required {
		return f.Default
	}
	return ""
}

// unpack returns the values of r by field index. The slice is valid until the next call.
func (t *table) unpack(r row) []string {
	t.unpackBuffer = append(t.unpackBuffer[:0], make([]string, len(t.fields))...)
	for _, f := range t.defaulted {
		if f.Required || r.state == rowAbsent {
			t.unpackBuffer[f.index] = f.Default
		}
	}
	for fieldIndex, value := range r.storedValues() {
		t.unpackBuffer[fieldIndex] = value
	}
	return t.unpackBuffer
}

// pack is the inverse of unpack. A required field's default is not stored.
func (t *table) pack(values []string) string {
	b := t.packBuffer[:0]
	for fieldIndex, value := range values {
		if value != "" && (!t.fields[fieldIndex].Required || value != t.fields[fieldIndex].Default) {
			b = binary.AppendUvarint(b, uint64(fieldIndex))
			b = binary.AppendUvarint(b, uint64(len(value)))
			b = append(b, value...)
		}
	}
	t.packBuffer = b
	return string(b)
}

// setFullName calculates Name in values, if t makes it from FirstName and LastName.
func (t *table) setFullName(values []string) {
	name := t.fullName
	if name != nil {
		values[name[0].index] = trimWhitespace(values[name[1].index] + " " + values[name[2].index])
	}
}

// putRow stores r as row n, which may be len(t.rows), and updates the indexes.
func (t *table) putRow(n int, r row) {
	if n == len(t.rows) {
		t.rows = append(t.rows, row{})
	}
	old := t.rows[n]
	t.rows[n] = r
	if old.state == rowLive {
		t.liveCount--
	}
	if r.state == rowLive {
		t.liveCount++
	}
	for _, x := range t.indexes {
		x.move(n, t.getIndexKey(old, n, x.field), t.getIndexKey(r, n, x.field))
	}
}

// findRow returns the index of the row, live or deleted, that has the well-formed id.
func (t *table) findRow(id string) (int, bool) {
	fixedIndex := slices.Index(t.fixedIDs, id)
	if fixedIndex >= 0 {
		return fixedIndex, fixedIndex < len(t.rows)
	}
	n := parseIDNumber(id)
	return n, id[:3] == t.prefix && n >= len(t.fixedIDs) && n < len(t.rows) && t.rows[n].state != rowAbsent
}

// findLiveRow is findRow for rows that are not deleted.
func (t *table) findLiveRow(id string) (int, bool) {
	n, ok := t.findRow(id)
	return n, ok && t.rows[n].state == rowLive
}

// findParent returns the live row that a value of a reference field names.
func (f *field) findParent(id string) (rowRef, bool) {
	if id != "" {
		for _, t := range f.parents {
			if n, ok := t.findLiveRow(id); ok {
				return rowRef{t, n}, true
			}
		}
	}
	return rowRef{}, false
}
