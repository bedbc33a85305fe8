package commit

import (
	"context"

	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// A Comparer reads records and compares their values as a commit does, for a write that has no mapping.
// It implements the ReadBatchSize, ReadRecords and SendByID of batch.Differ.
type Comparer struct {
	*recordReader
	normalizer
}

// NewComparer returns the Comparer for write, which has a key.
func NewComparer(ctx context.Context, target targets.Target, write targets.Write) (*Comparer, error) {
	reader, err := newRecordReader(ctx, target, write, func(int) bool { return false })
	return &Comparer{reader, newNormalizer(target)}, err
}

// IsEqual reports whether the field at index stores a and b alike. An absent value equals none.
func (c *Comparer) IsEqual(index int, a, b record.Value) bool {
	f := c.write.Fields[index]
	return a.Kind != record.Absent && b.Kind != record.Absent && c.normalizeValue(f, a) == c.normalizeValue(f, b)
}

// HashValue returns the hash that the field state has for value in the field at index.
func (c *Comparer) HashValue(index int, value record.Value) ledger.ValueHash {
	return c.hashValue(c.write.Fields[index], value)
}
