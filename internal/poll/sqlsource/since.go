package sqlsource

import (
	"context"
	"errors"
	"fmt"

	"syncd/internal/poll"
	"syncd/internal/record"
)

// ReadSince implements poll.RowReader. It ignores the watermark columns for which since is not a valid value.
func (s *Source) ReadSince(
	ctx context.Context, request poll.Request, since string, visit func(record.Row) error,
) error {
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	plan, err := s.planRead(ctx, session, request)
	if err != nil {
		return err
	}
	var conditions []string
	reason := errors.New("the job has no watermark")
	for _, c := range s.watermarks {
		v, err := c.parseValue(since)
		if err != nil {
			reason = err
			continue
		}
		conditions = append(conditions, c.formatComparison(session, ">=", v))
	}
	if conditions == nil {
		return fmt.Errorf("%w: %w", poll.ErrInvalidSince, reason)
	}
	// The ledger stores keys in order many times faster, and any server can sort rows of keys alone.
	query := s.selectRows(plan.startCondition, joinOr(conditions...))
	query.OrderBy = s.listKeyOrder()
	return session.Read(ctx, plan.columns, query, visit)
}
