package sqldb

import (
	"context"
	"slices"

	"golang.org/x/sync/semaphore"

	"syncd/internal/database"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

type finder struct {
	target *Target
	lookup database.Lookup
	// permits are not shared with other finders, which must not wait while this one's table is locked.
	permits *semaphore.Weighted
}

// NewFinder implements targets.Target.
func (t *Target) NewFinder(ctx context.Context, lookup targets.Lookup) (targets.Finder, error) {
	for _, f := range lookup.Match {
		if !f.Filterable {
			return nil, fault.New(fault.Config, "", "%s is a %s column, which cannot be matched; match on another",
				f.Name, f.NativeType)
		}
	}
	table, err := t.describeTable(ctx, lookup.Object.Name, slices.Concat(lookup.Match, lookup.Select)...)
	if err != nil {
		return nil, err
	}
	key, selected := getColumns(table, lookup.Match), getColumns(table, lookup.Select)
	return &finder{
		target: t, lookup: database.Lookup{Table: table, Key: key, Selected: selected},
		permits: semaphore.NewWeighted(maxConcurrentLookups),
	}, nil
}

func (*finder) BatchSize() int { return batchSize }

func (f *finder) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	if err := f.permits.Acquire(ctx, 1); err != nil {
		return nil, f.target.db.ClassifyError(err)
	}
	defer f.permits.Release(1)
	var matches [][]record.Row
	err := f.target.withSession(ctx, func(s *database.Session) (err error) {
		matches, err = s.FindMatches(ctx, f.lookup, keys)
		return err
	})
	if fault.Is(err, fault.Reject) && len(keys) == 1 && f.isInvalidKey(ctx, keys[0]) {
		return make([][]record.Row, 1), nil
	}
	return matches, err
}

// isInvalidKey reports whether the key columns cannot hold key, such as a malformed UUID. No row matches such a key.
func (f *finder) isInvalidKey(ctx context.Context, key record.Row) bool {
	err := f.target.withSession(ctx, func(s *database.Session) error {
		return s.ValidateKeys(ctx, f.lookup, []record.Row{key})
	})
	return fault.Is(err, fault.Reject)
}
