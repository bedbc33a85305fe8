package sqlsource

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"syncd/internal/database"
	"syncd/internal/poll"
	"syncd/internal/record"
)

// The limits of one query. maxKeyBytesPerQuery keeps a statement below MySQL's smallest default
// max_allowed_packet, 1 MB, even if each key occurs in it three times as hexadecimal digits.
const maxKeysPerQuery, maxKeyBytesPerQuery = 2000, 64 << 10

// ReadKeys implements poll.RowReader.
func (s *Source) ReadKeys(
	ctx context.Context, request poll.Request, keys []record.Key, visit func(poll.Match) error,
) error {
	if len(keys) == 0 {
		return nil
	}
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	reader, err := s.newKeyReader(ctx, session, request, keys, visit)
	if err != nil {
		return err
	}
	var indexes []int
	sizeBytes := 0
	for i, key := range keys {
		if len(key.Parts()) != len(s.key) {
			return fmt.Errorf("key %q does not have one value for each of %s", key, strings.Join(s.metadata.Key, ","))
		}
		indexes, sizeBytes = append(indexes, i), sizeBytes+len(key)
		if len(indexes) == maxKeysPerQuery || sizeBytes >= maxKeyBytesPerQuery || i == len(keys)-1 {
			if err := reader.readMatches(ctx, indexes); err != nil {
				return err
			}
			indexes, sizeBytes = nil, 0
		}
	}
	if slices.Contains(reader.isFound, false) {
		return s.checkRowSecurity(ctx, session)
	}
	return nil
}

// A keyReader is one call of ReadKeys. Its methods take indexes of keys.
type keyReader struct {
	source  *Source
	session *database.Session
	// columns are the request's columns, followed by the conditions of where and start.
	columns []database.Column
	keys    []record.Key
	isFound []bool
	visit   func(poll.Match) error
}

func (s *Source) newKeyReader(
	ctx context.Context, session *database.Session, request poll.Request,
	keys []record.Key, visit func(poll.Match) error,
) (*keyReader, error) {
	plan := &readPlan{}
	var err error
	if s.spec.Start.IsSet() {
		plan, err = s.planRead(ctx, session, request)
	} else {
		plan.columns, err = s.selectColumns(session, request.Columns)
	}
	if err != nil {
		return nil, err
	}
	columns := slices.Concat(plan.columns, []database.Column{
		database.NewConditionColumn(cmp.Or(s.where, database.AlwaysTrue)),
		database.NewConditionColumn(cmp.Or(plan.startCondition, database.AlwaysTrue)),
	})
	return &keyReader{
		source: s, session: session, columns: columns, keys: keys, isFound: make([]bool, len(keys)), visit: visit,
	}, nil
}

// readMatches visits the rows of the keys. It takes one query, and more only if some keys have a row and some do not.
func (r *keyReader) readMatches(ctx context.Context, indexes []int) error {
	rowCount, err := r.readIdentical(ctx, indexes)
	for rowCount > 0 && err == nil {
		indexes = slices.DeleteFunc(indexes, func(i int) bool { return r.isFound[i] })
		if len(indexes) == 0 {
			return nil
		}
		rowCount, err = r.readEquivalent(ctx, indexes)
	}
	return err
}

// readIdentical visits the rows whose key has the text of one of the keys. rowCount includes the
// rows that only the server considers equal to one.
func (r *keyReader) readIdentical(ctx context.Context, indexes []int) (rowCount int, _ error) {
	indexesByKey := map[record.Key][]int{}
	for _, i := range indexes {
		indexesByKey[r.keys[i]] = append(indexesByKey[r.keys[i]], i)
	}
	return r.readRows(ctx, indexes, r.source.key, func(key record.Row) []int { return indexesByKey[key.Key()] })
}

// readEquivalent visits each row with the first of the keys that the server considers equal to its own.
// The server compares each matching row with each key, which is too slow for the common case.
func (r *keyReader) readEquivalent(ctx context.Context, indexes []int) (rowCount int, _ error) {
	firstMatch := database.NewFirstMatchColumn(r.formatKeyConditions(indexes))
	return r.readRows(ctx, indexes, []database.Column{firstMatch}, func(values record.Row) []int {
		position, _ := strconv.Atoi(values[0].Text)
		return indexes[position : position+1]
	})
}

// readRows visits the rows of the keys. findKeys returns a row's key indexes from its values of extraColumns.
func (r *keyReader) readRows(
	ctx context.Context, indexes []int, extraColumns []database.Column, findKeys func(record.Row) []int,
) (rowCount int, _ error) {
	query, n := r.source.selectUnfiltered(r.formatFilter(indexes)), len(r.columns)
	err := r.session.Read(ctx, slices.Concat(r.columns, extraColumns), query, func(row record.Row) error {
		rowCount++
		for _, i := range findKeys(row[n:]) {
			r.isFound[i] = true
			err := r.visit(poll.Match{
				KeyIndex: i, Row: slices.Clone(row[:n-2]),
				ExcludedByWhere: row[n-2].Text == "0", ExcludedByStart: row[n-1].Text == "0",
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	return rowCount, err
}

// formatFilter returns the condition that a row has one of the keys. It starts with one IN list for
// the first column, which a server evaluates quickly even without an index.
func (r *keyReader) formatFilter(indexes []int) string {
	firstParts := make([]string, len(indexes))
	for position, i := range indexes {
		firstParts[position] = r.keys[i].Parts()[0]
	}
	slices.Sort(firstParts)
	filter := r.session.FormatEquals(r.source.key[0], slices.Compact(firstParts)...)
	if len(r.source.key) == 1 {
		return filter
	}
	return joinAnd(filter, database.FormatAny(r.formatKeyConditions(indexes)))
}

// formatKeyConditions returns, for each of the keys, the condition that a row has it.
func (r *keyReader) formatKeyConditions(indexes []int) []string {
	conditions := make([]string, len(indexes))
	for position, i := range indexes {
		parts := r.keys[i].Parts()
		for j, part := range parts {
			parts[j] = r.session.FormatEquals(r.source.key[j], part)
		}
		conditions[position] = joinAnd(parts...)
	}
	return conditions
}

// checkRowSecurity returns an error that wraps poll.ErrRowsHidden if policies filter the source's rows.
func (s *Source) checkRowSecurity(ctx context.Context, session *database.Session) error {
	filters, err := session.ListRowFilters(ctx, s.from)
	if err != nil || len(filters) == 0 {
		return err
	}
	return fmt.Errorf("%w in %s; give the role that reads the table BYPASSRLS or a SELECT policy USING (true), "+
		"and choose rows with where", poll.ErrRowsHidden, strings.Join(filters, " and "))
}
