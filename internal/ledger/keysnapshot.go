package ledger

import (
	"slices"

	"syncd/internal/codec"
)

// A KeySnapshot lists the target keys that an object had before a step began a large load. A row that the
// step has not written, and whose key is not listed, has no record to read.
type KeySnapshot struct {
	KeySpace KeySpace
	// IsComplete is false if the object had too many keys to list, or has gained one from another client.
	IsComplete bool
	// Keys are sorted.
	Keys []KeyHash
	// LastVersion is the highest row version that had been loaded. The state sets it.
	LastVersion uint64
}

// Excludes reports whether the snapshot proves that no record had key when the row with version was queued.
func (s *KeySnapshot) Excludes(key KeyHash, version uint64) bool {
	_, isListed := slices.BinarySearch(s.Keys, key)
	return s.IsComplete && version <= s.LastVersion && !isListed
}

// Encode returns the stored form of IsComplete and Keys.
func (s *KeySnapshot) Encode() []byte {
	var out codec.Encoder
	out.PutFlags(s.IsComplete)
	out.PutCount(len(s.Keys))
	for _, key := range s.Keys {
		out.PutUvarint(uint64(key))
	}
	return out
}

// Decode sets the fields that Encode returned data for.
func (s *KeySnapshot) Decode(data string) error {
	in := codec.NewDecoder(data)
	in.Flags(&s.IsComplete)
	for range in.Count() {
		s.Keys = append(s.Keys, KeyHash(in.Uvarint()))
	}
	return in.Err()
}
