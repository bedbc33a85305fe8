package job

import (
	"context"

	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// maxBackfillRows is the number of rows whose field state is stored in one transaction.
const maxBackfillRows = 5000

// A backfill fills in, during one load, the field state of rows that a release without it has delivered.
// An unchanged row has the values that were sent, so this needs no target. A nil backfill does nothing.
type backfill struct {
	plan  *plan.Plan
	state *state.Job
	phase state.BackfillPhase
	rows  []state.DeliveredRow
}

// newBackfill returns nil if the job needs none.
func newBackfill(ctx context.Context, p *plan.Plan, st *state.Job) (*backfill, error) {
	phase, err := st.ReadBackfillPhase(ctx)
	if err != nil || phase == state.BackfillDone {
		return nil, err
	}
	if phase == state.BackfillUpgraded {
		err = st.RetainDigests(ctx)
	}
	return &backfill{plan: p, state: st, phase: phase}, err
}

// addRow takes a row that was read. values has the columns of plan.Columns.
func (b *backfill) addRow(ctx context.Context, row *state.SourceRow, values record.Row) error {
	if b == nil || row.Failure != nil {
		return nil
	}
	b.rows = append(b.rows, state.DeliveredRow{Key: row.Key, RowHash: row.RowHash, Fields: b.plan.HashFields(values)})
	if len(b.rows) < maxBackfillRows {
		return nil
	}
	return b.flush(ctx)
}

func (b *backfill) flush(ctx context.Context) error {
	if b == nil {
		return nil
	}
	rows := b.rows
	b.rows = nil
	return b.state.BackfillFields(ctx, rows)
}

// endLoad advances the phase after a successful load. The first requests a sweep only now, so that it
// can deliver the pending changes, and finish a sweep that the earlier release began.
func (b *backfill) endLoad(ctx context.Context, isSweepComplete bool) error {
	switch {
	case b == nil:
		return nil
	case b.phase == state.BackfillUpgraded:
		return b.state.SetBackfillPhase(ctx, state.BackfillSweeping)
	case isSweepComplete:
		return b.state.SetBackfillPhase(ctx, state.BackfillDone)
	}
	return nil
}

// backfillUnreadRows scans a database source for the rows that still lack field state, and queues nothing. A run
// without a daemon needs it, because it may be followed by an edit of the job, after which no digest matches.
func backfillUnreadRows(ctx context.Context, p *plan.Plan, st *state.Job, source poll.Source) error {
	if _, isDatabase := source.(poll.RowReader); !isDatabase {
		return nil
	}
	b, err := newBackfill(ctx, p, st)
	if err != nil || b == nil {
		return err
	}
	summary, err := st.ReadSummary(ctx)
	if err != nil {
		return err
	}
	request := poll.Request{Cursor: summary.Cursor, Columns: p.Columns.Names(), Sweep: true}
	return source.Load(ctx, request, backfillSink{ctx, b})
}

// A backfillSink is a poll.Sink that only passes rows, which have the columns of plan.Columns, to a backfill.
type backfillSink struct {
	ctx      context.Context
	backfill *backfill
}

func (backfillSink) Begin(poll.Scope, record.Schema) error { return nil }
func (backfillSink) CompleteSweep()                        {}
func (s backfillSink) Skip(row record.Row) error           { return s.Add(row) }
func (s backfillSink) Save(poll.Cursor) error              { return s.backfill.flush(s.ctx) }

func (s backfillSink) Add(row record.Row) error {
	p := s.backfill.plan
	sourceRow := state.SourceRow{RowHash: p.HashRow(row)}
	sourceRow.Key, sourceRow.Failure = buildKey(p.Metadata.Key, row)
	return s.backfill.addRow(s.ctx, &sourceRow, row)
}
