package sqlsource

import (
	"context"
	"slices"
	"strings"
	"time"

	"syncd/internal/database"
	"syncd/internal/record"
	"syncd/internal/watermark"
)

// selectRows returns the query for the job's rows that meet the conditions.
func (s *Source) selectRows(conditions ...string) database.Select {
	return s.selectUnfiltered(s.where, joinAnd(conditions...))
}

// selectUnfiltered is like selectRows, but ignores the job's where setting.
func (s *Source) selectUnfiltered(conditions ...string) database.Select {
	return database.Select{From: s.from, Where: joinAnd(conditions...)}
}

// joinAnd joins conditions with AND. An empty condition is true for every row.
func joinAnd(conditions ...string) string {
	nonEmpty := slices.DeleteFunc(slices.Clone(conditions), func(c string) bool { return c == "" })
	return strings.Join(nonEmpty, " AND ")
}

// joinOr joins conditions with OR.
func joinOr(conditions ...string) string {
	if len(conditions) == 0 || slices.Contains(conditions, "") {
		return ""
	}
	return "(" + strings.Join(conditions, " OR ") + ")"
}

// formatBoundCondition returns the condition that a row satisfies "column operator bound"
// for any watermark column, or has no value to compare. bounds parallels s.watermarks.
func (s *Source) formatBoundCondition(session *database.Session, operator string, bounds []watermark.Value) string {
	if len(bounds) == 0 {
		return ""
	}
	var conditions, isNull []string
	for i, bound := range bounds {
		conditions = append(conditions, s.watermarks[i].formatComparison(session, operator, bound))
	}
	for _, c := range s.watermarks {
		switch {
		case !c.isSequence():
			isNull = append(isNull, session.FormatNullTime(c.Column))
			if s.db.Untyped && len(s.watermarks) > 1 {
				// A time that cannot be parsed may be recent, whatever the other columns hold.
				conditions = append(conditions, joinAnd(session.FormatNullTime(c.Column), c.Quoted+" <> ''"))
			}
		case c.isNotNull:
			isNull = append(isNull, database.AlwaysFalse)
		default:
			isNull = append(isNull, c.Quoted+" IS NULL")
		}
	}
	if !slices.Contains(isNull, database.AlwaysFalse) {
		conditions = append(conditions, joinAnd(isNull...))
	}
	return joinOr(conditions...)
}

// listKeyOrder returns an ORDER BY list of the key, or nil if one of its columns cannot be sorted.
func (s *Source) listKeyOrder() []string {
	if !areSeekable(s.key) {
		return nil
	}
	return listQuotedNames(s.key)
}

func areSeekable(columns []database.Column) bool {
	return !slices.ContainsFunc(columns, func(c database.Column) bool { return !c.Seekable })
}

func listQuotedNames(columns []database.Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Quoted
	}
	return names
}

// queryHighest returns the highest value of c that is not in the future at now, or Lowest.
// It includes rows that where excludes, so that later polls need not scan them again.
func (s *Source) queryHighest(
	ctx context.Context, session *database.Session, c *watermarkColumn, now time.Time,
) (watermark.Value, error) {
	return s.queryHighestUpTo(ctx, session, c, c.rule.ValueAt(now))
}

func (s *Source) queryHighestUpTo(
	ctx context.Context, session *database.Session, c *watermarkColumn, limit watermark.Value,
) (watermark.Value, error) {
	highest := watermark.Lowest
	query := c.selectHighest(session, s.selectUnfiltered(c.formatComparison(session, "<=", limit)), 1)
	err := session.Read(ctx, []database.Column{c.Column}, query, func(row record.Row) error {
		highest = min(c.convertValue(row[0]), limit)
		return nil
	})
	return highest, err
}
