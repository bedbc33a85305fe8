package database

import (
	"context"
	"slices"
	"strconv"

	"syncd/internal/fault"
	"syncd/internal/fence"
	"syncd/internal/record"
)

// idleTimeoutSeconds is how long a server keeps the locks of a transaction whose client has stopped responding.
const idleTimeoutSeconds = 30

// A Tx is a transaction on one table. Rows have one value for each of a list of columns, in the kind of that
// column, with timestamps in UTC.
type Tx struct {
	session *Session
	dialect WriteDialect
	table   *Table
	builder statementBuilder
	// mayBeApplied is true once a COMMIT, or a write to a table without transactions, has been sent.
	mayBeApplied bool
}

// RunTransaction calls work in a transaction, and commits if it returns nil. An error is a *fault.Fault, and means
// that nothing was written unless its class is Indeterminate. If table is not Transactional, that holds only for
// work that writes one row.
func (db *DB) RunTransaction(ctx context.Context, table *Table, work func(*Tx) error) error {
	dialect, err := db.getWriteDialect()
	if err != nil {
		return db.ClassifyError(err)
	}
	s, err := db.openSession(ctx, true)
	if err != nil {
		return db.ClassifyError(err)
	}
	defer s.Close()
	tx := &Tx{session: s, dialect: dialect, table: table, builder: s.newStatementBuilder(dialect, table)}
	err = tx.runAndCommit(ctx, work)
	if err == nil {
		return nil
	}
	_ = s.rollback(ctx) // If it fails, closing the connection has the same effect.
	f := fault.Classify(db.ClassifyError(s.wrapError(err)))
	if dialect.classifyError(err) == kindLockTimeout {
		f = fault.New(f.Class, f.Code, "connection %q: table %s or one of its rows was locked for %s; %s",
			db.conn.Name, table.Name, getLockWait(db.conn, true), lockRemedy)
	}
	provesNotApplied := f.Class != fault.Transient && (f.Class != fault.Fatal || !table.Transactional)
	if tx.mayBeApplied && !provesNotApplied {
		return &fault.Fault{Class: fault.Indeterminate, Code: f.Code, Message: f.Message}
	}
	return f
}

func (tx *Tx) runAndCommit(ctx context.Context, work func(*Tx) error) error {
	if err := tx.dialect.begin(ctx, tx.session); err != nil {
		return err
	}
	if err := work(tx); err != nil {
		return err
	}
	if err := fence.Check(ctx); err != nil {
		return err
	}
	tx.mayBeApplied = true
	return tx.session.exec(ctx, "COMMIT")
}

// FindMatches is Session.FindMatches on the transaction's table.
func (tx *Tx) FindMatches(
	ctx context.Context, key, selected []*TableColumn, keys []record.Row,
) ([][]record.Row, error) {
	return tx.session.FindMatches(ctx, Lookup{Table: tx.table, Key: key, Selected: selected}, keys)
}

// Insert adds rows. ids has each row's value of idColumn, or "" if idColumn is nil or the engine does not report
// it. complete is false if the server counted fewer rows, because a trigger or rule skipped or redirected some.
func (tx *Tx) Insert(
	ctx context.Context, columns []*TableColumn, rows []record.Row, idColumn *TableColumn,
) (ids []string, complete bool, err error) {
	tuples, err := tx.builder.formatTuples(columns, rows)
	if err != nil {
		return nil, false, err
	}
	maxRowCount, insertRows := len(rows), tx.insertAndDeriveIDs
	maxReturningRows := tx.dialect.writeTraits().maxReturningRows
	if idColumn != nil && maxReturningRows > 0 {
		maxRowCount, insertRows = maxReturningRows, tx.insertReturningIDs
	}
	if len(columns) == 0 {
		maxRowCount = 1
	}
	complete = true
	for _, chunk := range tx.builder.splitTuples(tuples, maxRowCount) {
		chunkIDs, rowCount, err := insertRows(ctx, tx.builder.buildInsert(columns, chunk), idColumn)
		if err != nil {
			return nil, false, tx.detectMissingValue(err, columns)
		}
		if rowCount < len(chunk) && tx.canSkipRows() {
			complete = false
		}
		if len(chunkIDs) != len(chunk) {
			chunkIDs = make([]string, len(chunk))
		}
		ids = append(ids, chunkIDs...)
	}
	return ids, complete, nil
}

func (tx *Tx) insertReturningIDs(
	ctx context.Context, statement string, idColumn *TableColumn,
) (ids []string, rowCount int, err error) {
	statement += " RETURNING " + idColumn.expression
	err = tx.session.readStatement(ctx, statement, []Column{idColumn.Column}, func(row record.Row) error {
		ids = append(ids, row[0].String())
		return nil
	})
	return ids, len(ids), err
}

// insertAndDeriveIDs computes auto-increment IDs from the first: an INSERT of a known number of rows reserves
// consecutive ones.
func (tx *Tx) insertAndDeriveIDs(
	ctx context.Context, statement string, idColumn *TableColumn,
) (ids []string, rowCount int, err error) {
	result, err := tx.execWrite(ctx, statement)
	if idColumn != nil && idColumn.AutoIncrement && result.firstID != 0 {
		for i := range uint64(result.rowCount) {
			ids = append(ids, strconv.FormatUint(result.firstID+i*tx.session.server.idIncrement, 10))
		}
	}
	return ids, result.rowCount, err
}

// detectMissingValue returns a MissingValueError if err names a required column that is not among inserted, or
// else err.
func (tx *Tx) detectMissingValue(err error, inserted []*TableColumn) error {
	serverErr, ok := tx.dialect.parseServerError(err)
	column := tx.table.Column(serverErr.missingColumn)
	if !ok || column == nil || slices.Contains(inserted, column) {
		return err
	}
	return MissingValueError{column, serverErr.toFault()}
}

// Update finds rows by the first keyCount columns and sets the others, except in rows that already have those
// values. preserveTimestamps keeps the values of ON UPDATE CURRENT_TIMESTAMP columns. It returns the indexes of the
// rows that the server skipped without an error.
func (tx *Tx) Update(
	ctx context.Context, columns []*TableColumn, keyCount int, rows []record.Row, preserveTimestamps bool,
) (skipped []int, err error) {
	if len(columns) == keyCount {
		return nil, nil
	}
	return tx.writeByKey(ctx, columns, keyCount, rows, func(join keyJoin) (string, Select) {
		return tx.builder.buildUpdate(join, columns, preserveTimestamps)
	})
}

// Delete removes the rows that match keys. It returns the indexes of the keys whose rows the server skipped without
// an error.
func (tx *Tx) Delete(ctx context.Context, key []*TableColumn, keys []record.Row) (skipped []int, err error) {
	return tx.writeByKey(ctx, key, len(key), keys, func(join keyJoin) (string, Select) {
		return tx.dialect.formatDelete(join), Select{From: join.from()}
	})
}

// writeByKey runs the statement that build returns for each chunk of rows. See writeAndFindSkipped.
func (tx *Tx) writeByKey(
	ctx context.Context, columns []*TableColumn, keyCount int, rows []record.Row,
	build func(keyJoin) (statement string, pending Select),
) (skipped []int, err error) {
	joins, err := tx.builder.buildJoins(columns, keyCount, rows)
	if err != nil {
		return nil, err
	}
	for _, join := range joins {
		statement, pending := build(join)
		indexes, err := tx.writeAndFindSkipped(ctx, statement, formatValueColumn(len(columns)), pending)
		if err != nil {
			return nil, err
		}
		skipped = append(skipped, indexes...)
	}
	return skipped, nil
}

// A writeResult is what the server reports for a statement.
type writeResult struct {
	rowCount int
	// firstID is the first ID that the statement generated, or 0 if the driver does not report it.
	firstID uint64
}

func (tx *Tx) execWrite(ctx context.Context, statement string) (writeResult, error) {
	if err := tx.session.checkStatementSize(statement); err != nil {
		return writeResult{}, err
	}
	if !tx.table.Transactional {
		tx.mayBeApplied = true
	}
	result, err := tx.session.conn.ExecContext(ctx, tx.session.tag()+statement)
	if err != nil {
		return writeResult{}, err
	}
	firstID, _ := result.LastInsertId()
	rowCount, err := result.RowsAffected()
	return writeResult{int(rowCount), uint64(firstID)}, err
}
