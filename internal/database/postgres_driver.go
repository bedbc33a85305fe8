package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/stdlib"
)

// transactionIdle is the protocol's status of a connection that is outside a transaction.
const transactionIdle = 'I'

// A postgresConn is a connection that leaves no state on the server between transactions, so that it can pass
// through a transaction pooler. Outside beginWrite's transaction, each statement runs in a read-only transaction of
// its own, which is pipelined into one round trip. All statements are unnamed.
type postgresConn struct {
	*stdlib.Conn
	wire       *pgconn.PgConn
	supervisor *supervisor
	version    Version
	encoding   clientEncoding
	// readSettings and writeSettings are the statements that follow BEGIN.
	readSettings, writeSettings string
}

// ResetSession implements driver.SessionResetter. If the ping of an idle connection got no response, it returns an
// error that database/sql ignores, so that the Session fails and reports that, as on any other wait.
func (c *postgresConn) ResetSession(ctx context.Context) error {
	err := c.Conn.ResetSession(ctx)
	return cmp.Or(c.supervisor.Err(), err)
}

// IsValid implements driver.Validator.
func (c *postgresConn) IsValid() bool { return c.supervisor.Err() == nil && !c.wire.IsClosed() }

// beginWrite opens a transaction that lasts until the caller's COMMIT or ROLLBACK.
func (c *postgresConn) beginWrite(ctx context.Context) error {
	const begin = writeTag + "BEGIN ISOLATION LEVEL READ COMMITTED, READ WRITE"
	return c.sendPipeline(ctx, begin, writeTag+c.writeSettings).Close()
}

// sendPipeline sends statements in one round trip. After an error the server skips the rest.
func (c *postgresConn) sendPipeline(ctx context.Context, statements ...string) *pgconn.MultiResultReader {
	var batch pgconn.Batch
	for _, statement := range statements {
		batch.ExecParams(statement, nil, nil, nil, nil)
	}
	return c.wire.ExecBatch(ctx, &batch)
}

// QueryContext implements driver.QueryerContext.
func (c *postgresConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	return c.runStatement(ctx, query, args)
}

// ExecContext implements driver.ExecerContext.
func (c *postgresConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	rows, err := c.runStatement(ctx, query, args)
	if err != nil {
		return nil, err
	}
	if err := rows.Close(); err != nil {
		return nil, err
	}
	return driver.RowsAffected(rows.commandTag.RowsAffected()), nil
}

// runStatement sends one statement, and returns its result before the first row.
func (c *postgresConn) runStatement(
	ctx context.Context, statement string, args []driver.NamedValue,
) (*postgresRows, error) {
	if len(args) > 0 {
		return nil, errors.New("statement parameters are not supported; use literals")
	}
	statement, err := c.encoding.encode(statement)
	if err != nil {
		return nil, err
	}
	rows := &postgresRows{ctx: ctx, conn: c, ownsTransaction: c.wire.TxStatus() == transactionIdle}
	var before, after []string
	if rows.ownsTransaction {
		before = []string{readTag + "BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY", readTag + c.readSettings}
		after = []string{readTag + "COMMIT"}
	}
	rows.results = c.sendPipeline(ctx, slices.Concat(before, []string{statement}, after)...)
	for range len(before) + 1 {
		if rows.result != nil {
			_, _ = rows.result.Close() // An error also ends rows.results.
		}
		if !rows.results.NextResult() {
			return nil, cmp.Or(rows.Close(), io.ErrUnexpectedEOF)
		}
		rows.result = rows.results.ResultReader()
	}
	rows.fields = slices.Clone(rows.result.FieldDescriptions())
	return rows, nil
}

// postgresRows is the result of one statement, in text format.
type postgresRows struct {
	ctx     context.Context
	conn    *postgresConn
	results *pgconn.MultiResultReader
	result  *pgconn.ResultReader
	fields  []pgconn.FieldDescription
	// ownsTransaction is true if the statement has its own transaction, which Close ends.
	ownsTransaction bool

	// Close sets these.
	closed     bool
	commandTag pgconn.CommandTag
	err        error
}

// Columns implements driver.Rows.
func (r *postgresRows) Columns() []string {
	names := make([]string, len(r.fields))
	for i, field := range r.fields {
		names[i] = r.conn.encoding.decode(field.Name)
	}
	return names
}

// ColumnTypeDatabaseTypeName returns the name of a built-in type, or else the type's OID.
func (r *postgresRows) ColumnTypeDatabaseTypeName(index int) string {
	oid := r.fields[index].DataTypeOID
	if dataType, ok := r.conn.getTypeMap().TypeForOID(oid); ok {
		return dataType.Name
	}
	return strconv.FormatUint(uint64(oid), 10)
}

// NextRow implements driver.RowsColumnScanner.
func (r *postgresRows) NextRow() error {
	if r.closed || !r.result.NextRow() {
		return cmp.Or(r.Close(), io.EOF)
	}
	return nil
}

// ScanColumn implements driver.RowsColumnScanner.
func (r *postgresRows) ScanColumn(scanContext driver.ScanContext, index int, destination any) error {
	oid, text := r.fields[index].DataTypeOID, r.result.Values()[index]
	if raw, ok := destination.(*sql.RawBytes); ok && oid != pgtype.ByteaOID {
		*raw = r.conn.encoding.decodeBytes(text)
		return nil
	}
	value, err := r.conn.decodeValue(oid, text)
	if err != nil {
		return err
	}
	return sql.ConvertAssign(scanContext, destination, value)
}

// Next is part of driver.Rows, but database/sql calls NextRow instead.
func (*postgresRows) Next([]driver.Value) error { return errors.ErrUnsupported }

// Close reads the rest of the pipeline's results, and returns its first error.
func (r *postgresRows) Close() error {
	if r.closed {
		return r.err
	}
	if r.result != nil {
		r.commandTag, _ = r.result.Close() // r.results has the same error.
	}
	r.closed, r.err = true, r.results.Close()
	if e, ok := errors.AsType[*pgconn.PgError](r.err); ok {
		e.Message = r.conn.encoding.decode(e.Message)
		e.ColumnName = r.conn.encoding.decode(e.ColumnName)
	}
	if r.ownsTransaction && r.conn.wire.TxStatus() != transactionIdle {
		if err := r.conn.sendPipeline(r.ctx, readTag+"ROLLBACK").Close(); err != nil {
			_ = r.conn.Close() // That ends the transaction too.
		}
	}
	return r.err
}

func (c *postgresConn) getTypeMap() *pgtype.Map { return c.Conn.Conn().TypeMap() }

// decodeValue converts a value in text format, where nil is NULL.
func (c *postgresConn) decodeValue(oid uint32, text []byte) (driver.Value, error) {
	if text == nil {
		return nil, nil
	}
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
		return strconv.ParseInt(string(text), 10, 64)
	case pgtype.Float4OID:
		return strconv.ParseFloat(string(text), 32)
	case pgtype.Float8OID:
		return strconv.ParseFloat(string(text), 64)
	case pgtype.BoolOID:
		return string(text) == "t", nil
	case pgtype.ByteaOID, pgtype.TimestamptzOID:
		dataType, _ := c.getTypeMap().TypeForOID(oid)
		return dataType.Codec.DecodeDatabaseSQLValue(c.getTypeMap(), oid, pgtype.TextFormatCode, text)
	}
	return string(c.encoding.decodeBytes(text)), nil
}
