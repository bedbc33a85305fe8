package salesforce

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"syncd/internal/record"
	"syncd/internal/targets"
	"syncd/internal/targets/httpapi"
)

const (
	// maxListedKeys is the size of a query's largest page.
	maxListedKeys = 2000
	// maxMergeDepth bounds the number of successive merges that are followed.
	maxMergeDepth = 10
)

// listKeys implements targets.Capabilities.ListKeys, with one query.
func (o *Org) listKeys(ctx context.Context, object *targets.Object, key *targets.Field) (record.Row, bool, error) {
	resource, condition := "/query", key.Name+" != null"
	if slices.Contains(archivableObjects, object.Name) {
		resource, condition = "/queryAll", condition+" AND IsDeleted = false"
	}
	statement := fmt.Sprintf("SELECT %s FROM %s WHERE %s LIMIT %d", key.Name, object.Name, condition, maxListedKeys)
	request := httpapi.Request{Method: http.MethodGet, Path: o.basePath + resource + "?q=" + url.QueryEscape(statement)}
	var page queryPage
	if err := o.sendDataRequest(ctx, request, httpapi.DecodeInto(&page)); err != nil {
		return nil, false, err
	}
	if !page.Done || len(page.Records) == maxListedKeys {
		return nil, false, nil
	}
	rows, err := page.decodeRows([]*targets.Field{key})
	if err != nil {
		return nil, false, err
	}
	var keys record.Row
	for _, row := range rows {
		// A query may return only the nearest float64 of a long number.
		if key.Type == targets.Number && len(row[0].Text) > maxNumberKeyDigits {
			return nil, false, nil
		}
		keys = append(keys, row[0])
	}
	return keys, true, nil
}

// findSurvivors implements targets.Capabilities.FindSurvivors. A record that lost a merge stays in the
// Recycle Bin, with the ID of the winner in MasterRecordId.
func (o *Org) findSurvivors(ctx context.Context, object *targets.Object, ids []string) ([]string, error) {
	masterIndex := slices.IndexFunc(object.Fields, func(f *targets.Field) bool { return f.Name == "MasterRecordId" })
	if masterIndex < 0 {
		return ids, nil
	}
	match, selected := []*targets.Field{object.ID}, []*targets.Field{object.Fields[masterIndex]}
	f, err := o.newFinder(targets.Lookup{Object: object, Match: match, Select: selected})
	if err != nil {
		return nil, err
	}
	f.planner.includeDeleted()

	survivors := slices.Clone(ids)
	keys := make([]record.Row, len(ids))
	for i, id := range ids {
		keys[i] = record.Row{record.TextValue(id)}
	}
	for range maxMergeDepth {
		matchesByKey, err := targets.FindAll(ctx, f, match, keys)
		if err != nil {
			return nil, err
		}
		for i, matches := range matchesByKey {
			keys[i] = nil
			if len(matches) > 0 && !matches[0][0].IsNull() {
				keys[i], survivors[i] = matches[0], matches[0][0].Text
			}
		}
	}
	return survivors, nil
}
