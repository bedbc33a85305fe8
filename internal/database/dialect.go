package database

import (
	"context"
	"database/sql/driver"
	"time"

	"syncd/internal/config"
	"syncd/internal/record"
)

var dialects = map[config.ConnectionType]Dialect{
	config.MySQL:    mysqlDialect{},
	config.Postgres: postgresDialect{},
	config.SQLite:   sqliteDialect{},
}

var (
	_ WriteDialect = mysqlDialect{}
	_ WriteDialect = postgresDialect{}
	_ WriteDialect = sqliteDialect{}
)

// A Dialect is everything that an engine must implement to be a source.
type Dialect interface {
	connectionDialect
	syntaxDialect
	catalogDialect
	activityDialect
	traits() Traits
}

// A connectionDialect opens and configures connections.
type connectionDialect interface {
	// newConnector validates conn's URL and returns a connector that authenticates with options.password.
	newConnector(conn *config.Connection, options connectOptions) (driver.Connector, error)
	// classifyError returns the kind of an error from the driver.
	classifyError(err error) errorKind
	// initSession sets s.server and s.supervisor, and makes s read-only except in a transaction of WriteDialect.begin.
	initSession(ctx context.Context, s *Session) error
	// formatExecutingQuery returns a query of an executingStatement for each statement of syncd that the server is
	// executing, except those that wait for the network. It needs no privilege. It is "" if there is no server.
	formatExecutingQuery() string
	// queryCurrentUser implements Session.CurrentUser.
	queryCurrentUser(ctx context.Context, s *Session) (string, error)
}

// A syntaxDialect formats queries and literals. It does no I/O.
type syntaxDialect interface {
	formatSelect(selectList string, query Select) string
	// formatTableAlias returns a parenthesized query as a table expression.
	formatTableAlias(subquery, alias string) string
	formatText(text string) string
	// formatCaselessLike returns the condition that column, as text, matches the literal pattern in any letter case.
	formatCaselessLike(column, pattern string) string
	formatBytes(data []byte) string
	// formatTimeOperands returns an expression of c that sorts chronologically, and t in a form comparable with it.
	formatTimeOperands(c Column, t time.Time, zones timeZones) (column, value string)
	// formatInvalidTime returns the condition that c is not NULL yet holds no time, or "" if that is impossible.
	formatInvalidTime(c Column) string
}

// A catalogDialect describes tables and their columns.
type catalogDialect interface {
	// mapColumnType sets the fields of c that follow from c.Type. On entry c.expression is c.Quoted.
	mapColumnType(c *Column)
	// resolveTypes completes the columns whose types the driver does not know.
	resolveTypes(ctx context.Context, s *Session, columns []Column) error
	listTables(ctx context.Context, s *Session) ([]string, error)
	// listReadableColumns returns the names of the columns that the user may select, in the table's order, or nil
	// if the catalog lists none. restricted is true if the table has others.
	listReadableColumns(ctx context.Context, s *Session, table string) (names []string, restricted bool, err error)
	listColumnDefinitions(ctx context.Context, s *Session, table qualifiedName) ([]Definition, error)
	// listIndexColumns returns the columns of the table's indexes, grouped by index and in index order.
	listIndexColumns(ctx context.Context, s *Session, table qualifiedName) ([]indexColumn, error)
	// listRowFilters implements Session.ListRowFilters.
	listRowFilters(ctx context.Context, s *Session, from string) ([]string, error)
	// formatIsViewQuery returns a query of one boolean.
	formatIsViewQuery(table qualifiedName) string
}

// An activityDialect reports the server's clock, its open transactions and its state of replication.
type activityDialect interface {
	queryTime(ctx context.Context, s *Session) (time.Time, error)
	queryActivity(ctx context.Context, s *Session) (Activity, error)
	queryReplication(ctx context.Context, s *Session) (Replication, error)
	// formatActivityGrant implements Session.FormatActivityGrant.
	formatActivityGrant(version Version, user string) string
}

// Traits are the properties of an engine that affect how it is queried.
type Traits struct {
	// SortsWideRows is true if the server sorts rows of any width. MySQL runs out of sort memory, and SQLite would
	// sort in syncd's process.
	SortsWideRows bool
	// Untyped is true if a column may hold values of any kind. Times are then compared through a function, which
	// cannot use an index.
	Untyped bool
	// DirtyReads is true if Session.ReadUncommitted is supported.
	DirtyReads bool

	identifierQuote string
	// seeksRowValues is true if (a, b) > (1, 2) uses an index.
	seeksRowValues bool
	// needsPreparedReads is true if only prepared statements return values exactly.
	needsPreparedReads bool
	// mysqlLexing is true if # starts a comment and, by default, \ escapes a quote.
	mysqlLexing bool
	// fixedAccessMode is true if a connection is read-only or writable from the moment that it is opened.
	fixedAccessMode bool
	// locksWholeDatabase is true if a lock blocks every table, so that a waiting read may keep its connection.
	locksWholeDatabase bool
	// serverIDExpression is text that differs between servers, or "" if there is no server.
	serverIDExpression string
	// accessRemedy and tlsRemedy end the error for a refused connection and for a failed TLS handshake.
	accessRemedy, tlsRemedy string
}

// A WriteDialect is the Dialect of an engine that can also be a target, for lookups and writes. In its statements
// the table has the alias t, and a list of values the alias v.
type WriteDialect interface {
	Dialect
	writeTraits() writeTraits
	// begin opens a read-write transaction.
	begin(ctx context.Context, s *Session) error
	// parseServerError classifies an error that the server reported. It returns false for any other error.
	parseServerError(err error) (serverError, bool)
	// convertValue returns v in the form that c takes, or a Reject if the server would alter it.
	convertValue(c *TableColumn, v record.Value) (record.Value, error)

	// formatValueList returns a subquery with the given column names and one row per tuple of literals.
	formatValueList(names, tuples []string) string
	// formatCast converts value, a column of v, to the type of c.
	formatCast(c *TableColumn, value string) string
	// formatEquals returns the condition that t's column c matches value under the column's collation.
	formatEquals(c *TableColumn, value string) string
	// formatDiffers returns the condition that t's column c is not identical to value.
	formatDiffers(c *TableColumn, value string) string
	formatUpdate(join keyJoin, assignments, filter string) string
	formatDelete(join keyJoin) string
	// formatRoutesInsertsQuery returns the query for Tx.RoutesInserts.
	formatRoutesInsertsQuery(table qualifiedName) string
}

// writeTraits are the properties of an engine that affect how it is written.
type writeTraits struct {
	// insertKeywords begin an INSERT, and defaultValues ends one that names no column.
	insertKeywords, defaultValues string
	// maxReturningRows is the most rows whose IDs RETURNING lists in order, or 0 if there is no such clause.
	maxReturningRows int
	// maxTransactions limits the concurrent write transactions.
	maxTransactions int
	// canSkipRows is true if a row security policy, trigger or rule can skip a row without an error.
	canSkipRows bool
}
