package database

import (
	"context"
	"slices"
)

// ListTables returns the names of the tables and views that are visible without a schema prefix.
func (s *Session) ListTables(ctx context.Context) ([]string, error) {
	names, err := s.db.dialect.listTables(ctx, s)
	return names, s.wrapError(err)
}

// IsView reports whether a table that is known to exist is a view.
func (s *Session) IsView(ctx context.Context, table string) (isView bool, err error) {
	err = s.queryRow(ctx, s.db.dialect.formatIsViewQuery(parseQualifiedName(table)), &isView)
	return isView, s.wrapError(err)
}

// DescribeReadableColumns returns the columns of a table or view that the user may select, including MySQL's
// invisible ones. restricted is true if column privileges deny others. If the server does not accept table, the
// error is a StatementError.
func (s *Session) DescribeReadableColumns(
	ctx context.Context, table string,
) (columns []Column, restricted bool, err error) {
	names, restricted, err := s.db.dialect.listReadableColumns(ctx, s, table)
	if err != nil {
		return nil, false, s.wrapError(err)
	}
	columns, err = s.Describe(ctx, Select{From: s.db.QuoteTable(table)}, names...)
	return columns, restricted, err
}

// ListColumnDefinitions returns the catalog's definition of each column of table.
func (s *Session) ListColumnDefinitions(ctx context.Context, table string) ([]Definition, error) {
	definitions, err := s.db.dialect.listColumnDefinitions(ctx, s, parseQualifiedName(table))
	return definitions, s.wrapError(err)
}

// ListRowFilters describes each table whose row security may hide rows of the table expression from, as in
// "table accounts (policy tenant)". It follows views, subqueries and functions. It returns nil if the user
// bypasses every policy or has one that is USING (true), and on engines without row security.
func (s *Session) ListRowFilters(ctx context.Context, from string) ([]string, error) {
	filters, err := s.db.dialect.listRowFilters(ctx, s, from)
	return filters, s.wrapError(err)
}

// An Index describes a table's index. A partial index is never listed.
type Index struct {
	// Columns has "" for an expression.
	Columns []string
	Primary bool
	// Unique is true if no two rows agree on Columns, and none of those is nullable.
	Unique bool
	// Nullable is true if one of Columns may be NULL.
	Nullable bool
	// Sorted is the number of leading Columns whose whole values the index keeps in order.
	Sorted int

	// declaredUnique is Unique without the condition on NULLs.
	declaredUnique bool
}

// An indexColumn is the catalog's row for one column of an index.
type indexColumn struct {
	Index    string `db:"index_name"`
	Column   string `db:"column_name"`
	Primary  bool   `db:"is_primary"`
	Unique   bool   `db:"is_unique"`
	Nullable bool   `db:"is_nullable"`
	// Sorted is false for an expression, a prefix or a hash.
	Sorted bool `db:"is_sorted"`
}

// ListIndexes returns the indexes of a table that is known to exist, the primary key first. A view has none.
func (s *Session) ListIndexes(ctx context.Context, table string) ([]Index, error) {
	columns, err := s.db.dialect.listIndexColumns(ctx, s, parseQualifiedName(table))
	if err != nil {
		return nil, s.wrapError(err)
	}
	var indexes []Index
	for i, c := range columns {
		if i == 0 || c.Index != columns[i-1].Index {
			indexes = append(indexes, Index{Primary: c.Primary, declaredUnique: c.Unique})
		}
		index := &indexes[len(indexes)-1]
		if c.Sorted && index.Sorted == len(index.Columns) {
			index.Sorted++
		}
		index.Columns = append(index.Columns, c.Column)
		index.Nullable = index.Nullable || c.Nullable
		index.Unique = index.declaredUnique && !index.Nullable
	}
	primary := slices.IndexFunc(indexes, func(index Index) bool { return index.Primary })
	if primary > 0 {
		indexes[0], indexes[primary] = indexes[primary], indexes[0]
	}
	return indexes, nil
}
