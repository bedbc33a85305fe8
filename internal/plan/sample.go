package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"syncd/internal/ledger"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

const (
	// sampleSize is the number of most recently loaded keys in a sample, and of randomly chosen other keys.
	sampleSize = 500
	// maxChangedPercent is the share of a sample that may have changed while a database was moved.
	maxChangedPercent = 5
	// latestKeyCount is the number of most recently loaded keys whose absence shows an outdated copy.
	latestKeyCount = 3
)

// A sampledSource is a source that can be compared with the ledger.
type sampledSource interface {
	poll.RowReader
	poll.AgeReader
}

// A sampledKey is a ledger entry, and what the source now has for its key.
type sampledKey struct {
	entry ledger.Entry
	// isCompared is false if the row is missing or excluded, or the entry has no row digest.
	isPresent, isCompared, isChanged bool
	age                              poll.Age
}

// compareSample returns the evidence that source has other data than the job has loaded, or "".
func (p *Plan) compareSample(
	ctx context.Context, source sampledSource, st *state.Job, cursor poll.Cursor,
) (string, error) {
	sample, err := selectSample(ctx, st, len(p.Metadata.Key))
	if err != nil || len(sample) == 0 {
		return "", err
	}
	ages, err := source.ReadAges(ctx, cursor)
	if err != nil {
		return "", err
	}
	if ages.Regression != "" {
		return ages.Regression, nil
	}
	keys := make([]record.Key, len(sample))
	for i := range sample {
		keys[i] = sample[i].entry.Key()
	}
	request := poll.Request{Cursor: cursor, Columns: slices.Concat(p.Columns.Names(), ages.Columns)}
	err = source.ReadKeys(ctx, request, keys, func(match poll.Match) error {
		p.compareRow(&sample[match.KeyIndex], match, ages)
		return nil
	})
	if err != nil && !errors.Is(err, poll.ErrRowsHidden) {
		return "", err
	}
	return describeDifference(sample), nil
}

// selectSample returns the most recently loaded keys, the latest first, and then random ones.
func selectSample(ctx context.Context, st *state.Job, keyColumnCount int) ([]sampledKey, error) {
	var latest, random []sampledKey
	generator := rand.New(rand.NewPCG(0, 0)) // The seed is fixed so that `syncd check` and a run agree.
	olderCount := 0
	trimLatest := func() {
		slices.SortFunc(latest, func(a, b sampledKey) int { return cmp.Compare(b.entry.Version(), a.entry.Version()) })
		keptCount := min(len(latest), sampleSize)
		for _, older := range latest[keptCount:] { // reservoir sampling
			olderCount++
			index := generator.IntN(olderCount)
			if len(random) < sampleSize {
				random = append(random, older)
			} else if index < sampleSize {
				random[index] = older
			}
		}
		latest = latest[:keptCount]
	}
	for entry, err := range st.ReadAllEntries(ctx) {
		if err != nil {
			return nil, err
		}
		if entry.IsTombstone() || !entry.MissingSince().IsZero() || len(entry.Key().Parts()) != keyColumnCount {
			continue
		}
		// Decoding a copy keeps the sample from retaining the entry's page.
		clone, err := ledger.DecodeEntry(record.Key(strings.Clone(string(entry.Key()))), entry.Encode())
		if err != nil {
			return nil, err
		}
		latest = append(latest, sampledKey{entry: clone})
		if len(latest) == 2*sampleSize {
			trimLatest()
		}
	}
	trimLatest()
	return append(latest, random...), nil
}

// compareRow records in sampled a row that has p.Columns, followed by ages.Columns.
func (p *Plan) compareRow(sampled *sampledKey, match poll.Match, ages poll.Ages) {
	row, key, rules := match.Row[:len(p.Columns)], sampled.entry.Key(), p.Metadata.KeyRules
	if rules.Normalize(row[:len(p.Metadata.Key)].Key()) != rules.Normalize(key) {
		return // The server finds the row, but a load would give it a new key.
	}
	sampled.isPresent = true
	if match.ExcludedByWhere || row.Size() > record.MaxRowSize || !sampled.entry.HasRowDigest() {
		return
	}
	row.SetKeySpelling(key)
	sampled.isCompared, sampled.isChanged = true, !sampled.entry.MatchesRow(p.HashRow(row))
	sampled.age = ages.Classify(match.Row[len(row):])
}

// describeDifference returns why sample is not explained by recent changes to the same data, or "".
func describeDifference(sample []sampledKey) string {
	var missingCount, comparedCount, changedCount int
	for _, sampled := range sample {
		switch {
		case sampled.isChanged && sampled.age == poll.Older:
			return fmt.Sprintf("row %s differs, and its watermark shows no new change", sampled.entry.Key())
		case sampled.isChanged:
			changedCount++
		case !sampled.isPresent:
			missingCount++
		}
		if sampled.isCompared {
			comparedCount++
		}
	}
	isPresent := func(sampled sampledKey) bool { return sampled.isPresent }
	// In a small table, one or two changes exceed the percentage.
	maxChangedCount := max(comparedCount*maxChangedPercent/100, min(2, comparedCount/2))
	switch {
	case 2*missingCount > len(sample):
		return fmt.Sprintf("%d of %d sampled rows are missing", missingCount, len(sample))
	case slices.IndexFunc(sample, isPresent) >= latestKeyCount:
		return fmt.Sprintf("the %d rows that the job loaded last are missing", latestKeyCount)
	case changedCount > maxChangedCount:
		return fmt.Sprintf("%d of %d sampled rows differ", changedCount, comparedCount)
	case comparedCount == 0:
		return "no sampled row can be compared"
	}
	return describeRevertedUpdate(sample, comparedCount)
}

// describeRevertedUpdate detects an outdated copy whose watermark is absent or was rewritten when it was
// made. Such a copy differs in the row that was updated last. It returns "" if there is no sign of that.
func describeRevertedUpdate(sample []sampledKey, comparedCount int) string {
	index := slices.IndexFunc(sample, func(s sampledKey) bool { return s.isCompared && !wasCreated(&s.entry) })
	if index < 0 || !sample[index].isChanged {
		return ""
	}
	rewrittenCount := 0
	for _, sampled := range sample {
		if sampled.age == poll.Newer && !sampled.isChanged {
			rewrittenCount++
		}
	}
	if sample[index].age == poll.Newer && 2*rewrittenCount <= comparedCount {
		return ""
	}
	return fmt.Sprintf("row %s, the last that the job saw change, differs", sample[index].entry.Key())
}

// wasCreated reports whether the entry's latest row version created a record.
func wasCreated(entry *ledger.Entry) bool {
	return entry.History().Contains(func(o ledger.Operation) bool { return o.Created && o.Version == entry.Version() })
}
