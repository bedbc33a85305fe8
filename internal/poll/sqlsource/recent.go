package sqlsource

import (
	"context"

	"syncd/internal/poll"
	"syncd/internal/watermark"
)

// buildRecentCondition returns a condition for the rows that change from now on, or "" if
// the request has no use for them, or no watermark column has a value.
func (l *loader) buildRecentCondition(ctx context.Context) (string, error) {
	if l.plan.hasBacklog == nil {
		return "", nil
	}
	var conditions []string
	for i := range l.source.watermarks {
		c := &l.source.watermarks[i]
		highest, err := l.source.queryHighest(ctx, l.session, c, l.plan.now)
		if err != nil {
			return "", err
		}
		if highest != watermark.Lowest {
			conditions = append(conditions, c.formatComparison(l.session, ">", highest))
		}
	}
	if conditions == nil {
		return "", nil
	}
	return joinOr(conditions...), nil
}

// readRecentRows reads the rows for a result of buildRecentCondition, if the load has
// queued a backlog. It moves no watermark, so the next load reads them too.
func (l *loader) readRecentRows(ctx context.Context, condition string) error {
	if condition == "" || !l.plan.hasBacklog() {
		return nil
	}
	if err := l.sink.Begin(poll.Recent, l.schema); err != nil {
		return err
	}
	if err := l.session.Read(ctx, l.plan.columns, l.buildQuery(condition, nil), l.sink.Add); err != nil {
		return err
	}
	return l.saveCursor()
}
