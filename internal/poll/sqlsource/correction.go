package sqlsource

import (
	"context"
	"slices"

	"syncd/internal/database"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

// lowerRegressedStates lowers, after a sweep, each watermark that is above every row, as after a restore or the
// removal of an outlier. restoreStates does that at each poll, but only for an indexed column.
func (t *watermarkTracker) lowerRegressedStates(ctx context.Context) error {
	for _, c := range t.columns {
		if c.isIndexed || c.highest >= c.state.HighestSeen() {
			continue
		}
		// The sweep did not see the rows that where excludes, nor those of an earlier load that it resumed.
		highest, err := t.source.queryHighestUpTo(ctx, t.session, c.watermarkColumn, c.futureAfter)
		if err == nil && highest < c.state.HighestSeen() {
			err = t.lowerState(ctx, c, highest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// excludeOutliers lowers the watermark of the sequence c below any high outliers, after polls have missed a
// row with the value missed. Those are then read by every poll, as times in the future are.
func (t *watermarkTracker) excludeOutliers(ctx context.Context, c *trackedColumn, missed watermark.Value) error {
	query := t.source.selectUnfiltered(c.formatComparison(t.session, ">", missed))
	query.OrderBy, query.Limit = []string{c.Quoted}, watermark.MaxOutliers+1
	var above []watermark.Value
	err := t.session.Read(ctx, []database.Column{c.Column}, query, func(row record.Row) error {
		// An integer that convertValue refuses is too large, and an untyped column sorts text last.
		above = append(above, max(missed, c.convertValue(row[0])))
		return nil
	})
	slices.Sort(above)
	outlier, below, found := watermark.FindOutlier(missed, above)
	if err != nil || !found {
		return err
	}
	c.state.Outlier, c.futureAfter = &outlier, outlier-1
	return t.lowerState(ctx, c, below)
}

func (t *watermarkTracker) lowerState(ctx context.Context, c *trackedColumn, highest watermark.Value) error {
	seen, err := t.session.Now(ctx)
	if err != nil {
		return err
	}
	c.rule.Lower(&c.state, highest, seen)
	c.highest, c.safe = highest, watermark.Lowest
	return nil
}
