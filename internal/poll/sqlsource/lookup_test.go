package sqlsource_test

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"syncd/internal/poll"
	"syncd/internal/record"
)

// findKeys reports, for each key, whether reader has a row with it.
func findKeys(ctx context.Context, reader poll.RowReader, keys ...record.Key) ([]bool, error) {
	isPresent := make([]bool, len(keys))
	err := reader.ReadKeys(ctx, poll.Request{Columns: []string{"id"}}, keys, func(match poll.Match) error {
		isPresent[match.KeyIndex] = true
		return nil
	})
	return isPresent, err
}

func TestReadKeysMatchesEveryKeyThatTheServerConsidersEqual(t *testing.T) {
	t.Parallel()
	forEachEngine(t, func(f *fixture) {
		f.createTable(threeOldRows)
		var keys []record.Key
		for id := 2500; id > 1; id-- {
			keys = append(keys, record.NewKey(strconv.Itoa(id)))
		}
		keys = append(keys, record.NewKey("2.0"), record.NewKey("1.0"), record.NewKey("1.00"), record.NewKey("x"))
		matches, err := poll.CollectMatches(f.Context(), f.openSource(), poll.Request{Columns: []string{"id"}}, keys...)
		f.requireNoError(err)
		var actual []string
		for i, key := range keys {
			for _, match := range matches[i] {
				actual = append(actual, key.String()+"="+formatRow(match.Row))
			}
		}
		expected := []string{"3=3", "2=2", "2.0=2", "1.0=1", "1.00=1"}
		if !slices.Equal(actual, expected) {
			f.Errorf("matched %q; expected %q", actual, expected)
		}
	})
}
