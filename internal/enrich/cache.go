package enrich

import (
	"context"
	"strings"

	"syncd/internal/batch"
	"syncd/internal/ledger"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const (
	// maxCacheBytes is the size at which a Cache is emptied.
	maxCacheBytes = 16 << 20
	// cacheOverheadBytes estimates the memory of an entry and of a value, without their text.
	cacheOverheadBytes = 48
)

// A Cache executes a Step outside the scheduler, and looks each distinct value up once while the results fit.
type Cache struct {
	step         *Step
	matchesByKey map[string][]record.Row
	sizeBytes    int
}

// NewCache returns an empty Cache.
func NewCache(step *Step) *Cache { return &Cache{step: step, matchesByKey: map[string][]record.Row{}} }

// Apply sets the step's variables in records, and returns the error of each. The second result is that of a request.
func (c *Cache) Apply(ctx context.Context, records []*batch.Record) ([]error, error) {
	if c.sizeBytes > maxCacheBytes {
		c.matchesByKey, c.sizeBytes = map[string][]record.Row{}, 0
	}
	errs, queries := make([]error, len(records)), make([]ledger.Query, len(records))
	uncached := make([]record.Row, len(records))
	for i, r := range records {
		queries[i], errs[i] = c.step.BuildQuery(r)
		if _, ok := c.matchesByKey[queries[i].Key]; !ok {
			uncached[i] = queries[i].Values
		}
	}
	found, err := targets.FindAll(ctx, c.step, c.step.MatchFields(), uncached)
	if err != nil {
		return nil, err
	}
	for i, r := range records {
		key := queries[i].Key
		if _, ok := c.matchesByKey[key]; !ok {
			c.matchesByKey[strings.Clone(key)] = found[i]
			c.sizeBytes += len(key) + cacheOverheadBytes
			for _, row := range found[i] {
				c.sizeBytes += row.Size() + cacheOverheadBytes*len(row)
			}
		}
		if errs[i] == nil {
			errs[i] = c.step.ApplyMatches(r, c.matchesByKey[key])
		}
	}
	return errs, nil
}
