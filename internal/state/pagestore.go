package state

import (
	"cmp"
	"database/sql"
	"slices"
	"sort"
	"strings"

	"syncd/internal/codec"
)

const (
	// maxPageBytes is the uncompressed size above which a page is split, into pages of a third
	// of that size. Entries grow when their records are delivered.
	maxPageBytes = 14_000
	// maxPageKey is the upper bound of the last page. Keys begin with a smaller byte.
	maxPageKey = "\xff"
	// readAheadKeyCount is the number of keys in one page from which the following
	// pages are read with one query.
	readAheadKeyCount = 16
)

// A pageStore is a job's sorted map of strings, within one transaction. About a
// hundred pairs form a page, and a page is one row of the table pages. Sources
// are mostly read in key order, so one statement serves a hundred keys.
type pageStore struct{ tx *tx }

// A page is the pairs with keys up to and including upperBound, and above that of the previous page.
type page struct {
	upperBound string
	// pairs is each key followed by its value, in key order.
	pairs string
}

// A pageVisitor gets the value of the key with the given index, or "" if there is
// none. It returns the value to store, or the same value for no change.
type pageVisitor func(index int, value string) (string, error)

// An indexedKey is a key with its index in the caller's list.
type indexedKey struct {
	key   string
	index int
}

// visit calls visitor for each key, in key order, and writes the pages that
// change. A repeated key is visited in list order and sees the earlier result.
func (s pageStore) visit(keyCount int, getKey func(index int) string, visitor pageVisitor) error {
	keys := make([]indexedKey, keyCount)
	for i := range keys {
		keys[i] = indexedKey{getKey(i), i}
	}
	slices.SortFunc(keys, func(a, b indexedKey) int { return cmp.Or(strings.Compare(a.key, b.key), a.index-b.index) })

	readAhead := false
	var merged codec.Encoder
	for len(keys) > 0 {
		lastKey := keys[0].key
		if readAhead {
			lastKey = keys[len(keys)-1].key
		}
		pages, err := s.readPages(keys[0].key, lastKey)
		if err != nil {
			return err
		}
		for _, p := range pages {
			count := sort.Search(len(keys), func(i int) bool { return keys[i].key > p.upperBound })
			merged, err = p.merge(merged[:0], keys[:count], visitor)
			if err == nil && len(merged) > 0 {
				err = s.writePage(p.upperBound, merged)
			}
			if err != nil {
				return err
			}
			keys, readAhead = keys[count:], count >= readAheadKeyCount
		}
	}
	return nil
}

// merge calls visitor for the sorted keys, which belong to p. It appends the page's
// new pairs to the empty buffer merged, which stays empty if no value changes.
func (p page) merge(merged codec.Encoder, keys []indexedKey, visitor pageVisitor) (codec.Encoder, error) {
	in := codec.NewDecoder(p.pairs)
	// merged is the new page as far as p.pairs[:mergedOffset].
	mergedOffset := 0
	for len(keys) > 0 {
		key := keys[0].key
		stored, fromPair := seekKey(in, key)
		value := stored
		for ; len(keys) > 0 && keys[0].key == key; keys = keys[1:] {
			var err error
			if value, err = visitor(keys[0].index, value); err != nil {
				return nil, err
			}
		}
		if value == stored {
			continue
		}
		if merged == nil {
			merged = make(codec.Encoder, 0, maxPageBytes)
		}
		merged = append(merged, p.pairs[mergedOffset:len(p.pairs)-len(fromPair)]...)
		merged.PutString(key)
		merged.PutString(value)
		mergedOffset = len(p.pairs) - len(in.Rest())
	}
	if err := in.Err(); err != nil || len(merged) == 0 {
		return merged, err
	}
	return append(merged, p.pairs[mergedOffset:]...), nil
}

// seekKey reads the pairs up to and including key. It returns the key's value, or
// "", and the input from where its pair is or would be inserted.
func seekKey(in *codec.Decoder, key string) (value, fromPair string) {
	for in.Rest() != "" {
		before := *in
		storedKey, storedValue := in.Text(), in.Text()
		if storedKey == key {
			return storedValue, before.Rest()
		}
		if storedKey > key {
			*in = before
			break
		}
	}
	return "", in.Rest()
}

// scanPages calls visit for the pairs after afterKey in the pages of one readPages.
// It returns the afterKey for the next call, which is maxPageKey after the last page.
func (s pageStore) scanPages(afterKey string, visit func(key, value string) error) (string, error) {
	pages, err := s.readPages(afterKey+"\x00", maxPageKey)
	if err != nil {
		return "", err
	}
	for _, p := range pages {
		in := codec.NewDecoder(p.pairs)
		for in.Rest() != "" {
			key, value := in.Text(), in.Text()
			if key <= afterKey {
				continue
			}
			if err := visit(key, value); err != nil {
				return "", err
			}
		}
		if err := in.Err(); err != nil {
			return "", err
		}
	}
	return pages[len(pages)-1].upperBound, nil
}

// readPages returns the page for firstKey, and up to 15 that follow it towards
// lastKey. An empty store has one empty page.
func (s pageStore) readPages(firstKey, lastKey string) (pages []page, err error) {
	err = s.visitPages(firstKey, lastKey, func(upperBound string, pairs []byte) {
		pages = append(pages, page{upperBound, string(pairs)})
	})
	return pages, err
}

// visitPages calls visit with each page of readPages. pairs is valid only during that call.
func (s pageStore) visitPages(firstKey, lastKey string, visit func(upperBound string, pairs []byte)) error {
	query := `SELECT upto, data FROM pages WHERE job = ? AND upto >= ? ORDER BY upto LIMIT 16`
	if firstKey == lastKey {
		query = `SELECT upto, data FROM pages WHERE job = ? AND upto >= ? ORDER BY upto LIMIT 1`
	}
	statement, err := s.tx.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(s.tx.ctx, s.tx.job, toBlob(firstKey))
	if err != nil {
		return err
	}
	defer rows.Close()
	var upperBound string
	var stored sql.RawBytes
	var pairs []byte
	for rows.Next() {
		if err := rows.Scan(&upperBound, &stored); err != nil {
			return err
		}
		if pairs, err = decodePage(pairs, stored); err != nil {
			return err
		}
		visit(upperBound, pairs)
		if upperBound >= lastKey {
			break
		}
	}
	if upperBound == "" {
		visit(maxPageKey, nil)
	}
	return rows.Err()
}

// writePage stores pairs as the page with upperBound, split if they exceed maxPageBytes.
func (s pageStore) writePage(upperBound string, pairs []byte) error {
	const upsert = `INSERT INTO pages (job, upto, data) VALUES (?, ?, ?)
		ON CONFLICT (job, upto) DO UPDATE SET data = excluded.data`
	if len(pairs) <= maxPageBytes {
		return s.tx.exec(upsert, s.tx.job, toBlob(upperBound), encodePage(pairs))
	}
	in := codec.NewDecoder(string(pairs))
	for in.Rest() != "" {
		start, lastKey := in.Rest(), ""
		for in.Rest() != "" && len(start)-len(in.Rest()) < maxPageBytes/3 {
			lastKey = in.Text()
			in.Text()
		}
		if in.Rest() == "" {
			lastKey = upperBound
		}
		part := pairs[len(pairs)-len(start) : len(pairs)-len(in.Rest())]
		if err := s.tx.exec(upsert, s.tx.job, toBlob(lastKey), encodePage(part)); err != nil {
			return err
		}
	}
	return nil
}

// toBlob returns text as the argument for a BLOB column. The result is never nil, which would be NULL.
func toBlob(text string) []byte { return append([]byte{}, text...) }
