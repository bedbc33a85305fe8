package job

import (
	"context"
	"errors"
	"regexp"
	"time"

	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
)

// nameColumnPattern matches the columns that name a row's entity. It omits those that many
// rows have in common, such as first_name and country_name.
var nameColumnPattern = regexp.MustCompile(
	`(?i)^((full|last|sur|company|customer|account|contact|product)_?)?name$|^e_?mail(_?address)?$`)

// listNameIndexes returns the indexes in p.Columns of the columns of ledger.Observation.Names.
func listNameIndexes(p *plan.Plan) []int {
	var indexes []int
	for index, column := range p.Columns {
		if index >= len(p.Metadata.Key) && nameColumnPattern.MatchString(column.Name) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// markMissingInserts follows a sweep of sweptCount rows. For a job that inserts once, it marks the keys that have
// left the source, so that a different row with such a key is detected. It queries the source only if the ledger has
// more keys than the sweep. With on_delete, loadDeletes marks them.
func markMissingInserts(ctx context.Context, env *environment, source poll.Source, sweptCount int) error {
	reader, ok := source.(poll.RowReader)
	if !ok || !env.plan.InsertsOnce() || env.spec.OnDelete != nil {
		return nil
	}
	isUnmarked := func(entry *ledger.Entry) bool { return !isMissing(entry) && !entry.IsTombstone() }
	unmarkedCount := 0
	for entry, err := range env.state.ReadAllEntries(ctx) {
		if err != nil {
			return err
		}
		if isUnmarked(entry) {
			unmarkedCount++
		}
	}
	if unmarkedCount <= sweptCount {
		return nil
	}
	finder := &missingKeyFinder{state: env.state, source: reader, keyColumns: env.plan.Metadata.Key}
	_, err := finder.markKeys(ctx, isUnmarked, time.Now())
	if errors.Is(err, poll.ErrRowsHidden) {
		return nil
	}
	return err
}
