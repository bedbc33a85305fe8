//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/dbtest"
	"syncd/internal/targets/salesforce/mock"
)

const (
	sourceTable = "accounts"
	objectName  = "Account"
	keyField    = "Legacy_Id__c"
	// cityField holds invalidCity in the records that an org with invalidCityRule rejects.
	cityField, invalidCity = "BillingCity", "Invalid"
)

var invalidCityRule = mock.Rule{Field: cityField, Equals: invalidCity, Message: "Unknown city"}

// A column is a mapped column and its target field.
type column struct {
	name, sqlType string
	// value is a SQL expression over seq, the row number.
	value string
	// field is added to the org's schema if it has a Type; otherwise it is a standard field.
	field mock.Field
}

func (c column) isDecimal() bool { return strings.HasPrefix(c.sqlType, "DECIMAL") }

// A table describes the source table or view, named accounts. columns[0] is the key.
type table struct {
	rowCount int
	columns  []column
	// isUnindexed omits the index on the watermark column.
	isUnindexed bool
	// isGrouped makes accounts a GROUP BY view that aggregates two invoices per row.
	isGrouped bool
}

// newAccountsTable returns twelve mapped columns, with NULLs and with text that JSON, CSV and SOQL must escape.
// balance has two decimals, and is mapped to the standard field AnnualRevenue, whose scale is 0.
func newAccountsTable(rowCount int) *table {
	return &table{rowCount: rowCount, columns: []column{
		{"id", "INT", "seq", mock.Field{Name: keyField}},
		{
			"name", "VARCHAR(80)", "CONCAT(ELT(1 + seq % 3, 'Acme', 'O''Brien & Sons', 'Müller AG'), ' ', seq)",
			mock.Field{Name: "Name"},
		},
		{
			"street", "VARCHAR(120)", `CONCAT(seq % 9973, ' Market Street', IF(seq % 7, '', ', Suite "B"'))`,
			mock.Field{Name: "BillingStreet"},
		},
		{
			"city", "VARCHAR(40)", "ELT(1 + seq % 5, 'San Francisco', 'Leeds', 'São Paulo', 'Chicago', '東京')",
			mock.Field{Name: cityField},
		},
		{"postal", "CHAR(5)", "LPAD(seq * 37 % 100000, 5, '0')", mock.Field{Name: "BillingPostalCode"}},
		{
			"phone", "VARCHAR(20)", "IF(seq % 10, CONCAT('+1 415 ', LPAD(seq * 7919 % 10000000, 7, '0')), NULL)",
			mock.Field{Name: "Phone"},
		},
		{
			"email", "VARCHAR(80)", "CONCAT(LEFT(MD5(seq), 10), '@example.com')",
			mock.Field{Name: "Email__c", Type: "email"},
		},
		{"employees", "INT", "seq * 31 % 5000", mock.Field{Name: "NumberOfEmployees"}},
		{"balance", "DECIMAL(12,2)", "seq * 104729 % 100000000 / 100 - 5000", mock.Field{Name: "AnnualRevenue"}},
		{"active", "TINYINT(1)", "seq % 4 > 0", mock.Field{Name: "Active__c", Type: "boolean"}},
		{"since", "DATE", "'1995-01-01' + INTERVAL seq % 10000 DAY", mock.Field{Name: "Since__c", Type: "date"}},
		{
			"last_order", "DATETIME", "IF(seq % 13, '2020-01-01' + INTERVAL seq * 61 SECOND, NULL)",
			mock.Field{Name: "Last_Order__c", Type: "datetime"},
		},
	}}
}

// newUUIDTable returns a table whose keys are unordered but deterministic.
func newUUIDTable(rowCount int) *table {
	t := newAccountsTable(rowCount)
	t.columns[0].sqlType = "CHAR(36)"
	t.columns[0].value = "INSERT(INSERT(INSERT(INSERT(MD5(seq), 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, 0, '-')"
	return t
}

func newWideTable(rowCount int) *table {
	t := newAccountsTable(rowCount)
	templates := t.columns[6:12]
	for i := len(t.columns); i < 100; i++ {
		c := templates[i%len(templates)]
		c.name, c.field.Name = fmt.Sprintf("extra%d", i), fmt.Sprintf("Extra%d__c", i)
		c.value = strings.ReplaceAll(c.value, "seq", fmt.Sprintf("(seq + %d)", i))
		if c.isDecimal() {
			c.field.Type, c.field.Precision, c.field.Scale = "currency", 12, 2
		} else if c.field.Type == "" {
			c.field.Type, c.field.Precision = "int", 8
		}
		t.columns = append(t.columns, c)
	}
	return t
}

// newLongTextTable adds 30,000 characters to each row: about 3,000 distinct ones, repeated.
func newLongTextTable(rowCount int) *table {
	words := make([]string, 24)
	for i := range words {
		words[i] = fmt.Sprintf("SHA2(CONCAT(seq, '/%d'), 512)", i)
	}
	t := newAccountsTable(rowCount)
	value := "LEFT(REPEAT(CONCAT_WS(' ', " + strings.Join(words, ", ") + "), 10), 30000)"
	t.columns = append(t.columns, column{"notes", "TEXT", value, mock.Field{Name: "Description"}})
	return t
}

func newGroupedView(rowCount int) *table {
	t := newAccountsTable(rowCount)
	t.isGrouped = true
	return t
}

func newUnindexedTable(rowCount int) *table {
	t := newAccountsTable(rowCount)
	t.isUnindexed = true
	return t
}

// newInvalidTable returns a table in which one row in period has invalidCity.
func newInvalidTable(rowCount, period int) *table {
	t := newAccountsTable(rowCount)
	city := &t.columns[slices.IndexFunc(t.columns, func(c column) bool { return c.field.Name == cityField })]
	city.value = fmt.Sprintf("IF(seq %% %d, %s, '%s')", period, city.value, invalidCity)
	return t
}

// populate creates the table in db, with rowCount rows.
func (t *table) populate(ctx context.Context, db *dbtest.Database, rowCount int) error {
	for _, statement := range t.buildStatements(rowCount) {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("populate table %s: %w", sourceTable, err)
		}
	}
	return nil
}

// buildUpsert returns the SQL that inserts or replaces the row with the given id, city and updated_at expression.
func (t *table) buildUpsert(id int, city, updatedAt string) string {
	values := t.joinColumns(func(c column) string {
		if c.field.Name == cityField {
			return "'" + city + "'"
		}
		return c.value
	})
	return fmt.Sprintf("REPLACE INTO %s SELECT %s, %s FROM (SELECT %d AS seq) AS numbers",
		sourceTable, values, updatedAt, id)
}

// buildStatements returns the SQL that creates and populates the table.
func (t *table) buildStatements(rowCount int) []string {
	name := sourceTable
	if t.isGrouped {
		name = "customers"
	}
	definitions := t.joinColumns(func(c column) string { return c.name + " " + c.sqlType }) +
		", updated_at DATETIME NOT NULL, PRIMARY KEY (id)"
	if !t.isUnindexed {
		definitions += ", KEY (updated_at)"
	}
	statements := []string{
		fmt.Sprintf("CREATE TABLE %s (%s)", name, definitions),
		fmt.Sprintf("INSERT INTO %s SELECT %s, '2024-01-01' + INTERVAL seq SECOND "+
			"FROM (SELECT CAST(seq AS SIGNED) AS seq FROM seq_1_to_%d) AS numbers ORDER BY 1",
			name, t.joinColumns(func(c column) string { return c.value }), rowCount),
	}
	if t.isGrouped {
		selection := t.joinColumns(func(c column) string {
			if c.name == "balance" {
				return "SUM(amount) AS balance"
			}
			return "c." + c.name
		})
		statements = append(statements,
			"CREATE TABLE invoices (customer INT, line INT, amount DECIMAL(12,2), PRIMARY KEY (customer, line))",
			"INSERT INTO invoices SELECT id, seq, balance + seq FROM customers, seq_1_to_2 ORDER BY 1, 2",
			"CREATE VIEW accounts AS SELECT "+selection+", MAX(c.updated_at) AS updated_at "+
				"FROM customers c JOIN invoices ON customer = c.id GROUP BY c.id")
	}
	return append(statements, "ANALYZE TABLE "+name)
}

// joinColumns returns formatColumn of each column, separated by commas.
func (t *table) joinColumns(formatColumn func(column) string) string {
	parts := make([]string, len(t.columns))
	for i, c := range t.columns {
		parts[i] = formatColumn(c)
	}
	return strings.Join(parts, ", ")
}

// buildOrgOptions describes an empty org that has a field for each column.
func (t *table) buildOrgOptions() mock.Options {
	var fields []mock.Field
	for _, c := range t.columns {
		fields = append(fields, c.field)
	}
	custom := slices.DeleteFunc(fields, func(f mock.Field) bool { return f.Type == "" })
	return mock.Options{Objects: []mock.Object{{Name: objectName, Fields: custom}}}
}
