package sqlsource

import (
	"context"
	"slices"
	"strings"
	"time"

	"syncd/internal/database"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

// A readPlan is a poll.Request, resolved against the database.
type readPlan struct {
	// columns are the request's columns.
	columns []database.Column
	// cursor is the request's cursor, with Start resolved.
	cursor *cursor
	// now is the database's time before any row was read.
	now time.Time
	// misses is that of the request.
	misses poll.MissCounter
	// startCondition is true for the rows that the start setting includes, or "".
	startCondition string
	// addPredating, shouldYield and hasBacklog are those of the request.
	addPredating            func(record.Row) error
	shouldYield, hasBacklog func() bool
}

func (s *Source) planRead(ctx context.Context, session *database.Session, request poll.Request) (*readPlan, error) {
	columns, err := s.selectColumns(session, request.Columns)
	if err != nil {
		return nil, err
	}
	cursor, err := decodeCursor(request.Cursor)
	if err != nil {
		return nil, err
	}
	now, err := session.Now(ctx)
	if err != nil {
		return nil, err
	}
	plan := &readPlan{
		columns: columns, cursor: cursor, now: now, misses: request.Misses,
		addPredating: request.AddPredating, shouldYield: request.ShouldYield,
		hasBacklog: request.HasBacklog,
	}
	if !s.spec.Start.IsSet() {
		cursor.Start = startState{}
		return plan, nil
	}
	bounds := make([]watermark.Value, len(s.watermarks))
	for i := range s.watermarks {
		bounds[i], err = s.resolveStartBound(ctx, session, plan, &s.watermarks[i])
		if err != nil {
			return nil, err
		}
	}
	plan.startCondition = s.formatBoundCondition(session, ">=", bounds)
	s.updateStartState(plan, bounds)
	return plan, nil
}

func (s *Source) startsNow() bool { return strings.EqualFold(s.spec.Start.Value, "now") }

// resolveStartBound returns the lowest value of c that is sent. A saved bound is
// kept while the setting is unchanged, so that "now" means the time of the first load.
func (s *Source) resolveStartBound(
	ctx context.Context, session *database.Session, plan *readPlan, c *watermarkColumn,
) (watermark.Value, error) {
	saved := plan.cursor.Start
	if bound, ok := saved.Bounds[c.ID()]; ok && saved.Setting == s.spec.Start.Value {
		return bound, nil
	}
	if !s.startsNow() {
		return c.parseValue(s.spec.Start.Value)
	}
	if c.isSequence() {
		highest, err := s.queryHighest(ctx, session, c, plan.now)
		return highest + 1, err
	}
	// The bound includes the whole current tick, in which rows may still be written.
	tick := time.Second
	if c.Kind == record.Date {
		tick = 24 * time.Hour
	}
	return watermark.Value(c.rule.ValueAt(plan.now).Time().Truncate(tick).UnixMicro()), nil
}

// updateStartState stores bounds in plan.cursor.Start, and decides which rows predate the job.
func (s *Source) updateStartState(plan *readPlan, bounds []watermark.Value) {
	start := &plan.cursor.Start
	if start.Setting != s.spec.Start.Value {
		start.SkippedUpTo = nil
	}
	start.Setting, start.Bounds = s.spec.Start.Value, map[string]watermark.Value{}
	for i, c := range s.watermarks {
		start.Bounds[c.ID()] = bounds[i]
	}
	isFirstLoad := plan.cursor.SettingsDigest == ""
	isEditedDuringFirstSweep := start.IsSkipping && plan.cursor.SettingsDigest != s.hashSettings()
	if !isFirstLoad && !isEditedDuringFirstSweep {
		return
	}
	start.IsSkipping = true
	start.Existing = slices.Repeat([]watermark.Value{watermark.Lowest}, len(bounds))
	if !isFirstLoad || !s.startsNow() {
		return
	}
	start.SkippedUpTo = map[string]watermark.Value{}
	for i, c := range s.watermarks {
		if c.isSequence() {
			start.Existing[i] = bounds[i] - 1
		} else {
			start.Existing[i] = c.rule.ValueAt(plan.now)
		}
		start.SkippedUpTo[c.ID()] = start.Existing[i]
	}
}
