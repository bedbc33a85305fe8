package salesforce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

// collectionSize is the maximum number of records in one sObject Collections request.
const collectionSize = 200

// A writer sends rows through sObject Collections.
type writer struct {
	org       *Org
	object    *objectDescribe
	operation targets.Operation
	// baseRequest lacks the records, which Write adds.
	baseRequest httpapi.Request
	// key is nil for an insert, and is not among columns.
	key     *column
	columns []column
	// idFinder looks up the record IDs for an update or delete whose key is not Id. Otherwise it is nil.
	idFinder targets.Finder
	access   *accessChecker
}

// A pendingRow is a row of one Write that has no result yet.
type pendingRow struct {
	values record.Row
	// id is the ID of the row's record, if it is known.
	id     string
	result *targets.Result
}

// A saveResult is the outcome of one record of a collection.
type saveResult struct {
	ID      string     `json:"id"`
	Success bool       `json:"success"`
	Created bool       `json:"created"`
	Errors  []apiError `json:"errors"`
}

func (w *writer) Properties() targets.WriterProperties {
	properties := targets.WriterProperties{
		BatchSize: collectionSize, Timeout: w.org.client.Timeout(), CallsPerBatch: 1,
		Probe: func(ctx context.Context) error { return w.org.client.Do(ctx, w.buildRequest(nil), nil) },
	}
	if w.idFinder != nil {
		properties.CallsPerBatch++
	}
	return properties
}

func (w *writer) Write(ctx context.Context, rows []record.Row) ([]targets.Result, error) {
	results := make([]targets.Result, len(rows))
	pending := make([]pendingRow, 0, len(rows))
	for i, row := range rows {
		id, err := w.validateKey(row)
		if err != nil {
			results[i].Err = err
			continue
		}
		pending = append(pending, pendingRow{values: row, id: id, result: &results[i]})
	}
	pending, err := w.resolveIDs(ctx, pending)
	if err != nil {
		return nil, err
	}
	if len(pending) == 0 {
		return results, nil
	}

	err = w.org.sendDataRequest(ctx, w.buildRequest(pending), func(response *httpapi.Response) error {
		return w.decodeResults(response, pending)
	})
	if mayBeRevokedAccess(err) {
		err = cmp.Or(w.access.checkAccess(ctx), err)
	}
	if err != nil {
		return nil, err
	}
	if w.operation == targets.Delete {
		w.org.resolveDeleteErrors(ctx, w.object.public, pending)
	}
	w.access.resolveAccessErrors(ctx, results)
	return results, nil
}

func (w *writer) listColumnNames() []string {
	names := make([]string, len(w.columns))
	for i, c := range w.columns {
		names[i] = c.Name
	}
	return names
}

// validateKey returns a Reject fault if row's key is unusable. If the key is
// Id, it also returns its 18-character form.
func (w *writer) validateKey(row record.Row) (id string, err error) {
	if w.key == nil {
		return "", nil
	}
	key, isID := row[w.key.rowIndex], w.key.NativeType == "id"
	if isStoredAsNull(key) {
		if isID && w.operation == targets.Upsert {
			return "", nil // The row is inserted.
		}
		return "", fault.New(fault.Reject, "MISSING_ARGUMENT",
			"%s: the key is empty; give every row one, or filter such rows out", w.key.Name)
	}
	if !isID {
		return "", nil
	}
	// A delete request names no object, so the ID of another object's record would delete that record.
	id = normalizeID(key.Text)
	if !isValidID(id) || !strings.HasPrefix(id, w.object.KeyPrefix) {
		return "", fault.New(fault.Reject, "MALFORMED_ID",
			"%s: %.40q is not an id of %s", w.key.Name, key.Text, w.object.Name)
	}
	return id, nil
}

// resolveIDs looks up the ID of each row's record, if the writer has an idFinder, and
// returns the rows that remain to be sent. A delete that matches no record succeeds.
func (w *writer) resolveIDs(ctx context.Context, rows []pendingRow) ([]pendingRow, error) {
	if w.idFinder == nil {
		return rows, nil
	}
	keys := make([]record.Row, len(rows))
	for i, row := range rows {
		keys[i] = row.values[w.key.rowIndex : w.key.rowIndex+1]
	}
	found, err := w.idFinder.Find(ctx, keys)
	if err != nil {
		return nil, err
	}
	resolved := rows[:0]
	for i, row := range rows {
		matches, key := found[i], keys[i][0].Text
		switch {
		case len(matches) == 1:
			row.id = matches[0][0].Text
			resolved = append(resolved, row)
		case len(matches) > 1:
			row.result.Err = fault.New(fault.Reject, "DUPLICATE_EXTERNAL_ID",
				"%d %s records have %s %q; merge them, and make the field unique",
				len(matches), w.object.Name, w.key.Name, key)
		case w.operation == targets.Update:
			row.result.Err = fault.New(fault.Reject, "NOT_FOUND",
				"no %s has %s %q; create it, or use operation: upsert", w.object.Name, w.key.Name, key)
		}
	}
	return resolved, nil
}

func (w *writer) buildRequest(rows []pendingRow) httpapi.Request {
	request := w.baseRequest
	if w.operation != targets.Delete {
		request.Body = w.encodeBody(rows)
		return request
	}
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.id
	}
	request.Path += "?allOrNone=false&ids=" + strings.Join(ids, ",")
	return request
}

func (w *writer) encodeBody(rows []pendingRow) []byte {
	body := []byte(`{"allOrNone":false,"records":[`)
	for i, row := range rows {
		if i == 1 {
			body = slices.Grow(body, len(body)*len(rows)) // Records are of similar size.
		}
		if i > 0 {
			body = append(body, ',')
		}
		body = w.appendRecord(body, row)
	}
	return append(body, "]}"...)
}

// appendRecord appends row as a JSON object.
func (w *writer) appendRecord(b []byte, row pendingRow) []byte {
	b = append(b, `{"attributes":{"type":"`...)
	b = append(b, w.object.Name...)
	b = append(b, `"}`...)
	switch w.operation {
	case targets.Update:
		b = append(b, `,"id":"`+row.id+`"`...)
	case targets.Upsert:
		key := row.values[w.key.rowIndex]
		if key.Kind == record.Absent {
			key = record.Value{} // An upsert by Id inserts a record only if its Id is present and null.
		}
		b = w.key.appendJSON(b, key)
	}
	for i := range w.columns {
		c := &w.columns[i]
		b = c.appendJSON(b, row.values[c.rowIndex])
	}
	return append(b, '}')
}

// decodeResults sets the result of each of rows. An error means that their outcome is unknown.
func (w *writer) decodeResults(response *httpapi.Response, rows []pendingRow) error {
	saveResults := make([]saveResult, 0, len(rows))
	if err := response.Decode(&saveResults); err != nil {
		return err
	}
	if len(saveResults) != len(rows) {
		return fmt.Errorf("%d results for %d records", len(saveResults), len(rows))
	}
	for i, saved := range saveResults {
		row := rows[i]
		if saved.Success {
			*row.result = targets.Result{ID: saved.ID, Created: saved.Created || w.operation == targets.Insert}
			continue
		}
		if len(saved.Errors) == 0 {
			return errors.New("a result has success=false and no errors")
		}
		f := classifyErrors(saved.Errors)
		if w.operation == targets.Delete && isAlreadyDeleted(f) {
			row.result.ID = row.id
			continue
		}
		if f.Class == fault.LockConflict || f.Class == fault.Transient {
			response.ReportContention()
		}
		w.org.describes.InvalidateOnConfigError(f)
		row.result.Err = f
	}
	return nil
}
