package commit

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"syncd/internal/batch"
	"syncd/internal/fault"
	"syncd/internal/record"
	"syncd/internal/targets"
)

// maxCachedFinders bounds recordReader.finders. Each read selects the fields that its rows have changed, so a
// long run can select any subset.
const maxCachedFinders = 64

// A recordReader reads the before-images of a step that updates records. It is safe for concurrent use.
type recordReader struct {
	target targets.Target
	write  targets.Write
	// idField holds the record.Result.ID of a record. It may be nil.
	idField *targets.Field
	// unreadable are the fields that a lookup cannot select.
	unreadable []*targets.Field
	batchSize  int

	mu sync.Mutex
	// finders is keyed by the names of the matched and the selected fields.
	finders map[string]targets.Finder
}

// newRecordReader returns the reader for write. A field that cannot be read is an error if mustBeReadable
// reports true for its index, and is otherwise Absent in every before-image.
func newRecordReader(
	ctx context.Context, target targets.Target, write targets.Write, mustBeReadable func(index int) bool,
) (*recordReader, error) {
	r := &recordReader{
		target: target, write: write, idField: write.Object.ResultIDField(), finders: map[string]targets.Finder{},
	}
	key := write.KeyFields()
	finder, err := r.getFinder(ctx, key, write.Fields)
	if fault.Is(err, fault.Config) {
		for index, f := range write.Fields {
			_, err := r.getFinder(ctx, key, []*targets.Field{f})
			if fault.Is(err, fault.Config) && !mustBeReadable(index) {
				r.unreadable = append(r.unreadable, f)
			} else if err != nil {
				return nil, err
			}
		}
		finder, err = r.getFinder(ctx, key, nil)
	}
	if err != nil {
		return nil, err
	}
	r.batchSize = finder.BatchSize()
	return r, nil
}

// getFinder returns a finder that selects fields, and then idField if there is one.
func (r *recordReader) getFinder(ctx context.Context, match, fields []*targets.Field) (targets.Finder, error) {
	lookup := targets.Lookup{Object: r.write.Object, Match: match, Select: fields, IdentifiesParents: true}
	if r.idField != nil {
		lookup.Select = append(slices.Clip(fields), r.idField)
	}
	name := fmt.Sprint(listFieldNames(match), listFieldNames(fields))
	r.mu.Lock()
	defer r.mu.Unlock()
	if finder, ok := r.finders[name]; ok {
		return finder, nil
	}
	finder, err := r.target.NewFinder(ctx, lookup)
	if err != nil {
		return nil, err
	}
	if len(r.finders) >= maxCachedFinders {
		clear(r.finders)
	}
	r.finders[name] = finder
	return finder, nil
}

func listFieldNames(fields []*targets.Field) []string {
	var names []string
	for _, f := range fields {
		names = append(names, f.Name)
	}
	return names
}

// ReadBatchSize implements batch.Differ.
func (r *recordReader) ReadBatchSize() int { return r.batchSize }

// ReadRecords implements batch.Differ.
func (r *recordReader) ReadRecords(ctx context.Context, queries []*batch.ImageQuery) ([]batch.BeforeImage, error) {
	isSelected := make([]bool, len(r.write.Fields))
	keys := make([]record.Row, len(queries))
	for i, query := range queries {
		keys[i] = query.KeyValues
		for _, index := range query.FieldIndexes {
			isSelected[index] = true
		}
	}
	isCollated := slices.ContainsFunc(r.write.KeyFields(), func(f *targets.Field) bool { return f.IsCollated })
	for _, index := range r.write.Key {
		isSelected[index] = true
	}
	images, err := r.findRecords(ctx, r.write.KeyFields(), keys, isSelected)
	if err != nil {
		return nil, err
	}
	for i, image := range images {
		if isCollated && len(image.Records) == 1 {
			images[i].TargetKey = targets.CanonicalizeKey(r.write.Fields, image.Records[0].Values, r.write.Key)
		}
	}
	return images, r.followMissingRecords(ctx, queries, images, isSelected)
}

// findRecords returns the records that match each key, with the readable fields whose isSelected is true.
func (r *recordReader) findRecords(
	ctx context.Context, match []*targets.Field, keys []record.Row, isSelected []bool,
) ([]batch.BeforeImage, error) {
	var indexes []int
	var fields []*targets.Field
	for index, f := range r.write.Fields {
		if isSelected[index] && !slices.Contains(r.unreadable, f) {
			indexes, fields = append(indexes, index), append(fields, f)
		}
	}
	finder, err := r.getFinder(ctx, match, fields)
	if err != nil {
		return nil, err
	}
	matchesByKey, err := targets.FindAll(ctx, finder, match, keys)
	images := make([]batch.BeforeImage, len(matchesByKey))
	for i, matches := range matchesByKey {
		for _, found := range matches {
			existing := batch.ExistingRecord{Values: make(record.Row, len(r.write.Fields))}
			existing.Values.FillAbsent()
			for n, index := range indexes {
				existing.Values[index] = found[n]
			}
			if r.idField != nil {
				existing.ID = found[len(fields)].String()
			}
			images[i].Records = append(images[i].Records, existing)
		}
	}
	return images, err
}

// followMissingRecords fills each empty image with the record that its query's RecordID has become, if there is one.
func (r *recordReader) followMissingRecords(
	ctx context.Context, queries []*batch.ImageQuery, images []batch.BeforeImage, isSelected []bool,
) error {
	findSurvivors, keyIndex := r.target.Capabilities().FindSurvivors, r.write.Key[0]
	var missing []int
	var ids []string
	for i, query := range queries {
		if len(images[i].Records) == 0 && query.RecordID != "" {
			missing, ids = append(missing, i), append(ids, query.RecordID)
		}
	}
	if len(missing) == 0 || findSurvivors == nil || !r.write.Fields[keyIndex].Updateable {
		return nil
	}
	survivorIDs, err := findSurvivors(ctx, r.write.Object, ids)
	if err != nil {
		return err
	}
	keys := make([]record.Row, len(survivorIDs))
	for n, id := range survivorIDs {
		keys[n] = record.Row{record.TextValue(id)}
	}
	survivors, err := r.findRecords(ctx, []*targets.Field{r.idField}, keys, isSelected)
	// Of several rows whose records were merged into one without a key, the first takes it.
	keysByID := map[string]record.Value{}
	for n, survivor := range survivors {
		if len(survivor.Records) == 0 {
			continue
		}
		existing := survivor.Records[0]
		if key, ok := keysByID[existing.ID]; ok {
			existing.Values[keyIndex] = key
		} else if targets.IsBlank(existing.Values[keyIndex]) {
			keysByID[existing.ID] = queries[missing[n]].KeyValues[0]
		}
		images[missing[n]] = batch.BeforeImage{Records: survivor.Records, IsFollowed: true}
	}
	return err
}

// SendByID implements batch.Differ. It writes the key too.
func (r *recordReader) SendByID(ctx context.Context, recordIDs []string, rows []record.Row) ([]record.Result, error) {
	update := r.write
	update.Operation, update.Fields, update.Key = targets.Update, []*targets.Field{r.idField}, []int{0}
	updates := make([]record.Row, len(rows))
	for i, id := range recordIDs {
		updates[i] = record.Row{record.TextValue(id)}
	}
	for index, f := range r.write.Fields {
		if !f.Updateable {
			continue
		}
		update.Fields = append(update.Fields, f)
		for i, row := range rows {
			updates[i] = append(updates[i], row[index])
		}
	}
	writer, err := r.target.NewWriter(ctx, update)
	if err != nil {
		return nil, fault.MarkNotApplied(err)
	}
	return writer.Write(ctx, updates)
}
