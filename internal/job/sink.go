package job

import (
	"context"
	"fmt"
	"slices"

	"syncd/internal/fault"
	"syncd/internal/fingerprint"
	"syncd/internal/ledger"
	"syncd/internal/plan"
	"syncd/internal/poll"
	"syncd/internal/record"
	"syncd/internal/state"
)

// The keys of the buffered rows are looked up in one transaction, at either limit.
const maxBufferRows, maxBufferBytes = 4000, 1 << 20

// A queueSink is the poll.Sink of a run. It computes the key and digest of each
// row, and passes the row to the loader.
type queueSink struct {
	ctx      context.Context
	plan     *plan.Plan
	loader   *state.Loader
	progress *Progress
	backfill *backfill

	// scope and columnIndexes describe the current read. columnIndexes holds the index in its rows of
	// each of plan.Columns, or -1. It is nil if the rows have exactly those columns.
	scope           poll.Scope
	columnIndexes   []int
	isSweepComplete bool
	// sweptCount is the number of rows in the reads of a sweep.
	sweptCount int
	// insertsOnce is plan.Plan.InsertsOnce.
	insertsOnce bool
	// nameIndexes is the result of listNameIndexes.
	nameIndexes []int
	// projected is the buffer of projectRow.
	projected record.Row
	// buffer holds the rows that wait for the spelling of their keys, and bufferFlags parallels it.
	buffer      []record.Row
	bufferFlags []rowFlags
	bufferBytes int
}

// rowFlags are the fields of state.SourceRow that depend on how a row was received.
type rowFlags struct {
	beforeStart, predates, force, isUnpolled bool
	position                                 int64
}

func newQueueSink(ctx context.Context, p *plan.Plan, loader *state.Loader, progress *Progress) *queueSink {
	return &queueSink{
		ctx: ctx, plan: p, loader: loader, progress: progress, projected: make(record.Row, len(p.Columns)),
		insertsOnce: p.InsertsOnce(), nameIndexes: listNameIndexes(p),
	}
}

func (s *queueSink) Begin(scope poll.Scope, columns record.Schema) error {
	if err := s.flushBuffer(); err != nil {
		return err
	}
	s.scope, s.columnIndexes = scope, nil
	if !slices.Equal(columns.Names(), s.plan.Columns.Names()) {
		for _, column := range s.plan.Columns {
			s.columnIndexes = append(s.columnIndexes, columns.Index(column.Name))
		}
	}
	return s.loader.BeginRead(s.ctx, columns.Names(), scope == poll.Sweep)
}

func (s *queueSink) Add(row record.Row) error { return s.receiveRow(row, rowFlags{}) }
func (s *queueSink) Skip(row record.Row) error {
	return s.receiveRow(row, rowFlags{beforeStart: true})
}

// addPredating is a poll.Request.AddPredating.
func (s *queueSink) addPredating(row record.Row) error {
	return s.receiveRow(row, rowFlags{predates: true})
}

// getMissCounter returns the value for poll.Request.Misses.
func (s *queueSink) getMissCounter() poll.MissCounter {
	if s.loader.IsSweepRequested() {
		return nil
	}
	return s
}

func (s *queueSink) AddUnpolled(row record.Row, position int64) error {
	return s.receiveRow(row, rowFlags{isUnpolled: true, position: position})
}

func (s *queueSink) GetHighestMissed() (int64, bool) {
	return s.loader.HighestMissed, s.loader.MissedCount > 0
}

func (s *queueSink) CompleteSweep() {
	s.isSweepComplete = true
	s.loader.CompleteSweep()
}

func (s *queueSink) Save(cursor poll.Cursor) error {
	if err := s.flushBuffer(); err != nil {
		return err
	}
	if err := s.backfill.flush(s.ctx); err != nil {
		return err
	}
	return s.loader.Save(s.ctx, cursor)
}

// receiveRow buffers row if the ledger may have its key in another spelling, or to keep the rows in order.
func (s *queueSink) receiveRow(row record.Row, flags rowFlags) error {
	s.progress.Read.Add(1)
	flags.force = s.scope == poll.Replay
	if len(s.buffer) == 0 && !s.loader.MayRespell(s.plan.Metadata.KeyRules, row) {
		return s.addRow(row, flags)
	}
	s.buffer, s.bufferFlags = append(s.buffer, slices.Clone(row)), append(s.bufferFlags, flags)
	s.bufferBytes += row.Size()
	if len(s.buffer) < maxBufferRows && s.bufferBytes < maxBufferBytes {
		return nil
	}
	return s.flushBuffer()
}

// flushBuffer adds the buffered rows, each with the spelling that its key has in the ledger.
func (s *queueSink) flushBuffer() error {
	rows, flags := s.buffer, s.bufferFlags
	if len(rows) == 0 {
		return nil
	}
	s.buffer, s.bufferFlags, s.bufferBytes = nil, nil, 0
	if err := s.loader.RespellKeys(s.ctx, s.plan.Metadata.KeyRules, rows); err != nil {
		return err
	}
	for i, row := range rows {
		if err := s.addRow(row, flags[i]); err != nil {
			return err
		}
	}
	return nil
}

func (s *queueSink) addRow(row record.Row, flags rowFlags) error {
	projected := s.projectRow(row)
	sourceRow := state.SourceRow{
		Row: row, RowHash: s.plan.HashRow(projected), Force: flags.force,
		BeforeStart: flags.beforeStart, Predates: flags.predates,
		IsUnpolled: flags.isUnpolled, Position: flags.position,
	}
	sourceRow.Key, sourceRow.Failure = buildKey(s.plan.Metadata.Key, projected)
	if s.scope == poll.Sweep {
		s.sweptCount++
	}
	if s.insertsOnce {
		sourceRow.Signature = ledger.NewSignature(projected[len(s.plan.Metadata.Key):])
		names := make(record.Row, len(s.nameIndexes))
		for i, index := range s.nameIndexes {
			names[i] = projected[index]
		}
		sourceRow.Names = ledger.NewSignature(names)
	}
	if row.Size() > record.MaxRowSize {
		// The hash is inverted so that a shortened row counts as changed, even if its mapped values are equal.
		sourceRow.RowHash = ^sourceRow.RowHash
		sourceRow.Row = nil
		sourceRow.Failure = &fault.Failure{Code: "ROW_TOO_LARGE", Message: fmt.Sprintf(
			"the row holds %d bytes and the limit is %d; "+
				"leave its largest column out of the job, or shorten it in a query", row.Size(), record.MaxRowSize)}
	}
	// Only a write that overwrites treats an omitted field differently from NULL.
	omissionHash := fingerprint.HashOmissions(s.plan.Columns, s.plan.NestedPaths, projected)
	if omissionHash != 0 && s.plan.Overwrites() {
		sourceRow.NullRowHash = sourceRow.RowHash
		sourceRow.RowHash += omissionHash
	}
	if err := s.backfill.addRow(s.ctx, &sourceRow, projected); err != nil {
		return err
	}
	return s.loader.Add(s.ctx, sourceRow)
}

// projectRow returns the values of plan.Columns, which the next call may overwrite.
// A column that the read lacks is Absent.
func (s *queueSink) projectRow(row record.Row) record.Row {
	if s.columnIndexes == nil {
		return row
	}
	s.projected.FillAbsent()
	for i, index := range s.columnIndexes {
		if index >= 0 {
			s.projected[i] = row[index]
		}
	}
	return s.projected
}

// loadRows queues rows, which have the columns of p.Columns, without moving the job's cursor.
func loadRows(ctx context.Context, p *plan.Plan, st *state.Job, scope poll.Scope, rows []record.Row) error {
	loader, err := st.NewLoader(ctx, state.LoadOptions{})
	if err != nil {
		return err
	}
	sink := newQueueSink(ctx, p, loader, &Progress{})
	if err := sink.Begin(scope, p.Columns); err != nil {
		return err
	}
	for _, row := range rows {
		if err := sink.Add(row); err != nil {
			return err
		}
	}
	return sink.Save(loader.Cursor())
}
