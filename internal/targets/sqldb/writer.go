package sqldb

import (
	"context"
	"errors"
	"slices"
	"time"

	"syncd/internal/database"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

const (
	// writeTimeout allows for a COMMIT that waits for a replica. No other statement can be applied late, since a
	// server rolls back when its client disconnects. At most half of it is spent waiting for a free connection.
	writeTimeout = 30 * time.Second
	// nonTransactionalBatchSize applies where each row takes a statement of its own.
	nonTransactionalBatchSize = 100
)

// A writePlan maps the fields of a targets.Write to the columns of its table.
type writePlan struct {
	write targets.Write
	table *database.Table
	// columns has one element per field, and key one per element of write.Key.
	columns, key []*database.TableColumn
	// idColumn supplies Result.ID, and may be nil. idIndex is its index in columns, or -1.
	idColumn *database.TableColumn
	idIndex  int
}

func newWritePlan(write targets.Write, table *database.Table) (*writePlan, error) {
	columns, idColumn := getColumns(table, write.Fields), table.IDColumn()
	key := selectByIndex(columns, write.Key)
	inserts := write.Operation == targets.Insert || write.Operation == targets.Upsert
	for i, c := range columns {
		isWritten := inserts || write.Operation == targets.Update && !slices.Contains(write.Key, i)
		if isWritten && c.Computed {
			return nil, fault.New(fault.Config, "", "%s.%s is computed by the database; take it out of fields",
				table.Name, c.Name)
		}
	}
	if write.Operation == targets.Upsert && !table.IsUnique(key...) {
		return nil, fault.New(fault.Config, "", "an upsert needs a unique index on exactly its key, and %s has none; "+
			"add it with: %s", table.Name, table.FormatCreateUniqueIndex(key))
	}
	return &writePlan{
		write: write, table: table, columns: columns, key: key,
		idColumn: idColumn, idIndex: slices.Index(columns, idColumn),
	}, nil
}

// A writer divides each batch into transactions.
type writer struct {
	*writePlan
	db *database.DB
}

// NewWriter implements targets.Target.
func (t *Target) NewWriter(ctx context.Context, write targets.Write) (targets.Writer, error) {
	table, err := t.describeTable(ctx, write.Object.Name, write.Fields...)
	if err != nil {
		return nil, err
	}
	plan, err := newWritePlan(write, table)
	if err != nil {
		return nil, err
	}
	return &writer{plan, t.db}, nil
}

func (w *writer) Properties() targets.WriterProperties {
	properties := targets.WriterProperties{BatchSize: batchSize, Timeout: writeTimeout}
	if !w.table.Transactional {
		properties.BatchSize = nonTransactionalBatchSize
	}
	return properties
}

func (w *writer) Write(ctx context.Context, rows []record.Row) ([]targets.Result, error) {
	return w.WriteIfUnchanged(ctx, rows, make([]record.Precondition, len(rows)))
}

// WriteIfUnchanged implements targets.ConditionalWriter.
func (w *writer) WriteIfUnchanged(
	ctx context.Context, rows []record.Row, preconditions []record.Precondition,
) ([]targets.Result, error) {
	all := rowSet{rows, preconditions, make([]targets.Result, len(rows))}
	call := targets.Call{Connection: w.db.ConnectionName(), IsWrite: true}
	if err := targets.WatchCall(ctx, call, func() error { return w.writeBatch(ctx, all) }); err != nil {
		return nil, err
	}
	return all.results, nil
}

// A rowSet is rows to write, each with its precondition and its result.
type rowSet struct {
	rows          []record.Row
	preconditions []record.Precondition
	results       []targets.Result
}

// split returns the first count rows, and the others.
func (s rowSet) split(count int) (first, rest rowSet) {
	first = rowSet{s.rows[:count], s.preconditions[:count], s.results[:count]}
	return first, rowSet{s.rows[count:], s.preconditions[count:], s.results[count:]}
}

func (w *writer) writeBatch(ctx context.Context, all rowSet) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if !w.table.Transactional {
		// An error for the whole batch would cause the rows that were applied to be sent again.
		w.writeChunks(ctx, all, newFixedChunker(1))
		return nil
	}
	err := w.writeTransaction(ctx, all)
	switch {
	case w.isKeyConflict(err) && len(all.rows) > 1:
		// If the rows conflict with each other the last must win, but the scheduler would send halves concurrently.
		w.writeChunks(ctx, all, newHalvingChunker(len(all.rows)))
	case fault.Is(err, fault.Reject) && len(all.rows) > 1 && slices.ContainsFunc(all.rows, w.hasForbiddenNull):
		// Bisection would take several transactions to find each such row.
		w.writeChunks(ctx, all, w.isolateForbiddenNulls)
	default:
		return err
	}
	return nil
}

// hasForbiddenNull reports whether row has a NULL for a NOT NULL column. Such a row is sent nevertheless, since a
// trigger may supply a value.
func (w *writer) hasForbiddenNull(row record.Row) bool {
	for i, c := range w.columns {
		if row[i].IsNull() && !c.Nullable && !c.Generated {
			return true
		}
	}
	return false
}

// A chunker returns how many of the remaining rows go in the next transaction.
type chunker func(remaining []record.Row) int

func newFixedChunker(size int) chunker {
	return func(remaining []record.Row) int { return min(size, len(remaining)) }
}

func newHalvingChunker(rowCount int) chunker { return newFixedChunker((rowCount + 1) / 2) }

// isolateForbiddenNulls is the chunker that sends each row for which hasForbiddenNull is true by itself.
func (w *writer) isolateForbiddenNulls(remaining []record.Row) int {
	i := slices.IndexFunc(remaining, w.hasForbiddenNull)
	if i < 0 {
		return len(remaining)
	}
	return max(1, i)
}

// writeChunks writes rows in order, in one transaction per chunk, and sets each row's result. It bisects a chunk
// that is rejected, and stops at any other error.
func (w *writer) writeChunks(ctx context.Context, remaining rowSet, getSize chunker) {
	for len(remaining.rows) > 0 {
		chunk, rest := remaining.split(getSize(remaining.rows))
		err := w.writeTransaction(ctx, chunk)
		isRejected := fault.Is(err, fault.Reject) || fault.Is(err, fault.MissingParent)
		switch {
		case isRejected && len(chunk.rows) > 1:
			w.writeChunks(ctx, chunk, newHalvingChunker(len(chunk.rows)))
		case isRejected:
			setErrors(chunk.results, err)
		case err != nil:
			setErrors(chunk.results, err)
			setErrors(rest.results, fault.MarkNotApplied(err))
			return
		}
		remaining = rest
	}
}

func setErrors(results []targets.Result, err error) {
	for i := range results {
		results[i] = targets.Result{Err: err}
	}
}

func (w *writer) isKeyConflict(err error) bool {
	return err != nil && len(w.key) > 0 && fault.Classify(err).Code == database.CodeDuplicate
}

// writeTransaction writes chunk in one transaction. After an error, its results are undefined.
func (w *writer) writeTransaction(ctx context.Context, chunk rowSet) error {
	apply := func(tx *database.Tx) error {
		clear(chunk.results)
		batch := batchWrite{writePlan: w.writePlan, tx: tx, rowSet: chunk}
		err := batch.apply(ctx)
		missing, ok := errors.AsType[database.MissingValueError](err)
		if ok && !slices.Contains(w.columns, missing.Column) {
			return fault.New(fault.Config, "", "%s.%s needs a value in each new row; add it to fields, or give the "+
				"column a default", w.table.Name, missing.Column.Name)
		}
		return err
	}
	err := w.db.RunTransaction(ctx, w.table, apply)
	if w.isKeyConflict(err) && len(chunk.rows) == 1 {
		// Another writer may have inserted the key since the lookup.
		err = w.db.RunTransaction(ctx, w.table, apply)
	}
	if fault.Is(err, fault.MissingParent) && w.write.Operation == targets.Delete {
		// The foreign key is that of child rows, so waiting for a parent cannot help.
		return fault.New(fault.Reject, fault.Classify(err).Code, "%s", fault.Classify(err).Message)
	}
	return err
}
