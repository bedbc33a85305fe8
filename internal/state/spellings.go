package state

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/record"
)

// A key keeps the spelling with which the job first read it, so that 7.00 is loaded as the known row 7,
// and ABC as abc. The spelling index, in the pageStore, maps the normal form of a ledger key to that key.
// It omits the keys that are in normal form, so it is empty for plain integers.

// spellingKeyPrefix puts the spelling index after all source keys in the pageStore.
const spellingKeyPrefix = "s"

// maxSpellingBytes exceeds the size of any valid key, and bounds the index entry of an invalid one.
const maxSpellingBytes = 16 << 10

func formatKeyRules(rules record.KeyRules) string {
	if rules.IsExact() {
		return ""
	}
	return fmt.Sprintf("%x", []record.Comparison(rules))
}

// visitSpellings calls visitor with the index entry of each normal form. Other rules have their own entries.
func (t *tx) visitSpellings(rules record.KeyRules, normalForms []record.Key, visitor pageVisitor) error {
	prefix := spellingKeyPrefix + formatKeyRules(rules)
	return pageStore{t}.visit(len(normalForms), func(i int) string { return prefix + string(normalForms[i]) }, visitor)
}

// saveSpellings adds those of keys that are not in normal form to the index.
func (t *tx) saveSpellings(rules record.KeyRules, keys []record.Key) error {
	var spellings, normalForms []record.Key
	for _, key := range keys {
		normalForm := rules.Normalize(key)
		if normalForm != key {
			spellings, normalForms = append(spellings, key), append(normalForms, normalForm)
		}
	}
	if spellings == nil {
		return nil
	}
	err := t.visitSpellings(rules, normalForms, func(i int, _ string) (string, error) {
		return string(spellings[i]), nil
	})
	if err != nil {
		return err
	}
	return t.exec(`UPDATE jobs SET has_spellings = 1 WHERE id = ?`, t.job)
}

// IndexSpellings builds the spelling index for rules, unless summary shows that it exists.
// The caller holds the job's lock.
func (j *Job) IndexSpellings(ctx context.Context, rules record.KeyRules, summary Summary) error {
	if summary.keyRules == formatKeyRules(rules) {
		return nil
	}
	for afterKey := ""; afterKey != maxPageKey && !rules.IsExact(); {
		var nextKey string
		err := j.write(ctx, func(t *tx) (err error) {
			var keys []record.Key
			for nextKey = afterKey; nextKey != maxPageKey && len(keys) < maxChunkRows; {
				var entries []ledger.Entry
				if entries, nextKey, err = t.scanEntries(nextKey); err != nil {
					return err
				}
				for i := range entries {
					keys = append(keys, entries[i].Key())
				}
			}
			return t.saveSpellings(rules, keys)
		})
		if err != nil {
			return err
		}
		afterKey = nextKey
	}
	return j.write(ctx, func(t *tx) error {
		return t.exec(`UPDATE jobs SET key_rules = ? WHERE id = ?`, formatKeyRules(rules), t.job)
	})
}

// RespellKeys gives each row, which starts with its key columns, the spelling that its key has in the ledger.
func (j *Job) RespellKeys(ctx context.Context, rules record.KeyRules, rows ...record.Row) error {
	_, err := j.respellKeys(ctx, rules, rows)
	return err
}

// respellKeys is RespellKeys, and returns the keys that the ledger has in no spelling and the index needs.
func (j *Job) respellKeys(ctx context.Context, rules record.KeyRules, rows []record.Row) ([]record.Key, error) {
	if rules.IsExact() {
		return nil, nil
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(row record.Row) bool {
		key := row[:len(rules)]
		return key.Size() > maxSpellingBytes || slices.ContainsFunc(key, record.Value.IsNullOrAbsent)
	})
	keys := make([]record.Key, len(rows))
	for i, row := range rows {
		keys[i] = row[:len(rules)].Key()
	}
	var spellings []record.Key
	var binding SourceBinding
	err := j.read(ctx, func(t *tx) (err error) {
		if binding, _, err = t.readSourceBinding(); err != nil {
			return err
		}
		spellings, err = t.findSpellings(rules, keys)
		return err
	})
	if err != nil {
		return nil, err
	}
	newKeyRules := make(record.KeyRules, len(rules))
	for i, comparison := range rules {
		if binding.HasUnpaddedKeys {
			newKeyRules[i] = comparison & record.IgnoreZeros
		}
	}
	var newKeys []record.Key
	firstSpellings := map[record.Key]record.Key{}
	for i, spelling := range spellings {
		if spelling == "" {
			normalForm := rules.Normalize(keys[i])
			if firstSpellings[normalForm] == "" {
				firstSpellings[normalForm] = newKeyRules.Normalize(keys[i])
			}
			spelling = firstSpellings[normalForm]
			if spelling != normalForm {
				newKeys = append(newKeys, spelling)
			}
		}
		if spelling != keys[i] {
			rows[i].SetKeySpelling(spelling)
		}
	}
	return newKeys, nil
}

// findSpellings returns the ledger's spelling of each key, or "". A key that is in the ledger is its
// own spelling, since release 0.1.0 stored an entry for every spelling that it read.
func (t *tx) findSpellings(rules record.KeyRules, keys []record.Key) ([]record.Key, error) {
	spellings := make([]record.Key, len(keys))
	var unknownIndexes []int
	var normalForms []record.Key
	err := t.visitEntries(keys, func(i int, entry *ledger.Entry) {
		if entry.Status() != ledger.Unknown {
			spellings[i] = keys[i]
		} else {
			unknownIndexes, normalForms = append(unknownIndexes, i), append(normalForms, rules.Normalize(keys[i]))
		}
	})
	if err != nil {
		return nil, err
	}
	err = t.visitEntries(normalForms, func(i int, entry *ledger.Entry) {
		if entry.Status() != ledger.Unknown {
			spellings[unknownIndexes[i]] = normalForms[i]
		}
	})
	if err != nil {
		return nil, err
	}
	return spellings, t.visitSpellings(rules, normalForms, func(i int, value string) (string, error) {
		if value != "" {
			spellings[unknownIndexes[i]] = record.Key(strings.Clone(value))
		}
		return value, nil
	})
}

// MayRespell reports whether RespellKeys may change row or add its key to the index.
func (l *Loader) MayRespell(rules record.KeyRules, row record.Row) bool {
	return l.current.HasSpellings != 0 && !rules.IsExact() || !rules.IsNormal(row)
}

// RespellKeys is Job.RespellKeys for rows that are about to be added. It also indexes the new keys.
func (l *Loader) RespellKeys(ctx context.Context, rules record.KeyRules, rows []record.Row) error {
	newKeys, err := l.job.respellKeys(ctx, rules, rows)
	if err != nil || newKeys == nil {
		return err
	}
	l.current.HasSpellings = 1
	return l.job.write(ctx, func(t *tx) error { return t.saveSpellings(rules, newKeys) })
}
