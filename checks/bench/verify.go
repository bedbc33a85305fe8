//go:build linux

package main

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"syncd/internal/dbtest"
	"syncd/internal/targets/salesforce/mock"
)

// seededCondition selects the rows that the org already holds if the workload isHalfSeeded.
const seededCondition = "id % 2 = 0"

// readSeedRecords returns the key and name of each row that matches seededCondition.
func readSeedRecords(ctx context.Context, db *dbtest.Database) ([]mock.Record, error) {
	var existing []struct{ ID, Name string }
	err := db.SelectContext(ctx, &existing, "SELECT id, name FROM accounts WHERE "+seededCondition)
	records := make([]mock.Record, len(existing))
	for i, account := range existing {
		records[i] = mock.Record{keyField: account.ID, "Name": account.Name}
	}
	return records, err
}

// verifyDelivery checks that org has exactly one record per row of tableName, and that every
// field holds its column's value. Seeded records must be unchanged.
func verifyDelivery(ctx context.Context, db *dbtest.Database, tableName string, org *mock.Org, w workload) error {
	rows, err := db.QueryContext(ctx, "SELECT "+w.table.joinColumns(w.buildExpectedSQL)+" FROM "+tableName)
	if err != nil {
		return err
	}
	defer rows.Close()
	expected := make([]sql.RawBytes, len(w.table.columns))
	destinations := make([]any, len(expected))
	for i := range expected {
		destinations[i] = &expected[i]
	}
	rowCount := 0
	for ; rows.Next(); rowCount++ {
		if err := rows.Scan(destinations...); err != nil {
			return err
		}
		found := org.Find(objectName, keyField, string(expected[0]))
		if len(found) != 1 {
			return fmt.Errorf("row %s has %d records", expected[0], len(found))
		}
		for i, c := range w.table.columns {
			actual := found[0][c.field.Name]
			if c.trimTrailingZeros(actual) != c.trimTrailingZeros(string(expected[i])) {
				return fmt.Errorf("row %s: %s is %.80q, expected %.80q", expected[0], c.field.Name, actual, expected[i])
			}
		}
	}
	if err := rows.Err(); err != nil {
		return err
	}
	recordCount := org.Count(objectName)
	if recordCount != rowCount || rowCount == 0 {
		return fmt.Errorf("the org has %d records for %d rows", recordCount, rowCount)
	}
	return nil
}

// buildExpectedSQL returns a SQL expression for the expected value of c's field, in the org's format.
// The database does the conversion, so that the check shares no code with the measured programs.
func (w workload) buildExpectedSQL(c column) string {
	value, unset := c.name, "NULL"
	switch c.field.Type {
	case "boolean":
		value, unset = "IF("+c.name+", 'true', 'false')", "'false'"
	case "datetime":
		value = "DATE_FORMAT(" + c.name + ", '%Y-%m-%dT%T.000+0000')"
	}
	if w.isHalfSeeded && c.name != "id" && c.name != "name" {
		return fmt.Sprintf("IF(%s, %s, %s)", seededCondition, unset, value)
	}
	return value
}

// trimTrailingZeros removes trailing zeros from the fraction of value if c is a decimal column.
func (c column) trimTrailingZeros(value string) string {
	if !c.isDecimal() || !strings.Contains(value, ".") {
		return value
	}
	return strings.TrimSuffix(strings.TrimRight(value, "0"), ".")
}
