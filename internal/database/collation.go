package database

import (
	"context"
	"fmt"
	"strings"

	"syncd/internal/record"
)

// ReadKeyRules returns how the server compares the columns key of the table expression from.
// It takes one statement if a column has a character type, and otherwise none.
func (s *Session) ReadKeyRules(ctx context.Context, from string, key []Column) (record.KeyRules, error) {
	rules := make(record.KeyRules, len(key))
	var textColumns []Column
	var textIndexes []int
	for i, c := range key {
		if c.Kind.IsNumeric() {
			rules[i] = record.IgnoreZeros
		} else if c.hasCharacterType() {
			textColumns, textIndexes = append(textColumns, c), append(textIndexes, i)
		}
	}
	comparisons, err := s.probeComparisons(ctx, from, textColumns)
	for i, comparison := range comparisons {
		rules[textIndexes[i]] = comparison
	}
	return rules, err
}

// hasCharacterType is false for the other types that are read as text, such as a UUID or an enumeration.
func (c Column) hasCharacterType() bool {
	isCharacterType := strings.HasSuffix(c.Type, "CHAR") || strings.HasSuffix(c.Type, "TEXT")
	return c.Kind == record.Text && (c.untyped || isCharacterType)
}

// probeComparisons has the server compare samples: a literal takes the collation of the column that it
// is in a UNION with. The samples differ in the languages that have their own rules for "aa", "ch" and "i".
func (s *Session) probeComparisons(ctx context.Context, from string, columns []Column) ([]record.Comparison, error) {
	if len(columns) == 0 {
		return nil, nil
	}
	var aliased, samples []string
	var conditions []Column
	for i, c := range columns {
		// Without an alias, SQLite renames a subquery's column that is called true or false.
		alias := fmt.Sprint("c", i)
		aliased = append(aliased, c.Quoted+" AS "+alias)
		samples = append(samples, "'aachi'")
		conditions = append(conditions, NewConditionColumn(alias+" = 'aAcHI'"), NewConditionColumn(alias+" = 'aachi '"))
	}
	noRows := s.db.dialect.formatSelect(strings.Join(aliased, ", "), Select{From: from, Where: AlwaysFalse})
	union := "(" + noRows + " UNION ALL SELECT " + strings.Join(samples, ", ") + ")"
	query := Select{From: s.db.dialect.formatTableAlias(union, "samples")}
	ignoreCase := record.IgnoreCase
	if s.db.Untyped {
		ignoreCase = record.IgnoreASCIICase // SQLite's NOCASE knows no other letters.
	}
	comparisons := make([]record.Comparison, len(columns))
	return comparisons, s.Read(ctx, conditions, query, func(row record.Row) error {
		for i := range comparisons {
			if row[2*i].Text == "1" {
				comparisons[i] |= ignoreCase
			}
			if row[2*i+1].Text == "1" {
				comparisons[i] |= record.IgnorePadding
			}
		}
		return nil
	})
}
