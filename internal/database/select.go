package database

import (
	"strconv"
	"strings"
)

// A Select holds the clauses of a query that follow its select list. The dialect formats it.
type Select struct {
	// From is a table expression, such as the result of DB.QuoteTable or DB.FormatSubquery.
	From string
	// Table is the table that an error names, if that differs from From.
	Table string
	// Where is a condition, or "" for all rows.
	Where string
	// OrderBy lists the sort expressions. Descending applies to each of them.
	OrderBy    []string
	Descending bool
	// Limit is the maximum number of rows, or 0 for no limit. Offset requires a Limit.
	Limit, Offset int
}

// limitZero is the Select.Limit of a query that returns only its column descriptions.
const limitZero = -1

// FormatSubquery returns a user's query as a table expression for Select.From.
func (db *DB) FormatSubquery(query string) string {
	return db.dialect.formatTableAlias(db.Parenthesize(query), "syncd_source")
}

// formatSelectList returns the expressions that read columns, separated by commas.
func formatSelectList(columns []Column) string {
	expressions := make([]string, len(columns))
	for i, c := range columns {
		expressions[i] = c.expression
	}
	return strings.Join(expressions, ", ")
}

// limitOffsetSyntax is the part of syntaxDialect that the engines with LIMIT and OFFSET share.
type limitOffsetSyntax struct{}

func (limitOffsetSyntax) formatSelect(selectList string, query Select) string {
	clauses := []string{"SELECT", selectList, "FROM", query.From}
	if query.Where != "" {
		clauses = append(clauses, "WHERE", query.Where)
	}
	if len(query.OrderBy) > 0 {
		direction := ""
		if query.Descending {
			direction = " DESC"
		}
		clauses = append(clauses, "ORDER BY", strings.Join(query.OrderBy, direction+", ")+direction)
	}
	if query.Limit != 0 {
		clauses = append(clauses, "LIMIT", strconv.Itoa(max(query.Limit, 0)))
	}
	if query.Offset != 0 {
		clauses = append(clauses, "OFFSET", strconv.Itoa(query.Offset))
	}
	return strings.Join(clauses, " ")
}

func (limitOffsetSyntax) formatTableAlias(subquery, alias string) string {
	return subquery + " AS " + alias
}
