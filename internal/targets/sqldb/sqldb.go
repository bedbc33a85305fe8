// Package sqldb makes the tables of a SQL database a target. It decides what to
// do with each row, and leaves the SQL to package database.
package sqldb

import (
	"context"
	"errors"
	"slices"
	"strings"

	"syncd/internal/database"
	"syncd/internal/fault"
	"syncd/internal/suggest"
	"syncd/internal/targets"
)

const (
	// batchSize keeps a transaction short while amortizing the cost of its commit.
	batchSize = 500
	// maxConcurrentLookups limits one step's use of server connections, and on SQLite of page caches.
	maxConcurrentLookups = 4
)

// A Target is a database whose tables are its objects.
type Target struct{ db *database.DB }

// New returns a target on db. The caller closes db.
func New(db *database.DB) *Target { return &Target{db: db} }

// Close implements targets.Target.
func (*Target) Close() error { return nil }

// FetchIdentity connects, and returns the database's address, since no server ID survives a restore or a failover.
func (t *Target) FetchIdentity(ctx context.Context) (string, error) {
	return t.db.Address(), t.withSession(ctx, func(*database.Session) error { return nil })
}

// withSession calls work with a read-only session, and classifies its error.
func (t *Target) withSession(ctx context.Context, work func(*database.Session) error) error {
	return targets.WatchCall(ctx, targets.Call{Connection: t.db.ConnectionName()}, func() error {
		s, err := t.db.OpenSession(ctx)
		if err != nil {
			return t.db.ClassifyError(err)
		}
		defer s.Close()
		return t.db.ClassifyError(work(s))
	})
}

// Describe implements targets.Target.
func (t *Target) Describe(ctx context.Context, name string) (*targets.Object, error) {
	table, err := t.describeTable(ctx, name)
	if err != nil {
		return nil, err
	}
	object := &targets.Object{Name: table.Name}
	for _, c := range table.Columns {
		f := newField(c, table.IsUnique(c), t.db.Zone())
		object.Fields = append(object.Fields, f)
		// A key that the job must supply is not an ID that the target assigns.
		if c == table.IDColumn() && c.Generated {
			object.ID = f
		} else if c == table.IDColumn() {
			object.SuppliedID = f
		}
	}
	return object, nil
}

// describeTable describes the named table. It returns a Config fault if one of fields is no longer a column, or is
// a time in an unknown zone.
func (t *Target) describeTable(ctx context.Context, name string, fields ...*targets.Field) (*database.Table, error) {
	var table *database.Table
	err := t.withSession(ctx, func(s *database.Session) (err error) {
		table, err = findTable(ctx, s, name)
		if err != nil {
			return err
		}
		for _, f := range fields {
			c := table.Column(f.Name)
			if c == nil {
				return fault.New(fault.Config, "", "%s no longer has the column %q", name, f.Name)
			}
			if !c.Zoneless {
				continue
			}
			if err := s.RequireZone(c.Column); err != nil {
				return err
			}
		}
		return nil
	})
	return table, err
}

// findTable describes the named table, or else the only one whose name differs from it in letter case.
func findTable(ctx context.Context, s *database.Session, name string) (*database.Table, error) {
	table, err := s.DescribeTable(ctx, name)
	statementErr, ok := errors.AsType[database.StatementError](err)
	if !ok {
		return table, err
	}
	names, err := s.ListTables(ctx)
	if err != nil {
		return nil, err
	}
	hint := suggest.FormatHint(name, names)
	candidates := slices.DeleteFunc(names, func(other string) bool { return !strings.EqualFold(other, name) })
	if len(candidates) == 1 {
		table, err = s.DescribeTable(ctx, candidates[0])
		if !errors.As(err, &statementErr) {
			return table, err
		}
		hint = ""
	}
	return nil, fault.New(fault.Config, "", "cannot read the table %q: %v%s", name, statementErr, hint)
}

// ResolveField implements targets.Target. An exact match takes precedence over a case-insensitive one.
func (*Target) ResolveField(_ context.Context, object *targets.Object, name string) (*targets.Field, error) {
	for _, f := range object.Fields {
		if f.Name == name {
			return f, nil
		}
	}
	return object.Field(name)
}

func getColumns(table *database.Table, fields []*targets.Field) []*database.TableColumn {
	columns := make([]*database.TableColumn, len(fields))
	for i, f := range fields {
		columns[i] = table.Column(f.Name)
	}
	return columns
}

// Capabilities implements targets.Target.
func (t *Target) Capabilities() targets.Capabilities {
	return targets.Capabilities{ListRowFilters: t.listRowFilters, StoresBlankText: true, IdentityIsAddress: true}
}

func (t *Target) listRowFilters(ctx context.Context, name string) (filters []string, err error) {
	err = t.withSession(ctx, func(s *database.Session) error {
		table, err := findTable(ctx, s, name)
		if err != nil {
			return err
		}
		filters, err = s.ListRowFilters(ctx, table.Quoted)
		return err
	})
	return filters, err
}
