package ledger

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"syncd/internal/codec"
)

// A FieldID identifies a field of a target object by its name.
type FieldID uint32

// NewFieldID returns the ID of the field that a mapping calls name, in any letter case.
func NewFieldID(name string) FieldID { return FieldID(xxh3.HashString(strings.ToLower(name))) }

// A ValueHash is the hash of a field's last delivered value, or UnknownValue.
type ValueHash uint32

// UnknownValue equals the hash of no value. The target may hold anything that the job has sent.
const UnknownValue ValueHash = 0

// HashTargetValue returns the hash of a value in the form in which its target stores it. It is odd.
func HashTargetValue(text string) ValueHash { return ValueHash(xxh3.HashString(text)) | 1 }

// HashSourceValue returns the hash of a value before its conversion, which needs no schema of the target. It is even.
func HashSourceValue(text string) ValueHash { return max(HashTargetValue(text)-1, 2) }

// IsSourceHash reports whether h is a result of HashSourceValue.
func (h ValueHash) IsSourceHash() bool { return h != UnknownValue && h%2 == 0 }

// A FieldHash is the ValueHash of one field.
type FieldHash struct {
	Field FieldID
	Value ValueHash
}

// A KeyHash identifies a target record by its target key. Zero means that the key is not known.
type KeyHash uint64

// HashTargetKey returns the hash of targetKey, which is zero for the empty key of an insert.
func HashTargetKey(space KeySpace, targetKey string) KeyHash {
	if targetKey == "" {
		return 0
	}
	return KeyHash(xxh3.HashStringSeed(targetKey, uint64(space)))
}

// A FieldState is the values of some fields of one target record. It is immutable.
type FieldState struct {
	Key KeyHash
	// Hashes are sorted by Field.
	Hashes []FieldHash
}

// IsZero reports whether s says nothing about any record.
func (s FieldState) IsZero() bool { return s.Key == 0 && len(s.Hashes) == 0 }

// Get returns the hash of field, or false if s lacks the field.
func (s FieldState) Get(field FieldID) (ValueHash, bool) {
	index, ok := findFieldHash(s.Hashes, field)
	if !ok {
		return UnknownValue, false
	}
	return s.Hashes[index].Value, true
}

func findFieldHash(hashes []FieldHash, field FieldID) (index int, ok bool) {
	return slices.BinarySearchFunc(hashes, field, func(h FieldHash, id FieldID) int { return cmp.Compare(h.Field, id) })
}

// merge returns s with the sorted hashes in place of its own. It adds those of other fields only if addsFields is true.
func (s FieldState) merge(hashes []FieldHash, addsFields bool) FieldState {
	if len(s.Hashes) == 0 && addsFields {
		return FieldState{s.Key, hashes}
	}
	merged := slices.Clone(s.Hashes)
	for _, hash := range hashes {
		index, ok := findFieldHash(merged, hash.Field)
		if ok {
			merged[index] = hash
		} else if addsFields {
			merged = slices.Insert(merged, index, hash)
		}
	}
	return FieldState{s.Key, merged}
}

// invalidate returns s after a write of the sorted hashes that may or may not have been applied.
func (s FieldState) invalidate(hashes []FieldHash, addsFields bool) FieldState {
	var unknown []FieldHash
	for _, hash := range hashes {
		stored, _ := s.Get(hash.Field)
		if stored != hash.Value {
			unknown = append(unknown, FieldHash{hash.Field, UnknownValue})
		}
	}
	return s.merge(unknown, addsFields)
}

// encode appends the field IDs before all values. They are equal for most keys, so compression removes them.
func (s FieldState) encode(out *codec.Encoder) {
	out.PutCount(len(s.Hashes))
	for _, hash := range s.Hashes {
		out.PutUint32(uint32(hash.Field))
	}
	for _, hash := range s.Hashes {
		out.PutUint32(uint32(hash.Value))
	}
	out.PutUint32(uint32(s.Key))
	out.PutUint32(uint32(s.Key >> 32))
}

func decodeFieldState(in *codec.Decoder) FieldState {
	var hashes []FieldHash
	count := in.Count()
	hashes = slices.Grow(hashes, count)
	for range count {
		hashes = append(hashes, FieldHash{Field: FieldID(in.Uint32())})
	}
	for i := range hashes {
		hashes[i].Value = ValueHash(in.Uint32())
	}
	return FieldState{KeyHash(in.Uint64()), hashes}
}
