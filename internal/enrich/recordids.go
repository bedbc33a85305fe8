package enrich

import (
	"context"

	"syncd/internal/record"
	"syncd/internal/targets"
)

// FindRecordIDs executes a stored lookup spec, and returns the record IDs that match each
// key. In an object without IDs, each match is an empty string.
func FindRecordIDs(
	ctx context.Context, target targets.Target, spec targets.LookupSpec, keys []record.Row,
) ([][]string, error) {
	object, err := target.Describe(ctx, spec.Object)
	if err != nil {
		return nil, err
	}
	lookup := newIDLookup(object)
	for _, name := range spec.Fields {
		field, err := target.ResolveField(ctx, object, name)
		if err != nil {
			return nil, err
		}
		lookup.Match = append(lookup.Match, field)
	}
	finder, err := target.NewFinder(ctx, lookup)
	if err != nil {
		return nil, err
	}
	matchesByKey, err := targets.FindAll(ctx, finder, lookup.Match, keys)
	if err != nil {
		return nil, err
	}
	idsByKey := make([][]string, len(matchesByKey))
	for i, matches := range matchesByKey {
		idsByKey[i] = make([]string, len(matches))
		for j, match := range matches {
			if object.ID != nil {
				idsByKey[i][j] = match[0].Text
			}
		}
	}
	return idsByKey, nil
}
