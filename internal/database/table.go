package database

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"syncd/internal/record"
)

var nonWordPattern = regexp.MustCompile(`\W+`)

// A Table describes a table or view for lookups and writes.
type Table struct {
	Name string
	// Quoted is the table's name as a SQL identifier.
	Quoted     string
	Columns    []*TableColumn
	PrimaryKey []*TableColumn
	// UniqueKeys lists the columns of each unique index, including those that allow NULLs.
	UniqueKeys [][]*TableColumn
	// Transactional is false if a rollback may leave writes in place.
	Transactional bool

	// autoUpdated lists the quoted columns that the server sets whenever a row changes, readable or not.
	autoUpdated []string
}

// A TableColumn is a Column with its definition in the catalog.
type TableColumn struct {
	Column
	Definition
	// IgnoresCase and IgnoresPadding say how the column compares ASCII letters and trailing spaces.
	IgnoresCase, IgnoresPadding bool
}

// A Definition is a column's entry in the catalog.
type Definition struct {
	ColumnName string `db:"column_name"`
	// Declared is the type as written in CREATE TABLE.
	Declared string `db:"declared"`
	// Length is the maximum number of characters. Digits and Scale are the maximum numbers of digits before and
	// after the decimal point. For a time, Scale applies to the seconds.
	Length int `db:"max_length"`
	Digits int `db:"digits"`
	Scale  int `db:"scale"`
	// Options are the members of an enumeration.
	Options []string `db:"-"`

	Nullable   bool `db:"is_nullable"`
	HasDefault bool `db:"has_default"`
	// Generated is true if the server may give each new row a distinct value.
	Generated     bool `db:"is_generated"`
	AutoIncrement bool `db:"is_auto_increment"`
	// Computed is true for a column that cannot be written.
	Computed bool `db:"is_computed"`
	// AutoUpdated is true for ON UPDATE CURRENT_TIMESTAMP.
	AutoUpdated bool `db:"is_auto_updated"`
	// Collated is true for a character type, which is compared by a collation.
	Collated bool `db:"is_collated"`
	// Transactional is the same for all of a table's columns.
	Transactional bool `db:"is_transactional"`

	// CastTarget and Collation are what a value is converted to for comparison with the column. CastTarget is
	// PostgreSQL's type without its modifiers, or MySQL's character set.
	CastTarget string `db:"cast_target"`
	Collation  string `db:"collation_name"`
}

// DescribeTable describes a table or view, without the columns that the user may not read. If the server does not
// accept name, the error is a StatementError.
func (s *Session) DescribeTable(ctx context.Context, name string) (*Table, error) {
	columns, _, err := s.DescribeReadableColumns(ctx, name)
	if err != nil {
		return nil, err
	}
	definitions, err := s.ListColumnDefinitions(ctx, name)
	if err != nil {
		return nil, err
	}
	indexes, err := s.ListIndexes(ctx, name)
	if err != nil {
		return nil, err
	}
	t := &Table{Name: name, Quoted: s.db.QuoteTable(name)}
	for _, definition := range definitions {
		t.Transactional = definition.Transactional
		if definition.AutoUpdated {
			t.autoUpdated = append(t.autoUpdated, s.db.Quote(definition.ColumnName))
		}
		i := slices.IndexFunc(columns, func(c Column) bool { return c.Name == definition.ColumnName })
		if i >= 0 {
			t.Columns = append(t.Columns, &TableColumn{Column: columns[i], Definition: definition})
		}
	}
	t.setKeys(indexes)
	return t, s.probeCollations(ctx, t)
}

// setKeys sets t.UniqueKeys and t.PrimaryKey from the unique indexes that consist of readable columns.
func (t *Table) setKeys(indexes []Index) {
	for _, index := range indexes {
		key := make([]*TableColumn, len(index.Columns))
		for i, name := range index.Columns {
			key[i] = t.Column(name)
		}
		if !index.declaredUnique || slices.Contains(key, nil) {
			continue
		}
		t.UniqueKeys = append(t.UniqueKeys, key)
		if index.Primary {
			t.PrimaryKey = key
		}
	}
}

// probeCollations sets IgnoresCase and IgnoresPadding.
func (s *Session) probeCollations(ctx context.Context, t *Table) error {
	var textColumns []*TableColumn
	var columns []Column
	for _, c := range t.Columns {
		switch {
		case c.Type == "UUID":
			c.IgnoresCase = true
		case c.Kind == record.Text && c.Collated:
			textColumns, columns = append(textColumns, c), append(columns, c.Column)
		}
	}
	comparisons, err := s.probeComparisons(ctx, t.Quoted, columns)
	for i, comparison := range comparisons {
		textColumns[i].IgnoresCase = comparison&(record.IgnoreCase|record.IgnoreASCIICase) != 0
		textColumns[i].IgnoresPadding = comparison&record.IgnorePadding != 0
	}
	return err
}

// Column returns the column of exactly that name, or nil.
func (t *Table) Column(name string) *TableColumn {
	return t.findColumn(func(c *TableColumn) bool { return c.Name == name })
}

// IDColumn returns the primary key if it is one column, or else the auto-increment column, or nil.
func (t *Table) IDColumn() *TableColumn {
	if len(t.PrimaryKey) == 1 {
		return t.PrimaryKey[0]
	}
	return t.findColumn(func(c *TableColumn) bool { return c.AutoIncrement })
}

func (t *Table) findColumn(matches func(*TableColumn) bool) *TableColumn {
	i := slices.IndexFunc(t.Columns, matches)
	if i < 0 {
		return nil
	}
	return t.Columns[i]
}

// IsUnique reports whether a unique index has exactly these columns, in any order.
func (t *Table) IsUnique(columns ...*TableColumn) bool {
	isOtherColumn := func(c *TableColumn) bool { return !slices.Contains(columns, c) }
	return slices.ContainsFunc(t.UniqueKeys, func(key []*TableColumn) bool {
		return len(key) == len(columns) && !slices.ContainsFunc(key, isOtherColumn)
	})
}

// FormatCreateUniqueIndex returns the statement that adds a unique index on columns.
func (t *Table) FormatCreateUniqueIndex(columns []*TableColumn) string {
	words := []string{parseQualifiedName(t.Name).base()}
	for _, c := range columns {
		words = append(words, c.Name)
	}
	indexName := nonWordPattern.ReplaceAllString(strings.Join(words, "_"), "_")
	return fmt.Sprintf("CREATE UNIQUE INDEX %.60s_key ON %s (%s)", indexName, t.Quoted, joinQuotedNames(columns))
}

func listQuotedNames(columns []*TableColumn) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Quoted
	}
	return names
}

func joinQuotedNames(columns []*TableColumn) string {
	return strings.Join(listQuotedNames(columns), ", ")
}
