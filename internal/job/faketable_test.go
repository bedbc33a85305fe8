package job_test

import (
	"context"
	"slices"

	"syncd/internal/poll"
	"syncd/internal/record"
)

// A row is a row of a fakeTable. An empty string is NULL.
type row struct{ id, name, val, parent string }

func (r row) toValues() record.Row {
	values := make(record.Row, 4)
	for i, text := range []string{r.id, r.name, r.val, r.parent} {
		if text != "" {
			values[i] = record.TextValue(text)
		}
	}
	return values
}

// A fakeTable is a poll.Source that sweeps on every load, in the order of its rows.
type fakeTable struct {
	rows []row
	// pastValues holds every val that put has given each ID.
	pastValues map[string][]string
	// allowsDuplicateKeys clears poll.Metadata.Unique.
	allowsDuplicateKeys bool
	// loadErr, if set, ends each load after its last row.
	loadErr error
}

// put adds r as the last row, in place of any row with its ID.
func (t *fakeTable) put(r row) {
	t.rows = append(slices.DeleteFunc(t.rows, func(old row) bool { return old.id == r.id }), r)
	if t.pastValues == nil {
		t.pastValues = map[string][]string{}
	}
	t.pastValues[r.id] = append(t.pastValues[r.id], r.val)
}

func (t *fakeTable) Metadata() poll.Metadata {
	return poll.Metadata{
		Columns: record.Schema{{Name: "id"}, {Name: "name"}, {Name: "val"}, {Name: "parent"}},
		Key:     []string{"id"}, Unique: !t.allowsDuplicateKeys,
	}
}

func (t *fakeTable) SetReadOnly() {}
func (t *fakeTable) Close() error { return nil }

func (t *fakeTable) Load(_ context.Context, _ poll.Request, sink poll.Sink) error {
	if err := sink.Begin(poll.Sweep, t.Metadata().Columns); err != nil {
		return err
	}
	for _, r := range t.rows {
		if err := sink.Add(r.toValues()); err != nil {
			return err
		}
	}
	if t.loadErr != nil {
		return t.loadErr
	}
	sink.CompleteSweep()
	return sink.Save(poll.Cursor("{}"))
}

// A keyCheckingTable is a fakeTable that is also a poll.RowReader.
type keyCheckingTable struct{ *fakeTable }

func (t keyCheckingTable) ReadKeys(
	_ context.Context, request poll.Request, keys []record.Key, visit func(poll.Match) error,
) error {
	rowsByKey := map[record.Key][]row{}
	for _, r := range t.rows {
		rowsByKey[record.NewKey(r.id)] = append(rowsByKey[record.NewKey(r.id)], r)
	}
	for i, key := range keys {
		for _, r := range rowsByKey[key] {
			match, values := poll.Match{KeyIndex: i}, r.toValues()
			for _, name := range request.Columns {
				match.Row = append(match.Row, values[t.Metadata().Columns.Index(name)])
			}
			if err := visit(match); err != nil {
				return err
			}
		}
	}
	return nil
}

func (keyCheckingTable) ReadSince(context.Context, poll.Request, string, func(record.Row) error) error {
	return poll.ErrInvalidSince
}
