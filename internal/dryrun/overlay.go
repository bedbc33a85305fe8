package dryrun

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json/v2"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/jmoiron/sqlx"

	"syncd/internal/config"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// An overlay holds the records that the dry run would have written. It is on
// disk, since that may be a whole table. It is safe for concurrent use.
//
// Its methods take an objectKey, which identifies one object of one connection.
type overlay struct {
	db *sqlx.DB
	// indexedFieldNames holds each list of fields by which some step finds records.
	indexedFieldNames [][]string
	createdCount      atomic.Int64

	mu sync.Mutex
	// writtenFields holds, by object key, the fields that have been written.
	writtenFields map[string][]*targets.Field
	// internedIDs holds the integers that stand for objects and indexes in the tables.
	internedIDs map[string]int
}

const overlaySchema = `
	CREATE TABLE records (object_id INTEGER, id BLOB, data BLOB, PRIMARY KEY (object_id, id));
	CREATE TABLE index_entries (index_id INTEGER, key BLOB, id BLOB, PRIMARY KEY (index_id, key, id)) WITHOUT ROWID`

func openOverlay(ctx context.Context, directory string, specs []*config.Job) (*overlay, error) {
	// The SQLite connections of a process share one page cache. A connection that is below
	// its own limit loses all its pages to the state's, so cache_size keeps this one at its limit.
	const pragmas = "_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)&_pragma=cache_size(10)"
	dsn := url.URL{Scheme: "file", Path: filepath.Join(directory, "overlay.db"), RawQuery: pragmas, OmitHost: true}
	db, err := sqlx.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	if _, err := db.ExecContext(ctx, overlaySchema); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	o := &overlay{db: db, writtenFields: map[string][]*targets.Field{}, internedIDs: map[string]int{}}
	for _, spec := range specs {
		for _, step := range spec.AllSteps() {
			o.indexedFieldNames = append(o.indexedFieldNames, listLookupFieldNames(step)...)
		}
	}
	return o, nil
}

func (o *overlay) close() error { return o.db.Close() }

// listLookupFieldNames returns each list of fields by which step finds records:
// a lookup's match, a commit's key, and the key of each parent that a commit refers to.
func listLookupFieldNames(step *config.Step) [][]string {
	var lists [][]string
	var names []string
	switch {
	case step.Enrich != nil:
		for _, match := range step.Enrich.Match {
			names = append(names, match.Name.Value)
		}
	case step.Commit != nil:
		for _, key := range step.Commit.Key {
			names = append(names, key.Value)
		}
		for _, f := range step.Commit.Fields {
			if _, parentKey, ok := strings.Cut(f.Name.Value, "."); ok {
				lists = append(lists, []string{parentKey})
			}
		}
	}
	if names != nil {
		lists = append(lists, names)
	}
	return lists
}

// hasRecords reports whether the object has been written.
func (o *overlay) hasRecords(objectKey string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.writtenFields[objectKey]) > 0
}

// newPlaceholderID returns a negative integer, which no target assigns as a record ID.
func (o *overlay) newPlaceholderID() string { return strconv.FormatInt(-o.createdCount.Add(1), 10) }

// isPlaceholderID reports whether id has the form of a result of newPlaceholderID.
func isPlaceholderID(id string) bool {
	number, err := strconv.ParseInt(id, 10, 64)
	return err == nil && number < 0
}

// internID returns the ID of an object or, with fields, of its index on those. The caller holds o.mu.
func (o *overlay) internID(objectKey string, fields ...*targets.Field) int {
	parts := []string{objectKey}
	for _, f := range fields {
		parts = append(parts, f.Name)
	}
	name := strings.Join(parts, "\x00")
	if o.internedIDs[name] == 0 {
		o.internedIDs[name] = len(o.internedIDs) + 1
	}
	return o.internedIDs[name]
}

// listIndexes returns, by ID, the object's indexes whose fields have all been written. The caller holds o.mu.
func (o *overlay) listIndexes(objectKey string) map[int][]*targets.Field {
	written := o.writtenFields[objectKey]
	schema := make(record.Schema, len(written))
	for i, f := range written {
		schema[i].Name = f.Name
	}
	indexes := map[int][]*targets.Field{}
	for _, names := range o.indexedFieldNames {
		var fields []*targets.Field
		for _, name := range names {
			i := schema.Index(name)
			if i >= 0 {
				fields = append(fields, written[i])
			}
		}
		if len(fields) == len(names) {
			indexes[o.internID(objectKey, fields...)] = fields
		}
	}
	return indexes
}

// applyWrite stores each of rows in the record that its result identifies. It skips results without an ID.
func (o *overlay) applyWrite(
	ctx context.Context, objectKey string, write targets.Write, rows []record.Row, results []record.Result,
) error {
	var existingIDs []string
	for _, result := range results {
		if result.ID != "" && !result.Created {
			existingIDs = append(existingIDs, result.ID)
		}
	}
	stored, err := o.findByID(ctx, objectKey, existingIDs)
	if err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	fields := write.Fields
	if write.Object.ID != nil {
		fields = append(slices.Clip(fields), write.Object.ID)
	}
	for _, f := range fields {
		if findFieldIndex(o.writtenFields[objectKey], f.Name) < 0 {
			o.writtenFields[objectKey] = append(o.writtenFields[objectKey], f)
		}
	}
	var records []*overlayRecord
	for i, result := range results {
		if result.ID == "" {
			continue
		}
		r := cmp.Or(stored[result.ID], &overlayRecord{id: result.ID})
		r.fields, r.isDeleted = o.writtenFields[objectKey], write.Operation == targets.Delete
		r.setValues(fields, append(slices.Clip(rows[i]), record.TextValue(r.id)))
		records = append(records, r)
	}
	return o.saveRecords(ctx, objectKey, records)
}

// saveRecords stores records and their index entries. The caller holds o.mu.
func (o *overlay) saveRecords(ctx context.Context, objectKey string, records []*overlayRecord) error {
	tx, err := o.db.BeginTxx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after Commit, and otherwise an earlier error is returned.
	insertRecord, err := tx.PrepareContext(ctx, `INSERT OR REPLACE INTO records VALUES (?, ?, ?)`)
	if err != nil {
		return err
	}
	insertIndexEntry, err := tx.PrepareContext(ctx, `INSERT OR IGNORE INTO index_entries VALUES (?, ?, ?)`)
	if err != nil {
		return err
	}
	objectID, indexes := o.internID(objectKey), o.listIndexes(objectKey)
	for _, r := range records {
		if _, err := insertRecord.Exec(objectID, []byte(r.id), r.encode()); err != nil {
			return err
		}
		for indexID, match := range indexes {
			key := targets.CanonicalizeMatchKey(match, r.mergeValues(match, nil))
			if key == "" {
				continue
			}
			if _, err := insertIndexEntry.Exec(indexID, []byte(key), []byte(r.id)); err != nil {
				return err
			}
		}
	}
	return tx.Commit()
}

// findByID returns, by ID, those of the records with the given ids that have been written.
func (o *overlay) findByID(ctx context.Context, objectKey string, ids []string) (map[string]*overlayRecord, error) {
	const query = `SELECT data FROM records WHERE object_id = ?1 AND id IN (SELECT unhex(value) FROM json_each(?3))`
	return o.queryRecords(ctx, query, objectKey, nil, ids)
}

// findByKey returns, by ID, the records whose match fields have, or once had, one of canonicalKeys.
func (o *overlay) findByKey(
	ctx context.Context, objectKey string, match []*targets.Field, canonicalKeys []string,
) (map[string]*overlayRecord, error) {
	const query = `SELECT data FROM records WHERE object_id = ?1 AND id IN
		(SELECT id FROM index_entries WHERE index_id = ?2 AND key IN (SELECT unhex(value) FROM json_each(?3)))`
	return o.queryRecords(ctx, query, objectKey, match, canonicalKeys)
}

// queryRecords executes query with the object's ID, the ID of its index on match, and a JSON array of values.
func (o *overlay) queryRecords(
	ctx context.Context, query, objectKey string, match []*targets.Field, values []string,
) (map[string]*overlayRecord, error) {
	if len(values) == 0 {
		return nil, nil
	}
	// A value may hold any bytes, which a JSON string cannot.
	hexValues := make([]string, len(values))
	for i, value := range values {
		hexValues[i] = hex.EncodeToString([]byte(value))
	}
	valuesJSON, err := json.Marshal(hexValues)
	if err != nil {
		return nil, err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	var encodedRecords []record.Key
	objectID, indexID := o.internID(objectKey), o.internID(objectKey, match...)
	if err := o.db.SelectContext(ctx, &encodedRecords, query, objectID, indexID, string(valuesJSON)); err != nil {
		return nil, err
	}
	records := map[string]*overlayRecord{}
	for _, encoded := range encodedRecords {
		r := decodeOverlayRecord(encoded, o.writtenFields[objectKey])
		records[r.id] = r
	}
	return records, nil
}
