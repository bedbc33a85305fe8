// Package sqlsource reads a table, view or query of an SQL database.
//
// A load reads the rows whose watermark columns exceed the committed watermark
// (see package watermark), or sweeps: it reads every row. The first load is a sweep.
package sqlsource

import (
	"context"
	"errors"

	"syncd/internal/config"
	"syncd/internal/database"
	"syncd/internal/poll"
)

// A Source is a table, view or query. It is immutable after Open, and holds a
// connection only while one of its methods runs.
type Source struct {
	db   *database.DB
	spec *config.Poll
	// from is the quoted table or the subquery, and where the parenthesized condition or "".
	from, where string
	columns     []database.Column
	metadata    poll.Metadata
	key         []database.Column
	// keyIndex is nil if no index sorts the rows by key.
	keyIndex   *keyIndex
	watermarks []watermarkColumn
}

var _ interface {
	poll.Source
	poll.RowReader
	poll.Diagnoser
} = (*Source)(nil)

// Open validates spec against the database. Config errors are returned as config.Problems.
func Open(ctx context.Context, db *database.DB, spec *config.Poll) (*Source, error) {
	session, err := db.OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	s := &Source{db: db, spec: spec}
	s.metadata.CheckColumns = s.checkColumns
	if err := s.resolveColumns(ctx, session); err != nil {
		return nil, err
	}
	var indexes []database.Index
	if spec.Table.IsSet() {
		indexes, err = session.ListIndexes(ctx, spec.Table.Value)
		if err != nil {
			return nil, err
		}
	}
	var problems config.Problems
	for _, err := range []error{
		s.resolveWhere(ctx, session),
		s.resolveKey(session, indexes),
		s.resolveWatermarks(ctx, session, indexes),
	} {
		found, ok := errors.AsType[config.Problems](err)
		if err != nil && !ok {
			return nil, err
		}
		problems = append(problems, found...)
	}
	if err := problems.Err(); err != nil {
		return nil, err
	}
	if err := s.resolveIdentity(ctx, session); err != nil {
		return nil, err
	}
	return s, nil
}

// DescribeColumns returns the columns of a table or query, without validating the rest of spec.
func DescribeColumns(ctx context.Context, spec *config.Poll) (poll.Metadata, error) {
	db, err := database.Open(spec.From)
	if err != nil {
		return poll.Metadata{}, err
	}
	defer db.Close()
	session, err := db.OpenSession(ctx)
	if err != nil {
		return poll.Metadata{}, err
	}
	defer session.Close()
	s := &Source{db: db, spec: spec}
	if err := s.resolveColumns(ctx, session); err != nil {
		return poll.Metadata{}, err
	}
	return s.metadata, nil
}

// Metadata implements poll.Source.
func (s *Source) Metadata() poll.Metadata { return s.metadata }

// Load implements poll.Source.
func (s *Source) Load(ctx context.Context, request poll.Request, sink poll.Sink) error {
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	plan, err := s.planRead(ctx, session, request)
	if err != nil {
		return err
	}
	return newLoader(s, session, plan, sink).loadRows(ctx, request.Sweep)
}

// SetReadOnly implements poll.Source. Load never changes the database.
func (s *Source) SetReadOnly() {}

// Close implements poll.Source. The DB stays open.
func (s *Source) Close() error { return nil }

// Table returns the catalog's description of the source, or nil for a query.
func (s *Source) Table(ctx context.Context) (*database.Table, error) {
	if !s.spec.Table.IsSet() {
		return nil, nil
	}
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	return session.DescribeTable(ctx, s.spec.Table.Value)
}

// checkColumns implements poll.Metadata.CheckColumns.
func (s *Source) checkColumns(ctx context.Context, columns []string) error {
	session, err := s.db.OpenSession(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	_, err = s.selectColumns(session, columns)
	return err
}
