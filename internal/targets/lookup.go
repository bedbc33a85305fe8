package targets

import (
	"context"
	"slices"
	"strings"

	"syncd/internal/record"
)

// A Lookup describes a search for the records whose Match fields all equal given values.
type Lookup struct {
	Object *Object
	Match  []*Field
	Select []*Field
	// IdentifiesParents makes a selected key of a parent that has none a record.ParentID, in place of NULL.
	// Writer.Write accepts that value.
	IdentifiesParents bool
}

// A Finder executes one Lookup.
type Finder interface {
	// BatchSize is the maximum number of keys for Find.
	BatchSize() int
	// Find returns, for each key, the Select fields of the records that match
	// it. Keys are distinct, hold no NULL and have been through Field.Convert.
	Find(ctx context.Context, keys []record.Row) ([][]record.Row, error)
}

// FindAll is Finder.Find for any number of keys, which may repeat. A key that is
// nil or whose CanonicalizeMatchKey is empty is not looked up, and has no matches.
func FindAll(ctx context.Context, finder Finder, match []*Field, keys []record.Row) ([][]record.Row, error) {
	var distinctKeys []record.Row
	distinctIndexes := map[string]int{}
	canonicalKeys := make([]string, len(keys))
	for i, key := range keys {
		canonicalKeys[i] = CanonicalizeMatchKey(match, key)
		if _, ok := distinctIndexes[canonicalKeys[i]]; !ok && canonicalKeys[i] != "" {
			distinctIndexes[canonicalKeys[i]] = len(distinctKeys)
			distinctKeys = append(distinctKeys, key)
		}
	}
	var distinctMatches [][]record.Row
	for chunk := range slices.Chunk(distinctKeys, finder.BatchSize()) {
		chunkMatches, err := finder.Find(ctx, chunk)
		if err != nil {
			return nil, err
		}
		distinctMatches = append(distinctMatches, chunkMatches...)
	}
	matchesByKey := make([][]record.Row, len(keys))
	for i, canonicalKey := range canonicalKeys {
		if index, ok := distinctIndexes[canonicalKey]; ok {
			matchesByKey[i] = distinctMatches[index]
		}
	}
	return matchesByKey, nil
}

// A LookupSpec identifies a lookup by names, so that it can be stored, and
// executed again after the job was edited.
type LookupSpec struct {
	// ConnectionID is the result of fingerprint.Job.ConnectionID.
	ConnectionID string
	Object       string
	// Fields are the lower-cased names of the matched fields.
	Fields []string
}

const lookupSpecSeparator = "\x00"

// Encode returns the spec in its stored format.
func (s LookupSpec) Encode() string {
	return strings.Join(append([]string{s.ConnectionID, s.Object}, s.Fields...), lookupSpecSeparator)
}

// ParseLookupSpec is the inverse of LookupSpec.Encode.
func ParseLookupSpec(encoded string) LookupSpec {
	connectionID, rest, _ := strings.Cut(encoded, lookupSpecSeparator)
	parts := strings.Split(rest, lookupSpecSeparator)
	return LookupSpec{ConnectionID: connectionID, Object: parts[0], Fields: parts[1:]}
}
