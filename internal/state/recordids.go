package state

import (
	"bytes"
	"context"
	"strings"

	"syncd/internal/codec"
	"syncd/internal/ledger"
	"syncd/internal/record"
)

// scanBatchCount is the number of pageStore.visitPages calls in one transaction of FindKeysByRecordID.
const scanBatchCount = 8

// FindKeysByRecordID returns up to limit keys that have written a record whose ID contains idPart and satisfies
// isMatch. An index by ID would add a random write for each record to every load, so it scans the
// ledger, and decodes only the entries that contain idPart.
func (j *Job) FindKeysByRecordID(
	ctx context.Context, idPart string, isMatch func(recordID string) bool, limit int,
) (keys []record.Key, err error) {
	afterKey := ""
	hasNext := func() bool { return afterKey < ownerKeyPrefix && len(keys) < limit }
	// The IDs of one object share a zero-padded prefix, which makes a search for the whole of idPart slow.
	suffix := []byte(strings.TrimLeft(idPart[strings.LastIndex(idPart, "00")+1:], "0"))
	scanBatches := func(t *tx) error {
		for i := 0; i < scanBatchCount && hasNext(); i++ {
			var candidates []page
			err := pageStore{t}.visitPages(afterKey+"\x00", ownerKeyPrefix, func(upperBound string, pairs []byte) {
				afterKey = upperBound
				if bytes.Contains(pairs, suffix) && bytes.Contains(pairs, []byte(idPart)) {
					candidates = append(candidates, page{upperBound, string(pairs)})
				}
			})
			if err != nil {
				return err
			}
			for _, p := range candidates {
				found, err := p.findKeysByRecordID(idPart, isMatch)
				if err != nil {
					return err
				}
				keys = append(keys, found...)
			}
		}
		return nil
	}
	for err == nil && hasNext() {
		err = j.read(ctx, scanBatches)
	}
	return keys[:min(len(keys), limit)], err
}

func (p page) findKeysByRecordID(idPart string, isMatch func(string) bool) ([]record.Key, error) {
	var keys []record.Key
	in := codec.NewDecoder(p.pairs)
	for in.Rest() != "" {
		key, value := in.Text(), in.Text()
		if key >= ownerKeyPrefix || !strings.Contains(value, idPart) {
			continue
		}
		entry, err := ledger.DecodeEntry(record.Key(key), value)
		if err != nil {
			return nil, err
		}
		for operation := range entry.History().All() {
			if isMatch(operation.RecordID) {
				keys = append(keys, record.Key(strings.Clone(key)))
				break
			}
		}
	}
	return keys, in.Err()
}
