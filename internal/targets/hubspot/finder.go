package hubspot

import (
	"context"
	"slices"

	"syncd/internal/record"
	"syncd/internal/targets"
)

// A finder reads records by one unique property, and compares the other Match fields locally.
type finder struct {
	account *Account
	lookup  targets.Lookup
	// keyIndex is the index in lookup.Match of the property that records are read by.
	keyIndex int
	// properties and associationFields are what must be read for lookup.Match and lookup.Select.
	properties        []string
	associationFields []*associationField
}

// NewFinder validates lookup, which must match on the record ID or a unique property, and returns its finder.
func (a *Account) NewFinder(ctx context.Context, lookup targets.Lookup) (targets.Finder, error) {
	object := lookup.Object
	for _, field := range lookup.Match {
		if field.Parent != "" {
			return nil, newConfigError(
				"%s cannot be matched on the association %s; select it, and compare it in an expression",
				object.Name, field.Name)
		}
	}
	keyIndex := slices.IndexFunc(lookup.Match, func(field *targets.Field) bool { return field.Unique })
	if keyIndex < 0 {
		return nil, newConfigError(
			"a lookup in %s must match on %s, or on another property created with unique values. "+
				"Others can only be searched, and HubSpot's search lags behind writes, "+
				"so a record that it missed could be created twice", object.Name, formatKeyNames(object))
	}
	f := &finder{account: a, lookup: lookup, keyIndex: keyIndex, properties: listMatchProperties(lookup.Match...)}
	for i, selected := range lookup.Select {
		if selected.Parent == "" {
			f.properties = append(f.properties, selected.Name)
			continue
		}
		field, err := a.resolveAssociationField(ctx, object, selected.Name)
		if err != nil {
			return nil, err
		}
		field.index = i
		f.associationFields = append(f.associationFields, field)
	}
	return f, nil
}

func (f *finder) BatchSize() int { return batchSize }

func (f *finder) Find(ctx context.Context, keys []record.Row) ([][]record.Row, error) {
	keyField := f.lookup.Match[f.keyIndex]
	values := make([]string, len(keys))
	for i, key := range keys {
		values[i] = formatValue(keyField, key[f.keyIndex])
	}
	records, err := f.account.readRecords(ctx, f.lookup.Object.Name, keyField, values, f.properties...)
	if err != nil {
		return nil, err
	}
	found := make([][]record.Row, len(keys))
	var ids []string
	var rows []record.Row
	for i, stored := range records {
		if stored == nil || !f.matchesOtherFields(stored, keys[i]) {
			continue
		}
		row := make(record.Row, len(f.lookup.Select))
		for j, field := range f.lookup.Select {
			row[j] = parseValue(field, stored.getText(field))
		}
		found[i] = []record.Row{row}
		ids = append(ids, stored.ID)
		rows = append(rows, row)
	}
	for _, field := range f.associationFields {
		parentKeys, err := field.readParentKeys(ctx, ids, f.lookup.IdentifiesParents)
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			row[field.index] = parentKeys[i]
		}
	}
	return found, nil
}

// matchesOtherFields reports whether stored equals key in the Match fields other than keyIndex.
func (f *finder) matchesOtherFields(stored *storedRecord, key record.Row) bool {
	for i, field := range f.lookup.Match {
		if i != f.keyIndex && !slices.Contains(stored.listMatchValues(field), field.Canonicalize(key[i])) {
			return false
		}
	}
	return true
}
