package database

import "strings"

// likeEscapeClause names an escape character that no engine treats specially in a literal.
const likeEscapeClause = " ESCAPE '!'"

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

// FormatContains returns the condition that the text of c contains text, in any letter case. SQLite
// ignores the case of ASCII letters only.
func (db *DB) FormatContains(c Column, text string) string {
	pattern := db.dialect.formatText("%" + likeEscaper.Replace(text) + "%")
	return db.dialect.formatCaselessLike(c.Quoted, pattern) + likeEscapeClause
}

// formatCaselessLike converts the column, whose character set may be unable to represent pattern.
func (mysqlDialect) formatCaselessLike(column, pattern string) string {
	return "CONVERT(" + column + " USING utf8mb4) LIKE " + pattern
}

// formatCaselessLike casts the column, which may be an enum or have a nondeterministic collation.
func (postgresDialect) formatCaselessLike(column, pattern string) string {
	return column + `::text COLLATE "default" ILIKE ` + pattern
}

func (sqliteDialect) formatCaselessLike(column, pattern string) string {
	return column + " LIKE " + pattern
}
