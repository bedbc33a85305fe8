package database

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"syncd/internal/record"
)

// Describe returns the named columns of query, or all of them if there are no names. It reads no row. If the
// server does not accept query, the error is a StatementError.
func (s *Session) Describe(ctx context.Context, query Select, names ...string) ([]Column, error) {
	query.Limit = limitZero
	selectList := cmp.Or(s.db.quoteAndJoin(names, ", "), "*")
	var types []*sql.ColumnType
	err := s.retryWhileLocked(ctx, cmp.Or(query.Table, query.From), func() (bool, error) {
		return false, s.withRows(ctx, s.db.dialect.formatSelect(selectList, query), func(rows *sql.Rows) (err error) {
			types, err = rows.ColumnTypes()
			return err
		})
	})
	if err != nil {
		if !s.db.dialect.classifyError(err).isTransient() && s.conn.PingContext(ctx) == nil {
			return nil, StatementError{err}
		}
		return nil, s.wrapError(err)
	}
	columns := make([]Column, len(types))
	for i, columnType := range types {
		columns[i] = s.db.newColumn(columnType.Name(), columnType.DatabaseTypeName())
	}
	return columns, s.wrapError(s.db.dialect.resolveTypes(ctx, s, columns))
}

func (db *DB) newColumn(name, typeName string) Column {
	c := Column{Name: name, Type: strings.ToUpper(typeName), Quoted: db.Quote(name), expression: db.Quote(name)}
	db.dialect.mapColumnType(&c)
	return c
}

// Read streams the given columns of query's rows to visit, which may keep a row's values but not its slice. It
// returns nil only if every row was read. An error from visit ends the read and is returned unwrapped.
func (s *Session) Read(ctx context.Context, columns []Column, query Select, visit func(record.Row) error) error {
	return s.readWithRetries(ctx, columns, query, visit, s.readStatement)
}

// ReadUncommitted is Read at the isolation level READ UNCOMMITTED. It requires Traits.DirtyReads.
func (s *Session) ReadUncommitted(
	ctx context.Context, columns []Column, query Select, visit func(record.Row) error,
) error {
	return s.readWithRetries(ctx, columns, query, visit, s.readUncommittedStatement)
}

// ReadTime returns the total duration of the session's complete reads, without their waits for visit and their
// attempts that failed on a lock.
func (s *Session) ReadTime() time.Duration { return s.readTime }

// A statementReader is Session.readStatement or a variant of it.
type statementReader func(ctx context.Context, statement string, columns []Column, visit func(record.Row) error) error

func (s *Session) readWithRetries(
	ctx context.Context, columns []Column, query Select, visit func(record.Row) error, read statementReader,
) error {
	statement := s.db.dialect.formatSelect(formatSelectList(columns), query)
	var visitErr error
	err := s.retryWhileLocked(ctx, cmp.Or(query.Table, query.From), func() (hasRows bool, err error) {
		var visitTime time.Duration
		startedAt := time.Now()
		err = read(ctx, statement, columns, func(row record.Row) error {
			before := time.Since(startedAt)
			hasRows, visitErr = true, visit(row)
			visitTime += time.Since(startedAt) - before
			return visitErr
		})
		if err == nil {
			s.readTime += time.Since(startedAt) - visitTime
		}
		return hasRows, err
	})
	return cmp.Or(visitErr, s.wrapError(err))
}

func (s *Session) readUncommittedStatement(
	ctx context.Context, statement string, columns []Column, visit func(record.Row) error,
) error {
	const setIsolation = "SET SESSION TRANSACTION ISOLATION LEVEL "
	if err := s.exec(ctx, setIsolation+"READ UNCOMMITTED"); err != nil {
		return err
	}
	err := s.readStatement(ctx, statement, columns, visit)
	return cmp.Or(err, s.exec(ctx, setIsolation+"REPEATABLE READ"))
}

// readStatement streams the rows of any statement that returns columns to visit.
func (s *Session) readStatement(
	ctx context.Context, statement string, columns []Column, visit func(record.Row) error,
) error {
	if err := s.checkStatementSize(statement); err != nil {
		return err
	}
	scanner := newRowScanner(columns, s.zones())
	err := s.withRows(ctx, statement, func(rows *sql.Rows) error {
		for rows.Next() {
			row, err := scanner.scanRow(rows)
			if err != nil {
				return err
			}
			if err := visit(row); err != nil {
				return err
			}
		}
		return cmp.Or(rows.Err(), ctx.Err())
	})
	if err != nil {
		return fmt.Errorf("the read did not finish: %w", err)
	}
	return nil
}

// withRows runs statement and calls consume with its rows. If consume fails, the statement is cancelled.
func (s *Session) withRows(ctx context.Context, statement string, consume func(*sql.Rows) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	runQuery := func() (*sql.Rows, error) { return s.conn.QueryContext(ctx, s.tag()+statement) }
	if s.db.needsPreparedReads {
		prepared, err := s.conn.PrepareContext(ctx, s.tag()+statement)
		if err != nil {
			return err
		}
		defer prepared.Close()
		runQuery = func() (*sql.Rows, error) { return prepared.QueryContext(ctx) }
	}
	rows, err := runQuery() //nolint:rowserrcheck // consume checks rows.Err if it iterates.
	if err != nil {
		return err
	}
	// Rows that a panic left open would keep SQLite's file locked.
	defer rows.Close()
	if err := consume(rows); err != nil {
		cancel() // Otherwise Close waits for the server to send the remaining rows.
		return err
	}
	return rows.Close()
}
